//! Approvals on a real store, and the rig that budgets and stops are tested on too.

use futures_util::future::join_all;
use recant_cluster::Scratch;
use recant_shared::gate::{HeldStatement, Kind, Measured};
use recant_shared::id::Digest;
use recant_shared::session::TableName;

use super::*;
use crate::egress::Egress;
use crate::root_key::RootKey;
use crate::store::Store;

pub struct Rig {
    pub ledger: Ledger,
    pub approvals: Approvals,
    pub asker: Asker,
    _postgres: Scratch,
}

pub const ANA: PersonId = PersonId([1; 8]);
pub const BO: PersonId = PersonId([2; 8]);

impl Rig {
    /// An organisation with a database, on which Ana has opened a session for `claude`.
    pub async fn start() -> Self {
        let (postgres, folder) = (Scratch::start(&[]).unwrap(), tempfile::tempdir().unwrap());
        let key = RootKey::read_or_create(&folder.path().join("key")).unwrap();
        let ledger = Ledger::new(Store::open(&postgres.url("postgres").parse().unwrap(), key).await.unwrap());
        let mut client = ledger.store.client().await.unwrap();
        let log = ledger.start_log(&mut client, "team").await.unwrap();
        let (org, database, pass) = (log.org, DatabaseId::random(), PassId::random());
        let setup = format!(
            "INSERT INTO database (org, id, name, always) VALUES ('{org}', '{database}', 'shop', false);
             INSERT INTO person (org, id, name, role) VALUES ('{org}', '{ANA}', 'ana', 'owner');
             INSERT INTO credential (secret_hash, org, id, person) VALUES ('hash', '{org}', 'id', '{ANA}');
             INSERT INTO pass_holder VALUES ('{org}', '{pass}', 'hash');"
        );
        log.store.batch_execute(&setup).await.unwrap();
        log.commit().await.unwrap();
        let approvals = Approvals::new(ledger.clone(), Webhooks::new(ledger.clone(), Egress::default()));
        let asker = Asker {
            org,
            place: Place::Database(database),
            agent: "claude".into(),
            through: Through::Pass(pass),
            opened_by: "ana".into(),
        };
        Self { ledger, approvals, asker, _postgres: postgres }
    }

    pub async fn run(&self, sql: &str) {
        self.ledger.store.client().await.unwrap().batch_execute(sql).await.unwrap();
    }

    pub async fn events(&self) -> Vec<Event> {
        let entries = self.ledger.page(self.asker.org, 0).await.unwrap().entries;
        entries.iter().map(|entry| entry.open().unwrap().event).collect()
    }

    pub async fn ask(&self, sql: &str, rows: u64) -> ApprovalId {
        self.approvals.request(&self.asker, &held(sql, rows)).await.unwrap()
    }

    pub async fn vote(&self, id: ApprovalId, person: PersonId, approves: bool) -> Result<Approval> {
        let vote =
            Vote { person, by: "bo".into(), approves, reason: Some("why".into()), at: Timestamp::now() };
        self.approvals.vote(self.asker.org, id, vote).await
    }

    pub async fn claim(&self, asker: &Asker) -> Option<ApprovalId> {
        self.approvals.claim(asker, |_| true).await.unwrap().map(|(id, _)| id)
    }
}

pub fn held(sql: &str, rows: u64) -> Held {
    let table = TableName { schema: "public".into(), name: "orders".into() };
    Held {
        rules: vec!["large-write".into()],
        allowance: Some(100),
        facts: vec![],
        statements: vec![HeldStatement {
            sql: sql.into(),
            parameters: vec![],
            shape: Digest::of(sql.as_bytes()),
        }],
        changes: Some(vec![Measured { table, kind: Kind::Update, rows }]),
        samples: vec![],
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_is_asked_once_counts_each_person_once_and_serves_once() {
    let rig = Rig::start().await;
    let Rig { approvals, asker, .. } = &rig;
    rig.run(r#"UPDATE org SET settings = '{"quorum": 2}'"#).await;
    let ids = join_all((0..8).map(|_| rig.ask("UPDATE secret", 300))).await;
    let id = ids[0];
    assert!(ids.iter().all(|&other| other == id));
    assert_eq!(rig.ask("UPDATE secret", 200).await, id);
    assert_ne!(rig.ask("UPDATE secret", 301).await, id);

    let votes = join_all((0..8).map(|_| rig.vote(id, BO, true))).await;
    assert_eq!(votes.iter().flatten().count(), 1);
    assert_eq!(rig.claim(asker).await, None);
    let (decided, _) = tokio::join!(approvals.decided(asker.org, id), rig.vote(id, ANA, true));
    assert_eq!(decided.unwrap(), Decided::Approved);

    assert_eq!(approvals.claim(asker, |_| false).await.unwrap(), None);
    for stranger in [
        Asker { agent: "Claude".into(), ..asker.clone() },
        Asker { place: Place::Database(DatabaseId::random()), ..asker.clone() },
        Asker { place: Place::Server("shop".into()), ..asker.clone() },
        Asker { org: OrgId::random(), ..asker.clone() },
    ] {
        assert_eq!(rig.claim(&stranger).await, None);
    }
    let claims = join_all((0..12).map(|_| rig.claim(asker))).await;
    assert_eq!(claims.into_iter().flatten().collect::<Vec<_>>(), [id]);
    let events = rig.events().await;
    let is_use = |event: &&Event| matches!(event, Event::Approval { step: ApprovalStep::Used { .. }, .. });
    assert_eq!(events.iter().filter(is_use).count(), 1);
    assert!(!format!("{events:?}").contains("secret"));

    for number in 1..MOST_WAITING_PER_AGENT {
        rig.ask(&number.to_string(), 1).await;
    }
    assert_eq!(approvals.request(asker, &held("one more", 1)).await.unwrap_err().problem.code, Code::Busy);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_expires_unused_or_undecided_and_then_loses_its_contents() {
    let rig = Rig::start().await;
    let Rig { approvals, asker, ledger, .. } = &rig;
    let unused = rig.ask("UPDATE a", 300).await;
    rig.run(r#"UPDATE org SET settings = '{"approval_seconds": 1}'"#).await;
    rig.vote(unused, BO, true).await.unwrap();
    let undecided = rig.ask("UPDATE b", 300).await;
    assert_eq!(approvals.decided(asker.org, undecided).await.unwrap(), Decided::Expired);
    assert_eq!(rig.vote(undecided, BO, true).await.unwrap_err().problem.code, Code::Conflict);
    assert_eq!(rig.claim(asker).await, None);

    let client = ledger.store.client().await.unwrap();
    let contents =
        async || stored::with_contents(&client, &ledger.store.key, asker.org, unused).await.unwrap();
    approvals.expire(asker.org).await.unwrap();
    assert_eq!(contents().await.1, Some(held("UPDATE a", 300)));
    rig.run("UPDATE approval SET expires_at = expires_at - interval '31 days'").await;
    approvals.expire(asker.org).await.unwrap();
    assert!(matches!(contents().await, (Approval { summary: None, rows: Some(300), .. }, None)));
    let is_expiry = |event: &&Event| matches!(event, Event::Approval { step: ApprovalStep::Expired, .. });
    assert_eq!(rig.events().await.iter().filter(is_expiry).count(), 2);
}
