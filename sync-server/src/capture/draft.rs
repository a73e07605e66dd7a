//! A transaction being read from the stream: its rows, the evidence of its writer, and its gaps.

use std::collections::BTreeSet;
use std::io;

use jiff::Timestamp;
use recant_shared::id::{Lsn, PassId, RelationId, SessionId, Xid};
use recant_shared::session::{Gap, Stamp, Transaction};

use super::shapes::Shapes;
use super::spool::{Row, Spool};
use crate::watched::{Coverage, Fence, Operation, StampMessage};

pub struct Draft {
    xid: Xid,
    commit_lsn: Lsn,
    committed_at: Timestamp,
    pub spool: Spool,
    pub gaps: BTreeSet<Gap>,
    pub fence: Option<Fence>,
    stamp: Option<Stamp>,
    /// The tables that a session's statements wrote to, each with whether one named it itself.
    written: BTreeSet<(RelationId, bool)>,
    /// The table that the newest statement names, if that is an UPDATE.
    updating: Option<RelationId>,
    /// A delete that may be the first half of a move between partitions.
    leaving: Option<Row>,
}

impl Draft {
    pub fn new(xid: Xid, commit_lsn: Lsn, committed_at: Timestamp) -> Self {
        Self {
            xid,
            commit_lsn,
            committed_at,
            spool: Spool::new(xid, commit_lsn),
            gaps: BTreeSet::new(),
            fence: None,
            stamp: None,
            written: BTreeSet::new(),
            updating: None,
            leaving: None,
        }
    }

    /// `pass` is the open pass whose tag the stamp bears.
    pub fn stamp(&mut self, message: StampMessage, pass: Option<PassId>, shapes: &Shapes) -> io::Result<()> {
        self.settle()?;
        let StampMessage { count, role, application, connection, relation, operation, nested, .. } = message;
        if operation == Operation::Truncate {
            self.gaps.insert(Gap::Truncate { table: shapes.name(relation) });
        }
        if pass.is_some() {
            self.written.insert((relation, !nested));
            self.updating = (operation == Operation::Update).then_some(relation);
        }
        self.stamp = Some(Stamp { pass, role, application, connection, count });
        Ok(())
    }

    pub fn change(&mut self, before: Option<Row>, after: Option<Row>, shapes: &Shapes) -> io::Result<()> {
        // An UPDATE of a partitioned table can delete from a partition only to move the row.
        let is_moving =
            |row: &Row, parent| row.shape.relation != parent && shapes.is_within(row.shape.relation, parent);
        let moves = |row: &Option<Row>| {
            row.as_ref().zip(self.updating).is_some_and(|(row, parent)| is_moving(row, parent))
        };
        if before.is_none() && moves(&after) && self.leaving.is_some() {
            return self.spool.push(self.leaving.take(), after);
        }
        let may_move = after.is_none() && moves(&before);
        self.settle()?;
        if may_move {
            self.leaving = before;
            return Ok(());
        }
        self.spool.push(before, after)
    }

    fn settle(&mut self) -> io::Result<()> {
        self.spool.push(self.leaving.take(), None)
    }

    /// Gives nothing if there is nothing to show. A session's own transaction is kept even with no
    /// rows, since the agent may have been told of some.
    pub fn finish(&mut self, sessions: Vec<SessionId>, shapes: &Shapes) -> io::Result<Option<Transaction>> {
        self.settle()?;
        self.spool.cut()?;
        let mut tables = std::mem::take(&mut self.spool.tables);
        if !self.written.is_empty() {
            for table in &mut tables {
                table.side_effect = !self
                    .written
                    .iter()
                    .any(|&(named, direct)| direct && shapes.is_within(table.relation, named));
            }
            let is_written =
                |relation| self.written.iter().any(|&(named, _)| shapes.is_within(relation, named));
            for table in shapes
                .tables()
                .filter(|table| table.coverage == Coverage::Foreign && is_written(table.relation))
            {
                self.gaps.insert(Gap::Uncovered {
                    table: table.name.clone(),
                    reason: "it is a foreign table".to_owned(),
                });
            }
        } else if tables.is_empty() {
            return Ok(None);
        }
        Ok(Some(Transaction {
            sessions,
            xid: self.xid,
            commit_lsn: self.commit_lsn,
            committed_at: self.committed_at,
            stamp: self.stamp.take(),
            tables,
            chunks: std::mem::take(&mut self.spool.chunks),
        }))
    }
}
