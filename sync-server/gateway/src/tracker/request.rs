//! A client's message, reduced to what is needed when its answer comes.

use std::sync::Arc;

use jiff::Timestamp;
use recant_shared::chunk::Statement;

use super::call::OpenCall;
use super::display::{self, Bound};
use crate::protocol::frame::Frame;
use crate::protocol::reader::Reader;
use crate::sql::Reading;

/// Postgres tells statements and portals apart by this much of their names.
const NAME_BYTES: usize = 63;

pub type Name = Vec<u8>;

pub struct Prepared {
    pub sql: String,
    pub types: Vec<u32>,
    pub reading: Option<Arc<Reading>>,
}

pub enum Target {
    Statement(Name),
    Portal(Name),
}

pub enum Request {
    /// A Query or a FunctionCall, which ends with its own ReadyForQuery.
    Simple {
        call: OpenCall,
        answered: bool,
    },
    Parse {
        name: Name,
        prepared: Prepared,
        at: Timestamp,
    },
    Bind {
        portal: Name,
        statement: Name,
        values: Vec<Bound>,
        at: Timestamp,
    },
    Describe(Target),
    Execute {
        portal: Name,
        max_rows: u32,
        at: Timestamp,
    },
    Close(Target),
    Sync,
    /// CopyDone or CopyFail, which has no answer of its own.
    CopyEnd,
}

impl Request {
    pub fn read(frame: Frame, at: Timestamp, reading: Option<Arc<Reading>>) -> Option<Self> {
        let reader = &mut Reader(frame.body);
        let simple = |sql| {
            let call = OpenCall::new(at, Statement { sql, ..Statement::default() }, reading.clone());
            Self::Simple { call, answered: false }
        };
        Some(match frame.tag {
            b'Q' => simple(display::text(reader.string())),
            b'F' => simple(format!("-- a call of the function with OID {}", reader.u32())),
            b'P' => Self::Parse {
                name: name(reader),
                prepared: Prepared {
                    sql: display::text(reader.string()),
                    types: display::types(reader),
                    reading,
                },
                at,
            },
            b'B' => Self::Bind {
                portal: name(reader),
                statement: name(reader),
                values: Bound::read_all(reader),
                at,
            },
            b'D' => Self::Describe(target(reader)),
            b'E' => Self::Execute { portal: name(reader), max_rows: reader.u32(), at },
            b'C' => Self::Close(target(reader)),
            b'S' => Self::Sync,
            b'c' | b'f' => Self::CopyEnd,
            _ => return None,
        })
    }
}

pub fn name(reader: &mut Reader) -> Name {
    Reader(reader.string()).bytes(NAME_BYTES).to_vec()
}

fn target(reader: &mut Reader) -> Target {
    if reader.u8() == b'S' { Target::Statement(name(reader)) } else { Target::Portal(name(reader)) }
}
