//! What the log can say.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Handover;
use crate::api::{Declaration, Loss, Settings, VaultChange};
use crate::gate::{ApprovalStep, BudgetStep, Examination, Measured, RulesChange, Ruling, Stop};
use crate::id::{
    ApprovalId, BudgetId, DatabaseId, DecisionId, Digest, Lsn, OrgId, PassId, PersonId, PublicKey, SessionId,
    SuggestionId, Xid,
};
use crate::session::{Action, AppliedUndo, Call, CallSpan, Caveat, Decision, Gap, Notifier, Transaction};
use crate::suggestion::{Stage, Suggestion};
use crate::team::TeamChange;
use crate::tool::{PinChange, ToolRecord};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    LogStarted {
        org: OrgId,
        name: String,
        key: PublicKey,
    },
    TeamChanged {
        change: TeamChange,
        by: String,
    },
    SigningKeyRotated {
        handover: Handover,
        by: String,
    },
    SigningKeyRevoked {
        key: PublicKey,
        from: Timestamp,
        by: String,
    },
    SettingsChanged {
        settings: Settings,
        by: String,
    },
    /// With the text of the version that it made, if it made one.
    RulesChanged {
        change: RulesChange,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    /// With the digest of its file, unless it was removed.
    ConnectorChanged {
        name: String,
        definition: Option<Digest>,
        by: String,
    },
    /// Without an origin, it was removed.
    RemoteServerChanged {
        name: String,
        origin: Option<String>,
        by: String,
    },
    /// It comes before or after the transactions in it, and may follow the session's seal.
    CallSpanned(CallSpan),
    VaultChanged {
        change: VaultChange,
        by: String,
    },
    DatabaseAdded {
        database: DatabaseId,
        name: String,
        by: String,
    },
    DatabaseRemoved {
        database: DatabaseId,
        by: String,
    },
    SessionOpened(SessionOpened),
    /// Calls come before or after the transactions they wrote, and those may commit after a cut.
    /// The pass and the xid join the two. A session's calls all come before its seal.
    Calls {
        session: SessionId,
        pass: PassId,
        calls: Vec<Call>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        rulings: Vec<Ruling>,
        statements: Digest,
    },
    /// The server stopped while the agent was connected, so its last calls may not be in the log.
    /// No change is missing: those come from the stream.
    CallsLost {
        session: SessionId,
        pass: PassId,
        /// Transactions of which only the first calls may be in the log.
        cut_short: Vec<Xid>,
    },
    /// The rules denied what a transaction turned out to change, so it was rolled back.
    CommitDenied {
        session: SessionId,
        xid: Xid,
        version: u32,
        rules: Vec<String>,
        changes: Vec<Measured>,
    },
    /// A transaction was rolled back to wait for a person, or for a budget.
    CommitPutOff {
        session: SessionId,
        xid: Xid,
        changes: Vec<Measured>,
    },
    /// Those of a session all come before its seal.
    ToolCalls {
        session: Option<SessionId>,
        calls: Vec<ToolRecord>,
        exchanges: Digest,
    },
    /// The server went down without warning, so its last reads and the ends of its last writes may be missing.
    ToolCallsLost,
    Pin(PinChange),
    Transaction(Transaction),
    GapFound {
        session: SessionId,
        gap: Gap,
    },
    CaveatFound {
        session: SessionId,
        caveat: Caveat,
    },
    /// What in the database could send notifications, at either end of the session, if anything.
    NotifiersFound {
        session: SessionId,
        notifiers: Vec<Notifier>,
    },
    /// The schema at the session's two ends, if anything happened to it. It comes before the seal.
    SchemaSaved {
        session: SessionId,
        start: Digest,
        end: Digest,
    },
    SessionSealed {
        session: SessionId,
        at: Timestamp,
        lsn: Lsn,
    },
    /// Its chunks are deleted, unless a session that has not expired names them too.
    SessionExpired {
        session: SessionId,
    },
    /// With `conflicts_with`, the decision met an opposite one at that position and has no effect.
    Decided {
        decision: Decision,
        by: String,
        conflicts_with: Option<u64>,
    },
    /// One of the two people whom an undo takes has asked for this plan.
    UndoConsented {
        session: SessionId,
        plan: Digest,
        person: PersonId,
        by: String,
    },
    UndoApplied(AppliedUndo),
    Approval {
        id: ApprovalId,
        step: ApprovalStep,
    },
    Budget {
        id: BudgetId,
        step: BudgetStep,
    },
    Stopped(Stop),
    /// Without an agent, it lifts the stop on all agents.
    Resumed {
        agent: Option<String>,
        by: String,
    },
    /// Without an origin, it was removed.
    WebhookChanged {
        origin: Option<String>,
        by: String,
    },
    /// A new one is open. A later record with the same id has fresher figures for the same change.
    Suggested {
        id: SuggestionId,
        suggestion: Box<Suggestion>,
    },
    /// Without `by`, the server moved it.
    SuggestionMoved {
        id: SuggestionId,
        stage: Stage,
        by: Option<String>,
        decision: Option<DecisionId>,
    },
    /// Without an origin, AI wording was turned off.
    WordingChanged {
        origin: Option<String>,
        by: String,
    },
    RulesExamined(Examination),
    WriterDeclared {
        database: DatabaseId,
        declaration: Declaration,
        by: String,
    },
    /// The server gave this person row values or statements. It says so at least once on each such day.
    ValuesRead {
        person: PersonId,
        by: String,
    },
    TimeZoneChanged {
        zone: String,
        by: String,
    },
    RecipientChanged {
        address: String,
        receives: bool,
        by: String,
    },
    /// Nothing has happened since the record before. It dates a pack.
    TimeNoted,
    /// The store was restored from a backup, which ended with the record before. Checkpoints now have this epoch.
    Restored {
        epoch: u32,
        backup_at: Timestamp,
    },
    /// A reviewer had verified more than the backup held, and carries on without it.
    RestoreAccepted {
        loss: Loss,
        by: String,
    },
    /// A kind from a newer server. It is verified and kept, but not understood.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionOpened {
    pub session: SessionId,
    pub database: DatabaseId,
    pub pass: PassId,
    pub agent: String,
    pub by: String,
    /// Set when this session is an undo.
    pub undoes: Option<SessionId>,
    /// It has no agent. The server keeps one open on a database that is always watched.
    pub standing: bool,
    pub at: Timestamp,
    pub lsn: Lsn,
}

impl SessionOpened {
    pub fn has_agent(&self) -> bool {
        self.undoes.is_none() && !self.standing
    }
}

impl Event {
    /// The sessions whose story this is part of.
    pub fn sessions(&self) -> &[SessionId] {
        match self {
            Self::SessionOpened(SessionOpened { session, .. })
            | Self::Calls { session, .. }
            | Self::CallsLost { session, .. }
            | Self::CommitDenied { session, .. }
            | Self::CommitPutOff { session, .. }
            | Self::GapFound { session, .. }
            | Self::CaveatFound { session, .. }
            | Self::NotifiersFound { session, .. }
            | Self::SchemaSaved { session, .. }
            | Self::SessionSealed { session, .. }
            | Self::SessionExpired { session }
            | Self::UndoConsented { session, .. }
            | Self::Decided { decision: Decision { session, .. }, .. }
            | Self::UndoApplied(AppliedUndo { session, .. }) => std::slice::from_ref(session),
            Self::Transaction(transaction) => &transaction.sessions,
            Self::ToolCalls { session, .. } => session.as_slice(),
            Self::ToolCallsLost | Self::Pin(_) => &[],
            Self::LogStarted { .. }
            | Self::SigningKeyRotated { .. }
            | Self::SigningKeyRevoked { .. }
            | Self::TeamChanged { .. }
            | Self::SettingsChanged { .. }
            | Self::RulesChanged { .. }
            | Self::ConnectorChanged { .. }
            | Self::RemoteServerChanged { .. }
            | Self::CallSpanned(_)
            | Self::VaultChanged { .. }
            | Self::DatabaseAdded { .. }
            | Self::DatabaseRemoved { .. }
            | Self::Approval { .. }
            | Self::Budget { .. }
            | Self::Stopped(_)
            | Self::Resumed { .. }
            | Self::WebhookChanged { .. }
            | Self::Suggested { .. }
            | Self::SuggestionMoved { .. }
            | Self::WordingChanged { .. }
            | Self::RulesExamined(_)
            | Self::WriterDeclared { .. }
            | Self::ValuesRead { .. }
            | Self::TimeZoneChanged { .. }
            | Self::RecipientChanged { .. }
            | Self::TimeNoted
            | Self::Restored { .. }
            | Self::RestoreAccepted { .. }
            | Self::Unknown => &[],
        }
    }

    /// The chunks that it names.
    pub fn chunks(&self) -> Vec<Digest> {
        match self {
            Self::Calls { statements: chunk, .. } | Self::ToolCalls { exchanges: chunk, .. } => vec![*chunk],
            Self::Transaction(transaction) => {
                let saved =
                    transaction.schema.iter().flat_map(|work| &work.saved).flat_map(|saved| &saved.chunks);
                transaction.chunks.iter().map(|chunk| chunk.digest).chain(saved.copied()).collect()
            }
            Self::SchemaSaved { start, end, .. } => vec![*start, *end],
            _ => vec![],
        }
    }

    /// Every piece of text that a user chose. The log holds commitments in their place.
    pub(super) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::LogStarted { name, .. } => vec![name],
            Self::SigningKeyRotated { by, .. } | Self::SigningKeyRevoked { by, .. } => vec![by],
            Self::TeamChanged { change, by } => change.name().into_iter().chain([by]).collect(),
            Self::DatabaseAdded { name, by, .. } => vec![name, by],
            Self::DatabaseRemoved { by, .. } | Self::SettingsChanged { by, .. } => vec![by],
            Self::RulesChanged { change, text } => text.iter_mut().chain([&mut change.by]).collect(),
            Self::ConnectorChanged { name, by, .. } => vec![name, by],
            Self::RemoteServerChanged { name, origin, by } => origin.iter_mut().chain([name, by]).collect(),
            Self::CallSpanned(span) => vec![&mut span.server, &mut span.tool],
            Self::VaultChanged { change, by } => change.names().into_iter().chain([by]).collect(),
            Self::SessionOpened(opened) => vec![&mut opened.agent, &mut opened.by],
            Self::Transaction(transaction) => {
                let writer =
                    transaction.stamp.iter_mut().flat_map(|stamp| [&mut stamp.role, &mut stamp.application]);
                let tables = transaction.tables.iter_mut().map(|changes| &mut changes.table);
                let schema = transaction.schema.iter_mut().flat_map(|work| work.names());
                writer
                    .chain(tables.flat_map(|table| [&mut table.schema, &mut table.name]))
                    .chain(schema)
                    .collect()
            }
            Self::Approval { step, .. } => step.names(),
            Self::Budget { step, .. } => step.names(),
            Self::Stopped(stop) => stop.names(),
            Self::Resumed { agent: name, by }
            | Self::WebhookChanged { origin: name, by }
            | Self::WordingChanged { origin: name, by } => name.iter_mut().chain([by]).collect(),
            Self::CommitDenied { rules, changes, .. } => {
                rules.iter_mut().chain(changes.iter_mut().flat_map(Measured::names)).collect()
            }
            Self::CommitPutOff { changes, .. } => changes.iter_mut().flat_map(Measured::names).collect(),
            Self::Suggested { suggestion, .. } => suggestion.names(),
            Self::SuggestionMoved { stage, by, .. } => stage.names().into_iter().chain(by).collect(),
            Self::GapFound { gap, .. } => gap.names(),
            Self::CaveatFound { caveat, .. } => caveat.names(),
            Self::NotifiersFound { notifiers, .. } => {
                notifiers.iter_mut().map(|notifier| &mut notifier.name).collect()
            }
            Self::Decided { decision: Decision { action: Action::Note { text }, .. }, by, .. } => {
                vec![by, text]
            }
            Self::Decided { by, .. } | Self::UndoConsented { by, .. } => vec![by],
            Self::UndoApplied(undo) => {
                undo.choices.iter_mut().map(|choice| &mut choice.by).chain([&mut undo.by]).collect()
            }
            Self::Calls { rulings, .. } => rulings.iter_mut().flat_map(Ruling::names).collect(),
            Self::ToolCalls { calls, .. } => calls.iter_mut().flat_map(ToolRecord::names).collect(),
            Self::Pin(change) => change.names(),
            Self::RulesExamined(examination) => examination.names(),
            Self::WriterDeclared { declaration: Declaration { role, application, .. }, by, .. } => {
                application.iter_mut().chain([role, by]).collect()
            }
            Self::ValuesRead { by, .. }
            | Self::TimeZoneChanged { by, .. }
            | Self::RestoreAccepted { by, .. } => vec![by],
            Self::RecipientChanged { address, by, .. } => vec![address, by],
            Self::CallsLost { .. }
            | Self::TimeNoted
            | Self::Restored { .. }
            | Self::ToolCallsLost
            | Self::SchemaSaved { .. }
            | Self::SessionSealed { .. }
            | Self::SessionExpired { .. }
            | Self::Unknown => vec![],
        }
    }
}
