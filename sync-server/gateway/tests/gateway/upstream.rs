//! Reaching Postgres itself. Both kinds of connection must agree on every outcome.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use recant_cluster::Scratch;
use recant_connect::{client, explain, wire};
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};

use crate::rig::{connect, postgres_with_tls, value};

async fn outcome(text: &str) -> Result<(), Problem> {
    let info: ConnInfo = text.parse().unwrap();
    let outcome = wire(&info, &[]).await.map(drop);
    assert_eq!(client(&info, "test", &[]).await.map(drop), outcome, "{text}");
    outcome
}

async fn assert_refused(text: &str, code: Code, reason: &str) {
    let problem = outcome(text).await.unwrap_err();
    assert!(problem.code == code && problem.message.contains(reason), "{text}: {problem:?}");
    assert!(problem.hint.is_some() && !format!("{problem:?}").contains("hunter2"));
}

#[tokio::test]
async fn every_login_method_and_tls_mode_behaves_as_in_libpq() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let sockets = folder.path().to_str().unwrap();
    let mut postgres = postgres_with_tls(&[("unix_socket_directories", sockets)]).await;
    let roles = "
        CREATE USER scram PASSWORD 'hunter2'; CREATE USER clear PASSWORD 'hunter2'; CREATE USER plain;
        SET password_encryption = md5; CREATE USER old PASSWORD 'hunter2'";
    connect(&postgres.url("postgres").parse().unwrap()).await.batch_execute(roles).await.unwrap();
    let rules = "local all scram scram-sha-256\nhost all scram all scram-sha-256\nhost all old all md5\n\
                 host all clear all password\nhostnossl all plain all trust\n";
    fs::write(postgres.data_folder().join("pg_hba.conf"), rules).unwrap();
    postgres.stop().unwrap();
    postgres.start_again().unwrap();

    let base = format!("host=127.0.0.1 port={} dbname=postgres user=scram password=hunter2", postgres.port());
    let ca = format!("sslrootcert={}", postgres.data_folder().join("server.crt").display());
    let other_ca = folder.path().join("other.crt");
    fs::write(&other_ca, rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap().cert.pem())
        .unwrap();
    for accepted in [
        "user=old",
        "user=clear",
        "user=plain",
        "sslmode=disable",
        "sslmode=require channel_binding=require",
        &format!("sslmode=verify-full {ca}"),
        &format!("sslmode=verify-ca {ca} host=localhost"),
        &format!("sslmode=verify-full host={sockets}"),
    ] {
        outcome(&format!("{base} {accepted}")).await.unwrap();
    }
    for (refused, reason) in [
        ("password=hunter22", "password authentication failed"),
        ("password=''", "none was given"),
        ("dbname=missing", "does not exist"),
        ("user=plain sslmode=require", "pg_hba.conf"),
        ("user=clear channel_binding=require", "channel binding"),
        ("sslmode=disable channel_binding=require", "channel binding"),
        ("sslmode=verify-full", "not trusted"),
        (&format!("sslmode=verify-full {ca} host=localhost"), "not valid for name"),
        (&format!("sslmode=require sslrootcert={}", other_ca.display()), "not trusted"),
        (&format!("sslmode=verify-ca sslrootcert={sockets}/missing"), "CA file"),
    ] {
        assert_refused(&format!("{base} {refused}"), Code::DatabaseLogin, reason).await;
    }
}

#[tokio::test]
async fn settings_win_and_failures_are_explained() {
    let postgres = Scratch::start(&[]).unwrap();
    let info =
        ConnInfo { options: Some("-c a.b=1 -c a.c=2".into()), ..postgres.url("postgres").parse().unwrap() };
    let client = client(&info, "test", &[("a.b", r"x \ y"), ("search_path", "")]).await.unwrap();
    let settings =
        "concat_ws('|', current_setting('a.b'), current_setting('a.c'), current_setting('search_path'))";
    assert_eq!(value(&client, settings).await, r"x \ y|2|");
    let strict = format!("host=127.0.0.1 port={} password=hunter2 sslmode=require", postgres.port());
    assert_refused(&strict, Code::DatabaseLogin, "does not offer TLS").await;

    let code = async |sql| explain(&client.batch_execute(sql).await.unwrap_err()).code;
    assert_eq!(code("SELECT 1 / 0").await, Code::DatabaseFailed);
    assert_eq!(code("DO $$ BEGIN RAISE disk_full; END $$").await, Code::DiskFull);
    postgres.stop().unwrap();
    assert_eq!(code("SELECT").await, Code::DatabaseUnreachable);
    assert_refused(&strict, Code::DatabaseUnreachable, "nothing is listening").await;
}
