//! Each ordinary mishap gives a clear error with a next step, and loses nothing.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use recant_tests::{Outcome, Postgres, Recant, Running, World, run, skip};
use serde::Deserialize;
use tempfile::TempDir;

use crate::shop::{FAN_OUT, SHOP, set_email};

#[track_caller]
fn assert_explained(outcome: Outcome, code: &str) -> Outcome {
    #[derive(Deserialize)]
    struct Failure {
        code: String,
        message: String,
        hint: String,
    }
    let failure: Failure = outcome.json();
    assert!(failure.code == code && !failure.message.is_empty() && !failure.hint.is_empty(), "{outcome}");
    outcome
}

#[test]
fn a_bad_connection_string_is_explained_without_showing_its_password() {
    let World { recant, postgres } = &World::start();
    let database = postgres.create("shop", SHOP);
    let (port, password) = (postgres.cluster.port(), postgres.cluster.password());
    for (url, code) in [
        (format!("mysql://postgres:{password}@127.0.0.1:{port}/shop"), "bad_connection_string"),
        (format!("postgres://postgres:{password}@127.0.0.1:port/shop"), "bad_connection_string"),
        (format!("{}?pgbouncer=true", database.url), "bad_connection_string"),
        (database.url.replace(password, &format!("{password}x")), "database_login"),
        (postgres.database("misspelt").url, "database_login"),
    ] {
        let outcome = recant.run(&["db", "add", "shop", &url, "--yes", "--json"]);
        assert_explained(outcome, code).exits(1).never_says(password);
    }
    assert_eq!(recant.ok(&["db", "list", "--json"]).json::<Vec<serde_json::Value>>().len(), 0);

    let pasted = format!("host=127.0.0.1 port={port} dbname=shop user=postgres password='{password}'\r\n");
    Running::start(&mut recant.command(&["db", "add", "shop", "-", "--yes"]), &pasted).finish().succeeds();
    recant.ok(&["db", "list"]).says("shop").never_says(password);
    assert_explained(recant.run(&["db", "add", "again", &database.url, "--yes", "--json"]), "already_exists");
}

#[test]
fn a_stopped_database_is_explained_and_its_session_goes_on_afterwards() {
    let mut world = World::start();
    let database = world.add("shop", SHOP);
    let before = database.rows();
    let World { recant, postgres: Postgres { cluster } } = &mut world;
    let earlier = recant.watch(&database, &set_email(5, "earlier")).id;

    cluster.stop().unwrap();
    assert_explained(recant.run(&["session", "start", "--json"]), "database_unreachable").exits(1);
    assert_explained(recant.run(&["undo", &earlier, "--yes", "--json"]), "database_unreachable").exits(1);
    run(&mut recant.watch_command(&database, &["touch", "ran"])).exits(1);
    assert!(!recant.folder().join("ran").exists(), "the agent ran unwatched");
    recant.run(&["doctor"]).exits(1).says("shop");
    cluster.start_again().unwrap();

    let session = recant.open(&database);
    session.run(FAN_OUT);
    cluster.crash().unwrap();
    cluster.start_again().unwrap();
    session.run(&set_email(4, "after the crash"));
    cluster.stop().unwrap();
    assert_explained(recant.run(&["session", "stop", &session.id, "--json"]), "database_unreachable")
        .exits(1);
    cluster.start_again().unwrap();

    let session = session.stop();
    assert!(session.complete, "{:?}", session.gaps);
    assert_eq!(session.told_and_changed(), [(Some(1), 301), (Some(1), 1)]);
    recant.undo(&session.id).applied();
    recant.undo(&earlier).applied();
    assert_eq!(database.rows(), before);
}

/// A file system small enough to fill.
struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount(size: &str) -> Option<Self> {
        let folder = TempDir::with_prefix("recant-disk-").unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"]).arg(folder.path());
        if !mount.output().is_ok_and(|output| output.status.success()) {
            skip("this user may not mount a small file system to fill");
            return None;
        }
        Some(Self(folder))
    }

    /// Gives the file to delete to have room again.
    fn fill(&self) -> PathBuf {
        let path = self.0.path().join("filler");
        let error = io::copy(&mut io::repeat(0), &mut File::create(&path).unwrap()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        path
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).output();
    }
}

#[test]
fn a_reviewers_full_disk_is_explained_and_loses_no_decision() {
    let Some(disk) = SmallDisk::mount("8m") else { return };
    let world = World::start();
    let database = world.add("shop", SHOP);
    let first = world.recant.watch(&database, FAN_OUT);
    let reviewer = Recant::fresh_in(disk.0.path());
    reviewer.join(&world.recant, "second");
    reviewer.ok(&["sync"]);
    world.recant.ok(&["down"]);
    reviewer.ok(&["session", "leave-out", &first.id, &first.transactions[0].id]);
    world.recant.ok(&["up"]);
    let second = world.recant.watch(&database, &set_email(3, "unseen"));

    let filler = disk.fill();
    assert_explained(reviewer.run(&["sync", "--json"]), "disk_full").exits(1);
    fs::remove_file(filler).unwrap();
    reviewer.ok(&["sync"]);
    assert_eq!(reviewer.list(), [second.id.as_str(), &first.id]);
    assert!(world.recant.show(&first.id).transactions[0].left_out);
}

#[test]
fn a_servers_full_disk_delays_the_seal_and_loses_no_row() {
    let Some(disk) = SmallDisk::mount("160m") else { return };
    let world = World { postgres: Postgres::start(&[]), recant: Recant::fresh_in(disk.0.path()) };
    world.recant.ok(&["up"]);
    let database = world.add("shop", SHOP);
    let reviewer = world.recant.invite("elsewhere");
    let session = reviewer.open(&database);
    session.run(FAN_OUT);

    let filler = disk.fill();
    database.run("INSERT INTO customer SELECT n, md5(n::text) FROM generate_series(10, 20009) n");
    let failure = reviewer.run(&["session", "stop", &session.id]);
    assert!(failure.code != Some(0) && (failure.said("disk") || failure.said("store")), "{failure}");
    fs::remove_file(filler).unwrap();
    world.recant.ok(&["up"]);

    let session = session.stop();
    assert!(session.complete, "{:?}", session.gaps);
    assert_eq!(session.transactions.iter().map(|tx| tx.rows).collect::<Vec<_>>(), [301, 20000]);
    reviewer.undo(&session.id).applied();
    assert_eq!(database.text("SELECT sum(discount) FROM orders"), "0");
}
