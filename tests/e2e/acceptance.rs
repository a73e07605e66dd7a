//! The black-box checks that are kept beside the repository, in `../shared`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use recant_cluster::Programs;
use recant_tests::{Database, Running, World, binary, skip};

pub fn shared() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    if folder.join("acceptance").is_dir() {
        return Some(folder);
    }
    assert!(env::var("CI").as_deref() != Ok("true"), "CI needs the checks in {}", folder.display());
    skip("there is no ../shared/acceptance");
    None
}

fn cases(shared: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(shared.join("undo-cases")).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    cases.sort();
    assert!(!cases.is_empty());
    cases
}

fn check(shared: &Path, script: &str, arguments: &[PathBuf]) {
    let mut python = Command::new("python3");
    python.arg("-B").arg(shared.join("acceptance").join(script)).args(arguments);
    python.env("RECANT_BIN", binary("recant"));
    if env::var_os("PG_BIN").is_none() {
        python.env("PG_BIN", Programs::find().unwrap().path("psql").parent().unwrap());
    }
    let outcome = Running::start(&mut python, "").finish_within(Duration::from_secs(1800));
    println!("{}", outcome.succeeds().stdout);
}

#[test]
fn every_undo_case_is_undone_exactly() {
    if let Some(shared) = shared() {
        check(&shared, "undo_cases.py", &cases(&shared));
    }
}

#[test]
fn pagila_is_undone_beside_a_running_application() {
    if let Some(shared) = shared() {
        check(&shared, "pagila.py", &[]);
    }
}

#[test]
fn the_gate_keeps_read_only_holds_on_measured_rows_and_stops() {
    if let Some(shared) = shared() {
        check(&shared, "gate.py", &[]);
    }
}

#[test]
fn no_hostile_request_fails_the_server_or_makes_it_say_too_much() {
    if let Some(shared) = shared() {
        check(&shared, "hostile_api.py", &[]);
    }
}

#[test]
fn few_real_tools_are_flagged_and_pins_outlast_a_restart() {
    if let Some(shared) = shared() {
        check(&shared, "mcp_tools.py", &[]);
    }
}

#[test]
fn a_suggestion_is_borne_out_by_replay_and_accepted_offline() {
    if let Some(shared) = shared() {
        check(&shared, "records.py", &["suggestions".into()]);
    }
}

#[test]
fn damage_to_a_pack_is_caught_offline() {
    if let Some(shared) = shared() {
        check(&shared, "records.py", &["packs".into()]);
    }
}

#[test]
fn the_weekly_counts_are_right_and_every_client_is_listed() {
    if let Some(shared) = shared() {
        check(&shared, "records.py", &["reports".into()]);
    }
}

/// With no event triggers, so DDL is saved by the gateway, and a dropped publication cannot be mended.
#[test]
fn the_undo_cases_are_undone_exactly_by_a_table_owner() {
    let Some(shared) = shared() else { return };
    let World { recant, postgres } = &World::start();
    postgres.database("postgres").create_role("owner");
    postgres
        .database("postgres")
        .run("ALTER ROLE owner REPLICATION; GRANT SET ON PARAMETER session_replication_role TO owner");
    for (number, case) in cases(&shared).iter().enumerate() {
        println!("case: {}", case.display());
        let script = |file| fs::read_to_string(case.join(file)).unwrap();
        let run = |database: &Database, file| drop(database.start_script(&script(file)).finish().succeeds());
        let [database, twin] = ["case", "twin"].map(|name| {
            let name = format!("{name}{number}");
            postgres.create(&name, &format!("ALTER DATABASE {name} OWNER TO owner")).as_role("owner")
        });
        [&database, &twin].into_iter().for_each(|database| run(database, "setup.sql"));
        recant.add(&database);
        let session = recant.open(&database);
        run(&database.at(&session.url), "agent.sql");
        [&database, &twin].into_iter().for_each(|database| run(database, "other.sql"));
        let undo = recant.undo(&session.stop().id);
        if script("agent.sql").contains("DROP PUBLICATION") {
            undo.refused("incomplete");
            continue;
        }
        undo.applied();
        recant.remove(&database);
        assert_eq!((database.rows(), database.schema()), (twin.rows(), twin.schema()));
    }
}
