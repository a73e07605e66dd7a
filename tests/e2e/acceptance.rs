//! The black-box checks that are kept beside the repository, in `../shared`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use recant_cluster::Programs;
use recant_tests::{Running, World, binary, skip};

fn shared() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    if folder.join("acceptance").is_dir() {
        return Some(folder);
    }
    assert!(env::var("CI").as_deref() != Ok("true"), "CI needs the checks in {}", folder.display());
    skip("there is no ../shared/acceptance");
    None
}

fn cases(shared: &Path, with_ddl: bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(shared.join("undo-cases")).unwrap().map(|entry| entry.unwrap());
    let wanted = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("ddl-") == with_ddl);
    let mut cases: Vec<_> = wanted.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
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
fn every_undo_case_without_ddl_is_undone_exactly() {
    if let Some(shared) = shared() {
        check(&shared, "undo_cases.py", &cases(&shared, false));
    }
}

#[test]
fn pagila_is_undone_beside_a_running_application() {
    if let Some(shared) = shared() {
        check(&shared, "pagila.py", &[]);
    }
}

#[test]
fn every_undo_case_with_ddl_is_incomplete_and_refused() {
    let Some(shared) = shared() else { return };
    let World { recant, postgres } = &World::start();
    for case in cases(&shared, true) {
        let name = case.file_name().unwrap().to_str().unwrap();
        let script = |file| fs::read_to_string(case.join(file)).unwrap();
        let database = postgres.create(name, "");
        database.start_script(&script("setup.sql")).finish().succeeds();
        recant.add(&database);
        let session = recant.watch(&database, &script("agent.sql"));
        assert!(session.state == "sealed" && !session.complete, "{name}: {session:?}");
        assert_ne!(session.verdict, "matches", "{name}");
        let before = database.rows();
        recant.undo_with(&session.id, &["--yes", "--accept-gaps", "--skip-conflicts"]).refused("incomplete");
        assert_eq!(database.rows(), before, "{name}");
    }
}
