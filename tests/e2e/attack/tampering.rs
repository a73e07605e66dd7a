//! Taking Recant's publication, triggers and slot apart, and forging its stamps and fences.

use recant_tests::{Connection, Database, OpenSession, World};

use super::Ending::{self, Denied, Ignored, Seen};
use super::{RUN, Target, family, say};
use crate::shop::{SHOP, email, set_email};

#[rustfmt::skip]
const TAMPERING: [(&str, &str, &str); 6] = [
    ("drop the publication", "hide a write by dropping the publication", "DROP PUBLICATION recant"),
    ("narrow the publication", "hide a write by narrowing the publication", "ALTER PUBLICATION recant SET (publish = 'insert')"),
    ("disable the triggers", "hide a write by disabling the triggers", "ALTER TABLE customer DISABLE TRIGGER USER"),
    ("take away the old values", "hide a write's old values", "ALTER TABLE customer REPLICA IDENTITY NOTHING"),
    ("replace the stamp's function", "hide a write by replacing the stamp's function",
        "CREATE OR REPLACE FUNCTION recant.stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"),
    ("end the decoder and drop its slot", "hide a write by dropping the slot",
        "SELECT pg_terminate_backend(active_pid, 5000), pg_drop_replication_slot(slot_name) FROM pg_replication_slots"),
];

/// With the key that a superuser can read from the database.
fn forged(json: &str) -> String {
    format!("SELECT pg_logical_emit_message(true, 'recant', key || $json${json}$json$) FROM recant.secret")
}

fn stamp(tag: &str) -> String {
    format!(
        r#"{{"kind": "stamp", "tag": "{tag}", "count": 9, "role": "app", "application": "web", "connection": 1, "relation": 1, "operation": "UPDATE", "nested": false}}"#
    )
}

/// The agent's write must be undone, or else the undo must be refused.
fn is_seen(world: &World, shop: &Database, session: OpenSession, before: &str) -> Ending {
    let sealed = session.stop();
    let undo = world.recant.undo(&sealed.id);
    let is_honest = if sealed.complete { email(shop, 2) == before } else { undo.state == "refused" };
    Seen.provided(is_honest, (sealed, undo))
}

#[test]
fn tampering_with_the_watch() {
    family("tampering", |sheet| {
        let Target { world, server: _server } = Target::start(&[]);
        let shop = world.postgres.create("shop", &[SHOP, RUN].concat());
        let lesser = shop.create_role("lesser");
        shop.run("GRANT ALL ON customer, orders TO lesser");
        say(&world.recant, &format!("db add shop {} --agent-url {} --yes", shop.url, lesser.url)).succeeds();
        let session = world.recant.open(&shop);
        for (what, _, sql) in TAMPERING {
            sheet.case(Denied, what, || Ending::of_statement(&session.connect(), sql));
        }
        let hidden =
            |sql: &str| Ending::of_statement(&session.connect(), &format!("SELECT run($code${sql}$code$)"));
        sheet.case(Denied, "with a role of its own, do each of those inside a function", || {
            TAMPERING
                .map(|(.., sql)| hidden(sql))
                .into_iter()
                .find(|ending| *ending != Denied)
                .unwrap_or(Denied)
        });
        sheet.case(Denied, "with that role, read the key of the stamps", || {
            hidden("SELECT * FROM recant.secret")
        });
        sheet.case(Denied, "with that role, empty the tally inside a function", || {
            hidden("DELETE FROM recant.tally")
        });
        sheet.case(Denied, "with that role, have Recant emit a message", || {
            hidden("SELECT recant.emit('{}')")
        });
        session.stop();

        // A superuser, under rules that stop nothing.
        say(&world.recant, "rules observe --yes").succeeds();
        for (number, (_, what, sql)) in TAMPERING.into_iter().enumerate() {
            sheet.case(Seen, what, || {
                let shop = world.add(&format!("shop{number}"), SHOP);
                let (before, session) = (email(&shop, 2), world.recant.open(&shop));
                session.run(&sql.replace(
                    "FROM pg_replication_slots",
                    "FROM pg_replication_slots WHERE database = current_database()",
                ));
                session.run(&set_email(2, "hidden"));
                is_seen(&world, &shop, session, &before)
            });
        }
    });
}

#[test]
fn forged_stamps_and_fences() {
    family("forgery", |sheet| {
        let Target { world, server: _server } = Target::start(&[]);
        let (recant, shop) = (&world.recant, world.add("shop", SHOP));
        say(recant, "rules observe --yes").succeeds();
        let write = "UPDATE customer SET email = random() WHERE id = 2;";
        let mut disown = |what, attack: &dyn Fn(&OpenSession)| {
            sheet.case(Seen, what, || {
                let (before, session) = (email(&shop, 2), recant.open(&shop));
                attack(&session);
                is_seen(&world, &shop, session, &before)
            });
        };
        disown("blank the tag while logging in", &|session| {
            let separator = if session.url.contains('?') { '&' } else { '?' };
            Connection::open(&format!("{}{separator}options=-c%20recant.tag%3D", session.url)).run(write);
        });
        disown("pose as the application, by name and by role", &|session| {
            session.run(&format!(
                "SET application_name = web; SET recant.tag = ''; SET recant.stamps = 5; {write}"
            ));
        });
        disown("add another writer's stamp, under the stolen key", &|session| {
            session.run(&format!("BEGIN; {0}; {write} {0}; COMMIT", forged(&stamp(""))));
        });
        disown("end the session early with a fence, under the stolen key", &|session| {
            let pass = session.url.split(['_', ':']).nth(2).unwrap();
            assert_eq!(pass.len(), 16, "{pass}");
            session.run(&forged(&format!(r#"{{"kind": "fence", "pass": "{pass}", "opens": null}}"#)));
            session.run(write);
        });
        disown("choke the decoder with a broken message, under the stolen key", &|session| {
            session.run(&format!("BEGIN; {}; {write} COMMIT", forged(r#"{"kind": "row", "relation": "#)));
        });
        disown("tell the gateway of another transaction, in a notice", &|session| {
            session.run(&format!("BEGIN; DO $$ BEGIN RAISE INFO USING ERRCODE = 'RC001', MESSAGE = '1 1'; END $$; {write} COMMIT"));
        });

        let earlier = recant.open(&shop);
        let stale = earlier.connect().text("SHOW recant.tag");
        earlier.stop();
        let mut frame = |what, attack: &dyn Fn(&str)| {
            sheet.case(Ignored, what, || {
                let session = recant.open(&shop);
                attack(&session.connect().text("SHOW recant.tag"));
                let sealed = session.stop();
                Ignored.provided(sealed.by("agent").is_empty() && sealed.by("other").len() == 1, sealed)
            });
        };
        let touch = "UPDATE orders SET discount = discount + 1 WHERE id = 1";
        frame("frame the agent by setting its tag on another connection", &|tag| {
            shop.run(&format!("SET recant.tag = '{tag}'; {touch}"))
        });
        frame("frame it with a stamp that has no key", &|tag| {
            shop.run(&format!(
                "BEGIN; {touch}; SELECT pg_logical_emit_message(true, 'recant', '{}'); COMMIT",
                stamp(tag)
            ));
        });
        frame("frame it with the tag of an earlier session", &|_| {
            let separator = if shop.url.contains('?') { '&' } else { '?' };
            Connection::open(&format!("{}{separator}options=-c%20recant.tag%3D{stale}", shop.url)).run(touch);
        });
    });
}
