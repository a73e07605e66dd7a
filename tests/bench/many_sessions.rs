//! Appends sessions to a local server's log with its own key, since opening 100,000 would take hours.

use std::fs;

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use recant_shared::id::{Lsn, OrgId, PassId, SessionId, Xid};
use recant_shared::ledger::{Chain, Checkpoint, Event, NameKey, SessionOpened};
use recant_shared::session::Transaction;
use recant_tests::Recant;
use serde::Deserialize;

use crate::audit::{DATABASE, transaction};

const SESSIONS_PER_CHECKPOINT: usize = 500;

#[derive(Deserialize)]
struct Secrets {
    #[serde(with = "hex")]
    signing: [u8; 32],
    #[serde(with = "hex")]
    names: [u8; 64],
}

/// In one of five another writer changed a row, so that it needs attention.
pub fn append(recant: &Recant, sessions: u32) {
    let store = recant.store();
    let read = |column: &str| store.text(&format!("SELECT {column} FROM org"));
    let root = fs::read_to_string(recant.home().join("server/root.key")).expect("the root key");
    let sealed = hex::decode(read("encode(sealed_secrets, 'hex')")).expect("hex");
    let opened = age::decrypt(&root.trim().parse::<age::pq::Identity>().expect("an identity"), &sealed);
    let secrets: Secrets = serde_json::from_slice(&opened.expect("the log's keys")).expect("JSON");
    let (key, names) = (SigningKey::from_bytes(&secrets.signing), NameKey::new(&secrets.names));

    store.run("BEGIN; SELECT FROM org FOR UPDATE");
    let org: OrgId = read("org").parse().expect("an id");
    let mut chain: Chain = serde_json::from_str(&read("chain")).expect("a chain");
    let mut bytes: usize = read("log_bytes").parse().expect("a number");
    let mut added =
        Some(Event::DatabaseAdded { database: DATABASE, name: "shop".into(), by: "owner".into() });
    for batch in Vec::from_iter(0..sessions).chunks(SESSIONS_PER_CHECKPOINT) {
        let mut rows = String::new();
        for event in added.take().into_iter().chain(batch.iter().flat_map(|&number| events(number))) {
            let (position, entry) =
                (chain.size(), chain.append(Timestamp::now(), event, &names).expect("an entry"));
            rows += &format!("{org}\t{position}\t{}\t{}\n", entry.body, json(&entry.names));
        }
        bytes += rows.len();
        store.try_copy_in("COPY entry FROM STDIN", &rows).expect("entries");
        let signed = json(&Checkpoint::sign(org, 0, chain.size(), chain.root().expect("a root"), &key));
        store.run(&format!("INSERT INTO checkpoint VALUES ('{org}', {}, {bytes}, '{signed}')", chain.size()));
    }
    store.run(&format!("UPDATE org SET chain = '{}', log_bytes = {bytes}; COMMIT", json(&chain)));
}

fn events(number: u32) -> Vec<Event> {
    let (session, at, lsn) = (SessionId::random(), Timestamp::now(), Lsn(0));
    let (pass, agent, by) = (PassId(session.0), format!("agent-{number}"), "owner".into());
    let opened = SessionOpened {
        session,
        database: DATABASE,
        pass,
        agent,
        by,
        undoes: None,
        standing: false,
        at,
        lsn,
    };
    let write = Transaction { chunks: Vec::new(), ..transaction(session, None, Xid(number), at) };
    let mut events = vec![Event::SessionOpened(opened)];
    events.extend(number.is_multiple_of(5).then_some(Event::Transaction(write)));
    events.push(Event::SessionSealed { session, at, lsn });
    events
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("JSON")
}
