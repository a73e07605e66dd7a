//! The checks around a schema undo, by which it changes all that it planned and nothing else.

use std::collections::BTreeSet;

use postgres_protocol::escape::escape_literal;
use recant_shared::session::ObjectId;

use super::statements::Statements;
use crate::schema::{Catalog, Object};

/// Made once on a connection, before its transaction.
pub fn helpers() -> String {
    format!("{}\nCREATE OR REPLACE TEMP VIEW objects AS\n{};", include_str!("helpers.sql"), Catalog::query())
}

impl<'a> Statements<'a> {
    pub fn locked_tables(&self) -> Vec<&'a Object> {
        let now = self.catalogs.now;
        let touched = self.plan.drops.iter().chain(&self.plan.alters).filter_map(|&id| now.get(id));
        let with_hosts: BTreeSet<ObjectId> =
            touched.flat_map(|object| object.hosts().chain([object.id])).collect();
        with_hosts
            .into_iter()
            .filter_map(|id| now.get(id))
            .filter(|object| object.table().is_some())
            .collect()
    }

    /// Saves what the undo destroys, so that it can be undone in turn. Then locks the tables, and
    /// makes sure that the schema is still the one that was planned on.
    pub fn opening(&self) -> Vec<String> {
        let now = self.catalogs.now;
        let dropped = || self.plan.drops.iter().filter_map(|&id| now.get(id));
        let narrowed = self
            .altered()
            .filter(|(then, now)| !super::alter::added_columns(then, now).is_empty())
            .map(|(_, now)| now);
        let at_risk: Vec<String> =
            dropped().chain(narrowed).filter_map(|object| Some(object.id.relation()?.to_string())).collect();
        let mut statements = vec![
            "SET LOCAL check_function_bodies = off".to_owned(),
            format!("SELECT recant.before_undo('{{{}}}')", at_risk.join(",")),
        ];
        statements.extend(
            self.locked_tables()
                .iter()
                .map(|table| format!("LOCK TABLE ONLY {} IN ACCESS EXCLUSIVE MODE", table.identity)),
        );
        statements.push(list_objects("objects_before"));
        statements.push(format!(
            "SELECT pg_temp.expect((coalesce(sum(fingerprint), 0) <> {})::int, 0, 'schema changes since the plan') FROM pg_temp.objects_before",
            now.digest()
        ));
        statements
    }

    /// Makes sure that every other object is untouched, and that exactly the planned ones are back.
    /// Then covers the new tables, and claims the changes for the undo's own session.
    pub fn closing(&self) -> Vec<String> {
        let planned = self
            .plan
            .drops
            .iter()
            .chain(&self.plan.alters)
            .map(|ObjectId { class, oid }| format!("({class}, {oid})"));
        let back = self
            .created()
            .filter(|object| self.is_restored(object))
            .chain(self.altered().map(|(then, _)| then));
        let back = back.map(|object| format!("({}, {})", object.id.class, escape_literal(&object.identity)));
        let (planned, back) = (listed("(0, 0)", planned), listed("(0, '')", back));
        let check = |what: &str, found: String| {
            format!(
                "SELECT pg_temp.expect(count(*), 0, '{what}, such as ' || min(identity)) FROM (\n{found}\n) found"
            )
        };
        vec![
            list_objects("objects_after"),
            format!("CREATE TEMP TABLE planned (class, oid) ON COMMIT DROP AS SELECT column1::oid, column2::oid FROM ({planned}) listed"),
            check(
                "objects that the undo should have left alone",
                "SELECT identity FROM pg_temp.objects_before b WHERE (class, oid) NOT IN (TABLE pg_temp.planned)
AND NOT EXISTS (SELECT FROM pg_temp.objects_after a WHERE (a.class, a.oid, a.fingerprint) = (b.class, b.oid, b.fingerprint))".to_owned(),
            ),
            check(
                "objects missing or left over after the undo",
                format!(
                    "SELECT identity FROM (
  SELECT class, identity, 1 FROM pg_temp.objects_after a WHERE (class, oid) IN (TABLE pg_temp.planned)
    OR NOT EXISTS (SELECT FROM pg_temp.objects_before b WHERE (b.class, b.oid) = (a.class, a.oid))
  UNION ALL SELECT column1::oid, column2, -1 FROM ({back}) listed WHERE column1 <> 0
) sides (class, identity, side) GROUP BY class, identity HAVING sum(side) <> 0"
                ),
            ),
            format!("SELECT pg_temp.expect_no_references('{{{}}}')", self.renumbered().join(",")),
            "SELECT recant.report_differences(
  (SELECT json_agg(b) FROM pg_temp.objects_before b), (SELECT json_agg(a) FROM pg_temp.objects_after a),
  ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND relation > 0 AND mode = 'AccessExclusiveLock'), true)".to_owned(),
        ]
    }

    /// The OIDs of what comes back under new ones.
    fn renumbered(&self) -> Vec<String> {
        let ids = self.created().flat_map(|object| object.aliases.iter().chain([&object.id]));
        ids.map(|id| id.oid.to_string()).collect()
    }
}

fn list_objects(table: &str) -> String {
    let (planning, listing, usual) =
        (Catalog::PLANNING, Catalog::listing("pg_temp.objects"), Catalog::USUAL_PLANNING);
    format!(
        "{planning};\nCREATE TEMP TABLE {table} ON COMMIT DROP AS {listing};\n{usual}; ANALYZE pg_temp.{table}"
    )
}

/// A VALUES list cannot be empty, so it starts with a row that matches nothing.
fn listed(nothing: &str, rows: impl Iterator<Item = String>) -> String {
    format!("VALUES {}", [nothing.to_owned()].into_iter().chain(rows).collect::<Vec<_>>().join(", "))
}
