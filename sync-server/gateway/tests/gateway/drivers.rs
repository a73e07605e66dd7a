//! Other people's clients, with TLS on both sides.

use std::io::Write;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::rig::{Rig, told, value};

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Something that `.ci/clients` installs.
fn installed(path: &str) -> Option<PathBuf> {
    let full = in_crate("../../target/clients").join(path);
    if full.exists() {
        return Some(full);
    }
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{path} is missing: run .ci/clients");
    // Written directly, because the harness hides what a passing test prints.
    writeln!(std::io::stderr(), "SKIPPED: {path} is missing; run .ci/clients").unwrap();
    None
}

async fn run(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !errors.contains("INFO"), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn psql() {
    let mut rig = Rig::start().await;
    let mut psql = Command::new(rig.postgres.programs().path("psql"));
    psql.args(["-XAt", "-v", "ON_ERROR_STOP=1", &rig.agent.url()]);
    for command in
        ["INSERT INTO item VALUES (1, '雪')", r"\copy item from program 'echo 2,b' csv", "TABLE item"]
    {
        psql.args(["-c", command]);
    }
    assert_eq!(run(psql.env("PGCLIENTENCODING", "UTF8")).await, "INSERT 0 1\nCOPY 1\n1|雪\n2|b\n");
    assert_eq!(rig.told(), ["INSERT 1 #1", "COPY 1 #1", "SELECT 2"]);
}

#[tokio::test]
async fn pgbench() {
    let mut rig = Rig::start().await;
    let (program, url) = (rig.postgres.programs().path("pgbench"), rig.agent.url());
    let pgbench = async |arguments: &[&str]| run(Command::new(&program).args(arguments).arg(&url)).await;
    pgbench(&["-i", "-q"]).await;
    assert!(rig.told().contains(&"COPY 100000".into()));
    for mode in ["simple", "extended", "prepared"] {
        pgbench(&["-n", "-c4", "-t25", "-M", mode]).await;
        assert_eq!(rig.told().iter().filter(|told| *told == "UPDATE 1").count(), 300, "{mode}");
    }
    assert_eq!(value(&rig.admin, "SELECT count(*) FROM pgbench_history").await, "300");
    let script = in_crate("tests/gateway/clients/pipeline.pgbench");
    pgbench(&["-n", "-c2", "-t25", "-M", "prepared", "-f", script.to_str().unwrap()]).await;
    let calls = rig.told();
    for expected in ["INSERT 1 #1", "DELETE 1 #2"] {
        assert_eq!(calls.iter().filter(|told| *told == expected).count(), 50);
    }
}

#[tokio::test]
async fn psycopg() {
    let Some(python) = installed("venv/bin/python") else { return };
    let mut rig = Rig::start().await;
    run(Command::new(python).arg(in_crate("tests/gateway/clients/with_psycopg.py")).arg(rig.agent.url()))
        .await;
    let calls = rig.recorded();
    assert_eq!(
        calls[0].statement.parameters,
        [Some("1".into()), Some("00000000-0000-0000-0000-0000000000ff".into())]
    );
    let expected =
        [&["INSERT 1 #1"][..], &["INSERT 1 #1", "INSERT 1 #2", "COPY 2 #1", "23505 #1", "57014", "SELECT 1"]];
    assert_eq!(calls.iter().map(told).collect::<Vec<_>>(), expected.concat());
}

#[tokio::test]
async fn node_postgres() {
    let Some(modules) = installed("node_modules") else { return };
    let mut rig = Rig::start().await;
    let mut node = Command::new("node");
    node.env("NODE_PATH", modules).arg(in_crate("tests/gateway/clients/with_pg.cjs"));
    run(node.arg(rig.agent.url())).await;
    assert_eq!(rig.told(), ["42601", "INSERT 1 #1", "INSERT 1 #1", "UPDATE 2 #1; SELECT 2", "SELECT 2"]);
}
