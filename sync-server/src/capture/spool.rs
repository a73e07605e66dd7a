//! Cuts one transaction's changes into chunks as they arrive, so that its size does not matter.

use std::sync::Arc;

use recant_shared::chunk::{Change, Chunk, Image, RowChunk, Shape, Value};
use recant_shared::id::{Digest, Lsn, Xid};
use recant_shared::session::{ChunkRef, TableChanges, TableName};

/// About how much memory a chunk takes once opened.
const CHUNK_BYTES: usize = 2 << 20;

pub struct Row {
    pub shape: Arc<Shape>,
    pub values: Vec<Value>,
}

pub struct Spool {
    chunk: RowChunk,
    bytes: usize,
    /// The shapes in `chunk`.
    shapes: Vec<Arc<Shape>>,
    rows_by_table: Vec<u32>,
    pub tables: Vec<TableChanges>,
    pub chunks: Vec<ChunkRef>,
    /// Packed, and waiting to be stored.
    pub packed: Vec<(Digest, Vec<u8>)>,
}

impl Spool {
    pub fn new(xid: Xid, commit_lsn: Lsn) -> Self {
        Self {
            chunk: RowChunk { xid, commit_lsn, first: 0, shapes: Vec::new(), changes: Vec::new() },
            bytes: 0,
            shapes: Vec::new(),
            rows_by_table: Vec::new(),
            tables: Vec::new(),
            chunks: Vec::new(),
            packed: Vec::new(),
        }
    }

    pub fn rows(&self) -> u64 {
        self.chunk.first + self.chunk.changes.len() as u64
    }

    pub fn push(&mut self, before: Option<Row>, after: Option<Row>) -> std::io::Result<()> {
        let (before, after) = (before.map(|row| self.image(row)), after.map(|row| self.image(row)));
        let Some(change) = Change::from_sides(before, after) else { return Ok(()) };
        let table = self.table(&self.shapes[change.latest().shape].clone());
        let counts = &mut self.tables[table];
        match change {
            Change::Insert(_) => counts.inserted += 1,
            Change::Update { .. } => counts.updated += 1,
            Change::Delete(_) => counts.deleted += 1,
        }
        self.rows_by_table.resize(self.tables.len(), 0);
        self.rows_by_table[table] += 1;
        self.chunk.changes.push(change);
        if self.bytes >= CHUNK_BYTES { self.cut() } else { Ok(()) }
    }

    /// Packs the changes held.
    pub fn cut(&mut self) -> std::io::Result<()> {
        if self.chunk.changes.is_empty() {
            return Ok(());
        }
        self.chunk.shapes = self.shapes.drain(..).map(|shape| Shape::clone(&shape)).collect();
        let packed = self.chunk.pack()?;
        let digest = Digest::of(&packed);
        self.packed.push((digest, packed));
        self.chunks.push(ChunkRef { digest, rows: std::mem::take(&mut self.rows_by_table) });
        self.chunk.first = self.rows();
        self.chunk.changes.clear();
        self.bytes = 0;
        Ok(())
    }

    fn image(&mut self, Row { shape, values }: Row) -> Image {
        let held = |value: &Value| size_of::<Value>() + value.as_ref().map_or(0, String::len);
        self.bytes += size_of::<Image>() + values.iter().map(held).sum::<usize>();
        let known = self.shapes.iter().rposition(|known| Arc::ptr_eq(known, &shape));
        let shape = known.unwrap_or_else(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        });
        Image { shape, values }
    }

    fn table(&mut self, shape: &Shape) -> usize {
        self.tables.iter().position(|table| table.relation == shape.relation).unwrap_or_else(|| {
            self.tables.push(TableChanges {
                relation: shape.relation,
                shape: shape.id(),
                table: TableName { schema: shape.schema.clone(), name: shape.name.clone() },
                inserted: 0,
                updated: 0,
                deleted: 0,
                side_effect: false,
            });
            self.tables.len() - 1
        })
    }
}
