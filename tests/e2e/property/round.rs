//! One session: two writers take turns, with transactions open at the same time, and then the undo
//! is judged.

use recant_tests::{Connection, Database, Recant};
use tokio_postgres::error::SqlState;

use super::dice::Dice;
use super::schema::Schema;
use super::statements::{Author, Overlap, Statement, Writer};
use super::twin::{Snapshot, Twin};

pub enum Ending {
    Applied,
    Conflict,
    NothingToUndo,
}

/// A database under test. Everything sent to it is printed, which a failing test then shows.
pub struct Subject {
    database: Database,
    schema: Schema,
    overlap: Overlap,
    dice: Dice,
    observer: Connection,
}

struct Player {
    writer: Writer,
    connection: Connection,
    /// While a transaction is open, how many savepoints it has.
    savepoints: Option<u32>,
}

struct History {
    start: Snapshot,
    now: Snapshot,
    close: Option<Snapshot>,
    twin: Twin,
}

impl Subject {
    pub fn populate(database: Database, schema: Schema, overlap: Overlap, mut dice: Dice) -> Self {
        let player = Player::new(Writer::Other, database.connect());
        let observer = database.connect();
        for table in schema.tables.iter().flat_map(|table| [table; 4]) {
            let now = &Snapshot::take(&observer, &schema);
            let (dice, schema, writer) = (&mut dice, &schema, Writer::Agent);
            let mut author = Author { dice, schema, overlap, writer, start: now, now, close: now };
            for statement in author.population(table) {
                assert!(player.send(&statement));
            }
        }
        Self { database, schema, overlap, dice, observer }
    }

    pub fn play_round(&mut self, recant: &Recant) -> Ending {
        let start = self.snapshot();
        let mut history = History { twin: Twin::of(&start), now: start.clone(), start, close: None };
        println!("-- session start");
        let session = recant.open(&self.database);
        let mut players = [
            Player::new(Writer::Agent, session.connect()),
            Player::new(Writer::Other, self.database.connect()),
        ];
        let other_odds = if self.overlap == Overlap::Values { 4 } else { 2 };
        for _ in 0..15 + self.dice.below(30) {
            let player = &mut players[usize::from(self.dice.one_in(other_odds))];
            self.take_turn(player, &mut history);
        }
        for player in &mut players {
            self.commit(player, &mut history);
        }
        println!("-- session stop");
        let session = session.stop();
        assert!(session.complete, "{:?}", session.gaps);

        // Nothing records writes after the session, so only their sum can be known, or be asked for.
        let close = history.now.clone();
        history.close = Some(close.clone());
        let [_, other] = &mut players;
        for _ in 0..self.dice.below(5) {
            self.take_turn(other, &mut history);
        }
        self.commit(other, &mut history);
        history.twin.follow(&close, &history.now);
        self.judge(recant, &session.id, &history)
    }

    fn take_turn(&mut self, player: &mut Player, history: &mut History) {
        match (player.savepoints, self.dice.below(16)) {
            (None, 0..4) => player.control("BEGIN", Some(0)),
            (Some(_), 0..3) => self.commit(player, history),
            (Some(_), 3) => player.control("ROLLBACK", None),
            (Some(depth), 4..7) => player.control("SAVEPOINT s", Some(depth + 1)),
            (Some(depth @ 1..), 7 | 8) => player.control("ROLLBACK TO s", Some(depth)),
            (Some(depth @ 1..), 9) => player.control("RELEASE s", Some(depth - 1)),
            _ => {
                let History { start, now, close, .. } = &*history;
                let (dice, schema, overlap, writer) =
                    (&mut self.dice, &self.schema, self.overlap, player.writer);
                let close = close.as_ref().unwrap_or(now);
                let statement = Author { dice, schema, overlap, writer, start, now, close }.statement();
                match (player.send(&statement), player.savepoints) {
                    (true, None) => self.observe(player.writer, history),
                    (false, Some(0)) => player.control("ROLLBACK", None),
                    (false, Some(depth)) => player.control("ROLLBACK TO s", Some(depth)),
                    (true, Some(_)) | (false, None) => {}
                }
            }
        }
    }

    fn commit(&self, player: &mut Player, history: &mut History) {
        if player.savepoints.take().is_some() && player.send(&"COMMIT".to_owned().into()) {
            self.observe(player.writer, history);
        }
    }

    fn observe(&self, committer: Writer, history: &mut History) {
        let before = std::mem::replace(&mut history.now, self.snapshot());
        if committer == Writer::Other && history.close.is_none() {
            history.twin.follow(&before, &history.now);
        }
    }

    fn judge(&self, recant: &Recant, session: &str, History { now, twin, .. }: &History) -> Ending {
        let undo = recant.undo(session);
        println!("-- {undo:?}");
        if undo.state == "refused" {
            self.snapshot().assert_is(now, "a refused undo changed rows");
            if undo.refusal_code() == Some("nothing_to_undo") {
                now.assert_is(&twin.expected, "there was something to undo");
                return Ending::NothingToUndo;
            }
            assert!(!undo.refused("conflict").conflicts.is_empty(), "no conflict is named");
            assert_eq!(self.overlap, Overlap::Values, "refused, although the writers kept apart");
            return Ending::Conflict;
        }

        self.snapshot().assert_is(&twin.expected, "the undo is not exact");
        assert_eq!(
            twin.adopted_row_in(now),
            None,
            "the undo deleted a row that the other writer had updated"
        );
        assert_eq!(self.observer.text(&self.schema.breaches_query()), "", "the undo broke a constraint");
        if twin.expected != *now {
            recant.undo(&undo.undo_session.unwrap()).applied();
            self.snapshot().assert_is(now, "undoing the undo is not exact");
        }
        Ending::Applied
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::take(&self.observer, &self.schema)
    }
}

impl Player {
    fn new(writer: Writer, connection: Connection) -> Self {
        // One thread plays both writers, so a wait for the other's lock would never end.
        connection.run("SET lock_timeout = '50ms'");
        Self { writer, connection, savepoints: None }
    }

    fn control(&mut self, sql: &str, savepoints: Option<u32>) {
        assert!(self.send(&sql.to_owned().into()));
        self.savepoints = savepoints;
    }

    /// A statement may break a constraint or meet a lock. Any other failure fails the test.
    fn send(&self, Statement { sql, copy_data }: &Statement) -> bool {
        println!("/* {:?} */ {sql};", self.writer);
        let outcome = match copy_data {
            Some(data) => {
                println!("{data}\\.");
                self.connection.try_copy_in(sql, data).map(drop)
            }
            None => self.connection.try_query(sql).map(drop),
        };
        let Err(error) = outcome else { return true };
        let ordinary =
            |code: &SqlState| code.code().starts_with("23") || *code == SqlState::LOCK_NOT_AVAILABLE;
        assert!(error.code().is_some_and(ordinary), "{error:?}");
        println!("--   failed: {}", error.as_db_error().unwrap().message());
        false
    }
}
