//! The statements that create each object, from `pg_dump`.

use std::collections::HashMap;
use std::process::Stdio;

use libpgdump::{Entry, ObjectType, Section};
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::ObjectId;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::Catalog;
use crate::error::{Error, Result};
use crate::libpq;
use crate::watched::Connection;

/// In an order that Postgres accepts.
pub type Definitions = Vec<Definition>;

/// One object may take several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub object: ObjectId,
    /// The one that makes the object itself.
    pub is_main: bool,
    pub stage: Stage,
    pub sql: String,
    pub tablespace: Option<String>,
    pub access_method: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    BeforeRows,
    Index,
    AttachTable,
    AttachIndex,
    AfterRows,
}

/// Dumps the schema as the transaction open on `connection` sees it, which `catalog` describes.
pub(super) async fn dump(
    connection: &Connection,
    login: &ConnInfo,
    catalog: &Catalog,
) -> Result<Definitions> {
    // Owners, grants and comments are in the catalog already, in a form that can be compared.
    let mut command = Command::new(connection.dumper().await?);
    command.args(["--format=custom", "--compress=0", "--schema-only", "--encoding=UTF8", "--no-password"]);
    command.args([
        "--no-acl",
        "--no-comments",
        "--no-subscriptions",
        "--exclude-schema=recant",
        "--lock-wait-timeout=5s",
    ]);
    let snapshot = connection.text("SELECT pg_export_snapshot()", &[]).await?;
    command.args(snapshot.map(|snapshot| format!("--snapshot={snapshot}")));
    let unreadable = "SELECT format('--exclude-table=\"%s\".\"%s\"', replace(nspname, '\"', '\"\"'), replace(relname, '\"', '\"\"'))
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND c.oid >= 16384 AND relpersistence <> 't'
            AND NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'))";
    for row in connection.query(unreadable, &[]).await? {
        command.arg(row.try_get::<_, &str>(0)?);
    }
    libpq::log_in(&mut command, login).await?;

    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = said.lines().find(|line| line.contains("error")).unwrap_or("pg_dump failed");
        return Err(Problem::new(Code::DatabaseFailed, format!("{}.", cause.trim_end_matches('.'))).into());
    }
    let archive =
        libpgdump::format::custom::read_metadata(&mut output.stdout.as_slice()).map_err(Error::internal)?;
    Ok(definitions(&archive.entries, catalog))
}

fn definitions(entries: &[Entry], catalog: &Catalog) -> Definitions {
    let by_number: HashMap<i32, &Entry> = entries.iter().map(|entry| (entry.dump_id, entry)).collect();
    let hosts: HashMap<ObjectId, ObjectId> = catalog
        .objects
        .values()
        .flat_map(|object| object.aliases.iter().map(|&alias| (alias, object.id)))
        .collect();
    let own_id = |entry: &Entry| {
        Some(ObjectId { class: entry.table_oid.parse().ok()?, oid: entry.oid.parse().ok()? })
            .filter(|id| id.class != 0)
    };
    // An entry such as TABLE ATTACH has no id. It depends on its object, and bears the same name.
    let subject = |entry: &Entry| {
        let needed = || entry.dependencies.iter().filter_map(|number| by_number.get(number).copied());
        let namesake =
            needed().find(|other| (&other.tag, &other.namespace) == (&entry.tag, &entry.namespace));
        own_id(namesake.or(needed().next())?)
    };
    let definition = |entry: &Entry| {
        let id = own_id(entry).or_else(|| subject(entry))?;
        let object = catalog.get(hosts.get(&id).copied().unwrap_or(id))?.id;
        Some(Definition {
            object,
            is_main: own_id(entry) == Some(object) && entry.desc != ObjectType::ShellType,
            stage: match entry.desc {
                ObjectType::Index | ObjectType::Constraint => Stage::Index,
                ObjectType::TableAttach => Stage::AttachTable,
                ObjectType::IndexAttach => Stage::AttachIndex,
                _ if entry.section == Section::PostData => Stage::AfterRows,
                _ => Stage::BeforeRows,
            },
            sql: entry.defn.clone().filter(|sql| !sql.trim().is_empty())?,
            tablespace: entry.tablespace.clone(),
            access_method: entry.tableam.clone().filter(|method| !method.is_empty()),
        })
    };
    entries.iter().filter_map(definition).collect()
}
