//! What earlier releases stored, from `tests/formats`, opens whole in this one.

use std::fs;
use std::path::Path;
use std::process::Command;

use recant_tests::{Postgres, Recant, binary, run};
use serde_json::Value;

/// A later release may add fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn every_release_that_was_captured_opens_whole() {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("formats")).unwrap();
    let releases = Vec::from_iter(entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()));
    assert!(!releases.is_empty());
    releases.iter().for_each(|release| opens_whole(release));
}

fn opens_whole(release: &Path) {
    let (owner, postgres) = (Recant::fresh(), Postgres::start(&[]));
    run(Command::new("tar").arg("-xzf").arg(release.join("stored.tar.gz")).current_dir(owner.folder()))
        .succeeds();
    let restore = "backup restore server --root backups --identity backup.key --folder home/server";
    run(Command::new(binary("recant-server")).args(restore.split(' ')).current_dir(owner.folder()))
        .succeeds();
    // The database that it watched is long gone, and something else may have that port.
    owner.store().run("UPDATE database SET sealed_logins = NULL; DELETE FROM capture");
    owner.store_cluster().stop().unwrap();
    owner.ok(&["up"]);

    let then: Value = serde_json::from_slice(&fs::read(release.join("sessions.json")).unwrap()).unwrap();
    for reviewer in [&owner, &owner.invite("newcomer")] {
        let now: Value = reviewer.ok(&["session", "list", "--json"]).json();
        assert!(includes(&now, &then), "{now:#}");
        let transaction = &reviewer.show("last").transactions[0].id;
        reviewer.ok(&["session", "rows", "last", transaction]).says("gold");
        reviewer.ok(&["session", "show", "last"]).says("Kept for later releases");
    }
    let rules = release.join("rules.cedar");
    assert_eq!(owner.ok(&["rules", "show"]).stdout, fs::read_to_string(&rules).unwrap());
    owner.ok(&["rules", "replay", &rules.display().to_string()]);
    owner.ok(&["budget", "list"]).says("1,000 calls");
    owner.ok(&["vault", "list"]).says("token");
    owner.ok(&["suggest", "list"]).says("tighten");
    owner.ok(&["pack", "build", "--out", "now"]);
    owner.ok(&["pack", "verify", "pack"]);
    owner.ok(&["pack", "verify", "now", "--since", "pack"]);

    let watched = postgres.create("watched", "");
    watched
        .start_script(&fs::read_to_string(owner.folder().join("watched.sql")).unwrap())
        .finish()
        .succeeds();
    let before = watched.rows();
    owner.add(&watched);
    let session = owner.watch(&watched, "UPDATE customers SET note = 'new' WHERE id = 2;");
    assert_eq!((session.complete, owner.undo(&session.id).applied().rows), (true, 1));
    assert_eq!(watched.rows(), before);
}
