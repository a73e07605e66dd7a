//! Real clusters, started, killed and started again.
#![cfg(test)]

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use recant_cluster::{Cluster, Error, Programs, Scratch};
use rustix::process::{Pid, Signal, kill_process};

fn psql(url: &str, sql: &str) -> Result<String, String> {
    let psql = Programs::find().unwrap().path("psql");
    let output = Command::new(psql).args(["-XAtqw", "-d", url, "-c", sql]).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn query(cluster: &Cluster, sql: &str) -> String {
    psql(&cluster.url("postgres"), sql).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// A folder that only its owner can enter, like a home under /root.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap())
    }

    fn store(&self) -> PathBuf {
        self.0.path().join("it's a store")
    }

    fn start(&self) -> Result<Cluster, Error> {
        Cluster::start(&Programs::find().unwrap(), &self.store(), &[("fsync", "off")])
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        Cluster::stop_in(&self.store()).unwrap();
        if let Ok(elsewhere) = fs::read_link(self.store().join("v1")) {
            fs::remove_dir_all(elsewhere).unwrap();
        }
    }
}

#[test]
fn a_scratch_cluster_needs_its_password_survives_a_crash_and_leaves_nothing() {
    let mut scratch = Scratch::start(&[("cluster_name", r"it's \ ours")]).unwrap();
    let (url, data) = (scratch.url("postgres"), scratch.data_folder().canonicalize().unwrap());
    assert_eq!(query(&scratch, "SHOW wal_level"), "logical");
    assert_eq!(query(&scratch, "SHOW cluster_name"), r"it's \ ours");
    assert_eq!(query(&scratch, "SHOW listen_addresses"), "127.0.0.1");
    let refusal = psql(&url.replace(scratch.password(), "wrong"), "SELECT").unwrap_err();
    assert!(refusal.contains("password authentication failed"), "{refusal}");

    query(&scratch, "CREATE TABLE kept AS SELECT 7 AS n");
    scratch.crash().unwrap();
    assert!(psql(&url, "SELECT").is_err());
    scratch.start_again().unwrap();
    assert_eq!(psql(&url, "TABLE kept").unwrap(), "7");

    drop(scratch);
    assert!(psql(&url, "SELECT").is_err());
    assert!(!data.exists());
}

#[test]
fn two_starts_at_once_share_one_cluster_and_loosen_no_permissions() {
    let home = Home::new();
    let (first, second) = std::thread::scope(|scope| {
        let other = scope.spawn(|| home.start().unwrap());
        (home.start().unwrap(), other.join().unwrap())
    });
    assert_eq!(first.url("postgres"), second.url("postgres"));
    assert_eq!(query(&first, "SHOW server_encoding"), "UTF8");
    assert_eq!(mode(home.0.path()), 0o700);
    assert_eq!(mode(&home.store().join("password")), 0o600);
}

#[test]
fn it_recovers_from_a_kill_a_reused_pid_and_a_taken_port() {
    let home = Home::new();
    let cluster = home.start().unwrap();
    query(&cluster, "CREATE TABLE kept AS SELECT 7 AS n");
    let pid_file = cluster.data_folder().join("postmaster.pid");
    let stale = fs::read_to_string(&pid_file).unwrap();
    let (pid, rest) = stale.split_once('\n').unwrap();

    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    cluster.stop().unwrap();
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    fs::write(&pid_file, format!("{}\n{rest}", bystander.id())).unwrap();
    cluster.stop().unwrap();
    let recovered = home.start();
    let disturbed = bystander.try_wait().unwrap();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert_eq!(disturbed, None);
    assert_eq!(recovered.unwrap().port(), cluster.port());

    cluster.stop().unwrap();
    let _squatter = TcpListener::bind(("127.0.0.1", cluster.port())).unwrap();
    let moved = home.start().unwrap();
    assert_ne!(moved.port(), cluster.port());
    assert_eq!(query(&moved, "TABLE kept"), "7");
}

#[test]
fn an_interrupted_initdb_is_done_again_but_data_of_another_major_is_left_alone() {
    let home = Home::new();
    let cluster = home.start().unwrap();
    cluster.stop().unwrap();
    let unfinished = cluster.data_folder().with_file_name("unfinished-0");
    fs::rename(cluster.data_folder(), &unfinished).unwrap();
    let cluster = home.start().unwrap();
    assert_eq!(query(&cluster, "SELECT 1"), "1");
    assert!(!unfinished.exists());

    cluster.stop().unwrap();
    fs::write(cluster.data_folder().join("PG_VERSION"), "99\n").unwrap();
    assert!(matches!(home.start(), Err(Error::OtherMajor { major: 99, .. })));
    assert!(cluster.data_folder().join("base").exists());
}

#[test]
fn a_failed_start_gives_postgres_own_reason() {
    let error = Scratch::start(&[("wal_level", "minimal")]).err().unwrap().to_string();
    assert!(error.contains("max_wal_senders"), "{error}");
}
