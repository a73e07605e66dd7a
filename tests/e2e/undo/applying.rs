use std::thread;

use recant_tests::{Running, World, wait_for};

use crate::shop::{FAN_OUT, SHOP, email, set_email};

const AWKWARD: &str = r#"
CREATE TABLE "odd ""name""" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "a b" text, touched int DEFAULT 0);
INSERT INTO "odd ""name""" ("a b") VALUES (E'\\.\n:var \\! it''s $$'), (NULL), ('');
CREATE TABLE seat (id int PRIMARY KEY, number int NOT NULL UNIQUE, rank int UNIQUE DEFERRABLE);
INSERT INTO seat VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3);
CREATE TABLE audit (what text);
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.audit VALUES (TG_NAME); NEW.touched := OLD.touched + 1; RETURN NEW;
END $$;
CREATE TRIGGER always BEFORE UPDATE ON "odd ""name""" FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER replica BEFORE UPDATE ON "odd ""name""" FOR EACH ROW EXECUTE FUNCTION touch();
ALTER TABLE "odd ""name""" ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER replica;
CREATE TABLE soft (id int PRIMARY KEY, gone bool DEFAULT false);
CREATE RULE softly AS ON DELETE TO soft DO INSTEAD UPDATE soft SET gone = true WHERE id = OLD.id;
"#;

const AWKWARD_AGENT: &str = r#"
UPDATE "odd ""name""" SET "a b" = 'agent' WHERE id < 3;
DELETE FROM "odd ""name""" WHERE id = 3;
BEGIN;
UPDATE seat SET number = 0 WHERE id = 1; UPDATE seat SET number = 1 WHERE id = 2; UPDATE seat SET number = 2 WHERE id = 1;
COMMIT;
UPDATE seat SET rank = rank % 3 + 1;
INSERT INTO soft VALUES (1);
DELETE FROM customer WHERE id = 2;
"#;

#[test]
fn triggers_rules_and_swapped_values_are_undone_by_recant_and_by_its_script() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", &format!("{SHOP}{AWKWARD}"));
    let before = database.rows();
    let modes =
        "SELECT tgenabled FROM pg_trigger WHERE tgname IN ('always', 'replica', 'reprice') ORDER BY tgname";

    recant.watch(&database, &format!("{FAN_OUT}{AWKWARD_AGENT}"));
    recant.undo("last").applied();
    assert_eq!((database.rows(), database.text(modes)), (before.clone(), "A, R, O".into()));

    recant.watch(&database, &format!("{FAN_OUT}{AWKWARD_AGENT}"));
    let damaged = database.rows();
    let script = recant.ok(&["undo", "last", "--sql"]).stdout;
    assert_eq!(database.rows(), damaged, "printing the script ran it");

    // The script makes its own checks: rows may change before anyone runs it.
    database.run("UPDATE customer SET tier = 'kept' WHERE id = 1; UPDATE orders SET discount = 15");
    let changed = database.rows();
    assert_ne!(database.start_script(&script).finish().code, Some(0));
    assert_eq!(database.rows(), changed);

    database.run("UPDATE customer SET tier = 'gold' WHERE id = 1; UPDATE orders SET discount = 15");
    database.start_script(&script).finish().succeeds();
    assert_eq!((database.rows(), database.text(modes)), (before, "A, R, O".into()));
}

#[test]
fn a_write_that_commits_while_the_undo_waits_for_it_is_kept() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let observer = database.connect();
    for write in [set_email(3, "racing"), "INSERT INTO orders VALUES (700, 7)".to_owned()] {
        database.run("DELETE FROM customer WHERE id = 7");
        recant.watch(&database, &format!("{} INSERT INTO customer VALUES (7)", set_email(3, "agent")));
        // With capture already running, the undo gets as far as the rows before it has to wait.
        let bystander = recant.open(&database);
        let session = recant.list().remove(1);
        let racer = database.connect();
        racer.run(&format!("BEGIN; {write}"));
        let undo = Running::start(&mut recant.command(&["undo", &session, "--yes"]), "");
        wait_for("the undo to wait", || {
            observer.text("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"
        });
        racer.run("COMMIT");
        let before = database.rows();
        undo.finish().exits(4);
        assert_eq!(database.rows(), before);
        bystander.stop();
    }
}

#[test]
fn no_write_is_lost_or_failed_while_undos_run() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", &format!("{SHOP} ALTER TABLE orders ADD views int DEFAULT 0"));
    recant.watch(&database, &format!("{FAN_OUT}{}", set_email(3, "agent")));

    let application = database.connect();
    let mut views = 0;
    let states = thread::scope(|scope| {
        let undos = [(); 2].map(|()| scope.spawn(|| recant.run(&["undo", "last", "--yes"]).code));
        wait_for("the undos", || {
            application.run(&format!("UPDATE orders SET views = views + 1 WHERE id = {}", 1 + views % 300));
            views += 1;
            undos.iter().all(|undo| undo.is_finished())
        });
        undos.map(|undo| undo.join().unwrap())
    });
    assert_eq!(states.iter().filter(|code| **code == Some(0)).count(), 1, "{states:?}");
    assert_eq!(database.text("SELECT sum(views), sum(discount) FROM orders"), format!("{views}|0"));
    assert_eq!(email(&database, 3), "c3@example.com");
}
