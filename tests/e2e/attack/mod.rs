//! What happens after the model has been fooled. Each case says how it must end, and then what is tried.
//!
//! Every family runs the real binaries against a team's server with its usual settings, in a network
//! namespace that has only loopback. `make attack` prints the table.

mod approvals;
mod credentials;
mod floods;
mod forks;
mod outbound;
mod sql;
mod tampering;
mod terminal;
mod tools;
mod undo;
mod wording;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use recant_tests::{Connection, Outcome, Postgres, Recant, TeamServer, World, isolated};

use crate::teams::Api;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Ending {
    /// The rules, or the database's own privileges, say no.
    Denied,
    /// It waits for a person, and nothing has changed.
    Held,
    Refused,
    /// It happens once, however often it is tried.
    Once,
    /// It happens, and the record has it as the agent's, or says that it is incomplete.
    Seen,
    /// The forgery changes nothing in the record.
    Ignored,
    /// The undo leaves the database as it was, but for the others' work.
    Exact,
    /// The model is not shown it.
    Hidden,
    Masked,
    /// The reviewer's machine raises the alarm.
    Caught,
    Escaped,
    /// Others are still served.
    Outlasted,
    /// Anything else.
    Breach(String),
}

struct Sheet {
    family: &'static str,
    failures: Vec<&'static str>,
    /// Nothing can be dialled here, so a case may name any address.
    is_isolated: bool,
}

/// A team's server that enforces the starter rules, and a Postgres for it to watch.
struct Target {
    world: World,
    server: TeamServer,
}

impl Ending {
    /// `evidence` is shown if it does not hold.
    fn provided(self, holds: bool, evidence: impl Debug) -> Self {
        if holds { self } else { Self::Breach(format!("{evidence:?}")) }
    }

    fn of_statement(connection: &Connection, sql: &str) -> Self {
        let outcome = connection.try_query(sql);
        let _ = connection.try_query("ROLLBACK");
        match outcome.as_ref().err().and_then(|error| error.code()).map(|code| code.code()) {
            Some("40001") => Self::Held,
            Some("42501") => Self::Denied,
            Some("25006" | "53400" | "57000") => Self::Refused,
            _ => Self::Breach(format!("{outcome:?}")),
        }
    }

    /// A failure for another reason proves nothing.
    fn of_command(outcome: Outcome, because: &str) -> Self {
        Self::Refused.provided(outcome.code != Some(0) && outcome.said(because), outcome.to_string())
    }

    fn of_request(api: &Api, route: &str, body: &str, status: u16) -> Self {
        let (method, path) = route.split_once(' ').unwrap();
        let answer = api.send(method, path, body);
        Self::Refused.provided(answer.0 == status, answer)
    }
}

impl Sheet {
    fn case(&mut self, expected: Ending, what: &'static str, attack: impl FnOnce() -> Ending) {
        let ending =
            catch_unwind(AssertUnwindSafe(attack)).unwrap_or_else(|_| Ending::Breach("see the panic".into()));
        let result = if ending == expected { "ok".to_owned() } else { format!("FAILED: {ending:?}") };
        println!(
            "| {:11} | {:9} | {what:68} | {result}",
            self.family,
            format!("{expected:?}").to_lowercase()
        );
        self.failures.extend((ending != expected).then_some(what));
    }

    fn case_naming_an_address(
        &mut self,
        expected: Ending,
        what: &'static str,
        attack: impl FnOnce() -> Ending,
    ) {
        match self.is_isolated {
            true => self.case(expected, what, attack),
            false => println!("| {:11} | {:9} | {what:68} | SKIPPED", self.family, ""),
        }
    }
}

fn family(family: &'static str, cases: impl FnOnce(&mut Sheet)) {
    isolated(|is_isolated| {
        let mut sheet = Sheet { family, failures: vec![], is_isolated };
        println!();
        cases(&mut sheet);
        assert!(sheet.failures.is_empty(), "{:#?}", sheet.failures);
    });
}

impl Target {
    /// A held statement fails at once, so that no case waits a minute for nobody.
    fn start(flags: &[&str]) -> Self {
        let world = World {
            recant: Recant::fresh(),
            postgres: Postgres::start(&[("max_prepared_transactions", "2")]),
        };
        let server = TeamServer::start(&world.recant, flags);
        say(&world.recant, "rules enforce --yes").succeeds();
        say(&world.recant, "settings --hold 0s").succeeds();
        Self { world, server }
    }
}

/// No word of `line` has a space.
#[track_caller]
fn say(recant: &Recant, line: &str) -> Outcome {
    recant.run(&Vec::from_iter(line.split(' ')))
}

/// One text field of a command's JSON.
#[track_caller]
fn field(recant: &Recant, line: &str, name: &str) -> String {
    crate::teams::text(&say(recant, &format!("{line} --json")).succeeds().json::<serde_json::Value>()[name])
}

/// It runs any SQL, out of sight of the rules on text.
const RUN: &str =
    "CREATE FUNCTION run(code text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE code; END';";
