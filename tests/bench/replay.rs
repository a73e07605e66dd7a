//! A replay of many recorded calls under 50 rules, beside plain scans of the same records.

use std::fs;
use std::process::Command;
use std::time::Duration;

use recant_shared::gate::Replay;
use recant_shared::ledger::Entry;
use recant_tests::{Connection, Running, World, run};

use crate::with_recant::server_peak;
use crate::{ROUNDS, median};

const CALLS: u64 = 1_000_000;
const RULES: usize = 50;
const AGENTS: u64 = 5;
const TABLES: u64 = 20;
const CLIENTS: u64 = 4;

/// Nine reads to each write, on any table. A write changes from 1 to 20 rows.
const READ: &str = "\\set t random(1, 20)\nSELECT n FROM t:t WHERE id = 1";
const WRITE: &str = "\\set t random(1, 20)\n\\set a :client_id * 20\n\\set z :a + random(1, 20)\n\
    UPDATE t:t SET n = n + 1 WHERE id > :a AND id <= :z AND true";

pub fn report(world: &World) {
    let recant = &world.recant;
    record_calls(world);
    let starter = recant.ok(&["rules", "show"]).stdout;
    for (file, most_rows) in [("base", 15), ("draft", 10)] {
        fs::write(recant.folder().join(file), fifty_rules(&starter, most_rows)).expect("a file of rules");
    }
    recant.ok(&["rules", "check", "draft"]).says(&format!("{RULES} rules"));
    recant.ok(&["rules", "apply", "base"]);

    let (store, mut replays) = (recant.store(), Vec::<Replay>::new());
    let replayed = median(|| replays.push(recant.ok(&["rules", "replay", "draft", "--json"]).json()));
    let Replay { calls, changed, .. } = replays[0];
    assert!(
        calls == CALLS && changed > 0 && replays.iter().all(|replay| *replay == replays[0]),
        "{:?}",
        replays[0]
    );
    let fetched = median(|| scan(&store, drop));
    let parsed = median(|| scan(&store, |entry| drop(entry.open().expect("a record"))));
    let refreshed = median(|| drop(recant.ok(&["suggest", "refresh"])));

    println!(
        "\nA replay of {calls} calls under {RULES} rules, of which {changed} change; the median of {ROUNDS} rounds."
    );
    crate::compare("replay", replayed, fetched, "fetching every record");
    crate::compare("replay", replayed, parsed, "fetching and parsing every record");
    crate::compare("refresh", refreshed, parsed, "the same");
    println!("The server's peak memory: {} MB.", server_peak(recant) / 1000);
}

fn record_calls(World { recant, postgres }: &World) {
    let table = |number| {
        format!(
            "CREATE TABLE t{number} (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO t{number} SELECT generate_series(1, 80);"
        )
    };
    let setup =
        (1..=TABLES).map(table).collect::<String>() + "ALTER DATABASE replay SET synchronous_commit = off;";
    let database = postgres.create("replay", &setup);
    recant.add(&database);
    for (file, script) in [("read", READ), ("write", WRITE)] {
        fs::write(recant.folder().join(file), script).expect("a script for pgbench");
    }
    for agent in 0..AGENTS {
        let session = recant.open_with(&database, &["--agent", &format!("agent-{agent}")]);
        let mut pgbench = Command::new(postgres.program("pgbench"));
        pgbench.current_dir(recant.folder()).args([
            "--no-vacuum",
            "--random-seed=1",
            "--file=read@9",
            "--file=write@1",
        ]);
        pgbench.args([
            format!("--client={CLIENTS}"),
            format!("--transactions={}", CALLS / AGENTS / CLIENTS),
            session.url.clone(),
        ]);
        Running::start(&mut pgbench, "").finish_within(Duration::from_secs(900)).succeeds();
        run(&mut recant.command(&["session", "stop"])).succeeds();
    }
}

fn fifty_rules(starter: &str, most_rows: usize) -> String {
    let rule = |number: usize| {
        let (agent, table, rows) = (number % AGENTS as usize, 1 + number / 2, most_rows + number % 4);
        format!(
            "@id(\"r{number}\") @hold forbid (principal == Agent::\"agent-{agent}\", action in Action::\"write\", resource)\n\
             when {{ context.written.contains(\"t{table}\") && context.rows > {rows} }};\n"
        )
    };
    let in_starter = starter.lines().filter(|line| line.starts_with("@id")).count();
    starter.to_owned() + &(0..RULES - in_starter).map(rule).collect::<String>()
}

fn scan(store: &Connection, each: impl Fn(Entry)) {
    for from in (0..).step_by(2000) {
        let rows = store.query(&format!("SELECT body, names FROM entry WHERE position >= {from} AND position < {from} + 2000 AND org = (SELECT org FROM org)"));
        if rows.is_empty() {
            return;
        }
        for row in rows {
            let [body, names] = <[_; 2]>::try_from(row).expect("two columns").map(Option::unwrap_or_default);
            each(Entry { body, names: serde_json::from_str(&names).expect("names") });
        }
    }
}
