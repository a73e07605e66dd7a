//! Where no event trigger could step in, broken capture is noticed and mended while the session is
//! open, and the gap says which tables and which stretch of the log.

use recant_tests::World;
use serde::Deserialize;
use serde_json::Value;

use super::{assert_covered, roles, wait_until_dormant};

#[derive(Deserialize)]
struct Missed {
    cause: String,
    tables: Vec<Value>,
    from: Point,
    to: Point,
}

#[derive(Deserialize)]
struct Point {
    lsn: String,
}

const ARMED: &str = "SELECT FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
    WHERE pubupdate AND prqual IS NULL AND relname = 't' AND relreplident = 'f'
        AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'recant_stamp' AND tgenabled = 'A')";

#[test]
fn a_broken_watch_is_a_gap_with_its_tables_and_range_and_capture_goes_on() {
    let world = World::start();
    let database = roles::owned_database(&world, "shop");
    world.recant.add(&database);
    let owner = database.connect();
    for (change, cause, tables) in [
        ("DROP PUBLICATION recant", "dropped or narrowed", 0),
        ("ALTER PUBLICATION recant SET (publish = 'insert')", "dropped or narrowed", 0),
        ("ALTER PUBLICATION recant DROP TABLE t", "a table left", 1),
        ("ALTER TABLE t DISABLE TRIGGER USER", "a table left", 1),
    ] {
        println!("case: {change}");
        let session = world.recant.open(&database);
        session.run("UPDATE t SET v = 'before' WHERE id = 1");
        let hidden = owner.text(&format!(
            "{change}; UPDATE t SET v = 'hidden' WHERE id = 2 RETURNING pg_current_wal_insert_lsn()"
        ));
        // Until a write arrives again. Whether the decoder or the catalog shows the break first is open.
        recant_tests::wait_for("capture to go on", || {
            !owner.query(ARMED).is_empty() && {
                session.run("UPDATE t SET v = 'after' WHERE id IN (1, 3)");
                world.recant.show(&session.id).by("agent").iter().any(|transaction| transaction.rows == 2)
            }
        });
        let session = session.stop();
        assert_eq!(session.by("agent")[0].rows, 1, "what came before the break was lost with it");

        let mut gaps = session.gaps.iter().filter_map(|gap| Missed::deserialize(gap).ok());
        let covers = |gap: Missed| {
            let range = format!("SELECT '{hidden}'::pg_lsn BETWEEN '{}' AND '{}'", gap.from.lsn, gap.to.lsn);
            gap.cause.contains(cause) && gap.tables.len() == tables && owner.text(&range) == "t"
        };
        assert!(gaps.any(covers), "{hidden} is in none of {:#?}", session.gaps);
        wait_until_dormant(&database);
    }
    assert_covered(&world.recant, &database);
}

/// The catalog looks whole again, so only the decoder can tell: by an error up to Postgres 17, and by
/// a warning from 18.
#[test]
fn a_publication_that_was_missing_for_one_write_is_the_same_gap_on_every_version() {
    let world = World::start();
    let database = roles::owned_database(&world, "shop");
    world.recant.add(&database);
    let session = world.recant.open(&database);
    database.run(
        "ALTER PUBLICATION recant RENAME TO moved; UPDATE t SET v = 'hidden'; ALTER PUBLICATION moved RENAME TO recant",
    );
    let session = session.stop();
    assert!(session.has_gap("may be missing: Recant's publication was dropped"), "{:#?}", session.gaps);
    assert_covered(&world.recant, &database);
}
