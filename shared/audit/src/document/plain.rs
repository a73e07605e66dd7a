//! Lines for a terminal or a mail. Tables fit in 78 columns; paragraphs are left for the reader to wrap.

use recant_shared::text::Shown;

use super::{Block, Cell, Document, is_numeric};

const WIDTH: usize = 78;
const GUTTER: usize = 2;
const BAR: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Quiet,
}

impl Document {
    pub fn lines(&self) -> Vec<(String, Tone)> {
        [vec![(self.title.clone(), Tone::Strong)], lines(&self.blocks)].concat()
    }

    pub fn plain(&self) -> String {
        self.lines().into_iter().map(|(line, _)| line + "\n").collect()
    }
}

pub fn lines(blocks: &[Block]) -> Vec<(String, Tone)> {
    let of_block = |block: &Block| match block {
        Block::Heading(text) => vec![(String::new(), Tone::Plain), (text.clone(), Tone::Strong)],
        Block::Question { text, status, body, .. } => {
            [vec![(text.clone(), Tone::Strong), (format!("Status: {status}"), Tone::Strong)], lines(body)]
                .concat()
        }
        Block::Paragraph(text) => vec![(text.clone(), Tone::Plain)],
        Block::Aside(text) => vec![(text.clone(), Tone::Quiet)],
        Block::List(items) => items.iter().map(|item| (format!("  {item}"), Tone::Plain)).collect(),
        Block::Command(command) => vec![(format!("  {command}"), Tone::Strong)],
        Block::Table { heading, rows } => table(heading, rows),
    };
    blocks.iter().flat_map(of_block).collect()
}

fn table(heading: &[&str], rows: &[Vec<Cell>]) -> Vec<(String, Tone)> {
    let top = heading.iter().map(|name| Shown::line(name)).collect();
    let all: Vec<Vec<Shown>> =
        [top].into_iter().chain(rows.iter().map(|row| row.iter().map(shown).collect())).collect();
    let mut widths: Vec<usize> = (0..heading.len())
        .map(|column| all.iter().map(|row| row[column].width()).max().unwrap_or(0))
        .collect();
    // Only text is cut, since part of a number misleads.
    for _ in WIDTH..widths.iter().map(|width| width + GUTTER).sum() {
        let texts = widths.iter_mut().enumerate().filter(|(column, _)| !is_numeric(rows, *column));
        texts.map(|(_, width)| width).max().into_iter().for_each(|widest| *widest = widest.saturating_sub(1));
    }
    let line = |row: Vec<Shown>| {
        let cells =
            row.into_iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                match is_numeric(rows, column) {
                    true => format!("{:GUTTER$}{:>width$}", "", cell.as_str()),
                    false => format!("{:GUTTER$}{:width$}", "", cell.fit(width)),
                }
            });
        String::from_iter(cells).trim_end().to_owned()
    };
    all.into_iter().map(line).zip([Tone::Quiet].into_iter().chain(std::iter::repeat(Tone::Plain))).collect()
}

fn shown(cell: &Cell) -> Shown {
    let Cell::Bar(number, most) = *cell else { return Shown::line(&cell.text()) };
    let filled = number.saturating_mul(BAR).div_ceil(most.max(1)).min(BAR) as usize;
    Shown::line(&format!("{} {}{}", cell.text(), "█".repeat(filled), "·".repeat(BAR as usize - filled)))
}
