//! A client's message, reduced to what is needed when its answer comes.

use std::sync::Arc;

use jiff::Timestamp;
use recant_shared::chunk::Statement;
use recant_shared::gate::Ruling;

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
    pub reading: Arc<Reading>,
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
        ruling: Option<Arc<Ruling>>,
        at: Timestamp,
    },
    Close(Target),
    Sync,
    /// CopyDone or CopyFail, which has no answer of its own.
    CopyEnd,
}

impl Request {
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Simple { .. } | Self::Execute { .. })
    }

    pub fn read(
        frame: Frame,
        at: Timestamp,
        reading: Option<Arc<Reading>>,
        ruling: Option<Arc<Ruling>>,
    ) -> Option<Self> {
        let reader = &mut Reader(frame.body);
        Some(match frame.tag {
            b'Q' | b'F' => {
                let mut call = OpenCall::new(at, simple_statement(frame), reading);
                call.ruling = ruling;
                Self::Simple { call, answered: false }
            }
            b'P' => Self::Parse {
                name: name(reader),
                prepared: Prepared {
                    sql: display::text(reader.string()),
                    types: display::types(reader),
                    reading: reading.unwrap_or_default(),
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
            b'E' => Self::Execute { portal: name(reader), max_rows: reader.u32(), ruling, at },
            b'C' => Self::Close(target(reader)),
            b'S' => Self::Sync,
            b'c' | b'f' => Self::CopyEnd,
            _ => return None,
        })
    }
}

/// For a Query or a FunctionCall.
pub fn simple_statement(frame: Frame) -> Statement {
    let mut reader = Reader(frame.body);
    let sql = match frame.tag {
        b'F' => format!("-- a call of the function with OID {}", reader.u32()),
        _ => display::text(reader.string()),
    };
    Statement { sql, ..Statement::default() }
}

pub fn name(reader: &mut Reader) -> Name {
    Reader(reader.string()).bytes(NAME_BYTES).to_vec()
}

fn target(reader: &mut Reader) -> Target {
    if reader.u8() == b'S' { Target::Statement(name(reader)) } else { Target::Portal(name(reader)) }
}
