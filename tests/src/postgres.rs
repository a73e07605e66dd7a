//! The user's Postgres: the one that is watched.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use recant_cluster::Scratch;

use crate::{Connection, Running, run};

pub struct Postgres {
    pub cluster: Scratch,
}

impl Postgres {
    pub fn start(settings: &[(&str, &str)]) -> Self {
        Self { cluster: Scratch::start(settings).expect("a scratch Postgres") }
    }

    pub fn major(&self) -> u32 {
        self.cluster.programs().major()
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.cluster.programs().path(name)
    }

    pub fn database(&self, name: &str) -> Database {
        Database {
            name: name.to_owned(),
            url: self.cluster.url(name),
            port: self.cluster.port(),
            psql: self.program("psql"),
            pg_dump: self.program("pg_dump"),
        }
    }

    #[track_caller]
    pub fn create(&self, name: &str, setup: &str) -> Database {
        self.database("postgres").run(&format!("CREATE DATABASE \"{name}\""));
        let database = self.database(name);
        database.run(setup);
        database
    }
}

/// One database, reached directly rather than through the gateway.
#[derive(Clone)]
pub struct Database {
    pub name: String,
    pub url: String,
    port: u16,
    psql: PathBuf,
    pg_dump: PathBuf,
}

impl Database {
    /// The same database for a role made by [`Self::create_role`].
    pub fn as_role(&self, role: &str) -> Self {
        let url = format!("postgres://{role}:{role}-secret@127.0.0.1:{}/{}", self.port, self.name);
        Self { url, ..self.clone() }
    }

    /// The same database by another way, such as the gateway.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    #[track_caller]
    pub fn create_role(&self, role: &str) -> Self {
        self.run(&format!("CREATE ROLE {role} LOGIN PASSWORD '{role}-secret'"));
        self.as_role(role)
    }

    /// Connects as the application, which calls itself `web`.
    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::open(&format!("{}?application_name=web", self.url))
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.connect().run(sql);
    }

    #[track_caller]
    pub fn text(&self, sql: &str) -> String {
        self.connect().text(sql)
    }

    /// psql, reading a script from stdin and stopping at the first error. Without a URL added, it
    /// connects where its environment says.
    pub fn psql(&self) -> [&str; 6] {
        [self.psql.to_str().expect("a UTF-8 path"), "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", "-"]
    }

    pub fn start_script(&self, script: &str) -> Running {
        let [program, arguments @ ..] = self.psql();
        Running::start(Command::new(program).args(arguments).arg(&self.url), script)
    }

    /// The rows of each of the user's tables, as sorted text.
    #[track_caller]
    pub fn rows(&self) -> BTreeMap<String, Vec<String>> {
        let connection = self.connect();
        let column = |sql: &str| connection.query(sql).into_iter().flatten().flatten().collect::<Vec<_>>();
        let tables = column(
            "SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema$|recant$)'",
        );
        let rows = |table: &str| column(&format!("SELECT ROW(t.*)::text FROM ONLY {table} t ORDER BY 1"));
        tables.iter().map(|table| (table.clone(), rows(table))).collect()
    }

    /// `pg_dump --schema-only`, without the comments and the random keys that differ at every run.
    #[track_caller]
    pub fn schema(&self) -> Vec<String> {
        let dump = self.pg_dump(&["--schema-only"]);
        let matters = |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\');
        dump.lines().filter(matters).map(str::to_owned).collect()
    }

    #[track_caller]
    pub(crate) fn pg_dump(&self, flags: &[&str]) -> String {
        run(Command::new(&self.pg_dump).args(flags).arg(&self.url)).succeeds().stdout
    }

    /// An environment that leads a program straight to this database.
    pub fn variables(&self) -> [(&str, String); 6] {
        let login: tokio_postgres::Config = self.url.parse().expect("a URL");
        [
            ("DATABASE_URL", self.url.clone()),
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGDATABASE", self.name.clone()),
            ("PGUSER", login.get_user().unwrap_or_default().to_owned()),
            ("PGPASSWORD", String::from_utf8_lossy(login.get_password().unwrap_or_default()).into_owned()),
        ]
    }

    #[track_caller]
    pub fn slots(&self) -> usize {
        self.connect().query("SELECT 1 FROM pg_replication_slots WHERE database = current_database()").len()
    }
}
