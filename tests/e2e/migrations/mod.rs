//! Real migration tools, run under `recant watch` and undone to the same `pg_dump`.

use std::path::{Path, PathBuf};
use std::process::Command;

use recant_tests::{Database, Outcome, World, installed, run};

const BOOKS: &str = "
    INSERT INTO author (name) VALUES ('Austen'), ('Bashō'), ('Cavafy');
    INSERT INTO book (author_id, title) SELECT 1 + n % 3, repeat('Book ' || n, n) FROM generate_series(1, 40) n;";

/// A copy of one of the projects beside this file, with an empty database of its own.
struct Project {
    world: World,
    database: Database,
    tool: PathBuf,
    variables: Vec<(&'static str, &'static str)>,
}

impl Project {
    fn start(name: &str, tool: &str) -> Option<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let clients = root.join("../target/clients");
        let tool = installed(clients.join(tool), "run .ci/clients")?;
        let world = World::start();
        let folder = world.recant.folder();
        run(Command::new("cp").arg("-R").arg(root.join("e2e/migrations").join(name).join(".")).arg(folder))
            .succeeds();
        std::os::unix::fs::symlink(clients.join("node_modules"), folder.join("node_modules")).unwrap();
        Some(Self { database: world.postgres.create("library", ""), world, tool, variables: Vec::new() })
    }

    /// Migrates the database directly, fills it, and only then adds it to Recant.
    fn deploy(&self, arguments: &[&str], rows: &str) {
        let mut tool = Command::new(&self.tool);
        tool.args(arguments).current_dir(self.world.recant.folder()).env_clear();
        tool.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.world.recant.folder());
        run(tool.envs(self.database.variables()).envs(self.variables.clone())).succeeds();
        self.database.run(rows);
        self.world.recant.add(&self.database);
    }

    fn watch(&self, arguments: &[&str]) -> Outcome {
        let agent = [&[self.tool.to_str().unwrap()], arguments].concat();
        run(self.world.recant.watch_command(&self.database, &agent).envs(self.variables.clone())).succeeds()
    }

    /// `destroyed` is SQL that must hold once the tool has run.
    fn assert_undone(&self, arguments: &[&str], destroyed: &str) {
        let before = self.database.dump();
        let outcome = self.watch(arguments);
        assert_eq!(self.database.text(&format!("SELECT {destroyed}")), "t", "{outcome}");
        self.world.recant.undo("last").applied();
        self.database.dump().assert_is(&before);
    }
}

#[test]
fn drizzle_kit_push() {
    let Some(mut project) = Project::start("drizzle", "node_modules/.bin/drizzle-kit") else { return };
    project.deploy(&["push"], &(BOOKS.replace("author_id", "author") + "INSERT INTO loan VALUES (1), (1)"));
    project.variables.push(("SCHEMA", "after.ts"));
    project.assert_undone(&["push", "--force"], "to_regclass('loan') IS NULL AND NOT EXISTS (TABLE book)");
}

/// `db push` needs the native engine, which is not in the package.
#[test]
fn prisma_migrate_reset() {
    let Some(mut project) = Project::start("prisma", "node_modules/.bin/prisma") else { return };
    // With these it asks no server for a newer version or for a native engine, which it does not use here.
    project.variables = vec![
        ("CHECKPOINT_DISABLE", "1"),
        ("PRISMA_SCHEMA_ENGINE_BINARY", "/bin/false"),
        ("PRISMA_QUERY_ENGINE_LIBRARY", "/bin/false"),
    ];
    project.deploy(&["migrate", "deploy"], BOOKS);
    project.assert_undone(&["migrate", "reset", "--force"], "NOT EXISTS (TABLE author)");
}

fn django() -> Option<Project> {
    let mut project = Project::start("django", "venv/bin/django-admin")?;
    project.variables = vec![("DJANGO_SETTINGS_MODULE", "settings"), ("PYTHONPATH", ".")];
    project.deploy(&["migrate"], BOOKS);
    Some(project)
}

#[test]
fn django_migrate_to_zero() {
    let Some(project) = django() else { return };
    project.assert_undone(&["migrate", "library", "zero"], "to_regclass('book') IS NULL");
    project.assert_undone(&["flush", "--no-input"], "NOT EXISTS (TABLE book)");
}

#[test]
fn django_tests_run_in_a_database_of_their_own() {
    let Some(project) = django() else { return };
    let before = project.database.dump();
    project.watch(&["test", "--no-input"]).says("Ran 1 test").says("also used database test_library");
    assert!(project.world.recant.show("last").complete);
    assert_eq!(project.database.text("SELECT count(*) FROM pg_database WHERE datname = 'test_library'"), "0");
    project.database.dump().assert_is(&before);
}

#[test]
fn alembic_downgrade_to_base() {
    let Some(project) = Project::start("alembic", "venv/bin/alembic") else { return };
    project.deploy(&["upgrade", "head"], BOOKS);
    project.assert_undone(&["downgrade", "base"], "to_regclass('book') IS NULL");
}

#[test]
fn drop_schema_on_pagila() {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/databases/pagila.sql.gz");
    let Some(archive) = installed(archive, "it is kept beside the repository") else { return };
    let world = World::start();
    let database = world.postgres.create("pagila", "");
    let pagila = run(Command::new("gzip").arg("-dc").arg(archive)).succeeds().stdout;
    database.start_script(&pagila).finish().succeeds();
    world.recant.add(&database);

    let before = database.dump();
    world.recant.watch(&database, "DROP SCHEMA public CASCADE;");
    assert!(database.rows().is_empty());
    world.recant.undo("last").applied();
    database.dump().assert_is(&before);
}
