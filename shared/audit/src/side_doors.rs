//! How much of a period each database was watched, and who wrote to it without the gateway.

use recant_shared::text::counted;
use serde::{Deserialize, Serialize};

use crate::books::{Books, Figure, Figures, Outsider};
use crate::calendar::Period;
use crate::document::{Block, Cell};
use crate::names::Glossary;

const WRITERS_LISTED: usize = 20;
/// A standing session takes a moment to open.
const WHOLE_PER_MILLE: u64 = 990;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideDoors {
    pub database: String,
    /// Of the time in the period for which it had been added. Rounded down.
    pub watched_per_mille: u64,
    pub was_ever_watched: bool,
    pub has_unseen_tables: bool,
    pub undeclared_writers: u64,
    /// The undeclared ones first, and then the busiest.
    pub writers: Vec<Writer>,
    pub writers_not_listed: u64,
    /// The position of the one that added it.
    pub record: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    /// Both are null for transactions that had no stamp.
    pub role: Option<String>,
    pub application: Option<String>,
    pub transactions: u64,
    pub rows: u64,
    pub declared: bool,
    /// The position of its last transaction.
    pub record: Option<u64>,
}

impl SideDoors {
    pub fn of_each(books: &Books, period: Period, figures: &Figures, names: &Glossary) -> Vec<Self> {
        let mut all = Vec::new();
        for (&id, database) in &books.setup.databases {
            let present = Period { from: database.at, to: database.it.removed_at.unwrap_or(period.to) };
            if present.from > period.to || present.to < period.from {
                continue;
            }
            let (present, declared) = (present.within(period), |one| books.setup.declaration(one).is_some());
            let mut outsiders = figures.by(|figure| match figure {
                Figure::Bypasses(outsider) if outsider.database == id => Some(outsider),
                _ => None,
            });
            outsiders.sort_by_key(|(outsider, _)| declared(*outsider));
            let writers = outsiders.iter().take(WRITERS_LISTED).map(|&(outsider, count)| {
                let Outsider { role_and_application: stamp, .. } = outsider;
                Writer {
                    role: stamp.map(|(role, _)| names.spell("role", role)),
                    application: stamp.map(|(_, application)| names.spell("application", application)),
                    transactions: count.number,
                    rows: figures.of(Figure::BypassedRows(outsider)).number,
                    declared: declared(outsider),
                    record: count.position,
                }
            });
            let watched = books.sessions.watched(id, present);
            all.push(Self {
                database: names.spell("database", database.it.name),
                watched_per_mille: watched * 1000 / present.milliseconds().max(1),
                was_ever_watched: watched > 0,
                has_unseen_tables: figures.of(Figure::Uncovered(id)).number > 0,
                undeclared_writers: outsiders.iter().filter(|(outsider, _)| !declared(*outsider)).count()
                    as u64,
                writers: writers.collect(),
                writers_not_listed: outsiders.len().saturating_sub(WRITERS_LISTED) as u64,
                record: database.position,
            });
        }
        all.sort_by_key(|doors| doors.record);
        all
    }

    pub fn is_wholly_watched(&self) -> bool {
        self.watched_per_mille >= WHOLE_PER_MILLE && !self.has_unseen_tables
    }

    /// `shop was watched for 12.5% of the time.`
    pub fn coverage(&self) -> String {
        let share = match self.watched_per_mille {
            0 if self.was_ever_watched => "under 0.1".to_owned(),
            share => format!("{}.{}", share / 10, share % 10),
        };
        let unseen = if self.has_unseen_tables { ", and some of its tables could not be seen" } else { "" };
        format!("{} was watched for {share}% of the time{unseen}.", self.database)
    }

    pub fn blocks(all: &[Self]) -> Vec<Block> {
        let mut blocks = vec![Block::Heading("Side doors".into())];
        for doors in all {
            let seen = if doors.writers.is_empty() { "No write was seen to" } else { "These were seen to" };
            blocks.push(Block::Paragraph(format!("{} {seen} bypass the gateway.", doors.coverage())));
            let rows = doors.writers.iter().map(|writer| {
                vec![
                    Cell::Text(writer.role.clone().unwrap_or_else(|| "(no stamp)".to_owned())),
                    Cell::Text(writer.application.clone().unwrap_or_default()),
                    Cell::Number(writer.transactions),
                    Cell::Number(writer.rows),
                    Cell::Text(if writer.declared { "yes" } else { "NO" }.to_owned()),
                ]
            });
            blocks.extend(Block::table(&["Role", "Application", "Transactions", "Rows", "Declared"], rows));
            if doors.writers_not_listed > 0 {
                blocks.push(Block::Paragraph(format!(
                    "Not listed: {}.",
                    counted(doors.writers_not_listed, "writer")
                )));
            }
        }
        if all.is_empty() {
            blocks.push(Block::Paragraph("No database was connected.".into()));
        }
        blocks
    }
}
