//! Writes the records that the gate, the decoder and people would.

use jiff::{SignedDuration, Timestamp};
use recant_rules::{Rules, STARTER};
use recant_shared::gate::{
    ApprovalStep, Budget, Facts, Judgement, Kind, Measured, Mode, Outcome, Replay, Ruling,
};
use recant_shared::id::{
    ApprovalId, CallId, DatabaseId, Digest, Lsn, PassId, RelationId, SessionId, UndoId, Xid,
};
use recant_shared::ledger::{Event, Record, SessionOpened};
use recant_shared::session::{
    AppliedUndo, Call, Command, Evidence, Stamp, TableChanges, TableName, Transaction, Write,
};
use recant_shared::tool::{Exchange, Fate, Money, ToolChunk, ToolRecord};

use crate::{AgentKey, Decided, Finding, History, Reader, Reading, Survey, Terms};

const DATABASE: DatabaseId = DatabaseId([1; 8]);

pub struct Log {
    pub now: Timestamp,
    pub budgets: Vec<Budget>,
    pub keys: Vec<AgentKey>,
    /// Tools' arguments are gone.
    pub is_expired: bool,
    /// People are asked before a statement runs, and not at its commit.
    pub holds_text: bool,
    records: Vec<(Record, Option<ToolChunk>)>,
    undos: Vec<AppliedUndo>,
    session: SessionId,
    agent: String,
}

/// One statement. If a trigger adds `more` rows in `audit`, it is a mismatch.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub kind: Kind,
    pub table: &'static str,
    pub rows: u64,
    pub more: u64,
}

pub fn update(table: &'static str, rows: u64) -> Work {
    Work { kind: Kind::Update, table, rows, more: 0 }
}

pub fn read(table: &'static str) -> Work {
    Work { kind: Kind::Read, ..update(table, 0) }
}

pub fn starter_with(more: &str) -> Rules {
    Rules::parse(&format!("{STARTER}{more}")).unwrap()
}

impl Work {
    pub fn facts(self) -> Facts {
        let tables = vec![self.table.to_owned()];
        let written = if self.kind == Kind::Read { vec![] } else { tables.clone() };
        Facts { tables, written, ..Facts::of_kind(self.kind) }
    }

    fn tables(self) -> Vec<TableChanges> {
        let changes = |number, name: &str, kind, rows| TableChanges {
            relation: RelationId(number),
            shape: Digest::ZERO,
            table: TableName { schema: "public".into(), name: name.into() },
            inserted: if kind == Kind::Insert { rows } else { 0 },
            updated: if kind == Kind::Update { rows } else { 0 },
            deleted: if kind == Kind::Delete { rows } else { 0 },
            side_effect: number == 2,
        };
        let by_trigger = (self.more > 0).then(|| changes(2, "audit", Kind::Insert, self.more));
        [changes(1, self.table, self.kind, self.rows)].into_iter().chain(by_trigger).collect()
    }

    pub fn measured(self) -> Vec<Measured> {
        let measured = |changes: TableChanges| {
            let kind = if changes.side_effect { Kind::Insert } else { self.kind };
            Measured {
                table: changes.table,
                kind,
                rows: changes.inserted + changes.updated + changes.deleted,
            }
        };
        self.tables().into_iter().map(measured).collect()
    }
}

impl Log {
    pub fn new() -> Self {
        let (budgets, keys, records, undos, agent) = Default::default();
        let now = "2026-03-01T09:00:00Z".parse().unwrap();
        let mut log = Self {
            now,
            budgets,
            keys,
            is_expired: false,
            holds_text: false,
            records,
            undos,
            session: SessionId([0; 8]),
            agent,
        };
        log.add(Event::DatabaseAdded { database: DATABASE, name: "shop".into(), by: "ada".into() });
        log
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    fn fresh_id(&self) -> [u8; 8] {
        (self.records.len() as u64).to_le_bytes()
    }

    fn add(&mut self, event: Event) -> &mut Self {
        let position = self.records.len() as u64;
        self.records
            .push((Record { version: 1, position, previous: Digest::ZERO, at: self.now, event }, None));
        self
    }

    pub fn open(&mut self, agent: &str) -> &mut Self {
        (self.session, self.agent) = (SessionId(self.fresh_id()), agent.to_owned());
        let (session, pass, at) = (self.session, PassId(self.session.0), self.now);
        let (agent, by) = (agent.to_owned(), format!("{agent}-key"));
        self.add(Event::SessionOpened(SessionOpened {
            session,
            database: DATABASE,
            pass,
            agent,
            by,
            undoes: None,
            standing: false,
            at,
            lsn: Lsn(0),
        }))
    }

    /// It runs and commits.
    pub fn run(&mut self, work: Work) -> &mut Self {
        let (session, xid) = (self.session, Xid(self.records.len() as _));
        let writes = Vec::from_iter((work.kind != Kind::Read).then_some(Write { xid, stamp: 1 }));
        let tag = if work.kind == Kind::Read { "SELECT".to_owned() } else { work.kind.name().to_uppercase() };
        self.call(work, Command { tag, rows: Some(work.rows), sqlstate: None, writes });
        if work.kind == Kind::Read {
            return self;
        }
        let stamp = Some(Stamp {
            pass: Some(PassId(session.0)),
            role: String::new(),
            application: String::new(),
            connection: 1,
            count: 1,
        });
        let (sessions, tables, committed_at) = (vec![session], work.tables(), self.now);
        self.add(Event::Transaction(Transaction {
            sessions,
            xid,
            commit_lsn: Lsn(0),
            committed_at,
            stamp,
            tables,
            chunks: vec![],
            schema: None,
        }))
    }

    pub fn run_often(&mut self, times: usize, work: Work) -> &mut Self {
        (0..times).fold(self, |log, _| log.run(work))
    }

    /// It runs in a transaction, which the gate stops at its COMMIT.
    pub fn fail_to_commit(&mut self, work: Work) -> &mut Self {
        self.run(work).records.pop();
        let (session, xid) = (self.session, Xid((self.records.len() - 1) as _));
        self.add(Event::CommitDenied { session, xid, version: 1, rules: vec![], changes: work.measured() })
    }

    /// It commits, and its call is never logged.
    pub fn run_unrecorded(&mut self, work: Work) -> &mut Self {
        let call = self.records.len();
        self.run(work).records[call].0.event = Event::Unknown;
        self
    }

    /// A person answers for the last call to a tool.
    pub fn deny_it(&mut self) -> &mut Self {
        let id = ApprovalId(self.fresh_id());
        if let Some((Record { event: Event::ToolCalls { calls, .. }, .. }, _)) = self.records.last_mut() {
            calls[0].approval = Some(id);
        }
        self.add(Event::Approval { id, step: ApprovalStep::Denied })
    }

    /// The gate turns it away before it runs.
    pub fn refuse(&mut self, work: Work) -> &mut Self {
        self.call(work, Command { sqlstate: Some("42501".into()), ..Command::default() })
    }

    fn call(&mut self, work: Work, command: Command) -> &mut Self {
        let calls =
            vec![Call { at: self.wait(1).now, commands: vec![command], ruling: Some(0), ..Call::default() }];
        let (session, statements) = (self.session, Digest::of(&self.fresh_id()));
        self.add(Event::Calls {
            session,
            pass: PassId(session.0),
            calls,
            rulings: vec![ruling(vec![work.facts()])],
            statements,
        })
    }

    /// It is held, and a person answers after `seconds`.
    pub fn ask(&mut self, work: Work, seconds: i64, approves: bool) -> &mut Self {
        let (id, agent) = (ApprovalId(self.fresh_id()), self.agent.clone());
        let step = ApprovalStep::Requested {
            database: Some(DATABASE),
            server: None,
            pass: Some(PassId(self.session.0)),
            agent,
            opened_by: String::new(),
            rules: vec![],
            facts: vec![work.facts()],
            changes: (!self.holds_text).then(|| work.measured()),
            held: Digest::ZERO,
        };
        let step_after = if approves {
            ApprovalStep::Approved { quorum: 1, second_person: false }
        } else {
            ApprovalStep::Denied
        };
        self.add(Event::Approval { id, step }).wait(seconds).add(Event::Approval { id, step: step_after });
        if approves { self.run(work) } else { self.refuse(work) }
    }

    pub fn approve_often(&mut self, times: usize, work: Work, seconds: i64) -> &mut Self {
        (0..times).fold(self, |log, _| log.ask(work, seconds, true))
    }

    /// All of the session that is open.
    pub fn undo(&mut self) -> &mut Self {
        self.undos.push(AppliedUndo {
            id: UndoId(self.fresh_id()),
            session: self.session,
            undo_session: SessionId([0xff; 8]),
            plan: Digest::ZERO,
            by: "ada".into(),
            rows: 0,
            choices: vec![],
            transactions_left_out: 0,
            skipped: vec![],
            whole: true,
            accepted_gaps: false,
            schema_changes: 0,
            discarded: 0,
            successors: vec![],
        });
        self
    }

    /// A write by `billing/refund`.
    pub fn refund(&mut self, cents: u64, arguments: &str, fate: Fate) -> &mut Self {
        let record = ToolRecord {
            id: CallId(self.fresh_id()),
            at: self.wait(1).now,
            agent: self.agent.clone(),
            by: String::new(),
            server: "billing".into(),
            tool: "refund".into(),
            writes: true,
            read_back: false,
            money: Some(Money { minor_units: cents, currency: "USD".into() }),
            ruling: ruling(vec![]),
            continues: false,
            approval: None,
            fate,
            evidence: Evidence::Claimed,
        };
        self.add(Event::ToolCalls {
            session: Some(self.session),
            calls: vec![record],
            exchanges: Digest::of(&self.fresh_id()),
        });
        let exchanges = vec![Exchange { arguments: arguments.into(), answer: String::new() }];
        self.records.last_mut().unwrap().1 = Some(ToolChunk { exchanges });
        self
    }

    /// Of the last 30 days.
    pub fn history(&self) -> History {
        let since = self.now - SignedDuration::from_hours(30 * 24);
        let mut reader = Reader::new(Reading { since, undos: &self.undos, needs_arguments: true });
        for (record, chunk) in &self.records {
            reader.add(record.clone(), chunk.as_ref().filter(|_| !self.is_expired));
        }
        reader.finish()
    }

    pub fn replay(&self, base: &Rules, draft: &Rules) -> Replay {
        let history = self.history();
        let decide = |rules| Decided::new(&history, Terms { rules, budgets: &self.budgets });
        decide(base).compare(&decide(draft), 1)
    }

    pub fn findings(&self, rules: &Rules) -> Vec<Finding> {
        let history = self.history();
        let decided = Decided::new(&history, Terms { rules, budgets: &self.budgets });
        Survey { decided: &decided, version: 1, keys: &self.keys, now: self.now }.findings(|_, _| false)
    }
}

/// A replay reads only its facts.
fn ruling(facts: Vec<Facts>) -> Ruling {
    let judgement = Judgement { outcome: Outcome::Allow, rules: vec![] };
    Ruling { facts, version: 1, mode: Mode::Observe, judgement, limits: vec![], shadow: None }
}
