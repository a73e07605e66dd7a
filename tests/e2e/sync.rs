//! Reviewers work from their own verified copy of the log.

use std::fs;
use std::path::Path;
use std::process::Command;

use recant_tests::{World, run};

use crate::shop::{FAN_OUT, SHOP, email, set_email};

#[test]
fn a_reviewer_works_offline_and_has_only_the_values_asked_for() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session = recant.open(&database);
    session.run(&set_email(3, "agent-value"));
    session.run(FAN_OUT);
    database.run(&set_email(4, "opened-value"));
    database.run(&set_email(5, "unopened-value"));
    let session = session.stop();
    let id = session.id.as_str();
    let [mine, _, opened, unopened] = [0, 1, 2, 3].map(|at| session.transactions[at].id.as_str());
    let rows = |transaction| recant.run(&["session", "rows", id, transaction]);
    rows(opened).succeeds().says("opened-value");
    recant.ok(&["sync"]);
    recant.ok(&["down"]);

    assert_eq!(recant.list(), [id]);
    rows(mine).succeeds().says("c3@example.com").says("agent-value");
    rows(opened).succeeds().says("opened-value");
    rows(unopened).exits(5).never_says("unopened-value");
    for secret in ["agent-value", "opened-value", world.postgres.cluster.password()] {
        run(Command::new("grep").args(["-RlF", secret]).arg(recant.home())).exits(1);
    }

    recant.ok(&["session", "leave-out", id, mine]);
    recant.ok(&["session", "note", id, "the new address is right"]);
    recant.ok(&["session", "reviewed", id]);
    assert!(recant.show(id).transactions[0].left_out);
    let status = recant.status();
    assert_eq!((status.online, status.pending), (false, 3));
    recant.run(&["undo", id, "--yes"]).exits(5);

    recant.ok(&["up"]);
    recant.ok(&["sync"]);
    assert_eq!(recant.status().pending, 0);
    assert_eq!(recant.list(), [id], "an undo that was asked for offline ran later");
    let colleague = recant.invite("second");
    colleague.ok(&["session", "show", id]).says("the new address is right");
    assert_eq!(colleague.undo(id).applied().rows, 301);
    assert_eq!(email(&database, 3), "agent-value");
}

#[test]
fn opposite_decisions_are_shown_to_both_reviewers() {
    let world = World::start();
    let first = &world.recant;
    let session = first.watch(&world.add("shop", SHOP), FAN_OUT);
    let (id, transaction) = (session.id.as_str(), session.transactions[0].id.as_str());
    let second = &first.invite("second");
    first.ok(&["session", "leave-out", id, transaction]);
    second.ok(&["sync"]);

    first.ok(&["down"]);
    first.ok(&["session", "put-back", id, transaction]);
    second.ok(&["session", "leave-out", id, "--table", "public.orders"]);
    second.ok(&["session", "leave-out", id, transaction]);
    first.ok(&["up"]);
    first.ok(&["sync"]);
    second.ok(&["sync"]);

    for reviewer in [first, second] {
        reviewer.ok(&["session", "show", id]).says("conflict").says("second");
        assert!(!reviewer.show(id).transactions[0].left_out);
        assert_eq!(reviewer.status().pending, 0);
    }
}

fn copy(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    run(Command::new("cp").arg("-a").arg(from).arg(to)).succeeds();
}

#[test]
fn a_shortened_or_forked_history_is_refused() {
    let world = World::start();
    let owner = &world.recant;
    let database = world.add("shop", SHOP);
    let kept = owner.watch(&database, &set_email(1, "kept")).id;
    let witness = owner.invite("witness");
    let (store, backup) = (owner.store_folder().join("v1/data"), owner.folder().join("backup"));
    let restart_with = |change: &dyn Fn()| {
        owner.ok(&["down"]);
        change();
        owner.run(&["up"]);
    };
    restart_with(&|| copy(&store, &backup));
    let erased = owner.watch(&database, &set_email(2, "erased")).id;
    witness.ok(&["sync"]);
    restart_with(&|| copy(&backup, &store));

    witness.run(&["sync"]).exits(3).says("shortened");

    // Someone who never saw the lost entries writes enough new ones to pass them.
    let newcomer = owner.invite("newcomer");
    for note in 0..12 {
        newcomer.ok(&["session", "note", &kept, &format!("note {note}")]);
    }
    witness.run(&["sync"]).exits(3).says("forked");
    witness.run(&["undo", &kept, "--yes"]).exits(3);
    assert_eq!(email(&database, 1), "kept");
    witness.run(&["session", "list", "--json"]).says(&erased).says("forked");
}
