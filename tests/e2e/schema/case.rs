//! Plays the stories in `cases/`, beside a twin database that the agent never touches.
//!
//! A story starts with `=== its name`. Its steps follow, each a line and then a script for psql:
//!
//! - `--- setup`, on both databases
//! - `--- agent`
//! - `--- other`, on both, during the session; `--- later`, on both, after it
//! - `--- here` and `--- twin`, by another writer on just one, for what the other could not run
//! - `--- refused CODE: words that the refusal or a conflict must hold`, with no script
//! - `--- undo FLAGS`, after which the two must be alike. The undo is then undone, and done again.

use std::collections::BTreeMap;
use std::{env, fs};

use recant_tests::{Database, OpenSession, World};

use crate::watched::wait_until_dormant;

#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    Superuser,
    /// Recant and the agent log in as a table owner, who may not create event triggers.
    Managed,
}

/// Every table's rows, and the dump of the schema.
type State = (BTreeMap<String, Vec<String>>, Vec<String>);

struct Play<'a> {
    world: &'a World,
    database: Database,
    twin: Database,
    session: Option<OpenSession<'a>>,
    sealed: Option<String>,
}

/// `RECANT_CASE` picks the stories whose names hold it.
pub fn play_file(file: &str, host: Host) {
    let text =
        fs::read_to_string(format!("{}/e2e/schema/cases/{file}.sql", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (world, wanted) = (World::start(), env::var("RECANT_CASE").unwrap_or_default());
    world.postgres.database("postgres").run(
        "CREATE ROLE reader; CREATE ROLE clerk; CREATE ROLE owner LOGIN REPLICATION PASSWORD 'owner-secret';
         GRANT SET ON PARAMETER session_replication_role TO owner",
    );
    let mut failed = Vec::new();
    for (number, story) in text.split("=== ").skip(1).enumerate() {
        let (name, steps) = story.split_once('\n').unwrap();
        if !name.contains(&wanted) {
            continue;
        }
        println!("story: {name}");
        let create = |name: String| {
            let database = world.postgres.create(&name, &format!("ALTER DATABASE {name} OWNER TO owner"));
            if host == Host::Managed { database.as_role("owner") } else { database }
        };
        let play = || {
            let (database, twin) = (create(format!("case{number}")), create(format!("twin{number}")));
            Play { world: &world, database, twin, session: None, sealed: None }.all(steps);
        };
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(play)).is_err() {
            failed.push(name);
        }
    }
    assert_eq!(failed, [""; 0]);
}

impl Play<'_> {
    fn all(mut self, steps: &str) {
        for step in steps.split("--- ").skip(1) {
            let (line, script) = step.split_once('\n').unwrap();
            let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
            let run = |database: &Database| drop(database.start_script(script).finish().succeeds());
            match verb {
                "agent" | "other" if self.session.is_none() => self.open(),
                "later" | "refused" | "undo" => self.seal(),
                _ => {}
            }
            match verb {
                "setup" | "other" | "later" => [&self.database, &self.twin].into_iter().for_each(run),
                "here" => run(&self.database),
                "twin" => run(&self.twin),
                "agent" => run(&self.database.at(&self.session.as_ref().unwrap().url)),
                "refused" => self.refused(rest),
                "undo" => self.undo(rest),
                _ => panic!("no such step: {line}"),
            }
        }
    }

    fn open(&mut self) {
        self.world.recant.add(&self.database);
        self.session = Some(self.world.recant.open(&self.database));
    }

    fn seal(&mut self) {
        if let Some(session) = self.session.take() {
            self.sealed = Some(session.stop().id);
        }
    }

    fn state(&self) -> State {
        wait_until_dormant(&self.database);
        (self.database.rows(), self.database.schema())
    }

    fn refused(&self, expected: &str) {
        let ((code, words), before) = (expected.split_once(": ").unwrap(), self.state());
        let undo = self.world.recant.undo(self.sealed.as_ref().unwrap()).refused(code);
        assert!(format!("{undo:?}").contains(words), "{undo:#?}");
        assert_alike(&self.state(), &before, "after the refusal");
    }

    fn undo(&self, flags: &str) {
        let (recant, before) = (&self.world.recant, self.state());
        let flags: Vec<&str> = ["--yes"].into_iter().chain(flags.split_whitespace()).collect();
        let undo = recant.undo_with(self.sealed.as_ref().unwrap(), &flags).applied();
        let undone = self.state();
        self.assert_no_sequence_is_behind();

        let redo = recant.undo(&undo.undo_session.unwrap()).applied();
        assert_alike(&self.state(), &before, "after the undo was undone");
        recant.undo(&redo.undo_session.unwrap()).applied();
        assert_alike(&self.state(), &undone, "after the undo was done again");
        recant.remove(&self.database);
        assert_alike(&self.state(), &(self.twin.rows(), self.twin.schema()), "beside the twin");
    }

    fn assert_no_sequence_is_behind(&self) {
        let positions = "SELECT format('%I.%I', schemaname, sequencename), coalesce(last_value, 0) FROM pg_sequences ORDER BY 1";
        let [own, twins] = [&self.database, &self.twin].map(|database| database.connect().query(positions));
        let number = |row: &[Option<String>]| row[1].as_ref().unwrap().parse::<i64>().unwrap();
        for (own, twins) in own.iter().zip(&twins) {
            assert!(own[0] == twins[0] && number(own) >= number(twins), "{own:?} is behind {twins:?}");
        }
    }
}

#[track_caller]
fn assert_alike((rows, schema): &State, (wanted_rows, wanted_schema): &State, when: &str) {
    let only_in = |one: &[String], other: &[String]| -> Vec<String> {
        one.iter().filter(|line| !other.contains(line)).cloned().collect()
    };
    assert!(
        schema == wanted_schema,
        "{when}: extra {:#?}, missing {:#?}",
        only_in(schema, wanted_schema),
        only_in(wanted_schema, schema)
    );
    assert_eq!(rows, wanted_rows, "{when}");
}
