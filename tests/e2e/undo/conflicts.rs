use recant_tests::World;

use crate::shop::{SHOP, email, set_email};

struct Clash {
    agent: &'static str,
    kept: &'static str,
    /// The table and key of the agent's row.
    row: (&'static str, &'static str),
}

const CLASHES: &[Clash] = &[
    Clash {
        agent: "UPDATE customer SET email = 'agent' WHERE id = 3",
        kept: "UPDATE customer SET email = 'kept' WHERE id = 3",
        row: ("public.customer", "id=3"),
    },
    Clash {
        agent: "INSERT INTO customer VALUES (10)",
        kept: "UPDATE customer SET email = 'adopted' WHERE id = 10",
        row: ("public.customer", "id=10"),
    },
    Clash {
        agent: "INSERT INTO customer VALUES (11)",
        kept: "DELETE FROM customer WHERE id = 11",
        row: ("public.customer", "id=11"),
    },
    Clash {
        agent: "UPDATE customer SET email = 'doomed' WHERE id = 20",
        kept: "DELETE FROM customer WHERE id = 20",
        row: ("public.customer", "id=20"),
    },
    Clash {
        agent: "INSERT INTO customer VALUES (12)",
        kept: "INSERT INTO orders VALUES (1000, 12)",
        row: ("public.customer", "id=12"),
    },
    Clash {
        agent: "DELETE FROM orders WHERE id = 2100",
        kept: "DELETE FROM customer WHERE id = 21",
        row: ("public.orders", "id=2100"),
    },
    Clash {
        agent: "DELETE FROM customer WHERE id = 22",
        kept: "INSERT INTO customer VALUES (13, 'basic', 'e22')",
        row: ("public.customer", "id=22"),
    },
    Clash {
        agent: "DELETE FROM customer WHERE id = 23",
        kept: "INSERT INTO customer VALUES (23, 'other')",
        row: ("public.customer", "id=23"),
    },
    Clash {
        agent: "UPDATE seat SET number = 2 WHERE id = 1",
        kept: "INSERT INTO seat VALUES (2, 1)",
        row: ("public.seat", "id=1"),
    },
];

const MORE: &str = "
INSERT INTO customer SELECT n, 'basic', 'e' || n FROM generate_series(20, 23) n;
INSERT INTO orders VALUES (2100, 21);
CREATE TABLE seat (id int PRIMARY KEY, number int UNIQUE DEFERRABLE);
INSERT INTO seat VALUES (1, 1);
";

/// Every clash happens in one session, beside one change that nothing is in the way of.
fn clash(world: &World, name: &str, within_session: bool) {
    let recant = &world.recant;
    let database = world.add(name, &format!("{SHOP}{MORE}"));
    let session = recant.open(&database);
    let agent = session.connect();
    CLASHES.iter().for_each(|clash| agent.run(clash.agent));
    agent.run(&set_email(5, "unopposed"));
    let keep = |now: bool| CLASHES.iter().filter(|_| now).for_each(|clash| database.run(clash.kept));
    keep(within_session);
    let session = session.stop();
    keep(!within_session);

    let before = database.rows();
    let undo = recant.undo(&session.id).refused("conflict");
    assert_eq!(database.rows(), before);
    assert_eq!(undo.conflicts.len(), CLASHES.len(), "{undo:#?}");
    for Clash { row, kept, .. } in CLASHES {
        let named = undo.conflicts.iter().find(|conflict| (&*conflict.table, &*conflict.key) == *row);
        let conflict = named.unwrap_or_else(|| panic!("{row:?} is not named after {kept}: {undo:#?}"));
        assert_ne!(conflict.reason, "");
        let writer = conflict.writer.as_ref().and_then(|writer| writer.application.as_deref());
        // A parent that is gone leaves no row to say who deleted it.
        let is_known = within_session && row.0 != "public.orders";
        assert_eq!(writer, is_known.then_some("web"), "{kept}: {conflict:?}");
    }
    recant.run(&["undo", &session.id, "--sql"]).exits(4).never_says("COMMIT");

    assert_eq!(recant.undo_with(&session.id, &["--yes", "--skip-conflicts"]).applied().rows, 1);
    assert_eq!(email(&database, 5), "c5@example.com");
    database.run(&set_email(5, "unopposed"));
    assert_eq!(database.rows(), before, "a row in conflict was touched");
}

#[test]
fn each_conflict_names_its_row_and_the_writer_where_known() {
    let world = World::start();
    clash(&world, "within", true);
    clash(&world, "after", false);
}

#[test]
fn a_kept_write_to_other_columns_survives_and_skipping_never_breaks_a_key() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session = recant.open(&database);
    session.run(&format!("{}{}", set_email(3, "agent3"), set_email(4, "agent4")));
    database.run("UPDATE customer SET tier = 'during' WHERE id = 3");
    let session = session.stop();
    database.run("UPDATE customer SET tier = 'after' WHERE id = 4");
    recant.undo(&session.id).applied();
    assert_eq!(
        database.text("SELECT tier, email FROM customer WHERE id IN (3, 4) ORDER BY id"),
        "during|c3@example.com, after|c4@example.com"
    );

    // The order stays because it was edited, so its customer has to stay as well.
    let script = "INSERT INTO customer VALUES (6), (7); INSERT INTO orders VALUES (600, 6), (700, 7)";
    let session = recant.watch(&database, script);
    database.run("UPDATE orders SET discount = 1 WHERE id = 600");
    recant.undo_with(&session.id, &["--yes", "--skip-conflicts"]).applied();
    assert_eq!(database.text("SELECT id FROM customer WHERE id > 5"), "6");
    assert_eq!(database.text("SELECT id FROM orders WHERE id >= 600"), "600");
}

#[test]
fn a_schema_change_after_the_session_is_followed_or_refused() {
    let world = World::start();
    let recant = &world.recant;
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a text, b numeric); INSERT INTO t VALUES (1, 'x', 1.5), (2, 'y', 2.5)";
    let after = |name: &str, change: &str| {
        let database = world.add(name, setup);
        let session =
            recant.watch(&database, "UPDATE t SET a = 'agent' WHERE id = 1; DELETE FROM t WHERE id = 2");
        database.run(change);
        (database, session.id)
    };

    // A new table takes the old name, and two columns trade theirs.
    let renames = "ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u);
        ALTER TABLE u RENAME a TO c; ALTER TABLE u RENAME b TO a; ALTER TABLE u RENAME c TO b";
    let (database, session) = after("renamed", renames);
    recant.undo(&session).applied();
    assert_eq!(database.text("SELECT id, b, a FROM u ORDER BY id"), "1|x|1.5, 2|y|2.5");
    assert_eq!(database.text("SELECT count(*) FROM t"), "0");

    for (name, change) in [
        ("retyped", "ALTER TABLE t ALTER b TYPE numeric(5, 0)"),
        ("replaced", "ALTER TABLE t DROP a; ALTER TABLE t ADD a text DEFAULT 'agent'"),
        ("constrained", "ALTER TABLE t ADD CHECK (b < 2)"),
        ("recreated", "CREATE TABLE u AS TABLE t; DROP TABLE t; ALTER TABLE u RENAME TO t"),
    ] {
        let (database, session) = after(name, change);
        let before = database.rows();
        recant.run(&["undo", &session, "--yes"]).exits(4);
        assert_eq!(database.rows(), before);
    }
}
