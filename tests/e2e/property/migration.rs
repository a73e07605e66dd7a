//! One session in which the agent mixes TRUNCATE and DDL with its writes. Whatever the other writer
//! manages to do is also done to a twin database, which an applied undo must then equal.

use recant_tests::{Connection, World};

use super::dice::Dice;
use super::round::Ending;

const TABLES: u32 = 3;
const ROWS: u32 = 6;
/// The agent's columns. `id` is shared, and `own` is the other writer's.
const COLUMNS: [&str; 3] = ["a", "b", "c"];

struct Migration {
    dice: Dice,
    /// Tables are known by OID, since the agent renames them.
    oids: Vec<String>,
    ids: Vec<u32>,
    agent: Connection,
    other: Connection,
    twin: Connection,
    /// The other writer changed a row that only the agent's work had put there.
    built_on_agent: bool,
}

pub fn play(world: &World, seed: u64, has_other_writer: bool) -> Ending {
    let mut dice = Dice::new(seed);
    let setup: String = (0..TABLES).map(|table| table_sql(&mut dice, table)).collect();
    println!("-- seed {seed}\n{setup}");
    let (database, twin) =
        (world.add(&format!("seed{seed}"), &setup), world.postgres.create(&format!("twin{seed}"), &setup));
    let session = world.recant.open(&database);
    let mut migration = Migration {
        oids: (0..TABLES).map(|table| database.text(&format!("SELECT 't{table}'::regclass::oid"))).collect(),
        ids: (1..=ROWS).collect(),
        agent: session.connect(),
        other: database.connect(),
        twin: twin.connect(),
        built_on_agent: false,
        dice,
    };
    for _ in 0..14 {
        if has_other_writer && migration.dice.one_in(3) {
            migration.other_writes()
        } else {
            migration.agent_works()
        }
    }
    let session = session.stop();
    assert!(session.complete, "{:?}", session.gaps);
    println!("-- session stop");
    (0..u32::from(has_other_writer) * 2).for_each(|_| migration.other_writes());

    let before = database.rows();
    let undo = world.recant.undo(&session.id);
    println!("-- {undo:?}");
    if undo.state == "refused" {
        assert_eq!(database.rows(), before, "a refused undo changed rows");
        assert!(has_other_writer, "refused, although nobody else wrote");
        undo.refused("conflict");
        return Ending::Conflict;
    }
    world.recant.remove(&database);
    assert!(!migration.built_on_agent, "the undo deleted a row that the other writer had changed");
    assert_eq!(database.rows(), twin.rows());
    assert_eq!(database.schema(), twin.schema());
    Ending::Applied
}

fn table_sql(dice: &mut Dice, table: u32) -> String {
    let key = if table == 0 { "PRIMARY KEY" } else { dice.pick(&["PRIMARY KEY", "PRIMARY KEY", ""]) };
    let parent = if table > 0 && dice.one_in(2) { "REFERENCES t0 ON DELETE CASCADE" } else { "" };
    let extra = dice.pick(&[
        "CREATE INDEX ON {} (a, b)",
        "CREATE VIEW over_{} AS SELECT id, c FROM {}",
        "ALTER TABLE {} ADD CHECK (c >= 0)",
        "",
    ]);
    format!(
        "CREATE TABLE t{table} (id int {key}, a int {parent}, own int, b varchar(9) {}, c numeric(8, 2));
INSERT INTO t{table} SELECT n, 1, 0, n, n / 4.0 FROM generate_series(1, {ROWS}) n; {};\n",
        dice.pick(&["", "DEFAULT '7'", "NOT NULL DEFAULT '7'"]),
        extra.replace("{}", &format!("t{table}"))
    )
}

impl Migration {
    /// A statement may well fail, such as by naming a column that is gone.
    fn agent_works(&mut self) {
        self.agent.run("BEGIN");
        for _ in 0..=self.dice.below(3) {
            let sql = self.agent_statement();
            self.agent.run("SAVEPOINT s");
            let outcome = self.agent.try_query(&sql);
            println!("/* Agent */ {sql}; {}", if outcome.is_err() { "-- failed" } else { "" });
            if let Err(error) = outcome {
                assert!(!format!("{error:?}").contains("Recant"), "{error:?}");
                self.agent.run("ROLLBACK TO s");
            }
        }
        let end = if self.dice.one_in(8) { "ROLLBACK" } else { "COMMIT" };
        println!("/* Agent */ {end};");
        self.agent.run(end);
    }

    fn agent_statement(&mut self) -> String {
        let (number, fresh, id) = (self.dice.below(TABLES), self.dice.fresh(), self.dice.pick(&self.ids));
        let table = self.agent.text(&format!("SELECT {}::regclass", self.oids[number as usize]));
        let (column, alter) = (self.dice.pick(&COLUMNS), format!("ALTER TABLE {table}"));
        match self.dice.below(24) {
            0..4 => format!("UPDATE {table} SET {column} = '{}' WHERE id = {id}", 1 + self.dice.below(3)),
            4 => format!("UPDATE {table} SET {column} = '2'"),
            5 | 6 => format!("DELETE FROM {table} WHERE id = {id}"),
            7 | 8 => {
                self.ids.push(fresh);
                format!("INSERT INTO {table} (id) VALUES ({fresh})")
            }
            9 => format!("TRUNCATE {table} CASCADE"),
            10 => format!("DROP TABLE {table} CASCADE"),
            11..14 => format!("{alter} DROP {column} CASCADE"),
            14 => format!("{alter} ADD {column} int"),
            15 => format!("{alter} ADD x{fresh} int NOT NULL DEFAULT 5"),
            16 => format!("{alter} ALTER id TYPE bigint"),
            17 => format!(
                "{alter} ALTER {column} TYPE {}",
                self.dice.pick(&["text", "int USING 1", "numeric(8, 0)", "numeric(12, 2)"])
            ),
            18 => format!(
                "{alter} RENAME {column} TO x; {alter} RENAME {} TO {column}",
                self.dice.pick(&COLUMNS)
            ),
            19 => {
                format!("{alter} RENAME TO r{fresh}; CREATE TABLE IF NOT EXISTS t{number} AS TABLE r{fresh}")
            }
            20 => format!("{alter} ALTER {column} SET DEFAULT '3', ALTER {column} DROP NOT NULL"),
            21 => format!(
                "CREATE INDEX ON {table} ({column}); CREATE VIEW v{fresh} AS SELECT {column} FROM {table}"
            ),
            22 => format!("{alter} DROP CONSTRAINT t{number}_pkey CASCADE"),
            _ => format!("DO $$ BEGIN EXECUTE '{alter} DROP ' || '{column} CASCADE'; END $$"),
        }
    }

    /// It goes by attnum, so it writes to the same columns in both databases whatever they are called.
    fn other_writes(&mut self) {
        let (number, fresh, id) = (self.dice.below(TABLES), self.dice.fresh(), self.dice.pick(&self.ids));
        let oid = &self.oids[number as usize];
        let lasting = format!(
            "SELECT attnum, attname FROM pg_attribute WHERE attrelid = {oid} AND attnum IN (2, 4, 5) AND NOT attisdropped"
        );
        let lasting: Vec<(&str, String)> = (self.other.query(&lasting).into_iter())
            .map(|row| {
                (
                    COLUMNS[["2", "4", "5"]
                        .iter()
                        .position(|attnum| row[0].as_deref() == Some(attnum))
                        .unwrap()],
                    row[1].clone().unwrap(),
                )
            })
            .collect();
        let (choice, shared) = (self.dice.below(8), self.dice.any(&lasting));
        let statement = |table: String, name: &dyn Fn(&(&str, String)) -> String| match (choice, &shared) {
            (0, Some(column)) => format!("UPDATE {table} SET {} = '4' WHERE id = {id}", name(column)),
            (0..5, _) => format!("UPDATE {table} SET own = {fresh} WHERE id = {id}"),
            // A delete in the first table would cascade in only one of the two.
            (5, _) if number > 0 => format!("DELETE FROM {table} WHERE id = {id}"),
            _ => {
                let names: String = lasting.iter().map(|column| format!(", {}", name(column))).collect();
                format!("INSERT INTO {table} (id{names}) VALUES ({fresh}{})", ", '1'".repeat(lasting.len()))
            }
        } + " RETURNING 1";
        let here = statement(self.other.text(&format!("SELECT {oid}::regclass")), &|column| column.1.clone());
        if self.other.try_query(&here).is_ok_and(|rows| !rows.is_empty()) {
            println!("/* Other */ {here};");
            let there = self.twin.query(&statement(format!("t{number}"), &|column| column.0.to_owned()));
            self.built_on_agent |= there.is_empty();
        }
    }
}
