//! Whether a database can be watched, and the exact fix for whatever is missing.

use recant_shared::api::{Finding, Inspection, Severity};
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::DatabaseId;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Deserialize;

use super::install::{Installed, TABLES};
use super::{Connection, Coverage, Slot};
use crate::error::Result;

const OLDEST_VERSION: i32 = 150_000;
const NAMES_LISTED: usize = 8;

/// Names come quoted, ready for a fix.
#[derive(Deserialize)]
struct Server {
    version: String,
    role: String,
    database: String,
    is_standby: bool,
    wal_level: String,
    free_slots: i64,
    wal_is_bounded: bool,
    #[serde(default)]
    may_have_event_triggers: bool,
    may_create: bool,
    has_event_triggers: bool,
    has_publication: bool,
    slots: Vec<String>,
}

const SERVER: &str = "
    SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
        quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
        pg_is_in_recovery() AS is_standby, current_setting('wal_level') AS wal_level,
        current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) AS free_slots,
        current_setting('max_slot_wal_keep_size') <> '-1' AS wal_is_bounded,
        has_database_privilege(current_database(), 'CREATE')
            AND has_database_privilege(current_database(), 'TEMP') AS may_create,
        EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'recant_ddl' AND evtenabled = 'A') AS has_event_triggers,
        EXISTS (SELECT FROM pg_publication WHERE pubname = 'recant') AS has_publication,
        ARRAY(SELECT slot_name FROM pg_replication_slots
              WHERE database = current_database() AND slot_name LIKE 'recant\\_%') AS slots";

#[derive(Deserialize)]
struct Table {
    name: String,
    coverage: Coverage,
    owner: String,
    may_use_schema: bool,
    schema: String,
    agent_owns: bool,
    forces_policies: bool,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, severity: Severity, message: impl Into<String>, fix: impl Into<String>) {
        let fix = Some(fix.into()).filter(|fix| !fix.is_empty());
        self.0.push(Finding { severity, message: message.into(), fix });
    }
}

/// Changes nothing. `added` is the database's id if this server watches it already.
pub async fn inspect(
    setup: &ConnInfo,
    agent: &ConnInfo,
    added: Option<DatabaseId>,
) -> Result<(Inspection, Installed)> {
    let connection = connect_directly(setup).await?;
    let version = connection.text("SELECT current_setting('server_version_num')", &[]).await?;
    if version.and_then(|version| version.parse().ok()) < Some(OLDEST_VERSION) {
        return Err(Problem::new(Code::DatabaseNotReady, "Recant needs Postgres 15 or newer.")
            .hint("Upgrade Postgres.")
            .into());
    }
    if agent != setup {
        require_same_database(&connection, agent).await?;
    }
    let may_have_event_triggers = try_event_trigger(&connection).await?;
    let server = Server { may_have_event_triggers, ..connection.row(SERVER, &[]).await? };
    let tables = format!(
        "SELECT relation::regclass::text AS name, coverage, relowner::regrole::text AS owner, quote_ident(schema) AS schema,
             has_schema_privilege(schema, 'USAGE') AS may_use_schema,
             pg_has_role(to_regrole(quote_ident($1)), relowner, 'USAGE') IS TRUE AS agent_owns,
             row_security_active(relation) AS forces_policies
         FROM ({TABLES}) t ORDER BY 1"
    );
    let tables: Vec<Table> = connection.rows(&tables, &[&agent.user]).await?;
    let installed = connection.installed().await?;

    let mut findings = Findings::default();
    check_server(&server, &mut findings);
    check_replication(setup, &server, &mut findings).await;
    check_replica_role(&connection, &server, &mut findings).await;
    check_install(&server, installed, added, &mut findings);
    if let Err(missing) = connection.dumper().await {
        let message = "The schema cannot be saved, so an agent's schema changes will be refused.";
        findings.add(Severity::Warning, message, missing.problem.message);
    }
    check_tables(&server, &tables, &agent.user, &mut findings);
    findings.0.sort_by_key(|finding| finding.severity);

    let count = |coverage| tables.iter().filter(|table| table.coverage == coverage).count() as u64;
    let (streamed, by_trigger) = (count(Coverage::Stream), count(Coverage::Trigger));
    let installs = vec![
        "A schema, recant, with Recant's functions, a private key and an unlogged table of counts.".to_owned(),
        format!(
            "A trigger on each of {}, and three more once rules are enforced; all disabled between sessions.",
            counted(tables.len() as u64 - count(Coverage::Unowned), "table")
        ),
        format!(
            "REPLICA IDENTITY FULL on {}, so that updates and deletes log the old row.",
            counted(streamed, "table")
        ),
        "Four event triggers that follow schema changes and save what they would destroy, if this role may create them.".to_owned(),
        "Only while a session is open: a publication and a replication slot.".to_owned(),
    ];
    let inspection = Inspection {
        postgres_version: server.version,
        tables: streamed + by_trigger,
        installs,
        findings: findings.0,
    };
    Ok((inspection, installed))
}

/// A pooler that the string does not admit to shows itself by refusing or dropping the startup
/// settings, which is how a session's tag travels.
async fn connect_directly(info: &ConnInfo) -> Result<Connection> {
    if !info.pooled {
        match Connection::open(info).await {
            Ok(direct)
                if direct.text("SELECT current_setting('recant.busy', true)", &[]).await?.is_some() =>
            {
                return Ok(direct);
            }
            Err(error) if !error.problem.message.contains("unsupported startup parameter") => {
                return Err(error);
            }
            _ => {}
        }
    }
    let message =
        "This connection goes through a pooler, which can neither stream changes nor tell writers apart.";
    Err(Problem::new(Code::BadConnectionString, message)
        .hint("Give the direct connection string: often DIRECT_URL, on port 5432 and without `pooler` in the host.")
        .into())
}

/// An advisory lock is seen only within one database of one server.
async fn require_same_database(setup: &Connection, agent: &ConnInfo) -> Result<()> {
    let (agent, lock) = (connect_directly(agent).await?, rand::random::<i64>());
    setup.execute("SELECT pg_advisory_lock($1)", &[&lock]).await?;
    if agent.text("SELECT pg_try_advisory_lock($1)::text", &[&lock]).await?.as_deref() == Some("true") {
        return Err(Problem::new(
            Code::BadConnectionString,
            "The agents' connection string names a different database.",
        )
        .hint("Give the same database, with the role that agents should get.")
        .into());
    }
    Ok(())
}

/// Some hosts allow them to a role that is no superuser.
async fn try_event_trigger(connection: &Connection) -> Result<bool> {
    let probe =
        "BEGIN; CREATE FUNCTION pg_temp.probe() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
                 CREATE EVENT TRIGGER recant_probe ON sql_drop EXECUTE FUNCTION pg_temp.probe()";
    let allowed = connection.run(probe).await.is_ok();
    connection.run("ROLLBACK").await?;
    Ok(allowed)
}

fn check_server(server: &Server, findings: &mut Findings) {
    let Server { role, database, wal_level, .. } = server;
    if server.is_standby {
        findings.add(
            Severity::Blocker,
            "This server is a read-only standby.",
            "Give the primary's connection string.",
        );
    }
    if wal_level != "logical" {
        findings.add(
            Severity::Blocker,
            format!("wal_level is {wal_level}; capture needs logical."),
            "ALTER SYSTEM SET wal_level = logical;\nThen restart Postgres. On a managed host, turn on logical replication in its settings.",
        );
    }
    if server.free_slots < 1 && server.slots.is_empty() {
        findings.add(
            Severity::Blocker,
            "No replication slot is free.",
            "Drop an unused slot, or raise max_replication_slots and restart Postgres.",
        );
    }
    if !server.may_create {
        findings.add(
            Severity::Blocker,
            format!("Role {role} may not create a schema and temporary tables here."),
            format!("GRANT CREATE, TEMPORARY ON DATABASE {database} TO {role};"),
        );
    }
    if !server.wal_is_bounded {
        findings.add(
            Severity::Note,
            "While Recant is down during a session, only writes to this database enforce its limit on WAL. \
             Writes to other databases on the server could fill the disk.",
            "ALTER SYSTEM SET max_slot_wal_keep_size = '10GB';\nSELECT pg_reload_conf();",
        );
    }
}

/// Tries it, since managed hosts grant replication by roles of their own.
async fn check_replication(setup: &ConnInfo, server: &Server, findings: &mut Findings) {
    if let Err(problem) =
        recant_connect::wire(setup, &[("replication".to_owned(), "database".to_owned())]).await
    {
        let role = &server.role;
        findings.add(
            Severity::Blocker,
            format!("Role {role} cannot open a replication connection. {}", problem.message),
            format!("ALTER ROLE {role} REPLICATION;\nIf it has that already, check that max_wal_senders leaves one free."),
        );
    }
}

/// Tries it, since managed hosts allow the setting without a grant that the catalog would show.
async fn check_replica_role(connection: &Connection, server: &Server, findings: &mut Findings) {
    if connection.text("SELECT set_config('session_replication_role', 'replica', true)", &[]).await.is_err() {
        let role = &server.role;
        findings.add(
            Severity::Blocker,
            format!("Role {role} may not write without firing triggers, which an undo must."),
            format!("GRANT SET ON PARAMETER session_replication_role TO {role};"),
        );
    }
}

fn check_install(server: &Server, installed: Installed, added: Option<DatabaseId>, findings: &mut Findings) {
    let is_ours = added.is_some_and(|id| installed == Installed::For(id));
    if installed == Installed::SomethingElse || installed == Installed::Nothing && server.has_publication {
        findings.add(
            Severity::Blocker,
            "The name recant is taken here, by a schema or a publication that this version did not install.",
            "Rename it. If a newer Recant made it, upgrade this one.",
        );
    } else if added.is_some() && !is_ours {
        findings.add(
            Severity::Blocker,
            "Recant's objects are gone from this database, or another server has taken them over.",
            "Run `recant db remove` on it, then `recant db add`.",
        );
    } else if installed != Installed::Nothing && !is_ours {
        findings.add(
            Severity::Warning,
            "Another Recant server set this database up. Adding it here takes it over.",
            "",
        );
    }
    for slot in server.slots.iter().filter(|slot| added.is_none_or(|id| Slot::of(id).0 != **slot)) {
        findings.add(
            Severity::Blocker,
            "Another Recant server has a session open here, or left its slot behind.",
            format!("End that session. If the server is gone for good:\nSELECT pg_drop_replication_slot('{slot}');"),
        );
    }
    if !(server.has_event_triggers || server.may_have_event_triggers && !is_ours) {
        findings.add(
            Severity::Warning,
            "This role may not create event triggers. Rows and TRUNCATE are covered for every writer, and DDL when an \
             agent sends it through the gateway. DDL inside a function, or by another writer, is not saved or undone.",
            "",
        );
        findings.add(
            Severity::Warning,
            "Without event triggers Recant cannot step aside when the schema changes. Publishing a column list of a \
             watched table, or on Postgres 18 a table with a generated column, would fail its updates.",
            "Set up with a superuser, or after such a change run: recant watch -- true",
        );
    }
}

fn check_tables(server: &Server, tables: &[Table], agent: &str, findings: &mut Findings) {
    let role = &server.role;
    let those = |test: &dyn Fn(&Table) -> bool| {
        Some(tables.iter().filter(|table| test(table)).collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    if let Some(unowned) = those(&|table| table.coverage == Coverage::Unowned) {
        let grant = |table: &&Table| match table.may_use_schema {
            true => format!("GRANT {} TO {role};", table.owner),
            false => format!("GRANT USAGE ON SCHEMA {} TO {role};", table.schema),
        };
        let grants: std::collections::BTreeSet<String> = unowned.iter().map(grant).collect();
        findings.add(
            Severity::Warning,
            format!(
                "Not covered, as {role} does not own them: {}. Every session will name them as gaps.",
                names(&unowned)
            ),
            grants.into_iter().collect::<Vec<_>>().join("\n"),
        );
    }
    if let Some(guarded) = those(&|table| table.forces_policies && table.coverage != Coverage::Unowned) {
        let message = format!(
            "Row-level security binds {role} too, so an undo will be refused in: {}.",
            names(&guarded)
        );
        findings.add(Severity::Warning, message, format!("ALTER ROLE {role} BYPASSRLS;"));
    }
    if let Some(foreign) = those(&|table| table.coverage == Coverage::Foreign) {
        let message =
            format!("Foreign tables are not covered; an agent's write to one is a gap: {}.", names(&foreign));
        findings.add(Severity::Warning, message, "");
    }
    if let Some(by_trigger) = those(&|table| table.coverage == Coverage::Trigger) {
        let message = format!(
            "Captured by a row trigger, which is slower but leaves their replica identity alone: {}.",
            names(&by_trigger)
        );
        findings.add(Severity::Note, message, "");
    }
    if tables.iter().any(|table| table.agent_owns) {
        findings.add(
            Severity::Note,
            format!("Agents get role {agent}, which owns tables. The gate stops its mistakes, but it could take capture and counting apart on purpose."),
            "Give agents a role that only reads and writes rows, with --agent-url.",
        );
    }
}

fn names(tables: &[&Table]) -> String {
    let listed: Vec<&str> = tables.iter().take(NAMES_LISTED).map(|table| table.name.as_str()).collect();
    match tables.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
