//! A session's facts, and what follows from them.

mod call;
mod caveat;
mod decision;
mod gap;
mod schema;
mod selection;
mod transaction;
mod undos;
mod verdict;

pub use call::{Call, Command, Write};
pub use caveat::Caveat;
pub use decision::{Action, Decision, Target};
pub use gap::{Gap, Point};
pub use schema::{
    Claim, ColumnChange, ColumnFate, Horizon, ObjectId, SavedTable, SchemaChange, SchemaWork,
    SequencePosition, UnsavedTable, Verb, WatchVersion,
};
pub use selection::{Choice, Selection};
pub use transaction::{ChunkRef, Stamp, TableChanges, TableName, Transaction, Writer};
pub use undos::{AppliedUndo, Span, Successor, UndoHistory};
pub use verdict::{Account, Verdict, account};
