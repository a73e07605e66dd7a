//! A transaction being read from the stream: its rows, the evidence of its writer, and its gaps.

use std::collections::BTreeSet;
use std::io;

use jiff::Timestamp;
use recant_shared::id::{Lsn, PassId, RelationId, SessionId, Xid};
use recant_shared::session::{Gap, Horizon, ObjectId, SavedTable, Stamp, Transaction, Verb};

use super::schema_work::Gathered;
use super::shapes::Shapes;
use super::spool::{Row, Spool};
use crate::watched::{Coverage, Fence, Operation, StampMessage, TableInfo};

pub struct Draft {
    xid: Xid,
    commit_lsn: Lsn,
    committed_at: Timestamp,
    pub spool: Spool,
    pub gaps: BTreeSet<Gap>,
    pub fence: Option<Fence>,
    pub schema: Gathered,
    /// Tables that it has said it is emptying, saved or not.
    pub emptied: BTreeSet<RelationId>,
    pub learnt: Vec<TableInfo>,
    saving: Option<Saving>,
    stamp: Option<Stamp>,
    /// The tables that a session's statements wrote to, each with whether one named it itself.
    written: BTreeSet<(RelationId, bool)>,
    /// The table that the newest statement names, if that is an UPDATE.
    updating: Option<RelationId>,
    /// A delete that may be the first half of a move between partitions.
    leaving: Option<Row>,
}

/// The table whose rows are arriving, and its copy unless they count as deleted.
struct Saving {
    relation: RelationId,
    copy: Option<(SavedTable, Spool)>,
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
            schema: Gathered::default(),
            emptied: BTreeSet::new(),
            learnt: Vec::new(),
            saving: None,
            stamp: None,
            written: BTreeSet::new(),
            updating: None,
            leaving: None,
        }
    }

    /// `pass` is the open pass whose tag the stamp bears.
    pub fn stamp(&mut self, message: StampMessage, pass: Option<PassId>) -> io::Result<()> {
        self.settle()?;
        let StampMessage { count, role, application, connection, relation, operation, nested, .. } = message;
        // A connection's tag never changes, so one of two stamps that disagree was made with the stolen key.
        if self.stamp.as_ref().is_some_and(|earlier| earlier.pass != pass) {
            let cause = "one transaction bears the stamps of two writers, so one is forged".to_owned();
            self.gaps.insert(Gap::CaptureLost { cause });
            if pass.is_none() {
                return Ok(());
            }
        }
        if pass.is_some() && operation != Operation::Ddl {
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

    /// The rows read so far, those saved included.
    pub fn rows_read(&self) -> u64 {
        let copying = self.saving.iter().flat_map(|saving| &saving.copy).map(|(_, spool)| spool.rows());
        self.spool.rows() + self.schema.work.saved.iter().map(|saved| saved.rows).chain(copying).sum::<u64>()
    }

    /// How many changes came before this point.
    pub fn moment(&mut self) -> io::Result<u64> {
        self.settle()?;
        Ok(self.spool.rows())
    }

    pub fn start_saving(&mut self, table: &TableInfo, emptied: bool, horizon: Horizon) -> io::Result<()> {
        self.finish_saving()?;
        let (relation, after) = (table.relation, self.moment()?);
        let saved =
            SavedTable { relation, table: table.name.clone(), rows: 0, after, horizon, chunks: Vec::new() };
        self.saving = Some(Saving {
            relation,
            copy: (!emptied).then(|| (saved, Spool::new(self.xid, self.commit_lsn))),
        });
        if emptied {
            self.note_emptied(relation, table.name.to_string());
        }
        Ok(())
    }

    pub fn note_emptied(&mut self, relation: RelationId, name: String) {
        self.emptied.insert(relation);
        self.schema.say(Verb::Emptied, "table", name, None, ObjectId::of_relation(relation));
    }

    pub fn saving(&self) -> Option<RelationId> {
        self.saving.as_ref().map(|saving| saving.relation)
    }

    pub fn save(&mut self, row: Row) -> io::Result<()> {
        match self.saving.as_mut().and_then(|saving| saving.copy.as_mut()) {
            Some((_, spool)) => {
                spool.push(Some(row), None)?;
                self.spool.packed.append(&mut spool.packed);
                Ok(())
            }
            None => self.spool.push(Some(row), None),
        }
    }

    fn finish_saving(&mut self) -> io::Result<()> {
        let Some((saved, mut spool)) = self.saving.take().and_then(|saving| saving.copy) else {
            return Ok(());
        };
        spool.cut()?;
        self.spool.packed.append(&mut spool.packed);
        let chunks = spool.chunks.iter().map(|chunk| chunk.digest).collect();
        self.schema.work.saved.push(SavedTable { rows: spool.rows(), chunks, ..saved });
        Ok(())
    }

    fn settle(&mut self) -> io::Result<()> {
        self.spool.push(self.leaving.take(), None)
    }

    /// Gives nothing if there is nothing to show. A session's own transaction is kept even with no
    /// rows, since the agent may have been told of some.
    pub fn finish(&mut self, sessions: Vec<SessionId>, shapes: &Shapes) -> io::Result<Option<Transaction>> {
        self.settle()?;
        self.finish_saving()?;
        self.spool.cut()?;
        let schema = std::mem::take(&mut self.schema).finish().filter(|_| !sessions.is_empty()).map(Box::new);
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
        } else if tables.is_empty() && schema.is_none() {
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
            schema,
        }))
    }
}
