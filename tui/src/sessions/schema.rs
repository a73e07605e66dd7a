//! Schema changes in words. Nothing here is escaped yet.

use recant_shared::session::{ObjectId, SchemaWork, Verb};
use recant_shared::text::counted;

/// A line for each change, with what was saved for it: `dropped table public.orders (300 rows saved)`.
pub fn lines(work: &SchemaWork) -> Vec<String> {
    let mut saved: Vec<_> = work.saved.iter().collect();
    let mut lines = Vec::new();
    for change in &work.changes {
        let is_its = |relation| change.is_lossy() && ObjectId::of_relation(relation) == change.object;
        let copy = saved.iter().position(|saved| is_its(saved.relation)).map(|place| saved.remove(place));
        lines.push(match (copy, work.unsaved.iter().find(|unsaved| is_its(unsaved.relation))) {
            (_, Some(unsaved)) => format!("{change} (NOT SAVED: {})", unsaved.reason),
            (Some(copy), None) => format!("{change} ({} saved)", counted(copy.rows, "row")),
            (None, None) if change.verb == Verb::Emptied => {
                format!("{change} (its rows are saved, as deleted)")
            }
            (None, None) => change.to_string(),
        });
    }
    lines.extend(
        saved.iter().map(|saved| format!("saved {} of {} first", counted(saved.rows, "row"), saved.table)),
    );
    lines
}
