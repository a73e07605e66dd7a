//! The key that signs the log changes, and is revoked.

use recant_tests::{Recant, World, run};
use serde::Deserialize;

use crate::shop::{SHOP, set_email};

#[derive(Deserialize)]
struct Keys {
    current: String,
}

#[derive(Deserialize)]
struct Verified {
    entries: u64,
    doubted: Vec<Doubted>,
}

#[derive(Deserialize)]
struct Doubted {
    key: String,
    first: u64,
    last: u64,
}

fn sync(reviewer: &Recant) -> Verified {
    reviewer.ok(&["sync", "--json"]).json()
}

#[test]
fn reviewers_follow_a_rotation_and_hear_what_a_revoked_key_signed() {
    let world = World::start();
    let (owner, database) = (&world.recant, world.add("shop", SHOP));
    let early = owner.invite("early");
    let keys =
        |command: &[&str]| owner.ok(&[&["signing-key", "--json"], command].concat()).json::<Keys>().current;
    let (first, store) = (keys(&["list"]), owner.store());
    store.run("CREATE TABLE stolen AS SELECT sealed_secrets, keyring FROM org");

    let session = owner.open(&database);
    session.run(&set_email(1, "before"));
    let second = keys(&["rotate"]);
    session.run(&set_email(2, "after"));
    assert_eq!(session.stop().told_and_changed(), [(Some(1), 1); 2]);
    let late = owner.invite("late");
    // A reviewer's first fetch of row values adds a record, which only the next sync brings.
    sync(&early);
    let sound = sync(&early);
    assert!(first != second && sound.doubted.is_empty());

    let leak = run(std::process::Command::new("sh").args(["-c", "sleep 1; date -u +%FT%TZ"])).stdout;
    owner.watch(&database, &set_email(3, "doubtful"));
    let handover = sync(owner).entries;
    owner.run(&["signing-key", "revoke", "current", "--from", &leak]).exits(2).says("--yes");
    owner
        .run(&["signing-key", "revoke", "current", "--from", "2999-01-01", "--yes"])
        .exits(1)
        .says("still to come");
    let third = keys(&["revoke", &second[..12], "--from", &leak, "--yes"]);
    assert_eq!(keys(&["revoke", &first, "--from", "now", "--yes"]), third);
    for reviewer in [&early, &late] {
        let doubted: Vec<_> =
            sync(reviewer).doubted.into_iter().map(|late| (late.key, late.first, late.last)).collect();
        assert_eq!(doubted, [(second.clone(), sound.entries, handover)]);
    }
    for command in ["sync", "status", "doctor"] {
        early.ok(&[command]).says(&format!("log records {} to {handover}", sound.entries));
    }
    owner.ok(&["down"]);
    owner.ok(&["up"]);

    owner.store().run("UPDATE org SET (sealed_secrets, keyring) = (SELECT * FROM stolen)");
    owner.ok(&["settings", "--session-limit", "1h"]);
    early.run(&["sync"]).exits(3).says("retired");
}
