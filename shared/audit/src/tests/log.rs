//! A signed log with fixed ids, keys and times.

use ed25519_dalek::SigningKey;
use jiff::{SignedDuration, Timestamp};
use recant_shared::api::Declaration;
use recant_shared::gate::{
    Danger, Examination, Facts, Judgement, Kind, Limit, Mode, Outcome, RulesChange, RulesState, RulesStep,
    Ruling, Safety,
};
use recant_shared::id::{
    DatabaseId, DecisionId, DeviceId, Digest, Fingerprint, Lsn, OrgId, PassId, PersonId, PublicKey,
    RelationId, SessionId, UndoId, Xid,
};
use recant_shared::ledger::{Chain, Checkpoint, Entry, Event, Handover, NameKey, SessionOpened};
use recant_shared::session::{
    Action, AppliedUndo, Call, Command, Decision, Stamp, TableChanges, TableName, Transaction, Write,
};
use recant_shared::team::{Role, TeamChange};
use tempfile::TempDir;

use crate::pack::Builder;
use crate::readiness::{Answer, Readiness, Status};
use crate::{Books, Period};

pub const ORG: OrgId = OrgId([1; 8]);
pub const SHOP: DatabaseId = DatabaseId([2; 8]);
pub const ORDERS: RelationId = RelationId(20);
pub const SECRET_LITERAL: &str = "a-literal-in-a-rule";

#[derive(Clone)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub now: Timestamp,
    pub signer: u8,
    chain: Chain,
    open: Vec<SessionId>,
    sessions: u8,
    pub mode: Mode,
}

pub fn key(seed: u8) -> SigningKey {
    SigningKey::from_bytes(&[seed; 32])
}

pub fn public(seed: u8) -> PublicKey {
    PublicKey(key(seed).verifying_key().to_bytes())
}

/// A statement that was told `rows`. It fails if that is `None`.
pub fn write(connection: u32, xid: u32, rows: Option<u64>) -> Call {
    let (tag, sqlstate) = if rows.is_some() { ("UPDATE", None) } else { ("", Some("23514".to_owned())) };
    let command =
        Command { tag: tag.into(), rows, sqlstate, writes: vec![Write { xid: Xid(xid), stamp: 1 }] };
    Call {
        connection,
        commands: vec![command],
        ruling: Some(0),
        fingerprint: Some(Fingerprint([7; 8])),
        ..Call::default()
    }
}

impl Log {
    /// It begins on Monday 2 March 2026, with one owner, rules that observe, and a database.
    pub fn of(name: &str) -> Self {
        Self::signed_by(1, name)
    }

    pub fn signed_by(signer: u8, name: &str) -> Self {
        let (now, (entries, chain, open, sessions, mode)) =
            ("2026-03-02T09:00:00Z".parse().unwrap(), Default::default());
        let mut log = Self { entries, now, signer, chain, open, sessions, mode };
        log.add(Event::LogStarted { org: ORG, name: name.into(), key: public(signer) });
        log.team(TeamChange::Joined { person: PersonId([3; 8]), name: "owner".into(), role: Role::Owner });
        log.rules(RulesStep::Started, 1);
        log.add(Event::DatabaseAdded { database: SHOP, name: "shop".into(), by: "owner".into() });
        log
    }

    /// With a mismatch that was undone, and a writer that bypasses the gateway.
    pub fn eventful(names: [&str; 3]) -> Self {
        let ([org, agent, application], mut log) = (names, Self::of(names[0]));
        log.examine(1, |_| Safety::Proved);
        let session = log.session(agent, 1, 301);
        log.undo(session);
        let standing = log.open("");
        log.bypass(Some(("app", application)));
        log.wait_hours(30);
        log.seal(standing);
        log.decide(session, Action::Note { text: format!("a note on {org}") });
        log
    }

    pub fn add(&mut self, event: Event) {
        self.entries.push(self.chain.append(self.now, event, &NameKey::new(&[9; 64])).unwrap());
    }

    pub fn wait_hours(&mut self, hours: i64) {
        self.now = self.now.checked_add(SignedDuration::from_hours(hours)).unwrap();
    }

    pub fn team(&mut self, change: TeamChange) {
        self.add(Event::TeamChanged { change, by: "owner".into() });
    }

    pub fn rules(&mut self, step: RulesStep, version: u32) {
        let change = RulesChange {
            step,
            state: RulesState { mode: self.mode, version, shadow: None },
            by: "owner".into(),
        };
        let text = (step != RulesStep::ModeChanged).then(|| format!("{SECRET_LITERAL} {version}"));
        self.add(Event::RulesChanged { change, text });
    }

    pub fn enforce(&mut self) {
        self.mode = Mode::Enforce;
        self.rules(RulesStep::ModeChanged, 1);
    }

    pub fn examine(&mut self, version: u32, safety: impl Fn(Danger) -> Safety) {
        let results = Danger::ALL.map(|danger| (danger, safety(danger))).into();
        self.add(Event::RulesExamined(Examination { rules: format!("{SECRET_LITERAL} {version}"), results }));
    }

    pub fn rotate(&mut self, next: u8) {
        let handover = Handover::sign(ORG, &self.chain, public(next), &key(self.signer)).unwrap();
        self.add(Event::SigningKeyRotated { handover, by: "owner".into() });
        self.signer = next;
    }

    pub fn declare(&mut self, role: &str, application: Option<&str>, declared: bool) {
        let declaration =
            Declaration { role: role.into(), application: application.map(Into::into), declared };
        self.add(Event::WriterDeclared { database: SHOP, declaration, by: "owner".into() });
    }

    /// With no agent, it is a standing one.
    pub fn open(&mut self, agent: &str) -> SessionId {
        self.sessions += 1;
        let (session, standing) = (SessionId([self.sessions; 8]), agent.is_empty());
        let (pass, agent, by, at, lsn) = (PassId(session.0), agent.into(), "owner".into(), self.now, Lsn(0));
        self.add(Event::SessionOpened(SessionOpened {
            session,
            database: SHOP,
            pass,
            agent,
            by,
            undoes: None,
            standing,
            at,
            lsn,
        }));
        self.open.push(session);
        session
    }

    pub fn seal(&mut self, session: SessionId) {
        self.open.retain(|open| *open != session);
        self.add(Event::SessionSealed { session, at: self.now, lsn: Lsn(0) });
    }

    pub fn session(&mut self, agent: &str, told: u64, changed: u64) -> SessionId {
        let session = self.open(agent);
        self.call(session, write(1, 1, Some(told)));
        self.commit(session, 1, changed);
        self.seal(session);
        session
    }

    /// Unless it has a time, it is made now.
    pub fn call(&mut self, session: SessionId, call: Call) {
        let at = if call.at == Timestamp::default() { self.now } else { call.at };
        let by = |outcome, rule: &str| Judgement { outcome, rules: vec![rule.into()] };
        let facts = vec![Facts {
            tables: vec!["orders".into()],
            written: vec!["orders".into()],
            ..Facts::of_kind(Kind::Update)
        }];
        let limits = vec![Limit { allowance: 100, beyond: by(Outcome::Hold, "many-rows") }];
        let rulings = vec![Ruling {
            facts,
            version: 1,
            mode: self.mode,
            judgement: by(Outcome::Allow, "writes"),
            limits,
            shadow: None,
        }];
        self.add(Event::Calls {
            session,
            pass: PassId(session.0),
            calls: vec![Call { at, ..call }],
            rulings,
            statements: Digest::ZERO,
        });
    }

    /// All but one of the rows are a trigger's doing.
    pub fn commit(&mut self, session: SessionId, xid: u32, rows: u64) {
        self.transaction(Some(PassId(session.0)), Some(("app", "psql")), xid, [1, rows - 1]);
    }

    pub fn commit_counts(&mut self, session: SessionId, counts: [u64; 2]) {
        self.transaction(Some(PassId(session.0)), Some(("app", "psql")), 1, counts);
    }

    pub fn bypass(&mut self, writer: Option<(&str, &str)>) {
        self.transaction(None, writer, 999, [1, 1]);
    }

    fn transaction(
        &mut self,
        pass: Option<PassId>,
        writer: Option<(&str, &str)>,
        xid: u32,
        [named, reached]: [u64; 2],
    ) {
        let table = |(relation, updated, side_effect)| {
            let table = TableName { schema: "public".into(), name: "orders".into() };
            TableChanges {
                relation,
                shape: Digest::ZERO,
                table,
                inserted: 0,
                updated,
                deleted: 0,
                side_effect,
            }
        };
        let tables = [(RelationId(10), named, false), (ORDERS, reached, true)]
            .into_iter()
            .filter(|(_, rows, _)| *rows > 0);
        self.add(Event::Transaction(Transaction {
            sessions: self.open.clone(),
            xid: Xid(xid),
            commit_lsn: Lsn(0),
            committed_at: self.now,
            stamp: writer.map(|(role, name)| Stamp {
                pass,
                role: role.into(),
                application: name.into(),
                connection: 1,
                count: 1,
            }),
            tables: tables.map(table).collect(),
            chunks: vec![],
            schema: None,
        }));
    }

    pub fn decide(&mut self, session: SessionId, action: Action) {
        let decision = Decision {
            id: DecisionId([0; 8]),
            session,
            device: DeviceId([0; 8]),
            seen: self.chain.size(),
            action,
        };
        self.add(Event::Decided { decision, by: "owner".into(), conflicts_with: None });
    }

    /// Gives the undo's own session.
    pub fn undo(&mut self, session: SessionId) -> SessionId {
        self.sessions += 1;
        let (undo_session, (choices, skipped, successors)) =
            (SessionId([self.sessions; 8]), Default::default());
        self.add(Event::UndoApplied(AppliedUndo {
            id: UndoId(undo_session.0),
            session,
            undo_session,
            plan: Digest::ZERO,
            by: "owner".into(),
            rows: 301,
            choices,
            transactions_left_out: 0,
            skipped,
            whole: true,
            accepted_gaps: false,
            schema_changes: 0,
            discarded: 0,
            successors,
        }));
        undo_session
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::sign(ORG, 0, self.chain.size(), self.chain.root().unwrap(), &key(self.signer))
    }

    /// They are saved and taken up again after every record, which must change nothing.
    pub fn books(&self) -> Books {
        let mut books = Books::default();
        while let Some(entry) = self.entries.get(books.size() as usize) {
            books.add(entry).unwrap();
            let size = books.size();
            books = Books::saved(&serde_json::to_string(&books).unwrap());
            assert_eq!(books.size(), size);
            if size as usize == self.entries.len() {
                books.start_over_if_misdated();
            }
        }
        books.confirm(&self.checkpoint()).unwrap();
        books
    }

    pub fn period(&self) -> Period {
        let now = self.now.checked_add(SignedDuration::from_secs(1)).unwrap();
        Period::of_days(90, now, &jiff::tz::TimeZone::UTC).unwrap()
    }

    pub fn answer(&self, id: &str) -> Answer {
        Readiness::of(&self.books(), self.period())
            .unwrap()
            .answers
            .into_iter()
            .find(|answer| answer.id == id)
            .unwrap()
    }

    pub fn status(&self, id: &str) -> Status {
        self.answer(id).status
    }

    pub fn pack(&self, aliases: bool) -> TempDir {
        let folder = TempDir::new().unwrap();
        let mut builder = Builder::new(folder.path(), self.period().from).unwrap();
        self.entries.iter().for_each(|entry| builder.add(entry).unwrap());
        builder.seal(&self.checkpoint(), aliases, &key(self.signer)).unwrap();
        folder
    }
}
