//! How the watch stood at a session's start. A fence does not prove that nothing was missed, so it is
//! read again at the end, and every difference that the stream does not account for is a gap.

use recant_shared::chunk::Column;
use recant_shared::id::RelationId;
use recant_shared::session::{Gap, Notifier, TableName, WatchVersion};
use serde::{Deserialize, Serialize};

use super::Connection;
use super::install::TABLES;
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub tables: Vec<TableInfo>,
    /// Sorted.
    watch: Vec<WatchVersion>,
    /// A version of Recant's functions, event triggers and key.
    setup: i64,
    /// A version of the grants and comments on what Postgres comes with, which no snapshot holds.
    built_in: i64,
    large_object_writes: i64,
    /// Sorted, and empty where event triggers report every rewrite.
    storage: Vec<Storage>,
    #[serde(default)]
    pub notifiers: Vec<Notifier>,
}

/// Retyping a column changes both, even if it keeps its type. TRUNCATE changes only the file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Storage {
    relation: RelationId,
    file: i64,
    columns: i64,
}

/// How a table's changes are captured. `tables.sql` decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    Stream,
    Trigger,
    /// It holds no rows of its own.
    Partitioned,
    Foreign,
    Unowned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableInfo {
    pub relation: RelationId,
    #[serde(flatten)]
    pub name: TableName,
    pub coverage: Coverage,
    pub columns: Vec<Column>,
    /// Attnums. Postgres computes these columns, so they are neither recorded nor restored.
    pub generated: Vec<i16>,
    /// Attnums of the primary key, or else of a unique index that serves as one.
    pub key: Vec<i16>,
    /// The tables that it is a partition or a child of, at any distance.
    pub ancestors: Vec<RelationId>,
}

const TABLE_DETAILS: &str = "
    SELECT relation::bigint, schema, name, coverage,
        ARRAY(SELECT json_build_object('attnum', attnum, 'name', attname, 'type_oid', atttypid::bigint, 'type_modifier', atttypmod)
              FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns,
        ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = relation AND attgenerated <> '') AS generated,
        coalesce((
            SELECT key FROM pg_index i, LATERAL (SELECT (indkey::int2[])[0:indnkeyatts - 1] AS key) k
            WHERE indrelid = relation AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
                AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attnum = ANY (key)
                                AND (NOT attnotnull OR attgenerated <> ''))
            ORDER BY indisprimary DESC, indexrelid LIMIT 1), '{}') AS key,
        ARRAY(WITH RECURSIVE up (oid) AS (
                  SELECT inhparent FROM pg_inherits WHERE inhrelid = relation
                  UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = up.oid
              ) SELECT oid::bigint FROM up) AS ancestors";

/// A catalog row's xmin changes with any edit, and refreshing the key gives it another value.
const SETUP: &str = "
    SELECT '[]'::json AS tables,
        ARRAY(SELECT json_build_object('relation', relation::bigint, 'version', recant.watch_version(relation))
              FROM (SELECT relation FROM recant.tables() WHERE coverage <> 'unowned' UNION SELECT 0) covered ORDER BY relation) AS watch,
        hashtextextended(concat(
            ARRAY(SELECT xmin::text FROM pg_event_trigger WHERE evtname ~ '^recant_' ORDER BY oid),
            ARRAY(SELECT xmin::text FROM pg_proc
                  WHERE pronamespace = 'recant'::regnamespace AND proname !~ '^(state$|max_wal$|saved_|measured_)' ORDER BY oid),
            (SELECT key FROM recant.secret)), 0) AS setup,
        hashtextextended(ARRAY(
            SELECT ROW(oid, proacl)::text FROM pg_proc WHERE oid < 16384 AND proacl IS NOT NULL
            UNION ALL SELECT ROW(oid, relacl)::text FROM pg_class WHERE oid < 16384
            UNION ALL SELECT ROW(oid, typacl)::text FROM pg_type WHERE oid < 16384 AND typacl IS NOT NULL
            UNION ALL SELECT ROW(oid, lanacl)::text FROM pg_language WHERE oid < 16384
            UNION ALL SELECT ROW(oid, nspacl)::text FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema')
            UNION ALL SELECT ROW(oid, obj_description(oid, 'pg_extension'))::text FROM pg_extension WHERE oid < 16384
            ORDER BY 1)::text, 0) AS built_in,
        ARRAY(SELECT json_build_object('relation', oid::bigint, 'file', relfilenode::bigint, 'columns', hashtextextended(
                  ARRAY(SELECT xmin::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)::text, 0))
              FROM pg_class c WHERE relkind = 'r' AND oid >= 16384
                  AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'recant_ddl') ORDER BY oid) AS storage,
        (SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_sys_tables WHERE relname ~ '^pg_largeobject') AS large_object_writes";

impl TableInfo {
    /// Selects one for every user table.
    pub fn query() -> String {
        format!("{TABLE_DETAILS} FROM ({TABLES}) t")
    }
}

impl Connection {
    /// Empty if Recant's objects are gone, which then shows as a change to the watch.
    pub async fn baseline(&self) -> Result<Baseline> {
        let is_there = "SELECT relname::text FROM pg_class WHERE oid = to_regclass('recant.secret') AND relispopulated
                        AND to_regproc('recant.tables') IS NOT NULL AND to_regproc('recant.family') IS NOT NULL
                        AND to_regproc('recant.watch_version') IS NOT NULL";
        if self.text(is_there, &[]).await?.is_none() {
            return Ok(Baseline::default());
        }
        Ok(Baseline {
            tables: self.rows(&TableInfo::query(), &[]).await?,
            notifiers: self.rows(include_str!("sql/notifiers.sql"), &[]).await?,
            ..self.row(SETUP, &[]).await?
        })
    }

    /// Transactions that `role` has prepared here and not finished.
    pub async fn prepared_transactions(&self, role: &str) -> Result<Vec<Gap>> {
        let prepared = "SELECT 'prepared_transaction' AS kind, gid AS name FROM pg_prepared_xacts
                        WHERE database = current_database() AND pg_has_role($1::name, owner, 'MEMBER')";
        self.rows(prepared, &[&role]).await
    }
}

impl Baseline {
    /// What a session that began on this and ended on `end` has missed, whatever its stream says.
    pub fn gaps_until(&self, end: &Self) -> Vec<Gap> {
        let unowned = self.tables.iter().filter(|table| table.coverage == Coverage::Unowned).map(|table| {
            Gap::Uncovered { table: table.name.clone(), reason: "Recant's role does not own it".to_owned() }
        });
        // Statistics count up, unless they are reset.
        let large_objects = (end.large_object_writes > self.large_object_writes).then_some(Gap::LargeObjects);
        let built_in = (self.built_in != end.built_in)
            .then(|| Gap::SchemaChanged { object: "a grant or comment on a built-in object".to_owned() });
        unowned
            .chain(large_objects)
            .chain(built_in)
            .chain((self.setup != end.setup).then_some(Gap::WatchChanged))
            .collect()
    }

    /// The tables whose values may have been recomputed, which can leave their definitions as they were.
    pub fn recomputed_in(&self, end: &Self) -> Vec<RelationId> {
        let differs = |now: &&Storage| {
            let then = self.storage.binary_search_by_key(&now.relation, |then| then.relation);
            then.is_ok_and(|then| {
                self.storage[then].file != now.file && self.storage[then].columns != now.columns
            })
        };
        end.storage.iter().filter(differs).map(|now| now.relation).collect()
    }

    /// The parts of the watch that are no longer as they were.
    pub fn rewatched_in(&self, end: &Self) -> Vec<WatchVersion> {
        let differs = |now: &WatchVersion| {
            let then = self.watch.binary_search_by_key(&now.relation, |then| then.relation);
            then.is_ok_and(|then| self.watch[then] != *now)
        };
        end.watch.iter().copied().filter(differs).collect()
    }
}
