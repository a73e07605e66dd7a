//! The catalog at a session's start. A fence does not prove that nothing was missed, so the
//! catalog is read again at the end and every difference is a gap.

use std::collections::BTreeMap;

use recant_shared::chunk::Column;
use recant_shared::id::RelationId;
use recant_shared::session::{Gap, TableName};
use serde::{Deserialize, Serialize};

use super::Connection;
use super::install::TABLES;
use crate::error::Result;

/// The name under which `objects.sql` gives Recant's own setup.
const SETUP: &str = "";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub tables: Vec<TableInfo>,
    objects: BTreeMap<String, i64>,
    sequences: Vec<Sequence>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sequence {
    #[serde(flatten)]
    name: TableName,
    /// Grows as values are drawn, in whichever direction the sequence runs. None before the first.
    progress: Option<i64>,
}

#[derive(Deserialize)]
struct Object {
    name: String,
    version: i64,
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

/// An unlogged sequence starts again after a crash, and a cycling one by design.
const SEQUENCES: &str = "
    SELECT nspname AS schema, relname AS name,
        CASE WHEN seqincrement > 0 THEN pg_sequence_last_value(c.oid) ELSE ~ pg_sequence_last_value(c.oid) END AS progress
    FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE NOT seqcycle AND relpersistence = 'p' AND has_table_privilege(c.oid, 'SELECT')";

impl TableInfo {
    /// Selects one for every user table.
    pub fn query() -> String {
        format!("{TABLE_DETAILS} FROM ({TABLES}) t")
    }
}

impl Connection {
    pub async fn baseline(&self) -> Result<Baseline> {
        self.run("SET lock_timeout = '5s'").await?;
        let objects: Vec<Object> = self.rows(include_str!("objects.sql"), &[]).await?;
        Ok(Baseline {
            objects: objects.into_iter().map(|object| (object.name, object.version)).collect(),
            tables: self.rows(&TableInfo::query(), &[]).await?,
            sequences: self.rows(SEQUENCES, &[]).await?,
        })
    }

    /// Tables that are not being captured as they should be.
    pub async fn unsettled_tables(&self) -> Result<Vec<TableName>> {
        self.rows("SELECT schema, name FROM recant.tables() WHERE work <> '{}'", &[]).await
    }

    /// Transactions that `role` has prepared here and not finished.
    pub async fn prepared_transactions(&self, role: &str) -> Result<Vec<Gap>> {
        let prepared = "SELECT 'prepared_transaction' AS kind, gid AS name FROM pg_prepared_xacts
                        WHERE database = current_database() AND pg_has_role($1::name, owner, 'MEMBER')";
        self.rows(prepared, &[&role]).await
    }
}

impl Baseline {
    /// What a session that began on this catalog and ended on `end` may have missed.
    pub fn gaps_until(&self, end: &Self) -> Vec<Gap> {
        let unowned = self.tables.iter().filter(|table| table.coverage == Coverage::Unowned).map(|table| {
            Gap::Uncovered { table: table.name.clone(), reason: "Recant's role does not own it".to_owned() }
        });
        let created = end.objects.keys().filter(|name| !self.objects.contains_key(*name));
        let altered = self.objects.keys().filter(|name| self.objects.get(*name) != end.objects.get(*name));
        let changed = altered.chain(created).map(|name| match name.as_str() {
            SETUP => Gap::WatchChanged,
            _ => Gap::SchemaChanged { object: name.clone() },
        });
        let before: BTreeMap<_, _> =
            self.sequences.iter().map(|sequence| (&sequence.name, sequence.progress)).collect();
        let rewound = (end.sequences.iter())
            .filter(|sequence| before.get(&sequence.name).is_some_and(|before| sequence.progress < *before))
            .map(|sequence| Gap::SequenceRewound { sequence: sequence.name.clone() });
        unowned.chain(changed).chain(rewound).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn baseline(objects: &[(&str, i64)], progress: Option<i64>) -> Baseline {
        let name = TableName { schema: "public".into(), name: "ids".into() };
        Baseline {
            tables: vec![],
            objects: objects.iter().map(|(name, version)| ((*name).to_owned(), *version)).collect(),
            sequences: vec![Sequence { name, progress }],
        }
    }

    #[test]
    fn every_difference_is_a_gap_and_drawing_from_a_sequence_is_none() {
        let start = baseline(&[(SETUP, 1), ("table a", 1), ("table b", 1)], Some(5));
        assert_eq!(start.gaps_until(&baseline(&[(SETUP, 1), ("table a", 1), ("table b", 1)], Some(9))), []);
        let gaps = start.gaps_until(&baseline(&[(SETUP, 2), ("table a", 1), ("table c", 1)], None));
        let said: Vec<String> = gaps.iter().map(Gap::to_string).collect();
        assert_eq!(
            said,
            [
                "Recant's publication or triggers were changed",
                "table b was created, changed or dropped",
                "table c was created, changed or dropped",
                "sequence public.ids was set back",
            ]
        );
    }
}
