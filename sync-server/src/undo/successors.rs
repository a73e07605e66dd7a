//! A table that an undo rebuilds is a new one to Postgres. The undo's record says which old table it
//! stands for, so that the rows of earlier sessions can still be taken back.

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_shared::chunk::{Column, Shape};
use recant_shared::id::OrgId;
use recant_shared::ledger::{Event, SessionOpened};
use recant_shared::session::Successor;

use super::restructure::Restructuring;
use crate::error::Result;
use crate::ledger::Topic;
use crate::store::TextColumns;
use crate::watched::{Connection, TableInfo};

/// Only a session that began after this one's last write is sure to have found its rows as they were.
const UNDONE_LATER: &str = "
    SELECT session FROM session_entry undone
    JOIN session s ON (s.org, s.id) = (undone.org, undone.session) JOIN pass p ON (p.org, p.id) = (s.org, s.pass)
    WHERE undone.org = $1 AND topic = 'undos' AND database = $3
        AND (SELECT min(position) FROM session_entry WHERE (org, session, topic) = ($1, undone.session, 'lifecycle'))
          > (SELECT max(position) FROM session_entry WHERE (org, session, topic) = ($1, $2, 'transactions'))
    GROUP BY session";

/// In the order they were made.
#[derive(Default)]
pub struct Successors(Vec<Successor>);

impl Successors {
    pub async fn load(client: &Client, org: OrgId, opened: &SessionOpened) -> Result<Self> {
        let mut undos = Vec::new();
        for row in client
            .query(
                UNDONE_LATER,
                &[&org.to_string(), &opened.session.to_string(), &opened.database.to_string()],
            )
            .await?
        {
            let mut records = Topic::Undos.records(client, org, row.parsed("session")?);
            while let Some(record) = records.try_next().await? {
                if let Event::UndoApplied(undo) = record.event {
                    undos.push((record.position, undo.successors));
                }
            }
        }
        undos.sort_by_key(|(position, _)| *position);
        Ok(Self(undos.into_iter().flat_map(|(_, successors)| successors).collect()))
    }

    /// The same shape, in the table that now stands for its own.
    pub fn follow(&self, mut shape: Shape) -> Shape {
        for successor in &self.0 {
            let heir = |column: &Column| {
                let (_, (attnum, type_oid)) =
                    successor.columns.iter().find(|(was, _)| *was == (column.attnum, column.type_oid))?;
                Some(Column { attnum: *attnum, type_oid: *type_oid, ..column.clone() })
            };
            if successor.was == shape.relation
                && let Some(columns) = shape.columns.iter().map(heir).collect()
            {
                (shape.relation, shape.columns) = (successor.now, columns);
            }
        }
        shape
    }
}

impl Restructuring {
    /// To be asked inside the undo's transaction, once the tables are back.
    pub async fn successors(&self, connection: &Connection) -> Result<Vec<Successor>> {
        let targets: Vec<&str> = self.rebuilt.iter().map(|table| table.target.as_str()).collect();
        let select = format!("{} WHERE relation = ANY ($1::text[]::regclass[])", TableInfo::query());
        let heirs: Vec<TableInfo> = connection.rows(&select, &[&targets]).await?;
        let successor = |heir: &TableInfo| {
            let was = self.rebuilt.iter().find(|table| table.name == heir.name)?.relation;
            let pair = |old: &Column| {
                let new = heir.columns.iter().find(|new| new.name == old.name)?;
                Some(((old.attnum, old.type_oid), (new.attnum, new.type_oid)))
            };
            let columns =
                self.schema.start.catalog.table(was)?.stored().filter_map(|old| pair(&old.column)).collect();
            Some(Successor { was, now: heir.relation, columns })
        };
        Ok(heirs.iter().filter_map(successor).collect())
    }
}
