//! A session's facts, and what follows from them.

mod call;
mod caveat;
mod conversation;
mod decision;
mod evidence;
mod examine;
mod finding;
mod gap;
mod notifier;
mod schema;
mod selection;
mod span;
mod transaction;
mod undos;
mod verdict;

pub use call::{Call, Command, Write};
pub use caveat::Caveat;
pub use conversation::Conversation;
pub use decision::{Action, Decision, Target};
pub use evidence::Evidence;
pub use examine::{Lasting, examine};
pub use finding::Finding;
pub use gap::{Gap, Point};
pub use notifier::Notifier;
pub use schema::{
    Claim, ColumnChange, ColumnFate, Horizon, ObjectId, SavedTable, SchemaChange, SchemaWork,
    SequencePosition, UnsavedTable, Verb, WatchVersion,
};
pub use selection::{Choice, Selection};
pub use span::CallSpan;
pub use transaction::{ChunkRef, Stamp, TableChanges, TableName, Transaction, Writer};
pub use undos::{AppliedUndo, Span, Successor, UndoHistory};
pub use verdict::{Account, Verdict, account};
