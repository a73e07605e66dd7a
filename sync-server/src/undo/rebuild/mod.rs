//! The rows of tables whose schema an undo changes.
//!
//! `survey` says what becomes of each table, `router` and `projection` bring its changes into the shape
//! it started with, `replay` lays them over its saved copy, and `sql` merges the outcome with what the
//! table holds by now.

mod projection;
mod replay;
mod router;
mod sql;
mod survey;
mod table;

pub use router::Router;
pub use survey::Survey;
pub use table::{Rebuilt, Step};

const KEPT_IN_REMOVED: &str = "a kept write put this row in a table that the undo drops";
const HOLDS_MORE: &str = "a later write may have set a column that the undo drops";
