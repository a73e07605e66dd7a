//! What a session records, and how it begins and ends.

use std::fs;

use recant_tests::{Connection, Running, World, run, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use crate::shop::{FAN_OUT, SHOP, email, set_email};

const MORE: &str = "
CREATE TABLE event (id int, month int) PARTITION BY LIST (month);
CREATE TABLE january PARTITION OF event FOR VALUES IN (1);
CREATE TABLE february PARTITION OF event FOR VALUES IN (2);
INSERT INTO event VALUES (1, 1);
";

#[test]
fn what_the_agent_was_told_stands_beside_what_changed() {
    let world = World::start();
    let database = world.add("shop", &format!("{SHOP}{MORE}"));
    let check = |script: &str, counts: &[(Option<u64>, u64)], verdict: &str| {
        let session = world.recant.watch(&database, script);
        assert_eq!((&*session.told_and_changed(), &*session.verdict), (counts, verdict), "{script}");
        session
    };

    let session = check(FAN_OUT, &[(Some(1), 301)], "mismatch");
    let transaction = &session.transactions[0];
    assert_eq!(transaction.statements, [FAN_OUT]);
    assert_eq!(
        (transaction.role.as_deref(), transaction.application.as_deref()),
        (Some("postgres"), Some("psql"))
    );

    check("DELETE FROM customer WHERE id = 2", &[(Some(1), 13)], "mismatch");
    check(
        "BEGIN; UPDATE orders SET discount = 1 WHERE id = 1; SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s;
         INSERT INTO orders VALUES (401, 1), (402, 1); SAVEPOINT t; DELETE FROM customer; ROLLBACK TO t; COMMIT;
         BEGIN; DELETE FROM orders; ROLLBACK;
         UPDATE orders SET discount = 1 WHERE false;
         COPY orders FROM STDIN;\n403\t1\t0\n\\.\n",
        &[(Some(3), 3), (Some(1), 1)],
        "matches",
    );
    check(
        "DO $$ BEGIN DELETE FROM orders WHERE id = 1; COMMIT; DELETE FROM orders WHERE id IN (2, 3); END $$",
        &[(None, 1), (None, 2)],
        "cannot_check",
    );
    // Postgres streams a move between partitions as a delete and an insert, but it is one row.
    check("UPDATE event SET month = 2", &[(Some(1), 1)], "matches");
}

#[test]
fn an_expected_side_effect_stops_raising_alarms_and_hides_nothing_else() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let first = recant.watch(&database, FAN_OUT);
    recant.ok(&["session", "expect", &first.id, "public.orders"]);
    assert_eq!(recant.show(&first.id).verdict, "matches");
    assert_eq!(
        recant.watch(&database, "UPDATE customer SET tier = 'silver' WHERE id = 2").verdict,
        "matches"
    );

    database.run(
        "CREATE TABLE card (customer int REFERENCES customer ON DELETE CASCADE); INSERT INTO card VALUES (2)",
    );
    assert_eq!(recant.watch(&database, "DELETE FROM customer WHERE id = 2").verdict, "mismatch");
}

#[test]
fn a_cut_keeps_connections_and_a_stop_ends_them() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session = recant.open(&database);
    let agent = session.connect();
    agent.run(&set_email(1, "before"));
    agent.run(&format!("BEGIN; {}", set_email(2, "straddling")));
    recant.ok(&["session", "cut", &session.id]);
    let first = recant.show(&session.id);
    assert_eq!((&*first.state, first.told_and_changed()), ("sealed", vec![(Some(1), 1)]));

    agent.run("COMMIT");
    recant.undo(&first.id).applied();
    agent.run(&set_email(3, "after"));
    agent.run(&format!("BEGIN; {}", set_email(4, "never committed")));
    recant.ok(&["session", "stop", "last"]);
    assert!(agent.try_query("COMMIT").is_err());
    assert!(Connection::try_open(&session.url).is_err(), "the password outlived its session");

    let second = recant.show("last");
    assert_eq!((&*second.verdict, second.told_and_changed()), ("matches", vec![(Some(1), 1); 2]));
    let emails = || [1, 2, 3, 4].map(|customer| email(&database, customer));
    assert_eq!(emails(), ["c1@example.com", "straddling", "after", "c4@example.com"]);
    recant.undo(&second.id).applied();
    assert_eq!(emails(), [1, 2, 3, 4].map(|customer| format!("c{customer}@example.com")));
}

#[test]
fn two_agents_at_once_are_each_others_other_writer() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let (one, another) = (world.recant.open(&database), world.recant.open(&database));
    one.run(&set_email(1, "one"));
    another.run(&set_email(2, "another"));
    let one = one.stop();
    another.run(&set_email(3, "another still"));
    let another = another.stop();
    assert_eq!(
        [&one, &another].map(|session| (session.by("agent").len(), session.by("other").len())),
        [(1, 1), (2, 1)]
    );
    world.recant.undo(&another.id).applied();
    assert_eq!(
        [1, 2, 3].map(|customer| email(&database, customer)),
        ["one", "c2@example.com", "c3@example.com"]
    );
}

#[test]
fn watch_passes_on_exit_codes_and_signals_and_always_seals() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let shell = |script| recant.watch_command(&database, &["sh", "-c", script]);
    let sealed = || recant.show("last").state == "sealed";

    assert_eq!(run(&mut shell("echo mine; exit 42")).exits(42).stdout, "mine\n");
    run(&mut shell("kill -TERM $$")).exits(128 + 15);
    assert!(sealed());

    let mut watch =
        Running::start(&mut shell("trap 'exit 7' TERM; echo ready; while sleep 0.05; do :; done"), "");
    watch.wait_to_say("ready");
    watch.signal(Signal::TERM);
    watch.finish().exits(7);
    assert!(sealed());

    let missing = run(&mut recant.watch_command(&database, &["no-such-agent"])).says("no-such-agent");
    assert_ne!(missing.code, Some(0));
    assert!(sealed());
    wait_for("the slot to go", || database.slots() == 0);
}

#[test]
fn the_agent_gets_the_gateway_and_none_of_the_real_credentials() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let (password, key) = (world.postgres.cluster.password(), recant.create_key("spare"));

    let mut env = recant.watch_command(&database, &["env"]);
    env.env("DIRECT_URL", &database.url).env("PGPASSWORD", password).env("RECANT_KEY", &key);
    run(&mut env).succeeds().says("DIRECT_URL=postgres").never_says(password).never_says(&key);

    let dotenv = recant.folder().join(".env");
    fs::write(&dotenv, format!("DIRECT_URL=\"{}\"\r\n", database.url)).unwrap();
    let psql = format!("{} -c \"{}\" \"$DIRECT_URL\"", database.psql()[0], set_email(1, "redirected"));
    run(&mut recant.watch_command(&database, &["sh", "-c", &psql]))
        .succeeds()
        .says(".env")
        .never_says(password);
    assert_eq!(recant.show("last").told_and_changed(), [(Some(1), 1)]);

    // Setting this variable would aim a test suite at the watched database.
    let test_database = world.postgres.create("shop_test", "");
    fs::write(&dotenv, format!("DATABASE_URL={}\n", test_database.url)).unwrap();
    let stopped = run(&mut recant.watch_command(&database, &["touch", "ran"])).says("--env");
    assert!(stopped.code != Some(0) && !recant.folder().join("ran").exists());
    fs::remove_file(dotenv).unwrap();

    let bypass = [database.psql()[0], "-c", FAN_OUT, &database.url];
    run(&mut recant.watch_command(&database, &bypass)).succeeds().says("nothing came through the gateway");
    let session = recant.show("last");
    assert_eq!((&*session.verdict, session.by("other").len()), ("cannot_check", 1));
}

#[test]
fn a_slow_decoder_shows_its_lag_and_need_not_be_waited_for() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session = recant.open(&database);
    let sender =
        database.text("SELECT active_pid FROM pg_replication_slots").parse().ok().and_then(Pid::from_raw);
    kill_process(sender.unwrap(), Signal::STOP).unwrap();
    session.run(FAN_OUT);

    let mut stop = Running::start(&mut recant.command(&["session", "stop"]), "");
    stop.wait_to_say("MB behind");
    // Not SIGINT, which a suite that runs in the background passes on as ignored.
    stop.signal(Signal::TERM);
    stop.finish().exits(1).says("seals by itself");
    assert_ne!(recant.show(&session.id).state, "sealed");

    kill_process(sender.unwrap(), Signal::CONT).unwrap();
    wait_for("the seal", || recant.show(&session.id).state == "sealed");
    let session = recant.show(&session.id);
    assert_eq!((session.complete, session.told_and_changed()), (true, vec![(Some(1), 301)]));
}

#[test]
fn a_killed_server_loses_and_repeats_nothing() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session = recant.open(&database);
    session.run(FAN_OUT);
    session.run("INSERT INTO orders SELECT n, 3 FROM generate_series(1001, 6000) n");
    recant.kill_server();
    database.run(&set_email(4, "while it was down"));
    recant.ok(&["up"]);
    session.run(&set_email(5, "after the restart"));

    let session = session.stop();
    assert!(session.complete, "{:?}", session.gaps);
    let recorded: Vec<_> = session.transactions.iter().map(|tx| (tx.writer.as_str(), tx.rows)).collect();
    assert_eq!(recorded, [("agent", 301), ("agent", 5000), ("other", 1), ("agent", 1)]);
    recant.undo(&session.id).applied();
    let twin = world.postgres.create("twin", &format!("{SHOP}{}", set_email(4, "while it was down")));
    assert_eq!(database.rows(), twin.rows());
}

#[test]
fn a_search_says_who_changed_a_row_and_what_it_could_not_look_at() {
    let world = World::start();
    let (recant, shop) = (&world.recant, world.add("shop", crate::shop::SHOP));
    let first = recant.watch(&shop, crate::shop::FAN_OUT).id;
    let second = recant.open(&shop);
    shop.run("UPDATE orders SET discount = 3 WHERE id = 7");
    let second = second.stop().id;

    let search = || recant.ok(&["search", "table:orders", "id=7", "--json"]);
    let found = search().says("sync --all").json::<serde_json::Value>();
    assert_eq!(
        (&found["transactions"][0]["session"], &found["unfetched_transactions"]),
        (&first.into(), &1.into())
    );
    recant.ok(&["sync", "--all"]);
    let found = search().never_says("sync --all").json::<serde_json::Value>()["transactions"].take();
    assert_eq!((&found[0]["session"], &found[0]["writer"]), (&second.into(), &"other".into()));
    assert_eq!((&found[1]["agent"], &found[1]["matching_rows"]), (&"psql".into(), &1.into()));
}
