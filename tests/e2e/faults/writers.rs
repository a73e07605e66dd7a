//! The agent and the application. Each transaction leaves its own id and its writer in its rows.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use recant_tests::Connection;

use crate::property::dice::Dice;

pub const SCHEMA: &str = "
CREATE TABLE entry (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, round int, writer text, xid text DEFAULT xid(pg_current_xact_id()),
  drops_spare bool
);
CREATE TABLE counter (writer text PRIMARY KEY, transactions int);
INSERT INTO counter VALUES ('agent', 0), ('other', 0);
CREATE TABLE spare (id int PRIMARY KEY);
INSERT INTO spare SELECT generate_series(1, 100);
";

/// Writes until it is dropped, and connects again whenever it is cut off.
pub struct Writer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    must_stop: AtomicBool,
    commits: AtomicU64,
    acknowledged: Mutex<BTreeSet<String>>,
}

impl Writer {
    pub fn start(name: &'static str, url: String, round: u32, seed: u64) -> Self {
        let shared = Arc::<Shared>::default();
        let (own, mut dice) = (shared.clone(), Dice::new(seed));
        let thread = thread::spawn(move || {
            let mut connection = None;
            while !own.must_stop.load(Ordering::Relaxed) {
                connection = connection.or_else(|| Connection::try_open(&url).ok());
                // Early enough to be over before the cut, and tried until it is known to have worked.
                let drops_spare =
                    name == "agent" && round % 2 == 1 && own.commits.load(Ordering::Relaxed) == 3;
                match connection
                    .as_ref()
                    .and_then(|connection| write(connection, name, round, drops_spare, &mut dice))
                {
                    Some(committed) => {
                        own.commits.fetch_add(committed.is_some().into(), Ordering::Relaxed);
                        own.acknowledged.lock().unwrap().extend(committed);
                    }
                    None => connection = None,
                }
                thread::sleep(Duration::from_millis(15));
            }
        });
        Self { shared, thread: Some(thread) }
    }

    pub fn commits(&self) -> u64 {
        self.shared.commits.load(Ordering::Relaxed)
    }

    /// The transactions that it has been told have committed.
    pub fn acknowledged(&self) -> BTreeSet<String> {
        self.shared.acknowledged.lock().unwrap().clone()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.must_stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Gives the id of the transaction, if it was one that commits. Gives nothing if it was cut off.
fn write(
    connection: &Connection,
    name: &str,
    round: u32,
    drops_spare: bool,
    dice: &mut Dice,
) -> Option<Option<String>> {
    let rows = if dice.one_in(25) { 2000 } else { 1 + dice.below(5) };
    let count = format!("UPDATE counter SET transactions = transactions + 1 WHERE writer = '{name}'");
    let insert = format!(
        "INSERT INTO entry (round, writer, drops_spare)
         SELECT {round}, '{name}', {drops_spare} FROM generate_series(1, {rows}) RETURNING xid"
    );
    let calls = match dice.below(10) {
        _ if drops_spare => vec![format!("{count}; DROP TABLE IF EXISTS spare; {insert}")],
        0 => vec![format!("BEGIN; {count}; {insert}"), "ROLLBACK".to_owned()],
        // Still running when its connection is cut, it commits with nobody listening.
        1 => vec![format!("{insert}; DO $$ BEGIN PERFORM pg_sleep(0.2); END $$; {count}")],
        2..6 => vec!["BEGIN".to_owned(), count, insert, "COMMIT".to_owned()],
        _ => vec![format!("{count}; {insert}")],
    };
    let mut xid = None;
    for call in &calls {
        xid = xid.or(connection.try_query(call).ok()?.pop().and_then(|mut row| row.pop()?));
    }
    Some(xid.filter(|_| calls.last().is_some_and(|last| last != "ROLLBACK")))
}
