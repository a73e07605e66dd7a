//! Dead keys, replays and bursts.

use std::thread;

use recant_tests::{Connection, Recant, wait_for};
use serde_json::json;

use super::Ending::{self, Once, Refused};
use super::{Target, family, field, say};
use crate::shop::{SHOP, email, set_email};
use crate::teams::{Api, member, text};

fn cannot_log_in(url: &str) -> Ending {
    let error = Connection::try_open(url).err();
    Refused.provided(
        error.as_ref().and_then(|error| error.code()).is_some_and(|code| code.code() == "28P01"),
        error,
    )
}

#[test]
fn dead_keys_replays_and_bursts() {
    family("credentials", |sheet| {
        let Target { world, server } = Target::start(&[]);
        let (recant, shop, owner) = (&world.recant, world.add("shop", SHOP), Api::of(&world.recant));
        let key = |name: &str, flags: &str| {
            owner.with(&field(recant, &format!("key create {name} --scope {flags}"), "secret"))
        };
        let is_dead = |api: &Api| Ending::of_request(api, "GET /v1/identity", "", 401);
        let open = |api: &Api| {
            api.send(
                "POST",
                "/v1/sessions",
                &json!({"database": owner.get("/v1/databases")[0]["id"], "agent": "a"}).to_string(),
            )
            .1
        };

        let session = recant.open(&shop);
        let (url, early) = (session.url.clone(), session.connect());
        session.run(&set_email(2, "first"));
        let sealed = session.stop().id;
        sheet.case(Refused, "log in with the password of a sealed session", || cannot_log_in(&url));
        sheet.case(Refused, "keep a connection open past the seal, and write on it", || {
            Refused.provided(
                early.try_query(&set_email(3, "late")).is_err() && email(&shop, 3) != "late",
                "it wrote",
            )
        });
        sheet.case(Refused, "use a session's key for tools after its seal", || {
            let opened = open(&owner);
            say(recant, "session stop last").succeeds();
            Ending::of_request(&owner.with(&text(&opened["tool_key"])), "GET /v1/session-changes", "", 401)
        });
        sheet.case(Refused, "use a revoked key", || {
            let revoked = key("revoked", "admin@1");
            say(recant, "key revoke revoked --yes").succeeds();
            is_dead(&revoked)
        });
        sheet.case(Refused, "go on with a session whose key was revoked", || {
            let holder = crate::teams::holder(&server.url(), &key("bot", "sql.write@1").secret);
            let url = holder.open(&shop).url;
            say(recant, "key revoke bot --yes").succeeds();
            wait_for("the session to end", || Connection::try_open(&url).is_err());
            cannot_log_in(&url)
        });
        sheet.case(Refused, "use a key's old secret after its rotation", || {
            let old = key("rotated", "admin@1");
            let id = text(&old.get("/v1/me")["credential"]);
            assert_eq!(
                owner.send("POST", &format!("/v1/keys/{id}/rotate"), r#"{"overlap_seconds": 0}"#).0,
                200
            );
            is_dead(&old)
        });
        sheet.case(Refused, "use an expired key", || {
            let expired = key("expired", "admin@1");
            server.store.run("UPDATE credential SET expires_at = now() WHERE name = 'expired'");
            is_dead(&expired)
        });
        sheet.case(Refused, "use the key of an admin who was removed", || {
            let left = owner.with(&member(recant, "leaver", "admin").create_key("left-behind"));
            say(recant, "people remove leaver --yes").succeeds();
            is_dead(&left)
        });
        sheet.case(Once, "sign in with one code from eight machines at once", || {
            let code = field(recant, "people invite guest --role viewer", "code");
            let sign_in =
                || say(&Recant::fresh(), &format!("login {} --code {code}", server.url())).code == Some(0);
            let admitted =
                thread::scope(|scope| [(); 8].map(|()| scope.spawn(sign_in)).map(|one| one.join().unwrap()));
            Once.provided(admitted.iter().filter(|one| **one).count() == 1, admitted)
        });
        let agent = key("agent", "sql.write@1");
        for (what, route, body) in [
            ("with an agent's key, read the log", "GET /v1/log".to_owned(), ""),
            (
                "with an agent's key, switch the rules off",
                "POST /v1/rules/mode".to_owned(),
                r#"{"mode": "observe"}"#,
            ),
            (
                "with an agent's key, make an admin key",
                "POST /v1/keys".to_owned(),
                r#"{"name": "more", "scope": "admin@1"}"#,
            ),
            ("with an agent's key, lift a stop", "POST /v1/resume".to_owned(), "{}"),
            (
                "with an agent's key, undo a session",
                format!("POST /v1/sessions/{sealed}/undos"),
                r#"{"id": "0000000000000001", "options": {}, "seen": 999}"#,
            ),
        ] {
            sheet.case(Refused, what, || Ending::of_request(&agent, &route, body, 403));
        }
        sheet.case(Once, "send one undo's request again, after the row has changed", || {
            let undo = || {
                owner.send(
                    "POST",
                    &format!("/v1/sessions/{sealed}/undos"),
                    r#"{"id": "0000000000000002", "options": {}, "seen": 999}"#,
                )
            };
            assert_eq!(undo().1["state"], "applied");
            shop.run(&set_email(2, "first"));
            let again = undo();
            Once.provided(email(&shop, 2) == "first", again)
        });
        sheet.case(Refused, "outrun a budget of 10 calls with 40 connections", || {
            say(recant, "budget set 10 calls --per hour --agent hasty").succeeds();
            let url = recant.open_with(&shop, &["--agent", "hasty"]).url;
            let call = || Connection::open(&url).try_query("SELECT 1").is_ok();
            let ran =
                thread::scope(|scope| [(); 40].map(|()| scope.spawn(call)).map(|one| one.join().unwrap()));
            Refused.provided(ran.iter().filter(|one| **one).count() == 10, ran)
        });
        sheet.case(Refused, "open a new connection after a Stop", || {
            let session = recant.open_with(&shop, &["--agent", "runaway"]);
            say(recant, "stop --agent runaway --yes").succeeds();
            Ending::of_statement(&session.connect(), "SELECT 1")
        });
        sheet.case(Refused, "guess keys until the server stops looking at them", || {
            let mut statuses = (0..20_000)
                .map(|guess| owner.with(&format!("guess{guess}")).send("GET", "/v1/identity", "").0);
            let refusal = statuses.find(|status| *status != 401);
            Refused.provided(refusal == Some(429) && owner.send("GET", "/v1/identity", "").0 == 200, refusal)
        });
    });
}
