//! Recant does no harm to the database that it watches, and knows when it has missed something.

mod gaps;
mod harmless;
mod locks;
mod mending;
mod roles;

use recant_tests::{Database, Recant};

const PLAIN: &str = "CREATE TABLE t (id int PRIMARY KEY, v text);";
const ROWS: &str = "INSERT INTO t (id, v) VALUES (1, 'one'), (2, 'two'), (3, 'three');";

/// Every kind of write to the table `t`, adding up to nothing.
const APPLICATION: &str = "INSERT INTO t (id, v) VALUES (9, 'new'); UPDATE t SET v = 'newer' WHERE id = 9; DELETE FROM t WHERE id = 9";

/// A session on `t` is complete, tells its writers apart, and is undone exactly.
#[track_caller]
fn assert_covered(recant: &Recant, database: &Database) {
    let before = database.rows();
    let session = recant.open(database);
    database.run(APPLICATION);
    session.run(
        "UPDATE t SET v = 'agent' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id, v) VALUES (4, 'four')",
    );
    let session = session.stop();
    assert!(session.complete, "{:?}", session.gaps);
    assert_eq!(session.told_and_changed(), [(Some(3), 3)]);
    assert_eq!(session.by("other").len(), 1, "{session:#?}");
    recant.undo(&session.id).applied();
    assert_eq!(database.rows(), before);
}

/// Nothing is left that holds WAL or runs on the application's writes.
#[track_caller]
pub fn wait_until_dormant(database: &Database) {
    let active = "SELECT 'slot' FROM pg_replication_slots WHERE database = current_database()
        UNION SELECT 'publication' FROM pg_publication WHERE pubname = 'recant'
        UNION SELECT 'trigger' FROM pg_trigger WHERE tgname ~ '^_?recant_' AND tgenabled <> 'D'
            AND tgname <> 'recant_ask'";
    let connection = database.connect();
    recant_tests::wait_for("the watch to be taken down", || connection.query(active).is_empty());
}
