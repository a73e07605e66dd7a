//! Sets each of an agent's transactions beside the calls that wrote it, as the two arrive.
//!
//! Either may come first. A connection's calls are in order, so once it writes in another transaction,
//! all is known of the one before. That one can then be judged and forgotten, and a session of any length
//! takes little memory.

use std::collections::BTreeMap;

use recant_shared::gate::{Limit, Mode, Ruling};
use recant_shared::id::{Fingerprint, RelationId, SessionId, Xid};
use recant_shared::session::{
    Call, Command, Conversation, Finding, Lasting, SchemaWork, Transaction, Verdict, account, examine,
};
use serde::{Deserialize, Serialize};

/// Each statement's fingerprint, and the rows that it reported.
type Asked = Vec<(Option<Fingerprint>, Option<u64>)>;

/// One pass's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pairing {
    connections: BTreeMap<u32, Connection>,
    pending: BTreeMap<Xid, Pending>,
    /// Those that have their transaction and all of their calls.
    ready: Vec<Xid>,
    half_done: Vec<HalfDone>,
    unheard: Vec<Unheard>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Connection {
    conversation: Conversation,
    writing: Option<Xid>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Pending {
    commands: Vec<Command>,
    asked: Asked,
    mishap: Option<Verdict>,
    /// The lowest, of rules that only observed.
    limit: Option<Limit>,
    has_all_calls: bool,
    has_lost_calls: bool,
    committed: Option<(SessionId, Transaction)>,
}

/// It stands until the agent writes again on that connection, or to one of those tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct HalfDone {
    xid: Xid,
    connection: u32,
    tables: Vec<String>,
    committed_in: Option<SessionId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Unheard {
    xid: Xid,
    asked: Asked,
    has_committed: bool,
    repeated_in: Option<SessionId>,
}

pub struct Judged {
    pub session: SessionId,
    pub verdict: Verdict,
    /// One that it went past.
    pub limit: Option<Limit>,
}

impl Pairing {
    pub fn hear(&mut self, call: &Call, ruling: Option<&Ruling>) {
        let tables = || ruling.into_iter().flat_map(|ruling| &ruling.facts).flat_map(|facts| &facts.written);
        if call.has_written() && call.commands.iter().all(|command| command.sqlstate.is_none()) {
            self.half_done.retain(|half| {
                half.connection != call.connection && tables().all(|table| !half.tables.contains(table))
            });
        }
        let connection = self.connections.entry(call.connection).or_default();
        let limit =
            ruling.filter(|ruling| ruling.mode == Mode::Observe).and_then(|ruling| ruling.limits.first());
        let mut finished = Vec::new();
        for command in &call.commands {
            for write in &command.writes {
                let pending = self.pending.entry(write.xid).or_default();
                pending.commands.push(Command {
                    writes: vec![*write],
                    tag: command.tag.clone(),
                    sqlstate: command.sqlstate.clone(),
                    rows: command.rows,
                });
                pending.asked.extend((command.tag != "COMMIT").then_some((call.fingerprint, command.rows)));
                if limit
                    .is_some_and(|new| pending.limit.as_ref().is_none_or(|old| new.allowance < old.allowance))
                {
                    pending.limit = limit.cloned();
                }
                finished.extend(connection.writing.replace(write.xid).filter(|before| *before != write.xid));
            }
        }
        for (xid, finding) in connection.conversation.follow(call) {
            let Some(pending) = self.pending.get_mut(&xid) else { continue };
            if let Finding::HalfDone { .. } = finding {
                let tables = tables().cloned().collect();
                self.half_done.push(HalfDone {
                    xid,
                    connection: call.connection,
                    tables,
                    committed_in: None,
                });
                continue;
            }
            pending.mishap = pending.mishap.max(Some(finding.verdict()));
            if finding == Finding::Unheard {
                let asked = pending.asked.clone();
                self.unheard.push(Unheard { xid, asked, has_committed: false, repeated_in: None });
            }
        }
        for xid in finished {
            let Some(pending) = self.pending.get_mut(&xid) else { continue };
            pending.has_all_calls = true;
            self.ready.extend(pending.committed.is_some().then_some(xid));
        }
    }

    pub fn lose_calls(&mut self, cut_short: &[Xid]) {
        cut_short.iter().for_each(|xid| self.pending.entry(*xid).or_default().has_lost_calls = true);
    }

    pub fn commit(&mut self, session: SessionId, transaction: Transaction) {
        let (xid, pending) = (transaction.xid, self.pending.entry(transaction.xid).or_default());
        pending.committed = Some((session, transaction));
        self.ready.extend(pending.has_all_calls.then_some(xid));
    }

    /// A session's calls all come before its seal.
    pub fn seal(&mut self) {
        self.ready = self
            .pending
            .iter()
            .filter(|(_, pending)| pending.committed.is_some())
            .map(|(xid, _)| *xid)
            .collect();
    }

    /// Whether a transaction of that session was left half done, or was done twice.
    pub fn has_mishap(&self, session: SessionId) -> bool {
        self.half_done.iter().any(|half| half.committed_in == Some(session))
            || self.unheard.iter().any(|first| first.has_committed && first.repeated_in == Some(session))
    }

    /// The next that is ready. Side effects in `expected` tables raise no alarm.
    pub fn judge(&mut self, expected: impl Fn(RelationId) -> bool) -> Option<Judged> {
        let pending = std::iter::from_fn(|| self.ready.pop()).find_map(|xid| self.pending.remove(&xid))?;
        let (session, transaction) = pending.committed?;
        let (account, rows) = (account(&transaction, &pending.commands), transaction.rows());
        let told = account.told.filter(|told| !pending.has_lost_calls || *told >= rows);
        let lasting: Vec<_> = (pending.commands.into_iter().enumerate())
            .filter(|(index, _)| account.lasting.binary_search(index).is_ok())
            .map(|(_, command)| Lasting { command, has_no_where: false })
            .collect();
        let findings = examine(&transaction, &lasting, told, &expected);
        let is_blind = transaction.schema.as_deref().is_some_and(SchemaWork::is_destructive);
        let verdict = (findings.iter().map(Finding::verdict))
            .chain(pending.mishap.filter(|_| rows > 0))
            .chain(is_blind.then_some(Verdict::CannotCheck))
            .fold(Verdict::of_transaction(&transaction, told, &expected), Verdict::max);
        if rows > 0 {
            self.note_commit(session, transaction.xid, &pending.asked);
        }
        Some(Judged { session, verdict, limit: pending.limit.filter(|limit| rows > limit.allowance) })
    }

    fn note_commit(&mut self, session: SessionId, xid: Xid, asked: &Asked) {
        self.half_done
            .iter_mut()
            .filter(|half| half.xid == xid)
            .for_each(|half| half.committed_in = Some(session));
        for first in &mut self.unheard {
            if first.xid == xid {
                first.has_committed = true;
            } else if first.xid < xid && first.asked == *asked {
                first.repeated_in = Some(session);
            }
        }
    }
}
