//! One user's `recant`, with a home of its own.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use recant_cluster::{Cluster, Programs};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::TempDir;

use crate::{Connection, Database, Outcome, Running, Session, Status, Undo, run, wait_for};

/// `recant` or `recant-server`: beside `RECANT_BIN`, or else where Cargo built this program.
pub fn binary(name: &str) -> PathBuf {
    let recant = env::var_os("RECANT_BIN").filter(|path| !path.is_empty()).map(PathBuf::from);
    let neighbour = recant.unwrap_or_else(|| env::current_exe().expect("this program's path"));
    let folder = neighbour.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    let path = folder.expect("a folder").join(name);
    assert!(path.exists(), "{} is missing: cargo build --workspace, or set RECANT_BIN", path.display());
    std::path::absolute(path).expect("a working directory")
}

pub struct Recant {
    folder: TempDir,
}

impl Recant {
    /// A user who has never run Recant.
    pub fn fresh() -> Self {
        Self::fresh_in(&env::temp_dir())
    }

    pub fn fresh_in(parent: &Path) -> Self {
        let folder = TempDir::with_prefix_in("recant-user-", parent).expect("a temporary folder");
        // Under root, the private Postgres runs inside it as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).expect("a folder of our own");
        Self { folder }
    }

    /// A user with a local server.
    pub fn up() -> Self {
        let recant = Self::fresh();
        recant.ok(&["up"]);
        recant
    }

    /// A second reviewer, signed in to this user's server.
    pub fn invite(&self, name: &str) -> Self {
        let colleague = Self::fresh();
        colleague.join(self, name);
        colleague
    }

    pub fn join(&self, owner: &Self, name: &str) {
        let url = owner.status().server.expect("a server");
        run(self.command(&["login", &url]).env("RECANT_KEY", owner.create_key(name))).succeeds();
    }

    pub fn kill_server(&self) {
        let pid = self.status().pid.and_then(Pid::from_raw).expect("a local server");
        kill_process(pid, Signal::KILL).expect("a running server");
        wait_for("the server to die", || !self.status().online);
    }

    pub fn create_key(&self, name: &str) -> String {
        #[derive(Deserialize)]
        struct Key {
            secret: String,
        }
        self.ok(&["key", "create", name, "--scope", "admin@1", "--json"]).json::<Key>().secret
    }

    /// The working directory of every command, and a place for a test's own files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn home(&self) -> PathBuf {
        self.folder().join("home")
    }

    /// The cluster that holds the local server's store.
    pub fn store_folder(&self) -> PathBuf {
        self.home().join("server/store")
    }

    /// That cluster, started first if it is not running.
    pub fn store_cluster(&self) -> Cluster {
        Cluster::start(&Programs::find().expect("Postgres"), &self.store_folder(), &[]).expect("the store")
    }

    /// A connection to the store, as whoever runs the server could make.
    pub fn store(&self) -> Connection {
        Connection::open(&self.store_cluster().url("recant"))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_under(&[], arguments)
    }

    /// Runs `recant` through a program such as `time`, and with nothing from the developer's own
    /// environment that could aim it at a real database.
    pub fn command_under(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let mut words = wrapper.iter().map(PathBuf::from).chain([binary("recant")]);
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).args(arguments).current_dir(self.folder()).env_clear();
        command.envs(env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        // Recant needs the pg_dump of the watched database's version.
        let folders = ["PATH", "PG_BIN"].into_iter().filter_map(env::var_os);
        command.env("PATH", folders.collect::<Vec<_>>().join(":".as_ref()));
        command.env("HOME", self.folder()).env("RECANT_HOME", self.home()).env("LANG", "C.UTF-8");
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Outcome {
        self.run(arguments).succeeds()
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.run(&["status", "--json"]).json()
    }

    #[track_caller]
    pub fn try_add(&self, database: &Database) -> Outcome {
        self.run(&["db", "add", &database.name, &database.url, "--yes"])
    }

    #[track_caller]
    pub fn add(&self, database: &Database) -> Outcome {
        self.try_add(database).succeeds()
    }

    #[track_caller]
    pub fn remove(&self, database: &Database) {
        self.ok(&["db", "remove", &database.name, "--yes"]);
    }

    pub fn watch_command(&self, database: &Database, agent: &[&str]) -> Command {
        self.command(&[&["watch", "--db", &database.name, "--"], agent].concat())
    }

    /// Watches psql run `script`.
    #[track_caller]
    pub fn try_watch(&self, database: &Database, script: &str) -> Outcome {
        Running::start(&mut self.watch_command(database, &database.psql()), script).finish()
    }

    #[track_caller]
    pub fn watch(&self, database: &Database, script: &str) -> Session {
        self.try_watch(database, script).succeeds();
        self.show("last")
    }

    #[track_caller]
    pub fn open(&self, database: &Database) -> OpenSession<'_> {
        self.open_with(database, &[])
    }

    #[track_caller]
    pub fn open_with(&self, database: &Database, flags: &[&str]) -> OpenSession<'_> {
        #[derive(Deserialize)]
        struct Started {
            id: String,
            variables: BTreeMap<String, String>,
        }
        let Started { id, variables } =
            self.ok(&[&["session", "start", "--db", &database.name, "--json"], flags].concat()).json();
        OpenSession { recant: self, id, url: variables["DATABASE_URL"].clone() }
    }

    #[track_caller]
    pub fn show(&self, session: &str) -> Session {
        self.ok(&["session", "show", session, "--json"]).json()
    }

    /// Session ids, newest first.
    #[track_caller]
    pub fn list(&self) -> Vec<String> {
        #[derive(Deserialize)]
        struct Listed {
            id: String,
        }
        let listed: Vec<Listed> = self.ok(&["session", "list", "--json"]).json();
        listed.into_iter().map(|session| session.id).collect()
    }

    #[track_caller]
    pub fn undo(&self, session: &str) -> Undo {
        self.undo_with(session, &["--yes"])
    }

    /// Also checks that the exit code agrees with the report.
    #[track_caller]
    pub fn undo_with(&self, session: &str, flags: &[&str]) -> Undo {
        let outcome = self.run(&[&["undo", session, "--json"], flags].concat());
        let undo: Undo = outcome.json();
        outcome.exits(if undo.state == "refused" { 4 } else { 0 });
        undo
    }

    fn print_server_log(&self) {
        let Ok(log) = fs::read_to_string(self.home().join("server/server.log")) else { return };
        let lines: Vec<_> = log.lines().collect();
        eprintln!("The server's log ends:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
    }
}

impl Drop for Recant {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_server_log();
        }
        let store = self.store_folder();
        if store.exists() {
            // Nothing here may panic: it would abort a test that is already failing.
            let _ = self.command(&["down"]).output();
            let _ = Cluster::stop_in(&store);
            // The data is behind a link where Postgres's account could not reach the home.
            let _ = store.join("v1").canonicalize().and_then(fs::remove_dir_all);
        }
    }
}

/// A session from `session start`.
pub struct OpenSession<'a> {
    recant: &'a Recant,
    pub id: String,
    /// The gateway's.
    pub url: String,
}

impl OpenSession<'_> {
    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::open(&self.url)
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.connect().run(sql);
    }

    #[track_caller]
    pub fn stop(self) -> Session {
        self.recant.ok(&["session", "stop", &self.id]);
        let session = self.recant.show(&self.id);
        assert_eq!(session.state, "sealed");
        session
    }
}
