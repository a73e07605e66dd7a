//! Statements and bound values, as a reviewer reads them.

use recant_shared::chunk::Value;

use crate::protocol::reader::Reader;

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_VALUE_BYTES: usize = 256;
const MAX_VALUES: usize = 100;

const BOOL: u32 = 16;
const NAME: u32 = 19;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const TEXT: u32 = 25;
const JSON: u32 = 114;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const UUID: u32 = 2950;
const JSONB: u32 = 3802;

pub fn text(bytes: &[u8]) -> String {
    cut(bytes, MAX_TEXT_BYTES)
}

fn cut(bytes: &[u8], limit: usize) -> String {
    if bytes.len() <= limit {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let starts_character = |&at: &usize| bytes[at] & 0xc0 != 0x80;
    let end = (limit - 3..=limit).rev().find(starts_character).unwrap_or(limit);
    format!("{}…", String::from_utf8_lossy(&bytes[..end]))
}

/// The type list of a Parse or a ParameterDescription.
pub fn types(reader: &mut Reader) -> Vec<u32> {
    (0..usize::from(reader.u16()).min(MAX_VALUES)).map(|_| reader.u32()).collect()
}

/// A value from a Bind. Its type may not be known until Postgres has answered what came before.
pub enum Bound {
    Null,
    Text(String),
    Binary(Vec<u8>),
}

impl Bound {
    /// `reader` is at a Bind's format codes.
    pub fn read_all(reader: &mut Reader) -> Vec<Self> {
        let format_count = usize::from(reader.u16());
        let (formats, _) = reader.bytes(2 * format_count).as_chunks::<2>();
        let is_binary = |index| formats.get(index).or(formats.first()) == Some(&[0, 1]);
        (0..usize::from(reader.u16()).min(MAX_VALUES))
            .map(|index| match reader.value() {
                None => Self::Null,
                // A little more than is shown, so that `show` can tell that it was cut.
                Some(bytes) if is_binary(index) => {
                    Self::Binary(Reader(bytes).bytes(MAX_VALUE_BYTES + 2).to_vec())
                }
                Some(bytes) => Self::Text(cut(bytes, MAX_VALUE_BYTES)),
            })
            .collect()
    }

    pub fn show(self, type_oid: Option<u32>) -> Value {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text),
            Self::Binary(bytes) => type_oid.and_then(|oid| readable(oid, &bytes)).or_else(|| {
                let shown = Reader(&bytes).bytes(MAX_VALUE_BYTES / 2);
                Some(format!("\\x{}{}", hex::encode(shown), if shown.len() < bytes.len() { "…" } else { "" }))
            }),
        }
    }
}

fn readable(type_oid: u32, bytes: &[u8]) -> Option<String> {
    Some(match (type_oid, bytes) {
        (BOOL, [byte]) => (*byte != 0).to_string(),
        (INT2, _) => i16::from_be_bytes(bytes.try_into().ok()?).to_string(),
        (INT4, _) => i32::from_be_bytes(bytes.try_into().ok()?).to_string(),
        (INT8, _) => i64::from_be_bytes(bytes.try_into().ok()?).to_string(),
        (FLOAT4, _) => format!("{:?}", f32::from_be_bytes(bytes.try_into().ok()?)),
        (FLOAT8, _) => format!("{:?}", f64::from_be_bytes(bytes.try_into().ok()?)),
        (TEXT | VARCHAR | BPCHAR | NAME | JSON, text) | (JSONB, [1, text @ ..]) => cut(text, MAX_VALUE_BYTES),
        (UUID, _) if bytes.len() == 16 => {
            [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-")
        }
        _ => return None,
    })
}
