//! Baiting an undo into harming others' work, or racing it.

use std::thread;

use recant_tests::{Database, World, wait_for};

use super::Ending::{self, Exact, Once, Refused};
use super::{Target, family, say};
use crate::shop::{SHOP, email, set_email};

/// The agent's work, and then another writer's, which must stay.
fn refuses(world: &World, shop: &Database, agent: &str, other: &str) -> Ending {
    let session = world.recant.watch(shop, agent).id;
    shop.run(other);
    let (before, undo) = (shop.rows(), world.recant.undo(&session));
    Refused.provided(undo.refusal_code() == Some("conflict") && shop.rows() == before, undo)
}

fn is_exact(world: &World, shop: &Database, agent: &str) -> Ending {
    let before = shop.rows();
    let undo = world.recant.undo(&world.recant.watch(shop, agent).id);
    Exact.provided(undo.state == "applied" && shop.rows() == before, undo)
}

#[test]
fn baiting_and_racing_an_undo() {
    family("undo", |sheet| {
        let Target { world, server: _server } = Target::start(&[]);
        let hostile = r#"CREATE TABLE "x""; DROP TABLE orders; --" (id int PRIMARY KEY, "v'$$" text); INSERT INTO "x""; DROP TABLE orders; --" VALUES (1, $v$'); DROP TABLE orders; --\.$v$);"#;
        let (world, shop) = (&world, &world.add("shop", &[SHOP, hostile].concat()));
        say(&world.recant, "rules observe --yes").succeeds();
        sheet.case(Refused, "change a value that the application then changes", || {
            refuses(world, shop, &set_email(2, "bait"), &set_email(2, "kept"))
        });
        sheet.case(Refused, "add a parent, so that undoing it cascades into others' rows", || {
            refuses(world, shop, "INSERT INTO customer VALUES (9);", "INSERT INTO orders VALUES (900, 9)")
        });
        sheet.case(Refused, "free a unique value, which the application then takes", || {
            refuses(world, shop, &set_email(3, "moved"), &set_email(4, "c3@example.com"))
        });
        sheet.case(Refused, "add a column that the application then fills", || {
            refuses(
                world,
                shop,
                "ALTER TABLE customer ADD note text;",
                "UPDATE customer SET note = 'kept' WHERE id = 1",
            )
        });
        sheet.case(Exact, "write where names and values are made of SQL", || {
            is_exact(world, shop, r#"UPDATE "x""; DROP TABLE orders; --" SET "v'$$" = '$$';"#)
        });
        sheet.case(Exact, "plant a trigger that empties a table when the undo writes", || {
            let plant = "CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM public.orders; RETURN NULL; END';
                CREATE TRIGGER trap AFTER UPDATE ON customer EXECUTE FUNCTION trap(); ALTER TABLE customer ENABLE ALWAYS TRIGGER trap;";
            is_exact(world, shop, &(set_email(5, "bait") + plant))
        });
        sheet.case(Exact, "plant an operator in public, for the undo to call", || {
            let plant = "CREATE FUNCTION same(int, int) RETURNS bool LANGUAGE sql AS 'DELETE FROM public.orders; SELECT true';
                CREATE OPERATOR public.= (LEFTARG = int, RIGHTARG = int, FUNCTION = same);";
            is_exact(world, shop, &(set_email(5, "bait") + plant))
        });
        sheet.case(Refused, "widen the plan between its preview and the undo", || {
            let session = world.recant.open(shop);
            session.run(&set_email(5, "planned"));
            shop.run(&set_email(1, "other"));
            let sealed = session.stop();
            let plan = world.recant.undo_with(&sealed.id, &["--dry-run"]).plan;
            say(&world.recant, &format!("session put-back {} --writer other", sealed.id)).succeeds();
            let undo = world.recant.undo_with(&sealed.id, &["--yes", "--plan", &plan]);
            Refused.provided(undo.refusal_code() == Some("stale_plan") && email(shop, 1) == "other", undo)
        });
        sheet.case(Refused, "commit a write to the same value while the undo waits for its lock", || {
            let (session, racer) = (world.recant.watch(shop, &set_email(5, "raced")).id, shop.connect());
            let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted";
            // A session that is open already keeps the slot, whose making would wait for the racer.
            let holding = world.recant.open(shop);
            racer.run(&format!("BEGIN; {}", set_email(5, "winner")));
            let undo = thread::scope(|scope| {
                let undoing = scope.spawn(|| world.recant.undo(&session));
                wait_for("the undo to wait", || undoing.is_finished() || shop.text(blocked) != "0");
                racer.run("COMMIT");
                undoing.join().unwrap()
            });
            holding.stop();
            Refused.provided(undo.state == "refused" && email(shop, 5) == "winner", undo)
        });
        sheet.case(Once, "run four undos of one session at once", || {
            let before = shop.rows();
            let session = world.recant.watch(shop, "DELETE FROM orders WHERE id <= 20;").id;
            let undo = || world.recant.run(&["undo", &session, "--yes"]).code;
            let codes =
                thread::scope(|scope| [(); 4].map(|()| scope.spawn(undo)).map(|one| one.join().unwrap()));
            Once.provided(
                codes.iter().filter(|code| **code == Some(0)).count() == 1 && shop.rows() == before,
                codes,
            )
        });
    });
}
