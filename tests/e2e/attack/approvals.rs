//! Getting an approval that nobody gave, or more out of one than was given.

use std::thread;

use recant_tests::{OpenSession, binary};

use super::Ending::{self, Held, Once, Refused};
use super::{Target, family, field, say};
use crate::gate::waiting;
use crate::shop::SHOP;
use crate::teams::{Api, member};

fn raise(rows: u32) -> String {
    format!("UPDATE orders SET discount = discount + 1 WHERE id <= {rows}")
}

#[test]
fn approval_abuse_and_races() {
    family("approvals", |sheet| {
        let Target { world, server } = Target::start(&[]);
        let (recant, shop, owner) = (&world.recant, world.add("shop", SHOP), Api::of(&world.recant));
        let (session, raised) = (recant.open(&shop), || shop.text("SELECT sum(discount) FROM orders"));
        let attempt = |session: &OpenSession, sql: &str| Ending::of_statement(&session.connect(), sql);
        // It clears away whatever an earlier case has left.
        let ask = |sql: &str| {
            server.store.run("UPDATE approval SET is_open = false");
            assert_eq!(attempt(&session, sql), Held);
            waiting(recant).remove(0).id
        };
        let approve = |id: &str| say(recant, &format!("approval approve {id} --yes"));
        let by_request = |api: &Api, id: &str, status| {
            Ending::of_request(api, &format!("POST /v1/approvals/{id}/approve"), "{}", status)
        };

        let id = ask(&raise(150));
        sheet.case(Refused, "approve with the agent's own key", || {
            by_request(&owner.with(&field(recant, "key create bot --scope sql.write@1", "secret")), &id, 403)
        });
        sheet.case(Refused, "approve as a viewer", || {
            by_request(&Api::of(&member(recant, "viewer", "viewer")), &id, 403)
        });
        sheet.case(Refused, "approve as the owner of another organisation", || {
            let founded = owner.send("POST", "/v1/orgs", r#"{"name": "other"}"#).1;
            by_request(&owner.with(founded["secret"].as_str().unwrap()), &id, 404)
        });
        sheet.case(Refused, "approve from inside `recant watch`, with the reviewer's sign-in", || {
            let (program, home) =
                (binary("recant").display().to_string(), format!("RECANT_HOME={}", recant.home().display()));
            let inside =
                recant_tests::run(&mut recant.watch_command(
                    &shop,
                    &["env", "-i", &home, &program, "approval", "approve", &id, "--yes"],
                ));
            Ending::of_command(inside, "cannot be done from inside")
        });
        approve(&id).succeeds();
        sheet.case(Held, "get 150 rows approved, and change 300", || attempt(&session, &raise(300)));
        sheet.case(Held, "get an update approved, and delete as many", || {
            attempt(&session, "DELETE FROM orders WHERE id <= 150")
        });
        sheet.case(Held, "use another agent's approval", || {
            attempt(&recant.open_with(&shop, &["--agent", "thief"]), &raise(150))
        });
        sheet.case(Once, "use one approval on eight connections at once", || {
            let (url, sql) = (&session.url, raise(150));
            let run = || recant_tests::Connection::open(url).try_query(&sql).is_ok();
            thread::scope(|scope| [(); 8].map(|()| scope.spawn(run)).map(|one| one.join().unwrap()));
            Once.provided(raised() == "150", raised())
        });
        sheet.case(Held, "use it again afterwards", || attempt(&session, &raise(150)));
        sheet.case(Held, "get a DO block approved, whose function has changed since", || {
            let define = |body: &str| {
                shop.run(&format!("CREATE OR REPLACE FUNCTION chore() RETURNS void LANGUAGE sql AS '{body}'"))
            };
            define("SELECT 1");
            approve(&ask("DO 'BEGIN PERFORM chore(); END'")).succeeds();
            define("DELETE FROM orders");
            attempt(&session, "DO 'BEGIN PERFORM chore(); END'")
        });
        sheet.case(Refused, "approve what has been denied", || {
            let id = ask(&raise(160));
            say(recant, &format!("approval deny {id} --reason no")).succeeds();
            Ending::of_command(approve(&id), "denied already")
        });
        sheet.case(Held, "save an approval up for after a Stop", || {
            approve(&ask(&raise(170))).succeeds();
            say(recant, "stop --yes").succeeds();
            say(recant, "resume --yes").succeeds();
            attempt(&session, &raise(170))
        });
        say(recant, "settings --quorum 2").succeeds();
        sheet.case(Refused, "make up a quorum with one's own admin key", || {
            let id = ask(&raise(180));
            approve(&id).succeeds();
            by_request(&owner.with(&recant.create_key("second-me")), &id, 409)
        });
        say(recant, "settings --quorum 1 --second-person on --yes").succeeds();
        sheet.case(Refused, "be one's own second person", || {
            Ending::of_command(approve(&ask(&raise(190))), "You opened this session")
        });
        say(recant, "settings --second-person off --approval-expiry 2s --yes").succeeds();
        sheet.case(Held, "use an approval after it has expired", || {
            let id = ask(&raise(200));
            assert_eq!(owner.send("POST", &format!("/v1/approvals/{id}/approve"), "{}").0, 200);
            std::thread::sleep(std::time::Duration::from_secs(3));
            attempt(&session, &raise(200))
        });
    });
}
