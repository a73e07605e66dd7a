//! What a statement does that the change stream never shows.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    CreatedDatabase(String),
    DroppedDatabase(String),
    RenamedDatabase {
        from: String,
        to: String,
    },
    /// Its settings, owner, grants or comment.
    AlteredDatabase {
        command: String,
        name: String,
    },
    /// Such as `CREATE ROLE`. The object is empty when there is none to name.
    ServerCommand {
        command: String,
        object: String,
    },
    Notified,
    /// Of a materialized view. Only a pass with schema hooks is told, as no event trigger sees it.
    Refreshed(String),
}
