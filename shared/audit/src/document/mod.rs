//! What answers and reports are laid out as, once, for every format. Its text is only ever text: each
//! format escapes all of it.

mod html;
mod markdown;
mod plain;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::grouped;

pub use self::plain::{Tone, lines};
use crate::status::Status;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub title: String,
    pub logo: Option<Logo>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    Heading(String),
    /// A heading that a [`Cell::Link`] can lead to, with what belongs to it.
    Question {
        id: String,
        text: String,
        status: Status,
        body: Vec<Block>,
    },
    Paragraph(String),
    Aside(String),
    List(Vec<String>),
    /// One of Recant's own, with no user's text in it.
    Command(String),
    Table {
        heading: &'static [&'static str],
        rows: Vec<Vec<Cell>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    Text(String),
    Number(u64),
    /// A number, and the greatest in its column.
    Bar(u64, u64),
    Status(Status),
    Link {
        id: String,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logo {
    data_url: String,
}

impl Block {
    /// Nothing without a row.
    pub(crate) fn table(
        heading: &'static [&'static str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Option<Self> {
        let rows = Vec::from_iter(rows);
        (!rows.is_empty()).then_some(Self::Table { heading, rows })
    }
}

impl Cell {
    fn text(&self) -> String {
        match self {
            Self::Text(text) | Self::Link { text, .. } => text.clone(),
            Self::Number(number) | Self::Bar(number, _) => grouped(*number),
            Self::Status(status) => status.to_string(),
        }
    }
}

impl Logo {
    pub const MOST_BYTES: usize = 512 << 10;

    /// A browser runs no script in an SVG that it shows as an image, and fetches nothing for it.
    pub fn new(image: &[u8]) -> Result<Self, Problem> {
        let kind = match image {
            _ if image.len() > Self::MOST_BYTES => None,
            [0x89, b'P', b'N', b'G', ..] => Some("png"),
            [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
            _ => str::from_utf8(image).is_ok_and(|text| text.contains("<svg")).then_some("svg+xml"),
        };
        let refusal = || {
            let most = Self::MOST_BYTES >> 10;
            Problem::new(
                Code::InvalidInput,
                format!("A logo is a PNG, JPEG or SVG image of at most {most} KB."),
            )
        };
        Ok(Self {
            data_url: format!(
                "data:image/{};base64,{}",
                kind.ok_or_else(refusal)?,
                BASE64_STANDARD.encode(image)
            ),
        })
    }
}

/// Whether the cells of a column are set against its right edge.
fn is_numeric(rows: &[Vec<Cell>], column: usize) -> bool {
    matches!(rows.first().and_then(|row| row.get(column)), Some(Cell::Number(_) | Cell::Bar(..)))
}

/// `9 March 2026 14:02 UTC`.
pub(crate) fn moment(at: Timestamp) -> String {
    at.strftime("%-d %B %Y %H:%M UTC").to_string()
}

/// `9 March 2026`, in UTC.
pub(crate) fn day(at: Timestamp) -> String {
    at.strftime("%-d %B %Y").to_string()
}
