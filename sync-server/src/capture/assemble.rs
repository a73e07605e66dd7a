//! From pgoutput's messages to whole transactions. No I/O.

use bytes::Bytes;
use jiff::Timestamp;
use pg_walstream::protocol::{LogicalReplicationMessage as Pgoutput, LogicalReplicationParser, TupleData};
use recant_shared::id::{Digest, Lsn, PassId, RelationId, SessionId, Xid};
use recant_shared::session::{Gap, TableName, Transaction};

use super::Keys;
use super::draft::Draft;
use super::schema_messages::read_schema_message;
use super::shapes::{Layout, Shapes};
use super::spool::Row;
use super::stream::Break;
use crate::watched::{Fence, Message, PREFIX, TableInfo};

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

pub struct OpenSession {
    pub id: SessionId,
    pub pass: PassId,
    pub tag: String,
}

pub struct Commit {
    pub at: Timestamp,
    pub end: Lsn,
    pub transaction: Option<Transaction>,
    pub gaps: Vec<Gap>,
    pub fence: Option<Fence>,
    pub learnt: Vec<TableInfo>,
}

pub struct Assembler {
    parser: LogicalReplicationParser,
    keys: Keys,
    pub shapes: Shapes,
    pub open: Vec<OpenSession>,
    draft: Option<Draft>,
    /// Packed chunks, to be stored no later than the transaction that names them.
    pub packed: Vec<(Digest, Vec<u8>)>,
}

impl Assembler {
    pub fn new(keys: Keys) -> Self {
        let parser = LogicalReplicationParser::with_protocol_version(1);
        Self { parser, keys, shapes: Shapes::default(), open: Vec::new(), draft: None, packed: Vec::new() }
    }

    /// The rows read so far, while a transaction is being read.
    pub fn rows_in_progress(&self) -> Option<u64> {
        self.draft.as_ref().map(Draft::rows_read)
    }

    pub fn read(&mut self, data: Bytes) -> Result<Option<Commit>, Break> {
        let parsed =
            self.parser.parse_wal_message_bytes(data).map_err(|error| Break::Lost(error.to_string()))?;
        match parsed.message {
            Pgoutput::Begin { final_lsn, timestamp, xid } => {
                self.draft = Some(Draft::new(Xid(xid), Lsn(final_lsn), time(timestamp)))
            }
            Pgoutput::Commit { end_lsn, timestamp, .. } => return self.commit(time(timestamp), Lsn(end_lsn)),
            Pgoutput::Relation { relation_id, namespace, relation_name, columns, .. } => {
                let name = TableName { schema: namespace.to_string(), name: relation_name.to_string() };
                self.shapes.describe(RelationId(relation_id), name, columns);
            }
            Pgoutput::Insert { relation_id, tuple } => {
                self.streamed(RelationId(relation_id), None, Some(&tuple))?
            }
            // 'O' marks a whole old row. Anything less cannot be undone.
            Pgoutput::Update { relation_id, old_tuple: Some(old), new_tuple, key_type: Some('O') } => {
                self.streamed(RelationId(relation_id), Some(&old), Some(&new_tuple))?;
            }
            Pgoutput::Delete { relation_id, old_tuple, key_type: 'O' } => {
                self.streamed(RelationId(relation_id), Some(&old_tuple), None)?
            }
            Pgoutput::Update { relation_id, .. } | Pgoutput::Delete { relation_id, .. } => {
                self.change(RelationId(relation_id), None)?
            }
            Pgoutput::Truncate { relation_ids, .. } => {
                for relation in relation_ids.into_iter().map(RelationId) {
                    if !self.draft.as_mut().is_some_and(|draft| draft.emptied.remove(&relation)) {
                        let reason = "it was truncated while Recant's trigger was off".to_owned();
                        self.gap(Gap::NotSaved { table: self.shapes.name(relation).to_string(), reason });
                    }
                }
            }
            Pgoutput::Message { flags: 1, prefix, content, .. } if prefix == PREFIX => {
                self.message(&content)?
            }
            _ => {}
        }
        Ok(None)
    }

    fn message(&mut self, content: &[u8]) -> Result<(), Break> {
        let (Some(message), Some(draft)) =
            (Message::read(content, &self.keys.stamp, &self.keys.fence), &mut self.draft)
        else {
            return Ok(());
        };
        match message {
            Ok(Message::Fence(fence)) => draft.fence = Some(fence),
            Ok(Message::Stamp(stamp)) => {
                let pass =
                    self.open.iter().find(|session| session.tag == stamp.tag).map(|session| session.pass);
                draft.stamp(stamp, pass)?;
            }
            Ok(Message::Row { relation, before, after }) => {
                let rows = self.shapes.triggered(relation).and_then(|layout| {
                    Some((
                        row(&layout, before, |text| layout.record(&text))?,
                        row(&layout, after, |text| layout.record(&text))?,
                    ))
                });
                self.change(relation, rows)?;
            }
            Ok(message) => {
                read_schema_message(message, draft, &mut self.shapes)?;
                self.packed.append(&mut draft.spool.packed);
            }
            Err(error) => {
                tracing::warn!(%error, "a trigger's message could not be read");
                self.gap(Gap::CaptureLost { cause: "a trigger's message could not be read".to_owned() })
            }
        }
        Ok(())
    }

    fn streamed(
        &mut self,
        relation: RelationId,
        old: Option<&TupleData>,
        new: Option<&TupleData>,
    ) -> Result<(), Break> {
        let rows = self.shapes.streamed(relation).and_then(|layout| {
            Some((
                row(&layout, old, |old| layout.tuple(old, None))?,
                row(&layout, new, |new| layout.tuple(new, old))?,
            ))
        });
        self.change(relation, rows)
    }

    /// `rows` are the row before and after, unless they could not be read.
    fn change(
        &mut self,
        relation: RelationId,
        rows: Option<(Option<Row>, Option<Row>)>,
    ) -> Result<(), Break> {
        match (rows, &mut self.draft) {
            _ if self.open.is_empty() => {}
            (Some((before, after)), Some(draft)) => {
                draft.change(before, after, &self.shapes)?;
                self.packed.append(&mut draft.spool.packed);
            }
            _ => self.gap(Gap::Unreadable { table: self.shapes.name(relation) }),
        }
        Ok(())
    }

    fn gap(&mut self, gap: Gap) {
        if let Some(draft) = &mut self.draft {
            draft.gaps.insert(gap);
        }
    }

    fn commit(&mut self, at: Timestamp, end: Lsn) -> Result<Option<Commit>, Break> {
        let Some(mut draft) = self.draft.take() else { return Ok(None) };
        let transaction = draft.finish(self.open.iter().map(|session| session.id).collect(), &self.shapes)?;
        self.packed.append(&mut draft.spool.packed);
        Ok(Some(Commit {
            at,
            end,
            transaction,
            gaps: draft.gaps.into_iter().collect(),
            fence: draft.fence,
            learnt: draft.learnt,
        }))
    }
}

/// The outer `None` is a row that could not be read; the inner one, a side that has no row.
fn row<T>(
    layout: &Layout,
    sent: Option<T>,
    read: impl Fn(T) -> Option<Vec<recant_shared::chunk::Value>>,
) -> Option<Option<Row>> {
    sent.map_or(Some(None), |sent| Some(Some(Row { shape: layout.shape.clone(), values: read(sent)? })))
}

fn time(postgres_micros: i64) -> Timestamp {
    Timestamp::from_microsecond(postgres_micros.saturating_add(POSTGRES_EPOCH_MICROS)).unwrap_or_default()
}
