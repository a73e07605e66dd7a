//! Rows and statements as they are stored, and a row as Postgres prints it.

use recant_shared::chunk::{Chunk, RowChunk, StatementChunk};
use recant_shared::id::Digest;

use crate::stand_ins::record_text;

pub fn check(input: &[u8]) {
    let packed = [&[1; 17][..], &zstd::bulk::compress(input, 1).unwrap()].concat();
    let _statements = StatementChunk::unpack(Digest::of(&packed), &packed);
    if let Ok(chunk) = RowChunk::unpack(Digest::of(&packed), &packed) {
        for image in chunk.changes.iter().map(|change| change.latest()) {
            assert!(chunk.shapes[image.shape].key.iter().all(|&column| column < image.values.len()));
        }
    }

    if let Some(values) = record_text::parse(&String::from_utf8_lossy(input)) {
        let quoted = |text: &String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\"\""));
        let printed =
            Vec::from_iter(values.iter().map(|value| value.as_ref().map(quoted).unwrap_or_default()));
        assert_eq!(record_text::parse(&format!("({})", printed.join(","))), Some(values));
    }
}
