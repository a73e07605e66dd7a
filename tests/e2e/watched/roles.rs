//! Settings, privileges, and who gets the credit for a write.

use recant_tests::{Database, World};

use super::{PLAIN, ROWS, assert_covered};

/// The table `t`, and its owner, who has what Recant needs but is no superuser.
pub fn owned_database(world: &World, name: &str) -> Database {
    let admin = world.postgres.create(name, "");
    let owner = admin.create_role("owner");
    admin.run(&format!(
        "ALTER ROLE owner REPLICATION; GRANT CREATE, TEMP ON DATABASE {name} TO owner;
         GRANT CREATE ON SCHEMA public TO owner; GRANT SET ON PARAMETER session_replication_role TO owner"
    ));
    owner.run(&format!("{PLAIN}{ROWS}"));
    owner
}

#[test]
fn the_printed_fixes_are_all_that_a_database_needs() {
    let mut world = World::with_settings(&[("wal_level", "replica")]);
    let admin = world.postgres.create("shop", &format!("{PLAIN}{ROWS}"));
    let owner = admin.create_role("owner");
    admin.run("ALTER TABLE t OWNER TO owner; REVOKE TEMP ON DATABASE shop FROM PUBLIC");
    let schema = admin.schema();

    let refusal = world.recant.try_add(&owner).exits(1).says("wal_level").says("restart");
    assert_eq!(admin.schema(), schema);
    let lines = refusal.stdout.lines().chain(refusal.stderr.lines());
    let fixes = lines.filter_map(|line| {
        let start = ["ALTER ", "GRANT "].iter().find_map(|verb| line.find(verb))?;
        Some(&line[start..line.rfind(';')?])
    });
    fixes.for_each(|fix| admin.run(fix));
    world.postgres.cluster.stop().unwrap();
    world.postgres.cluster.start_again().unwrap();

    world.recant.add(&owner);
    assert_covered(&world.recant, &owner);
    world.recant.remove(&owner);
    assert_eq!(admin.schema(), schema);
}

#[test]
fn a_table_of_another_owner_is_a_gap_that_can_be_accepted() {
    let world = World::start();
    let recant = &world.recant;
    let owner = owned_database(&world, "shop");
    let admin = world.postgres.database("shop");
    admin.run("CREATE TABLE ledger (n int); GRANT ALL ON ledger TO owner");
    recant.add(&owner).says("ledger");

    let session = recant.watch(&owner, "DELETE FROM t WHERE id = 1; INSERT INTO ledger VALUES (1)");
    assert!(!session.complete && session.has_gap("ledger"), "{session:?}");
    recant.undo(&session.id).refused("incomplete");
    recant.undo_with(&session.id, &["--yes", "--accept-gaps"]).applied();
    assert_eq!(admin.text("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM ledger"), "3, 1");
}

#[test]
fn only_what_comes_through_the_gateway_is_the_agents() {
    let World { recant, postgres } = &World::start();
    let admin = postgres.create("shop", &format!("{PLAIN}{ROWS} CREATE TABLE private (n int)"));
    let (agent, app) = (admin.create_role("robot"), admin.create_role("app"));
    admin.run("GRANT SELECT, UPDATE ON t TO robot, app");
    recant.ok(&["db", "add", "shop", &admin.url, "--agent-url", &agent.url, "--yes"]);

    let session = recant.open(&admin);
    let through_gateway = session.connect();
    assert_eq!(through_gateway.text("SELECT session_user"), "robot");
    assert!(through_gateway.try_query("SELECT FROM private").is_err());
    through_gateway.run("UPDATE t SET v = 'agent' WHERE id = 1");
    let tag = through_gateway.text("SHOW recant.tag");
    through_gateway.run("DISCARD ALL");
    through_gateway.run("SET recant.tag = ''; UPDATE t SET v = 'agent again' WHERE id = 1");
    agent.run("UPDATE t SET v = 'same role' WHERE id = 2");
    // A stamp that is right in everything but the key, on both sides of the genuine one.
    let forgery = format!(
        "SELECT pg_logical_emit_message(true, 'recant', gen_random_uuid() || json_build_object(
            'kind', 'stamp', 'tag', '{tag}', 'count', 1, 'role', 'robot', 'application', '', 'connection', 1,
            'relation', 't'::regclass::oid::bigint, 'operation', 'UPDATE', 'nested', false)::text)"
    );
    app.run(&format!(
        "SET recant.tag = '{tag}'; {forgery}; UPDATE t SET v = 'forged' WHERE id = 3; {forgery}"
    ));

    let session = session.stop();
    let writers: Vec<_> =
        session.transactions.iter().map(|tx| (tx.writer.as_str(), tx.role.as_deref())).collect();
    let (robot, app) = (Some("robot"), Some("app"));
    assert_eq!(writers, [("agent", robot), ("agent", robot), ("other", robot), ("other", app)]);
    recant.undo(&session.id).applied();
    assert_eq!(admin.text("SELECT v FROM t ORDER BY id"), "one, same role, forged");
}
