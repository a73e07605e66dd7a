//! The SQL that fills a rebuilt table: its live rows, merged with what the replay wants of each.
//!
//! Everything is compared and held as text, since the table's types may be dropped in between.
//! In the merge, `t` is a live row and `s` a step. Column `n` is `v_n` in the one; in the other it is
//! `was_n` and `new_n`, and `known_n` if it was lost.

use std::fmt::Write;

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::table::{Rebuilt, Step};
use crate::undo::sql::{all, encode_value, joined, printed};

impl Rebuilt {
    fn steps(&self) -> String {
        format!("pg_temp.rebuilt_{}", self.relation)
    }

    pub fn staging(&self) -> (String, String) {
        let columns = |text: &str, flag: &str| {
            let each = self.columns.iter().enumerate().map(|(n, column)| match column.is_lost {
                true => format!(", known_{n}{flag}, new_{n}{text}"),
                false => format!(", was_{n}{text}, new_{n}{text}"),
            });
            format!("action{text}, is_undone{flag}{}", joined(each, ""))
        };
        (self.steps(), format!("CREATE TEMP TABLE {} ({})", self.steps(), columns(" text", " boolean")))
    }

    /// Appends a line of COPY's text format.
    pub fn encode(&self, step: &Step, line: &mut String) {
        let _infallible = write!(line, "{}\t{}", step.action.name(), step.is_undone);
        for (n, column) in self.columns.iter().enumerate() {
            let [was, new] = [&step.was, &step.new].map(|cells| cells.get(n).and_then(Option::as_ref));
            line.push('\t');
            match column.is_lost {
                true => line.push(if new.is_some() { 't' } else { 'f' }),
                false => encode_value(was.unwrap_or(&None), line),
            }
            line.push('\t');
            encode_value(new.unwrap_or(&None), line);
        }
        line.push('\n');
    }

    /// Selects every row that the table will hold or that is in conflict: whether it `stays`, its
    /// `clash` and its `loss`, its `writer`, and each column as `v_n` and `known_n`.
    pub fn merge(&self) -> String {
        let restored = self.columns.iter().enumerate().map(|(n, column)| {
            format!(", s.new_{n} AS v_{n}, {} AS known_{n}", self.known(n, column.is_lost))
        });
        let restored = format!(
            "SELECT true AS is_wanted, is_undone AS is_restored, NULL::text AS clash, NULL::text AS loss, NULL::xid AS writer{}
  FROM {} s WHERE action = 'restore'",
            joined(restored, ""),
            self.steps()
        );
        let rows = match &self.live {
            Some(live) => format!("{}\n  UNION ALL {restored}", self.merge_live(live)),
            None => restored,
        };
        let required =
            self.columns.iter().enumerate().filter(|(_, column)| column.is_lost && column.fallback.is_none());
        let is_whole = all(required.map(|(n, _)| format!("known_{n}")));
        let is_taken = match self.first_key.is_empty() || self.restored == 0 {
            true => "false".to_owned(),
            false => format!(
                "is_restored AND count(*) FILTER (WHERE is_wanted) OVER (PARTITION BY {}) > 1",
                joined(self.first_key.iter().map(|n| format!("v_{n} COLLATE \"C\", known_{n}")), ", ")
            ),
        };
        let cells = joined((0..self.columns.len()).map(|n| format!(", v_{n}, known_{n}")), "");
        format!(
            "SELECT is_wanted AND is_whole AND NOT is_taken AS stays, writer,
  coalesce(clash, CASE WHEN is_taken THEN 'a kept row now has the same key' END) AS clash,
  coalesce(loss, CASE WHEN is_wanted AND NOT is_whole THEN 'a kept row has no value for a column that comes back NOT NULL' END) AS loss{cells}
FROM (SELECT *, {is_whole} AS is_whole, {is_taken} AS is_taken FROM (\n  {rows}\n) rows) rows"
        )
    }

    fn merge_live(&self, live: &super::table::Live) -> String {
        let lasting =
            || self.columns.iter().enumerate().filter(|(_, column)| !column.is_lost).map(|(n, _)| n);
        let array = |prefix: &str, columns: Vec<usize>| {
            format!(
                "ARRAY[{}]::text[] COLLATE \"C\"",
                joined(columns.iter().map(|n| format!("{prefix}{n}")), ", ")
            )
        };
        let is_keyed = !self.key.is_empty();
        let identity = |prefix| array(prefix, if is_keyed { self.key.clone() } else { lasting().collect() });
        let twin = |prefix, order: &str| match is_keyed {
            true => "1".to_owned(),
            false => format!("row_number() OVER (PARTITION BY {} {order})", identity(prefix)),
        };
        let values = self.columns.iter().enumerate().filter_map(|(n, column)| {
            Some(format!(
                ", {} AS v_{n}",
                printed(&format!(
                    "t.{}",
                    escape_identifier(column.name_now.as_ref().filter(|_| !column.is_lost)?)
                ))
            ))
        });
        let is_as_left = all(lasting().map(|n| {
            format!("(t.v_{n} IS NOT DISTINCT FROM s.was_{n} OR s.action = 'revert' AND s.was_{n} IS NOT DISTINCT FROM s.new_{n})")
        }));
        let cells = self.columns.iter().enumerate().map(|(n, column)| match column.is_lost {
            true => format!(", new_{n} AS v_{n}, known_{n} IS TRUE AS known_{n}"),
            false => format!(
                ", CASE WHEN NOT is_live THEN was_{n} WHEN action = 'revert' AND is_as_left AND was_{n} IS DISTINCT FROM new_{n} THEN new_{n} ELSE v_{n} END AS v_{n}, true AS known_{n}"
            ),
        });

        // A later write that changes what a row is known by parts it from its lost values.
        let has_lost = self.columns.iter().any(|column| column.is_lost);
        let rest = |prefix| array(prefix, lasting().filter(|n| !self.key.contains(n)).collect());
        let has_moved = match (has_lost && self.has_copy, is_keyed) {
            (false, _) => "false".to_owned(),
            (true, false) => "NOT is_live".to_owned(),
            (true, true) => format!(
                "(NOT is_live OR {was} <> {now}) AND action IS NOT NULL
        AND {was} IN (SELECT {now} FROM paired WHERE is_live AND (action IS NULL OR {was} <> {now}))",
                was = rest("was_"),
                now = rest("v_")
            ),
        };
        let is_retyped = self.columns.iter().any(|column| column.is_lost && column.name_now.is_some());
        format!(
            "(WITH paired AS (
    SELECT t.*, s.action, s.is_undone{}, t.twin IS NOT NULL AS is_live, {is_as_left} AS is_as_left
    FROM (SELECT *, {} AS identity, {} AS twin FROM (
      SELECT t.xmin AS writer, {} AS is_later, {} AS holds_more{} FROM ONLY {} t) t) t
    FULL JOIN (SELECT *, {} AS identity, {} AS twin FROM {} WHERE action <> 'restore') s ON t.identity = s.identity AND t.twin = s.twin
  )
  SELECT is_live AND NOT (action = 'remove' AND is_as_left) IS TRUE AS is_wanted, false AS is_restored,
    CASE WHEN NOT is_live AND is_undone THEN 'the row has since been deleted, or its key changed'
      WHEN is_live AND action IS NOT NULL AND NOT is_as_left THEN 'a later write changed it' END AS clash,
    CASE WHEN is_later AND {is_retyped} THEN 'a later write may have set a column whose type goes back'
      WHEN is_later AND holds_more THEN {}
      WHEN {has_moved} THEN 'a later write changed or deleted it, and it cannot be told which row its old values belong to' END AS loss,
    writer{}
  FROM paired)",
            joined(self.columns.iter().enumerate().map(|(n, column)| format!(", s.{}_{n}, s.new_{n}", if column.is_lost { "known" } else { "was" })), ""),
            identity("v_"),
            twin("v_", ""),
            live.is_later,
            live.holds_more,
            joined(values, ""),
            live.target,
            identity("was_"),
            twin("was_", "ORDER BY is_undone DESC"),
            self.steps(),
            escape_literal(super::HOLDS_MORE),
            joined(cells, ""),
        )
    }

    /// Selects `(key, clash, loss, writer)` for each row in conflict.
    pub fn conflicts(&self, merged: &str) -> String {
        let shown = self
            .columns
            .iter()
            .enumerate()
            .filter(|(n, column)| !column.is_lost && (self.key.is_empty() || self.key.contains(n)));
        let pairs = shown.map(|(n, column)| {
            format!(", {} || '=' || coalesce(left(v_{n}, 120), 'NULL')", escape_literal(&column.name))
        });
        format!(
            "SELECT concat_ws(', ', NULL{}) AS key, clash, loss, writer FROM {merged} merged WHERE clash IS NOT NULL OR loss IS NOT NULL",
            joined(pairs.take(20), "")
        )
    }

    /// Where the merged rows are read from once the table is gone.
    pub fn held(&self) -> String {
        match self.live {
            Some(_) => format!("pg_temp.merged_{}", self.relation),
            None => format!("({})", self.merge()),
        }
    }

    pub fn hold(&self) -> Option<String> {
        self.live
            .as_ref()
            .map(|_| format!("CREATE TEMP TABLE {} ON COMMIT DROP AS {}", self.held(), self.merge()))
    }

    /// Values are read back by a cast from text, and someone may have defined one that changes them.
    pub fn check_casts(&self) -> String {
        let survives = self.columns.iter().enumerate().map(|(n, column)| {
            format!("{} IS NOT DISTINCT FROM v_{n}", printed(&format!("v_{n}::{}", column.bare_type)))
        });
        format!(
            "SELECT pg_temp.expect(count(*), 0, 'rows that a cast from text would change') FROM {} merged
WHERE EXISTS (SELECT FROM pg_cast WHERE castsource = 'text'::regtype AND castmethod = 'f' AND oid >= 16384)
  AND CASE WHEN stays THEN NOT ({}) END",
            self.held(),
            all(survives)
        )
    }

    pub fn fill(&self) -> String {
        let names = joined(self.columns.iter().map(|column| escape_identifier(&column.name)), ", ");
        let names = if names.is_empty() { names } else { format!(" ({names}) OVERRIDING SYSTEM VALUE") };
        let values = self.columns.iter().enumerate().map(|(n, column)| {
            match column.fallback.as_ref().filter(|_| column.is_lost) {
                Some(fallback) => format!(
                    "CASE WHEN known_{n} THEN v_{n}::{0} ELSE ({fallback})::{0} END",
                    column.bare_type
                ),
                None => format!("v_{n}::{}", column.bare_type),
            }
        });
        format!(
            "INSERT INTO {}{names}\n  SELECT {} FROM {} merged WHERE stays",
            self.target,
            joined(values, ", "),
            self.held()
        )
    }

    fn known(&self, n: usize, is_lost: bool) -> String {
        if is_lost { format!("s.known_{n}") } else { "true".to_owned() }
    }
}
