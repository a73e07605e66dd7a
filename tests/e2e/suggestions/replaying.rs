//! Seeded rules, budgets and statements go through the live gate, and then through a replay.

use std::fs;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use recant_tests::{Connection, Recant};
use serde_json::{Value, json};

use crate::gate::{HELD, asked, enforcing};
use crate::shop::{FAN_OUT, SHOP, set_email};

const SEEDS: u64 = 4;
const CALLS: usize = 30;
const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO a SELECT generate_series(1, 30);
    CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;
    CREATE TABLE trail (id int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO trail VALUES (1); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER UPDATE ON b FOR EACH ROW EXECUTE FUNCTION note();";

fn rules(random: &mut Xoshiro256PlusPlus) -> String {
    let [hold, deny, trail] = [4..12, 16..30, 6..16].map(|rows| random.random_range(rows));
    let (table, effect) = (["a", "b"][random.random_range(0..2)], ["@hold", ""][random.random_range(0..2)]);
    format!(
        r#"@id("all") permit (principal, action, resource);
        @id("some") @hold forbid (principal, action == Action::"update", resource) when {{ context.rows > {hold} }};
        @id("many") forbid (principal, action, resource is Database) when {{ context.rows > {deny} }};
        @id("trail") forbid (principal, action == Action::"insert", resource) when {{ context.written.contains("trail") && context.rows > {trail} }};
        @id("text") {effect} forbid (principal, action == Action::"delete", resource) when {{ context.tables.contains("{table}") }};"#
    )
}

fn statement(random: &mut Xoshiro256PlusPlus) -> String {
    let (table, rows) = (["a", "b"][random.random_range(0..2)], random.random_range(0..20));
    match random.random_range(0..6) {
        0 => format!("SELECT count(*) FROM {table}"),
        1 => format!("DELETE FROM {table} WHERE id < 0"),
        2 => format!("INSERT INTO trail SELECT generate_series(1, {rows})"),
        3 => format!("UPDATE a SET n = n + 1 WHERE id <= {rows}; UPDATE b SET n = n + 1 WHERE id = 1"),
        _ => format!("UPDATE {table} SET n = n + 1 WHERE id <= {rows}"),
    }
}

/// Of one agent's calls alone, since the draft differs from the base only for it.
fn replayed(recant: &Recant, base: &str, agent: &str) -> Value {
    let silenced =
        format!("{base}\n@id(\"this\") forbid (principal == Agent::\"{agent}\", action, resource);");
    fs::write(recant.folder().join("draft"), silenced).unwrap();
    let replay: Value = recant.ok(&["rules", "replay", "draft", "--json"]).json();
    let count = |outcome: &str| {
        replay["before"][outcome].as_u64().unwrap() - replay["after"][outcome].as_u64().unwrap()
    };
    assert_eq!(json!([replay["cannot_tell"], replay["unrecorded"]]), json!([0, 0]));
    json!({"allow": count("allow"), "hold": count("hold")})
}

#[test]
fn a_replay_decides_as_the_live_gate_did() {
    let world = enforcing(0, &[]);
    let (database, recant) = (world.add("dice", TABLES), &world.recant);
    let mut refusals = String::new();
    for seed in 0..SEEDS {
        let (mut random, agent) = (Xoshiro256PlusPlus::seed_from_u64(seed), format!("agent-{seed}"));
        let text = rules(&mut random);
        fs::write(recant.folder().join("rules"), &text).unwrap();
        recant.ok(&["rules", "apply", "rules"]);
        for (meter, amounts) in [("calls", 18..40), ("rows", 20..60)] {
            recant.ok(&[
                "budget",
                "set",
                &random.random_range(amounts).to_string(),
                meter,
                "--per",
                "day",
                "--agent",
                &agent,
            ]);
        }
        // A session's calls are in the log once it is cut, so each part can be checked by itself.
        let session = recant.open_with(&database, &["--agent", &agent]);
        let (connection, mut allowed, mut held, mut story) = (session.connect(), 0, 0, String::new());
        for number in 1..=CALLS {
            let sql = statement(&mut random);
            let calls = if random.random_ratio(1, 3) { vec!["BEGIN", &sql, "COMMIT"] } else { vec![&*sql] };
            for sql in calls {
                let error = connection.try_query(sql).err().map(|error| error.as_db_error().unwrap().clone());
                allowed += u64::from(error.is_none());
                held += u64::from(error.as_ref().is_some_and(|error| error.code().code() == HELD));
                story += &format!("{sql}: {}\n", error.as_ref().map_or("ran", |error| error.message()));
            }
            if number % 10 == 0 {
                recant.ok(&["session", "cut"]);
                let live = json!({"allow": allowed, "hold": held});
                assert_eq!(replayed(recant, &text, &agent), live, "seed {seed}\n{text}\n{story}");
            }
        }
        session.stop();
        refusals += &story;
    }
    for cause in ["the rules allow", "many", "rule trail", "rule text", "calls per day", "rows per day"] {
        assert!(
            refusals.lines().any(|line| line.split_once(": ").unwrap().1.contains(cause)),
            "{cause}\n{refusals}"
        );
    }
}

#[test]
fn an_approved_retry_spends_its_rows_once_and_ddl_in_a_function_is_seen() {
    let world = enforcing(0, &[]);
    let function = "CREATE FUNCTION make() RETURNS void LANGUAGE sql AS 'CREATE VIEW v AS SELECT';";
    let (database, recant) = (world.add("shop", &format!("{SHOP}{function}")), &world.recant);
    recant.ok(&["budget", "set", "302", "rows", "--per", "day"]);
    let session = recant.open(&database);
    let attempt = |agent: Connection| ["BEGIN", FAN_OUT, "COMMIT"].map(|sql| agent.try_query(sql).is_ok());
    assert_eq!(attempt(session.connect()), [true, true, false]);
    recant.ok(&["approval", "approve", &asked(recant).id, "--yes"]);
    assert_eq!(attempt(session.connect()), [true; 3]);
    session.run(&set_email(2, "fits"));
    session.connect().try_query(&set_email(3, "over")).unwrap_err();
    session.run("SELECT make()");
    session.stop();

    let no_ddl = r#"@id("no-ddl") forbid (principal, action == Action::"ddl", resource);"#;
    fs::write(recant.folder().join("draft"), recant.ok(&["rules", "show"]).stdout + no_ddl).unwrap();
    let replay: Value = recant.ok(&["rules", "replay", "draft", "--json"]).json();
    assert_eq!(replay["before"], json!({"allow": 6, "hold": 2, "deny": 1}));
    assert_eq!(
        json!([replay["changed"], replay["changes"][0]["samples"][0]["sql"]]),
        json!([1, "SELECT make()"])
    );
}
