//! Writes a signed log into a store, as syncing with a server would. Ids and times are fixed.

use ed25519_dalek::SigningKey;
use jiff::{SignedDuration, Timestamp};
use recant_shared::api::Identity;
use recant_shared::chunk::{Change, Chunk, Column, Image, RowChunk, Shape, Statement, StatementChunk};
use recant_shared::id::{DatabaseId, Digest, Lsn, OrgId, PassId, PublicKey, RelationId, SessionId, Xid};
use recant_shared::ledger::{Chain, Checkpoint, Event, NameKey, Page, SessionOpened};
use recant_shared::session::{
    Call, ChunkRef, Command, Gap, Stamp, TableChanges, TableName, Transaction, Write,
};
use tempfile::TempDir;

use crate::home::Home;
use crate::store::{Fetched, Store};

pub const MISMATCH: SessionId = SessionId([0x7f, 0x3a, 0x91, 0, 0, 0, 0, 0]);
const ORG: OrgId = OrgId([1; 8]);
const DATABASE: DatabaseId = DatabaseId([2; 8]);
const CHUNK_ROWS: usize = 1000;

pub struct History {
    pub store: Store,
    pub now: Timestamp,
    /// Other writers' rows, which only the server has until they are opened.
    pub on_server: Vec<(Digest, Vec<u8>)>,
    folder: TempDir,
    chain: Chain,
    session: SessionId,
    xid: Xid,
}

/// One table's part of a transaction.
pub struct Changes {
    shape: Shape,
    changes: Vec<Change>,
}

impl Changes {
    /// The first column is the key.
    pub fn to(relation: u32, name: &str, columns: &[&str]) -> Self {
        let column = |(attnum, name): (i16, &&str)| Column {
            attnum,
            name: (*name).into(),
            type_oid: 25,
            type_modifier: -1,
        };
        let columns = (1..).zip(columns).map(column).collect();
        let shape = Shape {
            relation: RelationId(relation),
            schema: "public".into(),
            name: name.into(),
            columns,
            key: vec![0],
        };
        Self { shape, changes: vec![] }
    }

    pub fn insert(mut self, row: &[&str]) -> Self {
        self.changes.push(Change::Insert(image(row)));
        self
    }

    pub fn update(mut self, before: &[&str], after: &[&str]) -> Self {
        self.changes.push(Change::Update { before: image(before), after: image(after) });
        self
    }

    fn counts(&self, side_effect: bool) -> TableChanges {
        let inserted = self.changes.iter().filter(|change| change.before().is_none()).count() as u64;
        TableChanges {
            relation: self.shape.relation,
            shape: self.shape.id(),
            table: TableName { schema: self.shape.schema.clone(), name: self.shape.name.clone() },
            inserted,
            updated: self.changes.len() as u64 - inserted,
            deleted: 0,
            side_effect,
        }
    }
}

fn image(row: &[&str]) -> Image {
    Image { shape: 0, values: row.iter().map(|value| Some((*value).to_owned())).collect() }
}

fn key() -> SigningKey {
    SigningKey::from_bytes(&[3; 32])
}

pub fn customers() -> Changes {
    Changes::to(10, "customers", &["id", "email", "tier"])
}

pub fn orders() -> Changes {
    Changes::to(11, "orders", &["id", "discount", "updated_at"])
}

impl History {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Home::at(folder.path().into())).unwrap();
        let log_key = PublicKey(key().verifying_key().to_bytes());
        store.pin(&Identity { org: ORG, log_key, name: "ada".into() }).unwrap();
        let (now, chain) = ("2026-03-09T14:01:43Z".parse().unwrap(), Chain::default());
        let mut history =
            Self { store, now, on_server: vec![], folder, chain, session: MISMATCH, xid: Xid(730) };
        history.log(Event::LogStarted { org: ORG, name: "acme".into(), key: log_key });
        history.log(Event::DatabaseAdded { database: DATABASE, name: "shop".into(), by: "ada".into() });
        history
    }

    /// An incomplete session, then [`MISMATCH`] beside a busy application, then a harmless one.
    pub fn shop() -> Self {
        let mut history = Self::new();
        history.open(SessionId([0x1c; 8]), "migrate");
        let gap = Gap::Unreadable { table: TableName { schema: "public".into(), name: "carts".into() } };
        history.log(Event::GapFound { session: history.session, gap });
        history.seal();

        history.open(MISMATCH, "claude");
        let email = customers().update(&["3", "c3@example.com", "basic"], &["3", "kim@example.com", "basic"]);
        history.agent("UPDATE customers SET email = 'kim@example.com' WHERE id = 3", vec![email]);
        for (id, application) in [("2001", "web"), ("2002", "web"), ("2003", "billing")] {
            history.other(application, orders().insert(&[id, "0", "2026-03-09 14:03"]));
        }
        let tier = customers().update(&["1", "c1@example.com", "basic"], &["1", "c1@example.com", "gold"]);
        let repriced = (1041..1341).map(|id| id.to_string()).fold(orders(), |orders, id| {
            orders.update(&[&id, "0", "2026-01-02 09:12"], &[&id, "15", "2026-03-09 14:04"])
        });
        history.agent("UPDATE customers\n   SET tier = 'gold'\n WHERE id = 1", vec![tier, repriced]);
        history.other("web", orders().insert(&["2004", "0", "2026-03-09 14:05"]));
        history.seal();

        history.open(SessionId([0xb2; 8]), "cursor");
        history.agent("INSERT INTO customers VALUES (41, …)", vec![customers().insert(&["41", "", "basic"])]);
        history.seal();
        history
    }

    pub fn home(&self) -> Home {
        Home::at(self.folder.path().into())
    }

    pub fn log(&mut self, event: Event) {
        self.now += SignedDuration::from_secs(17);
        let from = self.chain.size();
        let entries = vec![self.chain.append(self.now, event, &NameKey::new(&[4; 64])).unwrap()];
        let checkpoint = Checkpoint::sign(ORG, 0, from + 1, self.chain.root().unwrap(), &key());
        self.store.take(from, &Page { entries, checkpoint, more: false }).unwrap();
        self.store.mark_synced(self.now).unwrap();
    }

    pub fn open(&mut self, session: SessionId, agent: &str) {
        self.session = session;
        self.log(Event::SessionOpened(SessionOpened {
            session,
            database: DATABASE,
            pass: PassId(session.0),
            agent: agent.into(),
            by: "ada".into(),
            undoes: None,
            standing: false,
            at: self.now,
            lsn: Lsn(0),
        }));
    }

    pub fn seal(&mut self) {
        self.log(Event::SessionSealed { session: self.session, at: self.now, lsn: Lsn(0) });
    }

    /// The statement names the first table, and the agent is told that table's count.
    pub fn agent(&mut self, sql: &str, tables: Vec<Changes>) {
        let (session, pass, named) = (self.session, PassId(self.session.0), tables[0].counts(false));
        let mut chunks = self.commit(Some(pass), "psql", tables);
        let statements = vec![Statement { sql: sql.into(), ..Statement::default() }];
        let packed = StatementChunk { statements }.pack().unwrap();
        let told =
            [("INSERT", named.inserted), ("UPDATE", named.updated)].into_iter().filter(|told| told.1 > 0);
        let command = |(stamp, (tag, rows)): (u32, (&str, u64))| Command {
            tag: tag.into(),
            rows: Some(rows),
            sqlstate: None,
            writes: vec![Write { xid: self.xid, stamp }],
        };
        let commands = (1..).zip(told).map(command).collect();
        let calls = vec![Call { connection: 4100, at: self.now, commands, ..Call::default() }];
        self.log(Event::Calls { session, pass, calls, rulings: vec![], statements: Digest::of(&packed) });
        chunks.push((Digest::of(&packed), packed));
        self.keep(chunks);
    }

    pub fn other(&mut self, application: &str, table: Changes) {
        let chunks = self.commit(None, application, vec![table]);
        self.on_server.extend(chunks);
    }

    pub fn keep(&self, chunks: Vec<(Digest, Vec<u8>)>) {
        let fetched: Vec<_> =
            chunks.into_iter().map(|(digest, bytes)| (digest, Fetched::Packed(bytes))).collect();
        self.store.keep(&fetched, self.now).unwrap();
    }

    fn commit(
        &mut self,
        pass: Option<PassId>,
        application: &str,
        tables: Vec<Changes>,
    ) -> Vec<(Digest, Vec<u8>)> {
        self.xid.0 += 1;
        let (xid, mut first, mut packed, mut chunks) = (self.xid, 0, vec![], vec![]);
        for (index, table) in tables.iter().enumerate() {
            for changes in table.changes.chunks(CHUNK_ROWS) {
                let shapes = vec![table.shape.clone()];
                let bytes = RowChunk { xid, commit_lsn: Lsn(0), first, shapes, changes: changes.to_vec() }
                    .pack()
                    .unwrap();
                let rows = [vec![0; index], vec![changes.len() as u32]].concat();
                chunks.push(ChunkRef { digest: Digest::of(&bytes), rows });
                packed.push((Digest::of(&bytes), bytes));
                first += changes.len() as u64;
            }
        }
        let connection = if pass.is_some() { 4100 } else { 5000 + xid.0 % 2 };
        self.log(Event::Transaction(Transaction {
            schema: None,
            sessions: vec![self.session],
            xid,
            commit_lsn: Lsn(0),
            committed_at: self.now,
            stamp: Some(Stamp {
                pass,
                role: "app".into(),
                application: application.into(),
                connection,
                count: 2,
            }),
            tables: tables.iter().enumerate().map(|(index, table)| table.counts(index > 0)).collect(),
            chunks,
        }));
        packed
    }
}
