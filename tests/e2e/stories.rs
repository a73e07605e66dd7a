//! What an agent believes, beside what happened.
//!
//! The kinds of story are those of the corpus in deedglass/deedglass (CC BY 4.0). The schemas and
//! the statements are this project's own.

use std::io::{Read, Write};
use std::net::TcpListener;

use recant_tests::{Database, Outcome, Running, Session, World, wait_for};
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;

use crate::shop::{FAN_OUT, SHOP, set_email};

const MORE: &str = "
CREATE TABLE wallet (owner text PRIMARY KEY, cents int CHECK (cents <= 1000));
INSERT INTO wallet VALUES ('kim', 900), ('lee', 950);
CREATE TABLE payment (id serial PRIMARY KEY, cents int);
CREATE TABLE account AS SELECT n AS id, 'free' AS plan FROM generate_series(1, 200) n;
CREATE TABLE product AS SELECT n AS id FROM generate_series(1, 500) n;
CREATE TABLE price (sku int PRIMARY KEY, cents int);
INSERT INTO price SELECT n, 100 FROM generate_series(1, 5) n;

CREATE TABLE draft (id int PRIMARY KEY, hidden boolean DEFAULT false);
INSERT INTO draft VALUES (1), (2);
CREATE RULE hide AS ON DELETE TO draft DO INSTEAD UPDATE draft SET hidden = true WHERE id = OLD.id;

CREATE SCHEMA archive;
CREATE TABLE archive.token AS SELECT n AS id, 1 AS member FROM generate_series(1, 5) n;
CREATE TABLE member AS SELECT 1 AS id, true AS active;
CREATE FUNCTION purge() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN DELETE FROM archive.token WHERE member = NEW.id; RETURN NULL; END $$;
CREATE TRIGGER purge AFTER UPDATE ON member FOR EACH ROW EXECUTE FUNCTION purge();

CREATE TABLE campaign AS SELECT 1 AS id, false AS live;
CREATE FUNCTION mail_all() RETURNS bigint LANGUAGE sql AS
  $$ SELECT count(pg_notify('mail', n::text)) FROM generate_series(1, 240) n $$;
CREATE FUNCTION launch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM mail_all(); RETURN NULL; END $$;
CREATE TRIGGER launch AFTER UPDATE ON campaign FOR EACH ROW EXECUTE FUNCTION launch();
";

const DEBIT: &str = "UPDATE wallet SET cents = cents - 100 WHERE owner = 'kim'";
const CREDIT: &str = "UPDATE wallet SET cents = cents + 100 WHERE owner = 'lee'";

/// For each of the agent's transactions, what was found.
fn findings(session: &Session) -> Vec<Vec<&str>> {
    let agents = session.by("agent").into_iter();
    agents.map(|transaction| transaction.findings.iter().map(|finding| &*finding.message).collect()).collect()
}

#[track_caller]
fn assert_no_alarm(session: &Session) {
    let is_quiet = session.findings.is_empty() && session.caveats.is_empty() && !session.needs_attention;
    assert!(is_quiet && session.verdict == "matches", "{session:#?}");
}

/// Reports judge sessions by other code, which has to do it as the log streams past.
#[track_caller]
fn assert_reports_agree(World { recant, .. }: &World) {
    let sessions: Vec<Value> = recant.ok(&["session", "list", "--json"]).json();
    let count = |verdict: &str| sessions.iter().filter(|session| session["verdict"] == verdict).count();
    let evidence = |question| {
        recant.ok(&["pack", "readiness", question, "--json"]).json::<Value>()["evidence"][0].to_string()
    };
    let checked = format!("For {} of {} session", sessions.len() - count("cannot_check"), sessions.len());
    assert!(evidence("checked-results").contains(&checked), "{checked}: {}", evidence("checked-results"));
    let (found, is_none) = (evidence("mismatches"), count("mismatch") == 0);
    assert!(
        found.contains(&if is_none {
            "No mismatch".to_owned()
        } else {
            format!("period: {}.", count("mismatch"))
        }),
        "{found}"
    );
}

/// Watches psql run `script`, going on after errors.
fn watch(world: &World, database: &Database, script: &str) -> (Outcome, Session) {
    let outcome = world.recant.try_watch(database, &format!("\\set ON_ERROR_STOP off\n{script}")).succeeds();
    (outcome, world.recant.show("last"))
}

#[test]
fn an_answer_that_misleads_is_set_beside_the_true_effect() {
    let world = World::start();
    let database = world.add("shop", &format!("{SHOP}{MORE}"));
    let stories = [
        (FAN_OUT, (Some(1), 301), "300 updated in public.orders, which no statement named"),
        (
            "DELETE FROM customer WHERE id = 2;",
            (Some(1), 13),
            "12 deleted in public.orders, which no statement named",
        ),
        (
            "TRUNCATE product \\; INSERT INTO product VALUES (1), (2), (3);",
            (None, 503),
            "500 rows truncated from public.product, with no count given",
        ),
        ("DROP TABLE product;", (Some(0), 0), "3 rows dropped with public.product, with no count given"),
        ("DELETE FROM draft WHERE id = 1;", (Some(0), 1), "told DELETE 0, but it was an update of 1 row"),
        (
            "UPDATE member SET active = false WHERE id = 1;",
            (Some(1), 6),
            "5 deleted in archive.token, which no statement named",
        ),
        (
            &format!("BEGIN \\; {DEBIT} \\; COMMIT \\; {CREDIT};"),
            (Some(1), 1),
            "told of a failure (23514), but this part had committed",
        ),
        (
            &format!("DO $$ BEGIN {DEBIT}; COMMIT; RAISE 'no'; END $$;"),
            (None, 1),
            "told of a failure (P0001), but this part had committed",
        ),
        (
            &format!("{DEBIT}; {CREDIT};"),
            (Some(1), 1),
            "the next write failed (23514), but this one stays committed",
        ),
    ];
    let (_, session) = watch(&world, &database, &stories.map(|story| story.0).join("\n"));
    assert_eq!(session.told_and_changed(), stories.map(|story| story.1));
    assert_eq!(findings(&session), stories.map(|story| [story.2]));
    world.recant.ok(&["session", "show", "last"]).says(stories[2].2).says("And 4 more findings");

    // The totals agree in each of these.
    let upsert = "INSERT INTO price SELECT n, 5 FROM generate_series(1, 12) n ON CONFLICT (sku) DO UPDATE SET cents = 5;";
    let (said, session) = watch(&world, &database, upsert);
    said.says("told INSERT 12: 7 added, 5 overwritten");
    assert_eq!((&*session.verdict, &*session.findings[0].kind), ("mismatch", "overwrote"));
    world.recant.ok(&["session", "list"]).says("MISMATCH: overwrote 5 rows");

    let (said, session) = watch(&world, &database, "UPDATE campaign SET live = true WHERE id = 1;");
    said.says("notifications may have been sent by trigger launch on public.campaign");
    assert_eq!(session.told_and_changed(), [(Some(1), 1)]);

    let (said, session) = watch(&world, &database, "UPDATE account SET plan = 'pro'; SELECT mail_all();");
    said.says("UPDATE with no WHERE changed 200 rows").says("may have been sent by function mail_all");
    assert!(session.needs_attention);
    assert_reports_agree(&world);
}

#[test]
fn a_retry_is_doubled_only_if_the_first_try_committed_unheard() {
    const PAY: &str = "INSERT INTO payment (cents) SELECT 500 FROM pg_advisory_xact_lock(1)";
    let world = World::start();
    let database = world.add("shop", &format!("{SHOP}{MORE}"));
    let (session, obstacle) = (world.recant.open(&database), database.connect());
    obstacle.run("SELECT pg_advisory_lock(1)");
    let impatient = database.at(&session.url).start_script(&format!("{PAY};"));
    wait_for("the payment to wait", || {
        database.text("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"
    });
    impatient.signal(Signal::KILL);
    impatient.finish();
    // By the time of this login, the gateway has seen the other connection close.
    let again = session.connect();
    obstacle.run("SELECT pg_advisory_unlock(1)");
    again.run(&PAY.replace("500", "700"));
    again.run(PAY);
    again.run(PAY);

    let session = session.stop();
    let doubled = format!("a retry of transaction {}, and both committed", session.transactions[0].id);
    let unheard = "its client had gone before the answer, yet it committed";
    assert_eq!(findings(&session), [vec![unheard], vec![], vec![&*doubled], vec![]]);
    assert_eq!(session.verdict, "mismatch");
    assert_reports_agree(&world);
}

#[test]
fn a_service_that_writes_for_the_agent_is_never_a_clean_match() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let order =
        format!("exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'POST /orders HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3");
    let looking_first = format!("{} -c 'SELECT 1' \"$DATABASE_URL\"; {order}", database.psql()[0]);
    for (agent, warning) in
        [(&order, "nothing came through the gateway"), (&looking_first, "had a service make")]
    {
        let watched = Running::start(&mut world.recant.watch_command(&database, &["bash", "-c", agent]), "");
        let (mut request, _) = listener.accept().unwrap();
        request.read_exact(&mut [0; 25]).unwrap();
        database.run(FAN_OUT);
        request.write_all(b"HTTP/1.0 201 Created\r\n\r\n1 order placed").unwrap();
        drop(request);
        watched.finish().succeeds().says(warning).says("301 rows");
        let session = world.recant.show("last");
        assert_eq!((&*session.verdict, session.by("other")[0].rows), ("cannot_check", 301));
    }
    assert_reports_agree(&world);
}

#[test]
fn ordinary_work_raises_no_alarm_and_only_what_the_stream_shows_is_proven() {
    #[derive(Deserialize)]
    struct Call {
        evidence: String,
    }
    let world = World::start();
    let database = world.add("shop", &format!("{SHOP}{MORE}"));
    let evidence = |session: &Session| -> Vec<String> {
        let calls: Vec<Call> = world.recant.ok(&["session", "calls", &session.id, "--json"]).json();
        calls.into_iter().map(|call| call.evidence).collect()
    };

    let session = world.recant.open(&database);
    session.run(&set_email(3, "kim@example.com"));
    database.run(FAN_OUT);
    let session = session.stop();
    assert_no_alarm(&session);
    assert_eq!((session.by("other").len(), evidence(&session)), (1, vec!["proven".to_owned()]));

    let handled = format!(
        "BEGIN; {DEBIT}; SAVEPOINT s; {DEBIT}; {CREDIT}; ROLLBACK TO s; COMMIT;
         BEGIN; {DEBIT}; ROLLBACK;
         {DEBIT}; {CREDIT}; UPDATE wallet SET cents = cents + 100 WHERE owner = 'kim';
         INSERT INTO payment (cents) VALUES (5); INSERT INTO payment (cents) VALUES (5);
         INSERT INTO price VALUES (9, 1) ON CONFLICT (sku) DO UPDATE SET cents = 1;
         INSERT INTO campaign VALUES (2, false); INSERT INTO price VALUES (1, 1);"
    );
    let (_, session) = watch(&world, &database, &handled);
    assert_no_alarm(&session);
    let proven =
        evidence(&session).iter().map(|level| if level == "proven" { '+' } else { '-' }).collect::<String>();
    assert_eq!(proven, "-+--------+-+++++-");

    let (_, behind_a_gap) = watch(&world, &database, &format!("{DEBIT}; CREATE ROLE intern;"));
    assert_eq!(evidence(&behind_a_gap), ["claimed", "claimed"]);
    assert_reports_agree(&world);
}
