//! Verifying a large pack beside hashing it, and the Clients view beside that of one client.

use std::fs;
use std::path::Path;
use std::process::Command;

use ed25519_dalek::SigningKey;
use jiff::{SignedDuration, Timestamp};
use recant_audit::pack::{Builder, Signers};
use recant_shared::api::{NewOrg, SignedIn};
use recant_shared::gate::{Facts, Judgement, Kind, Mode, Outcome, Ruling};
use recant_shared::id::{
    DatabaseId, Digest, Fingerprint, Lsn, OrgId, PassId, PublicKey, RelationId, SessionId, Xid,
};
use recant_shared::ledger::{Chain, Checkpoint, Event, Keyring, NameKey, SessionOpened};
use recant_shared::session::{
    Call, ChunkRef, Command as Told, Stamp, TableChanges, TableName, Transaction, Write,
};
use recant_tests::{Recant, run, wait_for};
use serde_json::Value;

use crate::with_recant::{peak_of, start_measured};
use crate::{compare, median};

const RECORDS: u32 = 1_000_000;
/// The first session has half of the records, and the rest are this long.
const SESSION_RECORDS: u32 = 50;
const CLIENTS: usize = 2000;
pub const DATABASE: DatabaseId = DatabaseId([1; 8]);

pub fn pack() {
    let auditor = Recant::fresh();
    let folder = auditor.folder().join("pack");
    fs::create_dir(&folder).expect("a folder");
    fs::write(auditor.folder().join("keys"), write_pack(&folder)).expect("a file of keys");
    let verify = ["pack", "verify", "pack", "--keys", "keys"];
    let verified = median(|| drop(auditor.ok(&verify)));
    let hashed = median(|| {
        drop(run(Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(&folder)).succeeds())
    });
    let megabytes = fs::metadata(folder.join("records.jsonl")).expect("the records").len() / 1_000_000;
    println!("\nA pack of {RECORDS} records, which are {megabytes} MB.");
    compare("verify", verified, hashed, "sha256sum of its files");
    println!("The verifier's peak memory: {} MB.", peak_of(start_measured(&auditor, &verify, "")) / 1000);
}

/// Of each three records, one has an agent's call, one its transaction, and one another writer's. Gives the keys.
fn write_pack(folder: &Path) -> String {
    let (key, org, names) =
        (SigningKey::from_bytes(&rand::random()), OrgId::random(), NameKey::new(&rand::random()));
    let (public, start) = (PublicKey(key.verifying_key().to_bytes()), Timestamp::now());
    let (mut chain, mut builder) = (Chain::default(), Builder::new(folder, start).expect("a builder"));
    let (mut session, mut xid) = (SessionId::random(), Xid(0));
    for number in 0..RECORDS {
        let at = start.saturating_add(SignedDuration::from_secs(number.into())).expect("a time");
        let (pass, place) =
            (PassId(session.0), if number < RECORDS / 2 { number } else { number % SESSION_RECORDS + 1 });
        let event = match (number, place) {
            (0, _) => Event::LogStarted { org, name: "bench".into(), key: public },
            (1, _) => Event::DatabaseAdded { database: DATABASE, name: "shop".into(), by: "owner".into() },
            (_, 1) => Event::SessionSealed { session, at, lsn: Lsn(0) },
            (_, 2) => {
                session = SessionId::random();
                let (pass, agent, by) = (PassId(session.0), format!("agent-{}", number % 7), "owner".into());
                Event::SessionOpened(SessionOpened {
                    session,
                    database: DATABASE,
                    pass,
                    agent,
                    by,
                    undoes: None,
                    standing: false,
                    at,
                    lsn: Lsn(0),
                })
            }
            _ if place % 3 == 0 => {
                xid = Xid(number);
                call(session, xid, at)
            }
            _ if place % 3 == 1 => Event::Transaction(transaction(session, Some(pass), xid, at)),
            _ => Event::Transaction(transaction(session, None, Xid(number), at)),
        };
        builder.add(&chain.append(at, event, &names).expect("an entry")).expect("a sound entry");
    }
    let checkpoint = Checkpoint::sign(org, 0, chain.size(), chain.root().expect("a root"), &key);
    builder.seal(&checkpoint, false, &key).expect("a seal");
    Signers::file_of(org, &Keyring::new(public))
}

fn call(session: SessionId, xid: Xid, at: Timestamp) -> Event {
    let told =
        Told { tag: "UPDATE".into(), rows: Some(1), sqlstate: None, writes: vec![Write { xid, stamp: 1 }] };
    let call = Call {
        connection: 4100,
        at,
        commands: vec![told],
        ruling: Some(0),
        fingerprint: Some(Fingerprint::random()),
        ..Call::default()
    };
    let (tables, judgement) = (
        vec![format!("t{}", xid.0 % 20)],
        Judgement { outcome: Outcome::Allow, rules: vec!["writes".into()] },
    );
    let facts = vec![Facts { written: tables.clone(), tables, ..Facts::of_kind(Kind::Update) }];
    let ruling = Ruling { facts, version: 1, mode: Mode::Enforce, judgement, limits: vec![], shadow: None };
    Event::Calls {
        session,
        pass: PassId(session.0),
        calls: vec![call],
        rulings: vec![ruling],
        statements: Digest::random(),
    }
}

pub fn transaction(session: SessionId, pass: Option<PassId>, xid: Xid, at: Timestamp) -> Transaction {
    let (relation, table) =
        (RelationId(xid.0 % 20), TableName { schema: "public".into(), name: format!("t{}", xid.0 % 20) });
    Transaction {
        sessions: vec![session],
        xid,
        commit_lsn: Lsn(u64::from(xid.0) << 8),
        committed_at: at,
        stamp: Some(Stamp {
            pass,
            role: "app".into(),
            application: "web".into(),
            connection: 4100,
            count: 1,
        }),
        tables: vec![TableChanges {
            relation,
            shape: Digest::ZERO,
            table,
            inserted: 0,
            updated: 1,
            deleted: 0,
            side_effect: false,
        }],
        chunks: vec![ChunkRef { digest: Digest::random(), rows: vec![1] }],
        schema: None,
    }
}

pub fn clients() {
    let agency = Recant::up();
    let list = || agency.ok(&["clients", "--json"]);
    let time = || median(|| assert!(agency.command(&["clients"]).output().expect("recant").status.success()));
    let alone = time();
    // `org create` would also make a local store for each, which this view does not open.
    let file = agency.home().join("sign-in.json");
    let mut sign_ins: Value = serde_json::from_slice(&fs::read(&file).expect("a sign-in")).expect("JSON");
    let (first, http) = (sign_ins["orgs"][0].clone(), ureq::agent());
    let text = |value: &Value| value.as_str().expect("text").to_owned();
    for name in (1..CLIENTS).map(|number| format!("client-{number}")) {
        let request = http.post(format!("{}/v1/orgs", text(&first["server"]["url"])));
        let request = request.header("Authorization", format!("Bearer {}", text(&first["secret"])));
        let mut answer = request.send_json(NewOrg { name: name.clone() }).expect("an answer");
        let (SignedIn { org, secret, .. }, mut added) =
            (answer.body_mut().read_json().expect("a sign-in"), first.clone());
        (added["org"], added["org_name"], added["secret"]) =
            (org.to_string().into(), name.into(), secret.into());
        sign_ins["orgs"].as_array_mut().expect("a list").push(added);
    }
    fs::write(&file, sign_ins.to_string()).expect("the sign-ins");
    wait_for("every log to be read", || {
        list().json::<Vec<Value>>().iter().filter(|row| row["mode"] == "observe").count() == CLIENTS
    });
    println!("\n`recant clients` with {CLIENTS} organisations, from its start to its end.");
    let all = time();
    compare(
        "clients",
        all,
        alone,
        &format!("the same with one; {} ms and {} ms", all.as_millis(), alone.as_millis()),
    );
}
