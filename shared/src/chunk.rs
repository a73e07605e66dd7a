//! Row values and statement text. They stay out of the log, which names them by digest, so that
//! they can expire while the log still verifies.
//!
//! A packed chunk is a version byte, 16 random bytes, then zstd over postcard. The random bytes
//! stop anyone who holds only the digest from confirming a guess at the contents.

use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::id::{Digest, Lsn, RelationId, Xid};
use crate::problem::{Code, Problem};

const VERSION: u8 = 1;
const SALT_BYTES: usize = 16;
/// Postgres cannot send a row change over 1 GB, and a chunk holds at most one of that size.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;

/// A run of one transaction's changes, in the order Postgres made them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowChunk {
    pub xid: Xid,
    pub commit_lsn: Lsn,
    /// The number, within the transaction and from 0, of the first change here.
    pub first: u64,
    pub shapes: Vec<Shape>,
    pub changes: Vec<Change>,
}

/// A table's columns at the time of a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub relation: RelationId,
    pub schema: String,
    pub name: String,
    pub columns: Vec<Column>,
    /// Indexes into `columns`. Empty for a table without a key.
    pub key: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub attnum: i16,
    pub name: String,
    pub type_oid: u32,
    pub type_modifier: i32,
}

/// A value as Postgres prints it, or NULL.
pub type Value = Option<String>;

/// A whole row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    /// An index into the chunk's shapes.
    pub shape: usize,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Insert(Image),
    /// The two shapes differ when the row moved to another partition.
    Update {
        before: Image,
        after: Image,
    },
    Delete(Image),
}

impl Change {
    pub fn from_sides(before: Option<Image>, after: Option<Image>) -> Option<Self> {
        match (before, after) {
            (Some(before), Some(after)) => Some(Self::Update { before, after }),
            (before, after) => before.map(Self::Delete).or(after.map(Self::Insert)),
        }
    }

    pub fn into_sides(self) -> (Option<Image>, Option<Image>) {
        match self {
            Self::Insert(after) => (None, Some(after)),
            Self::Update { before, after } => (Some(before), Some(after)),
            Self::Delete(before) => (Some(before), None),
        }
    }

    pub fn before(&self) -> Option<&Image> {
        match self {
            Self::Insert(_) => None,
            Self::Update { before, .. } | Self::Delete(before) => Some(before),
        }
    }

    pub fn after(&self) -> Option<&Image> {
        match self {
            Self::Insert(after) | Self::Update { after, .. } => Some(after),
            Self::Delete(_) => None,
        }
    }

    /// The row as last seen. Its table is the one that the change is listed under.
    pub fn latest(&self) -> &Image {
        match self {
            Self::Insert(image) | Self::Update { after: image, .. } | Self::Delete(image) => image,
        }
    }
}

impl Shape {
    /// The same for two shapes exactly when their rows mean the same. Names play no part.
    pub fn id(&self) -> Digest {
        let mut bytes = self.relation.0.to_be_bytes().to_vec();
        for column in &self.columns {
            bytes.extend(column.attnum.to_be_bytes());
            bytes.extend(column.type_oid.to_be_bytes());
            bytes.extend(column.type_modifier.to_be_bytes());
        }
        Digest::of(&bytes)
    }
}

/// The text of the calls in one record, in the same order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementChunk {
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    pub sql: String,
    /// Bound values, for display: long ones are cut, and binary ones are `\x` and hexadecimal.
    pub parameters: Vec<Value>,
    /// Postgres's message, if the call failed.
    pub error: Option<String>,
    /// The database it ran in, unless that is the watched one.
    pub unwatched: Option<String>,
}

pub trait Chunk: Serialize + DeserializeOwned {
    /// Whether the parts refer to each other properly, so that readers may index freely.
    fn is_consistent(&self) -> bool {
        true
    }

    fn pack(&self) -> std::io::Result<Vec<u8>> {
        let mut packed = vec![VERSION];
        packed.extend(rand::random::<[u8; SALT_BYTES]>());
        let plain = postcard::to_stdvec(self).map_err(std::io::Error::other)?;
        packed.extend(zstd::bulk::compress(&plain, 1)?);
        Ok(packed)
    }

    /// Opens `packed`, provided that it is what the log named.
    fn unpack(digest: Digest, packed: &[u8]) -> Result<Self, Problem> {
        let damaged = || {
            let message = format!("Chunk {} is not the one that the log names.", digest.short());
            Problem::new(Code::VerificationFailed, message)
                .hint("The server's store is damaged or was tampered with. Tell whoever runs it.")
        };
        if Digest::of(packed) != digest {
            return Err(damaged());
        }
        let Some(([VERSION, ..], compressed)) = packed.split_at_checked(1 + SALT_BYTES) else {
            return Err(Problem::new(Code::Failed, "These rows were stored by a newer Recant.")
                .hint("Upgrade Recant."));
        };
        let mut plain = Vec::new();
        zstd::Decoder::with_buffer(compressed)
            .and_then(|decoder| decoder.take(MAX_UNPACKED_BYTES).read_to_end(&mut plain))
            .map_err(|_| damaged())?;
        postcard::from_bytes(&plain).ok().filter(Self::is_consistent).ok_or_else(damaged)
    }
}

impl Chunk for StatementChunk {}

impl Chunk for RowChunk {
    fn is_consistent(&self) -> bool {
        let fits = |image: &Image| {
            self.shapes.get(image.shape).is_some_and(|shape| shape.columns.len() == image.values.len())
        };
        self.shapes.iter().all(|shape| shape.key.iter().all(|&index| index < shape.columns.len()))
            && (self.changes.iter()).all(|change| change.before().into_iter().chain(change.after()).all(fits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(values: Vec<Value>) -> RowChunk {
        let column = Column { attnum: 1, name: "id".into(), type_oid: 25, type_modifier: -1 };
        let shape = Shape {
            relation: RelationId(7),
            schema: "s".into(),
            name: "t".into(),
            columns: vec![column],
            key: vec![0],
        };
        let changes = vec![Change::Insert(Image { shape: 0, values })];
        RowChunk { xid: Xid(1), commit_lsn: Lsn(2), first: 0, shapes: vec![shape], changes }
    }

    #[test]
    fn a_chunk_reads_back_and_its_digest_gives_nothing_away() {
        let chunk = chunk(vec![Some("雪".into())]);
        let packed = chunk.pack().unwrap();
        assert_eq!(RowChunk::unpack(Digest::of(&packed), &packed).unwrap(), chunk);
        assert_ne!(chunk.pack().unwrap(), packed);
    }

    #[test]
    fn another_chunk_is_not_accepted_in_its_place() {
        let digest = Digest::of(&chunk(vec![None]).pack().unwrap());
        let other = chunk(vec![Some("x".into())]).pack().unwrap();
        assert_eq!(RowChunk::unpack(digest, &other).unwrap_err().code, Code::VerificationFailed);
    }

    #[test]
    fn a_row_that_does_not_fit_its_shape_is_refused() {
        let packed = chunk(vec![None, None]).pack().unwrap();
        assert!(RowChunk::unpack(Digest::of(&packed), &packed).is_err());
    }
}
