//! Which of a session's changes an undo covers, read from the log.

use std::collections::BTreeSet;

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_shared::api::UndoOptions;
use recant_shared::id::{Digest, OrgId, RelationId, SessionId, Xid};
use recant_shared::ledger::{Event, SessionOpened};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{AppliedUndo, Gap, Selection, Span, UndoHistory, Writer};

use super::lineage::Fate;
use super::neighbours::Neighbours;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Topic};

pub struct Scope {
    pub org: OrgId,
    pub opened: SessionOpened,
    pub selection: Selection,
    pub gaps: Vec<Gap>,
    pub had_calls: bool,
    /// The log may then lack an undo of it that was made after the backup.
    pub is_from_a_backup: bool,
    /// The chunks of the schema at its start and its end, if they were kept.
    pub schema: Option<[Digest; 2]>,
    is_sealed: bool,
    has_expired: bool,
    overtaken_by: Option<SessionId>,
    earlier: Vec<EarlierUndo>,
    neighbours: Neighbours,
}

struct EarlierUndo {
    undo_session: SessionId,
    selection: Selection,
    /// Sorted.
    skipped: Vec<Span>,
    /// The undos that stood when it ran, whose changes it therefore passed over.
    after: BTreeSet<SessionId>,
    stands: bool,
}

impl Scope {
    pub async fn load(client: &Client, org: OrgId, session: SessionId) -> Result<Self> {
        Ok(Self {
            neighbours: Neighbours::load(client, org, session).await?,
            ..Self::load_alone(client, org, session).await?
        })
    }

    /// Without regard to the sessions that overlap it.
    pub async fn load_alone(client: &Client, org: OrgId, session: SessionId) -> Result<Self> {
        let Lifecycle { opened, gaps, schema, is_sealed, has_expired } =
            lifecycle(client, org, session).await?;
        let undos = family_undos(client, org, &opened).await?;
        let standing = |undos| -> BTreeSet<_> {
            UndoHistory(undos).standing(session).iter().map(|undo| undo.undo_session).collect()
        };
        let standing_now = standing(&undos);
        let earlier =
            undos.iter().enumerate().filter(|(_, undo)| undo.session == session).map(|(index, undo)| {
                EarlierUndo {
                    undo_session: undo.undo_session,
                    selection: undo.choices.iter().cloned().collect(),
                    skipped: undo.skipped.clone(),
                    after: standing(&undos[..index]),
                    stands: standing_now.contains(&undo.undo_session),
                }
            });
        let restored = "SELECT FROM session WHERE org = $1 AND id = $2 AND is_from_a_backup";
        Ok(Self {
            is_from_a_backup: client
                .query_opt(restored, &[&org.to_string(), &session.to_string()])
                .await?
                .is_some(),
            selection: Ledger::selection(client, org, session).await?,
            had_calls: Topic::Calls.records(client, org, session).try_next().await?.is_some(),
            overtaken_by: UndoHistory(&undos).overtaken_by(session).map(|undo| undo.undo_session),
            earlier: earlier.collect(),
            neighbours: Neighbours::default(),
            org,
            opened,
            gaps,
            schema,
            is_sealed,
            has_expired,
        })
    }

    /// Why the record alone rules an undo out.
    pub fn objection(&self, options: UndoOptions) -> Option<Problem> {
        if !self.is_sealed {
            return Some(Problem::new(Code::Incomplete, "The session is not sealed yet.").hint(
                "End it with `recant session stop`, or seal the work so far with `recant session cut`.",
            ));
        }
        if self.has_expired {
            return Some(
                Problem::new(Code::Expired, "The session has expired: its row values are no longer kept.")
                    .hint("Restore from a backup instead. To keep later ones longer: recant settings --retention"),
            );
        }
        if let Some(gap) = self.gaps.iter().find(|gap| !gap.can_be_accepted()) {
            let message = format!("The session is incomplete, so an undo would be partial: {gap}.");
            return Some(
                Problem::new(Code::Incomplete, message)
                    .hint("`recant session show` lists every gap. Restore from a backup instead."),
            );
        }
        if let Some(gap) = self.gaps.first().filter(|_| !options.accept_gaps) {
            let message = format!("The session is incomplete: {gap}.");
            return Some(
                Problem::new(Code::Incomplete, message)
                    .hint("To undo only what was seen, use --accept-gaps."),
            );
        }
        self.overtaken_by.map(|later| {
            Problem::new(
                Code::NothingToUndo,
                format!("The same work has since been undone by session {}.", later.short()),
            )
            .hint("Undo that session to bring the work back.")
        })
    }

    /// The newest undo of this session that still stands.
    pub fn undone_by(&self) -> Option<SessionId> {
        self.earlier.iter().rfind(|undo| undo.stands).map(|undo| undo.undo_session)
    }

    pub fn was_undone_in(&self, session: SessionId) -> bool {
        self.earlier.iter().any(|undo| undo.undo_session == session)
    }

    /// The fate of what a transaction did to the schema, which is chosen only with the whole of it.
    pub fn schema_fate(&self, xid: Xid, writer: Writer) -> Fate {
        if self.earlier.iter().any(|undo| undo.stands && undo.selection.includes_transaction(xid, writer)) {
            Fate::Undone
        } else if self.selection.includes_transaction(xid, writer) {
            Fate::Undo
        } else {
            Fate::Keep
        }
    }

    pub fn fate(&self, xid: Xid, writer: Writer, relation: RelationId, change: u64) -> Fate {
        let mut covered_by = Vec::new();
        for undo in &self.earlier {
            let passed_over =
                undo.skips(xid, change) || covered_by.iter().any(|earlier| undo.after.contains(earlier));
            if !passed_over && undo.selection.includes_row(xid, writer, relation, change) {
                if undo.stands {
                    return Fate::Undone;
                }
                covered_by.push(undo.undo_session);
            }
        }
        if self.selection.includes_row(xid, writer, relation, change) {
            Fate::Undo
        } else if self.neighbours.have_undone(xid, relation, change) {
            Fate::Undone
        } else {
            Fate::Keep
        }
    }
}

impl EarlierUndo {
    fn skips(&self, xid: Xid, change: u64) -> bool {
        let next = self.skipped.partition_point(|span| (span.xid, span.last) < (xid, change));
        self.skipped.get(next).is_some_and(|span| span.xid == xid && span.first <= change)
    }
}

struct Lifecycle {
    opened: SessionOpened,
    gaps: Vec<Gap>,
    schema: Option<[Digest; 2]>,
    is_sealed: bool,
    has_expired: bool,
}

async fn lifecycle(client: &Client, org: OrgId, session: SessionId) -> Result<Lifecycle> {
    let (mut opened, mut gaps, mut schema, mut is_sealed, mut has_expired) =
        (None, Vec::new(), None, false, false);
    let mut records = Topic::Lifecycle.records(client, org, session);
    while let Some(record) = records.try_next().await? {
        match record.event {
            Event::SessionOpened(event) => opened = Some(event),
            Event::GapFound { gap, .. } => gaps.push(gap),
            Event::SchemaSaved { start, end, .. } => schema = Some([start, end]),
            Event::SessionSealed { .. } => is_sealed = true,
            Event::SessionExpired { .. } => has_expired = true,
            _ => {}
        }
    }
    let opened = opened.ok_or_else(|| Error::new(Code::NotFound, "There is no such session."))?;
    Ok(Lifecycle { opened, gaps, schema, is_sealed, has_expired })
}

/// Every undo that descends from the same watched session, in log order.
async fn family_undos(client: &Client, org: OrgId, opened: &SessionOpened) -> Result<Vec<AppliedUndo>> {
    let mut root = opened.clone();
    while let Some(undone) = root.undoes {
        root = lifecycle(client, org, undone).await?.opened;
    }
    let (mut undos, mut unread) = (Vec::new(), vec![root.session]);
    while let Some(session) = unread.pop() {
        let mut records = Topic::Undos.records(client, org, session);
        while let Some(record) = records.try_next().await? {
            if let Event::UndoApplied(undo) = record.event {
                unread.push(undo.undo_session);
                undos.push((record.position, undo));
            }
        }
    }
    undos.sort_by_key(|(position, _)| *position);
    Ok(undos.into_iter().map(|(_, undo)| undo).collect())
}
