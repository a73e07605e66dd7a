//! One session from its opening to its undo, with a kill in each phase.

use std::fs;
use std::path::PathBuf;

use recant_tests::{Database, Recant, Running, Session, World, wait_for};
use serde::Deserialize;

use super::killer::{Killer, Phase};
use super::oracle::Truth;
use super::writers::Writer;

/// Hands its login to the test, which writes in its place, and lasts for as long as a file does.
const AGENT: &str =
    r#"echo "$DATABASE_URL" > "$0.new"; mv "$0.new" "$0.url"; while [ -e "$0.hold" ]; do sleep 0.02; done"#;
const COMMITS_OF_WORK: u64 = 12;

pub struct Round<'a> {
    pub killer: &'a mut Killer,
    pub database: &'a Database,
    pub reviewer: &'a Recant,
    pub number: u32,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    agent: String,
    state: String,
    undoes: Option<String>,
}

impl Round<'_> {
    /// Gives how many transactions were checked.
    pub fn play(mut self) -> u64 {
        println!("round {}", self.number);
        let (watch, name, url) = self.open();
        let agent = Writer::start("agent", url, self.number, self.killer.seed());
        let application = Writer::start("other", self.database.url.clone(), self.number, self.killer.seed());
        let watch = self.killer.strike(Phase::Work, |_| watch, |_| agent.commits() >= COMMITS_OF_WORK);

        let first = self.sessions_of(&name).remove(0);
        self.command(Phase::Cut, &["session", "cut", &first]);
        let so_far = agent.commits();
        wait_for("the agent to carry on", || agent.commits() > so_far + 1);

        // Both writers go on while the session closes.
        let (surely_inside, hold) = (application.acknowledged(), self.file(&name, "hold"));
        let release = |_: &World| {
            fs::remove_file(hold).unwrap();
            watch
        };
        self.killer.strike(Phase::Close, release, Running::has_ended);
        self.settle();
        drop((agent, application));

        let ids = self.sessions_of(&name);
        let truth = Truth::read(self.database, self.number);
        let sessions: Vec<Session> = ids.iter().map(|id| self.recant().show(id)).collect();
        let checked = truth.check(&sessions, &surely_inside);
        self.sync(&first);
        truth.check(&ids.iter().map(|id| self.reviewer.show(id)).collect::<Vec<_>>(), &surely_inside);

        let with_work = sessions.iter().rev().filter(|session| !session.by("agent").is_empty());
        with_work.fold(truth, |before, session| self.undo(session, &before));
        self.settle();
        self.database.run("DELETE FROM entry; UPDATE counter SET transactions = 0");
        checked
    }

    /// Tries until a `watch` has started its agent. Gives the agent's name and its login.
    fn open(&mut self) -> (Running, String, String) {
        for attempt in 1.. {
            let name = format!("agent-{}-{attempt}", self.number);
            let (hold, url) = (self.file(&name, "hold"), self.file(&name, "url"));
            fs::write(&hold, "").unwrap();
            let arguments = ["watch", "--agent", &name, "--", "sh", "-c", AGENT, &name];
            let begin = |world: &World| Running::start(&mut world.recant.command(&arguments), "");
            let watch = self.killer.strike(Phase::Open, begin, |watch| url.exists() || watch.has_ended());
            if let Ok(url) = fs::read_to_string(url) {
                return (watch, name, url.trim().to_owned());
            }
            fs::remove_file(hold).unwrap();
        }
        unreachable!()
    }

    /// A decision that is queued when the kill comes reaches the log exactly once.
    fn sync(&mut self, session: &str) {
        #[derive(Deserialize)]
        struct Noted {
            note_count: u64,
            pending: u64,
        }
        let reviewer = self.reviewer;
        let begin =
            |_: &World| Running::start(&mut reviewer.command(&["session", "note", session, "seen"]), "");
        let code = self.killer.strike(Phase::Sync, begin, Running::has_ended).finish().code;
        reviewer.ok(&["sync"]);
        let noted: Noted = self.recant().ok(&["session", "show", session, "--json"]).json();
        assert!(
            noted.note_count == 1 || noted.note_count == 0 && code != Some(0),
            "{} notes",
            noted.note_count
        );
        assert_eq!((noted.pending, reviewer.status().pending), (0, 0));
    }

    /// Tries until it is applied, and checks after each try that Recant knows whether it was.
    fn undo(&mut self, session: &Session, before: &Truth) -> Truth {
        let after = before.without_agent_of(session);
        loop {
            let outcome = self.command(Phase::Undo, &["undo", &session.id, "--yes"]).finish();
            let is_applied = match outcome.code {
                Some(0) => true,
                Some(6) | None => self.ask_after(&outcome.stderr),
                _ => false,
            };
            self.settle();
            let (expected, undone) = if is_applied { (&after, "wholly") } else { (before, "no") };
            assert_eq!(&Truth::read(self.database, self.number), expected, "{outcome}");
            assert_eq!(self.recant().show(&session.id).undone, undone, "{outcome}");

            let undos = self.list().into_iter().filter(|listed| listed.undoes.as_ref() == Some(&session.id));
            let undos: Vec<_> = undos.map(|listed| self.recant().show(&listed.id)).collect();
            assert!(undos.iter().all(|undo| undo.complete), "{undos:#?}");
            assert_eq!(
                undos.iter().map(|undo| undo.by("agent").len()).sum::<usize>(),
                usize::from(is_applied)
            );
            if is_applied {
                return after;
            }
        }
    }

    /// Asks as the message says to. An undo that never said so was never sent.
    fn ask_after(&self, said: &str) -> bool {
        let Some(id) = said.split("undo --status ").nth(1).and_then(|rest| rest.split_whitespace().next())
        else {
            return false;
        };
        let mut code = None;
        wait_for("the undo's outcome", || {
            code = self.recant().run(&["undo", "--status", id]).code;
            code != Some(6)
        });
        code == Some(0)
    }

    /// Stops the agents' sessions that a user can see are open. The rest is up to the server.
    fn settle(&self) {
        wait_for("every session to seal and the slot to go", || {
            let open: Vec<_> = self.list().into_iter().filter(|listed| listed.state == "open").collect();
            for listed in open.iter().filter(|listed| listed.undoes.is_none()) {
                self.recant().run(&["session", "stop", &listed.id]);
            }
            open.is_empty() && self.database.slots() == 0
        });
    }

    fn command(&mut self, phase: Phase, arguments: &[&str]) -> Running {
        let begin = |world: &World| Running::start(&mut world.recant.command(arguments), "");
        self.killer.strike(phase, begin, Running::has_ended)
    }

    /// Oldest first.
    fn sessions_of(&self, agent: &str) -> Vec<String> {
        self.list().into_iter().rev().filter(|listed| listed.agent == agent).map(|listed| listed.id).collect()
    }

    fn list(&self) -> Vec<Listed> {
        self.recant().ok(&["session", "list", "--json"]).json()
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.recant().folder().join(name).with_extension(extension)
    }

    fn recant(&self) -> &Recant {
        &self.killer.world.recant
    }
}
