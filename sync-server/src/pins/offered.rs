//! A definition as a server lists it, and what is suspect about it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use recant_scan::{Finding, skeleton};
use recant_shared::problem::{Code, Problem};
use recant_shared::tool::{Definition, Flag, Offer, Pin};

use super::Board;
use crate::tools::json::Json;

const MAX_DEFINITION_BYTES: usize = 256 << 10;
const LOOKS_LIKE: &str = "Its name looks like that of another server's tool.";

#[derive(Clone, Debug)]
pub struct Offered {
    pub kind: Offer,
    pub name: String,
    pub definition: Definition,
}

/// The tools of other servers, by what their names look like.
pub struct Namesakes {
    others: Vec<Arc<Pin>>,
    by_skeleton: OnceCell<HashMap<String, Vec<Arc<Pin>>>>,
}

impl Offered {
    pub fn scan(kind: Offer, name: String, listed: &Json) -> Result<Self, Problem> {
        if listed.text().len() > MAX_DEFINITION_BYTES {
            let message = format!("The definition of a {kind} is over {} KiB.", MAX_DEFINITION_BYTES >> 10);
            return Err(Problem::new(Code::TooLarge, message));
        }
        let findings = match kind {
            // Telling a model how to use the server's tools is what instructions are for.
            Offer::Instructions => recant_scan::scan_result(&listed.value()),
            _ => recant_scan::scan_definition(&listed.value()),
        };
        let flag = |Finding { reason, path, span, excerpt, .. }| Flag {
            reason: reason.sentence().into(),
            path,
            span,
            excerpt,
        };
        let hints_read_only = listed.at(&["annotations", "readOnlyHint"]).is_some_and(Json::is_true);
        let flags = findings.into_iter().map(flag).collect();
        let definition = Definition::new(listed.canonical(), flags, hints_read_only, Timestamp::now());
        Ok(Self { kind, name, definition })
    }
}

impl Namesakes {
    pub fn of(board: &Board, server: &str) -> Self {
        let others = board.values().filter(|pin| pin.kind == Offer::Tool && pin.server != server);
        Self { others: others.cloned().collect(), by_skeleton: OnceCell::new() }
    }

    /// Only the newcomer is flagged, or a hostile server could get an honest tool hidden. The very same
    /// name is no alarm: many servers have a `search`, and clients tell them apart by server.
    pub fn flag(&self, name: &str, known: Option<&Pin>) -> Option<Flag> {
        if let Some(known) = known {
            return known.pinned.flags.iter().find(|flag| flag.reason == LOOKS_LIKE).cloned();
        }
        let by_skeleton = self.by_skeleton.get_or_init(|| {
            let mut by_skeleton: HashMap<_, Vec<_>> = HashMap::new();
            self.others
                .iter()
                .for_each(|pin| by_skeleton.entry(skeleton(&pin.name)).or_default().push(pin.clone()));
            by_skeleton
        });
        let other = by_skeleton.get(&skeleton(name))?.iter().find(|other| other.name != name)?;
        let excerpt = format!("{name}, like {}", other.label());
        Some(Flag { reason: LOOKS_LIKE.to_owned(), path: "/name".to_owned(), span: 0..name.len(), excerpt })
    }
}
