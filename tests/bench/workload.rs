//! The table and the change that both sides of the comparison get.

use std::time::Duration;

use recant_tests::{Database, Postgres};

pub const UPDATE: &str = "UPDATE account SET balance = balance + 1, tier = 'gold';";

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(3600);

pub fn create(postgres: &Postgres, name: &str, rows: u32) -> Database {
    let setup = format!(
        "CREATE TABLE account (id int PRIMARY KEY, email text, tier text, balance numeric, seen timestamptz);
         ALTER TABLE account REPLICA IDENTITY FULL;
         INSERT INTO account SELECT n, md5(n::text) || '@example.com', 'basic', n % 10000 * 0.25,
             '2026-01-01Z'::timestamptz + n * interval '1 second' FROM generate_series(1, {rows}) n"
    );
    let database = postgres.create(name, &setup);
    database.run("VACUUM ANALYZE account");
    database
}

pub fn checksum(database: &Database) -> String {
    database.text("SELECT count(*), sum(hashtextextended(account::text, 0)) FROM account")
}
