//! Makes a [`History`] of a log's records, taken in order.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};
use recant_shared::gate::{ApprovalStep, Facts, Ruling, ToolCall};
use recant_shared::id::{ApprovalId, CallId, DatabaseId, Digest, PassId, SessionId};
use recant_shared::ledger::{Event, Record};
use recant_shared::session::{Action, AppliedUndo, Call, Decision, Selection, UndoHistory};
use recant_shared::tool::{Exchange, Fate, ToolChunk, ToolRecord};
use sha2::{Digest as _, Sha256};

use super::transactions::Transactions;
use super::{Act, Batch, Commit, Deed, History, Progress, Question, Reply, Seen, Use};

const TIME_TO_READ: SignedDuration = SignedDuration::from_secs(2);

pub struct Reading<'a> {
    /// Of what came before this, only what a person denied or undid is kept.
    pub since: Timestamp,
    /// All of them, in order. They are needed first, and the log has them after the calls.
    pub undos: &'a [AppliedUndo],
    /// Whether any of the rules that will be tried looks at a tool's arguments.
    pub needs_arguments: bool,
}

pub struct Reader {
    since: Timestamp,
    needs_arguments: bool,
    /// What each standing undo of a session covered.
    undone: HashMap<SessionId, Vec<Selection>>,
    databases: HashMap<DatabaseId, Arc<str>>,
    sessions: HashMap<SessionId, Opened>,
    transactions: Transactions,
    /// Tool calls that were logged before they ran, and will be again.
    started: HashMap<CallId, usize>,
    /// Each connection's last call that failed after it wrote, which the gateway may send again.
    first_tries: HashMap<(PassId, u32), usize>,
    approvals: BTreeMap<ApprovalId, Asked>,
    argument_bytes: usize,
    history: History,
}

pub struct Opened {
    pub pass: PassId,
    pub database: DatabaseId,
    pub agent: Arc<str>,
    pub place: Arc<str>,
    by: String,
}

/// That of a tool gets its act from the call's own record.
#[derive(Default)]
struct Asked {
    at: Timestamp,
    act: Option<usize>,
    reply: Option<Reply>,
}

impl Reader {
    pub fn new(Reading { since, undos, needs_arguments }: Reading) -> Self {
        let covered = |undo: &AppliedUndo| undo.choices.iter().cloned().collect();
        let standing = |undo: &AppliedUndo| {
            (undo.session, Vec::from_iter(UndoHistory(undos).standing(undo.session).into_iter().map(covered)))
        };
        Self {
            since,
            needs_arguments,
            undone: undos.iter().map(standing).filter(|(_, undos)| !undos.is_empty()).collect(),
            databases: HashMap::new(),
            sessions: HashMap::new(),
            transactions: Transactions::default(),
            started: HashMap::new(),
            first_tries: HashMap::new(),
            approvals: BTreeMap::new(),
            argument_bytes: 0,
            history: History {
                acts: IndexSet::new(),
                batches: Vec::new(),
                calls: Vec::new(),
                questions: Vec::new(),
                refused: Vec::new(),
                uses: BTreeMap::new(),
                unrecorded: 0,
                digest: Digest::ZERO,
            },
        }
    }

    /// How many calls it holds, and how many bytes of their arguments.
    pub fn size(&self) -> (usize, usize) {
        (self.history.calls.len(), self.argument_bytes)
    }

    /// The chunk to pass to [`Self::add`] with this record, if it is still to be had.
    pub fn wants(&self, record: &Record) -> Option<Digest> {
        let Event::ToolCalls { calls, exchanges, .. } = &record.event else { return None };
        (self.needs_arguments && calls.iter().any(|call| self.keeps(call))).then_some(*exchanges)
    }

    pub fn add(&mut self, record: Record, chunk: Option<&ToolChunk>) {
        match record.event {
            Event::DatabaseAdded { database, name, .. } => {
                self.databases.insert(database, name.into());
            }
            Event::SessionOpened(opened) if opened.has_agent() => {
                let place = self.databases.get(&opened.database).cloned().unwrap_or_default();
                let (pass, database, agent) = (opened.pass, opened.database, opened.agent.into());
                self.sessions.insert(opened.session, Opened { pass, database, agent, place, by: opened.by });
            }
            Event::Calls { session, calls, rulings, statements, .. } => {
                self.add_sql(session, &calls, rulings, statements);
            }
            Event::Transaction(transaction) => {
                let pass = transaction.stamp.as_ref().and_then(|stamp| stamp.pass);
                let own = transaction.sessions.iter().find_map(|session| {
                    self.sessions.get(session).filter(|opened| Some(opened.pass) == pass).zip(Some(*session))
                });
                let Some((opened, session)) = own else { return };
                let undos = self.undone.get(&session).map_or(&[][..], Vec::as_slice);
                if record.at >= self.since || !undos.is_empty() {
                    self.transactions.committed(opened, transaction, undos);
                }
            }
            Event::CommitDenied { session, xid, changes, .. }
            | Event::CommitPutOff { session, xid, changes } => {
                if let Some(opened) = self.sessions.get(&session).filter(|_| record.at >= self.since) {
                    self.transactions.rolled_back(opened.pass, opened.database, xid, changes);
                }
            }
            Event::Decided {
                decision: Decision { session, action: Action::Expect { relation, expected }, .. },
                conflicts_with: None,
                ..
            } => {
                if let Some(opened) = self.sessions.get(&session) {
                    self.transactions.expect(opened.database, relation, expected);
                }
            }
            Event::ToolCalls { session, calls, exchanges } => {
                self.add_tools(session, calls, exchanges, chunk)
            }
            Event::Approval { id, step } => self.follow_approval(id, step, record.at),
            _ => {}
        }
    }

    pub fn finish(self) -> History {
        let mut history = self.history;
        self.transactions.join(&mut history);
        history.refused.extend(history.calls.iter().filter(|call| call.undone).map(|call| call.act));
        for Asked { at, act, reply } in self.approvals.into_values() {
            let Some((act, reply)) = act.zip(reply) else { continue };
            history.refused.extend((reply == Reply::Denied).then_some(act));
            history.questions.extend((at >= self.since).then_some(Question { act, reply }));
        }
        history.calls.retain(|call| call.at >= self.since);
        history.calls.sort_by_key(|call| call.at);
        let mut digest = Sha256::new();
        for call in &history.calls {
            digest.update(history.source(call).chunk.0);
            digest.update(call.index.to_le_bytes());
            digest.update(call.rows.to_le_bytes());
            digest.update([u8::from(call.undone), u8::from(call.mismatched)]);
        }
        History { digest: Digest(digest.finalize().into()), ..history }
    }

    fn add_sql(&mut self, session: SessionId, calls: &[Call], rulings: Vec<Ruling>, chunk: Digest) {
        let (since, is_undone) = (self.since, self.undone.contains_key(&session));
        let is_kept = |call: &Call| call.at >= since || (is_undone && call.has_written());
        let Some(opened) = self.sessions.get(&session).filter(|_| calls.iter().any(is_kept)) else { return };
        let history = &mut self.history;
        let act = |Ruling { facts, .. }| {
            let names_a_write = facts.iter().flat_map(Facts::judged_as).any(|kind| kind.changes_rows());
            let deed = Deed::Sql { statements: facts.into(), commits: Vec::new() };
            let act = Act { agent: opened.agent.clone(), place: opened.place.clone(), deed };
            (act.writes(), names_a_write, history.acts.insert_full(act).0)
        };
        let acts: Vec<_> = rulings.into_iter().map(act).collect();
        let (batch, used) =
            (history.batches.len() as u32, history.uses.entry(opened.by.clone()).or_default());
        history.batches.push(Batch { session: Some(session), chunk });
        for (index, call) in (0..).zip(calls).filter(|(_, call)| is_kept(call)) {
            let Some(&(writes, names_a_write, act)) = call.ruling.and_then(|ruling| acts.get(ruling)) else {
                history.unrecorded += u64::from(call.at >= since);
                continue;
            };
            let sqlstate = call.commands.iter().find_map(|command| command.sqlstate.as_deref());
            let (connection, progress) = ((opened.pass, call.connection), Progress::of_sqlstate(sqlstate));
            let first_try = call.repeats.then(|| self.first_tries.get(&connection).copied()).flatten();
            let number = first_try.unwrap_or(history.calls.len());
            match history.calls.get_mut(number) {
                Some(first_try) => first_try.progress = progress,
                None => {
                    used.count(writes || call.has_written());
                    let unmeasured = names_a_write || call.has_written();
                    history
                        .calls
                        .push(Seen { unmeasured, ..Seen::new(call.at, act, batch, index, progress) });
                }
            }
            if sqlstate.is_some() && call.has_written() {
                self.first_tries.insert(connection, number);
            }
            self.transactions.wrote(opened.pass, number, call);
        }
    }

    fn keeps(&self, call: &ToolRecord) -> bool {
        call.at >= self.since || call.approval.is_some()
    }

    fn add_tools(
        &mut self,
        session: Option<SessionId>,
        calls: Vec<ToolRecord>,
        chunk: Digest,
        contents: Option<&ToolChunk>,
    ) {
        let batch = self.history.batches.len() as u32;
        self.history.batches.push(Batch { session, chunk });
        for (index, record) in (0..).zip(calls) {
            if !self.keeps(&record) {
                continue;
            }
            let act = self.tool_act(&record, contents.and_then(|chunk| chunk.exchanges.get(index as usize)));
            if let Some(approval) = record.approval {
                self.approvals.entry(approval).or_default().act = Some(act);
            }
            let progress =
                if record.continues { Progress::Uncounted } else { Progress::of_fate(record.fate) };
            let mismatched = record.fate == Fate::Contradicted;
            let seen = Seen { mismatched, ..Seen::new(record.at, act, batch, index, progress) };
            let calls = &mut self.history.calls;
            match self.started.remove(&record.id) {
                Some(earlier) => calls[earlier] = seen,
                None => {
                    self.started.extend((record.fate == Fate::Started).then_some((record.id, calls.len())));
                    self.history.uses.entry(record.by).or_default().count(record.writes);
                    calls.push(seen);
                }
            }
        }
    }

    /// Arguments that were cut short do not parse, and those with a secret in them are not what the rules saw.
    fn tool_act(&mut self, record: &ToolRecord, exchange: Option<&Exchange>) -> usize {
        let text = exchange
            .map(|exchange| exchange.arguments.as_str())
            .filter(|text| !text.contains(Exchange::MASK));
        let arguments = text.and_then(|text| serde_json::from_str(text).ok());
        let has_arguments = arguments.is_some() || !self.needs_arguments;
        let (amount, currency) =
            record.money.clone().map(|money| (money.minor_units, money.currency)).unwrap_or_default();
        let call = Arc::new(ToolCall {
            server: record.server.clone(),
            name: record.tool.clone(),
            writes: record.writes,
            read_back: record.read_back,
            arguments: arguments.unwrap_or_default(),
            amount,
            currency,
        });
        let (agent, place) = (record.agent.as_str().into(), record.server.as_str().into());
        let (act, is_new) =
            self.history.acts.insert_full(Act { agent, place, deed: Deed::Tool { call, has_arguments } });
        self.argument_bytes += text.filter(|_| is_new).map_or(0, str::len);
        act
    }

    fn follow_approval(&mut self, id: ApprovalId, step: ApprovalStep, at: Timestamp) {
        let asked = self.approvals.entry(id).or_default();
        match step {
            ApprovalStep::Requested { database, agent, facts, changes, .. } => {
                asked.at = at;
                let Some(place) = database.and_then(|database| self.databases.get(&database)) else { return };
                let commit = changes.map(|changes| Arc::new(Commit::new(facts.iter(), changes)));
                let deed = Deed::Sql { statements: facts.into(), commits: Vec::from_iter(commit) };
                let act = Act { agent: agent.into(), place: place.clone(), deed };
                asked.act = Some(self.history.acts.insert_full(act).0);
            }
            ApprovalStep::Approved { .. } if at.duration_since(asked.at) < TIME_TO_READ => {
                asked.reply = Some(Reply::WavedThrough);
            }
            ApprovalStep::Approved { .. } => asked.reply = Some(Reply::Approved),
            ApprovalStep::Denied => asked.reply = Some(Reply::Denied),
            ApprovalStep::Voted(_) | ApprovalStep::Expired | ApprovalStep::Used { .. } => {}
        }
    }
}

impl Seen {
    fn new(at: Timestamp, act: usize, batch: u32, index: u32, progress: Progress) -> Self {
        Self {
            at,
            act,
            batch,
            index,
            rows: 0,
            progress,
            rolled_back: false,
            undone: false,
            mismatched: false,
            unmeasured: false,
        }
    }
}

impl Use {
    fn count(&mut self, writes: bool) {
        self.calls += 1;
        self.writes += u64::from(writes);
    }
}
