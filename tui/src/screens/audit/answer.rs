//! One answer in full, and the records behind it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_audit::document::lines;
use recant_audit::readiness::Answer;
use serde::Deserialize;
use serde_json::Value;

use super::drawn;
use crate::dates::time;
use crate::screens::{Document, Effect, Route, Screen};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, PLAIN, Row, Size, labelled_rule, rule};

/// The records have this much of the screen at most.
const MOST_ROWS_IN_TEN: usize = 3;

/// A record, made readable.
#[derive(Clone, Debug, PartialEq)]
pub struct Cited {
    position: u64,
    heading: Option<(Timestamp, String)>,
    text: String,
}

pub struct AnswerDetail {
    answer: Answer,
    records: Vec<Cited>,
    text: Vec<Line<'static>>,
    scroll: Cursor,
    cursor: Cursor,
}

#[derive(Deserialize)]
struct Heading {
    at: Timestamp,
    event: Kind,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

impl Cited {
    /// `names` has the text behind some of its commitments. A body that was cut is shown as it is.
    pub fn new(position: u64, body: &str, names: &BTreeMap<String, String>) -> Self {
        let heading =
            serde_json::from_str(body).ok().map(|Heading { at, event }| (at, event.kind.replace('_', " ")));
        let pretty = serde_json::from_str(body).map(|record| format!("{:#}", disclosed(record, names)));
        Self { position, heading, text: pretty.unwrap_or_else(|_| format!("{body}…")) }
    }

    fn stored(store: &Store, position: u64) -> store::Result<Option<Self>> {
        Ok(store.entries(position, 1)?.pop().map(|entry| {
            Self::new(
                position,
                &entry.body,
                &entry.names.into_iter().map(|name| (name.commitment(), name.text)).collect(),
            )
        }))
    }
}

/// Any kind of record is shown whole, so it is read as plain JSON.
fn disclosed(value: Value, names: &BTreeMap<String, String>) -> Value {
    match value {
        Value::String(text) => Value::String(names.get(&text).cloned().unwrap_or(text)),
        Value::Array(items) => items.into_iter().map(|item| disclosed(item, names)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, field)| (key, disclosed(field, names))).collect()
        }
        other => other,
    }
}

impl AnswerDetail {
    /// Without a pack's `records`, they are this machine's.
    pub fn open(store: &Store, answer: Answer, records: Option<Vec<Cited>>) -> store::Result<Self> {
        let stored = || {
            answer.records.iter().filter_map(|position| Cited::stored(store, *position).transpose()).collect()
        };
        let (records, (text, scroll, cursor)) = (records.map_or_else(stored, Ok)?, Default::default());
        Ok(Self { answer, records, text, scroll, cursor })
    }
}

impl Screen for AnswerDetail {
    fn place(&self) -> Place {
        Place::Answer
    }

    fn title(&self) -> String {
        format!("{}: {}", self.answer.topic, self.answer.id)
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.text = drawn(lines(&[self.answer.block()]), size.width);
        let room = size.height.saturating_sub(2);
        let rows =
            self.records.len().min(room.saturating_sub(self.text.len()).max(room * MOST_ROWS_IN_TEN / 10));
        self.cursor.fit(self.records.len(), rows);
        self.scroll.fit(self.text.len(), room.saturating_sub(rows));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let (visible, count) = (self.scroll.visible(self.text.len()), self.records.len());
        let top = if visible.len() < self.text.len() {
            labelled_rule(width, "page down for more")
        } else {
            rule(width)
        };
        let between = if count == 0 {
            "no record bears on it".to_owned()
        } else {
            format!("record {} of {count}", self.cursor.index + 1)
        };
        let records = self.cursor.visible(count).map(|index| {
            let (record, is_selected) = (&self.records[index], index == self.cursor.index);
            let heading =
                record.heading.as_ref().map(|(at, kind)| format!("{}  {kind}", time(*at, zone, "%F %T")));
            let row = Row::item(width, is_selected).right(&record.position.to_string(), 10, PLAIN).gap(2);
            row.text(heading.as_deref().unwrap_or("a long record"), PLAIN).end(is_selected)
        });
        [top]
            .into_iter()
            .chain(self.text[visible].iter().cloned())
            .chain([labelled_rule(width, &between)])
            .chain(records)
            .collect()
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        match command {
            Command::Back => return Some(Effect::Close),
            Command::Open => {
                let Cited { position, text, .. } = self.records.get(self.cursor.index)?;
                return Some(Effect::Open(Route::Text(Document::Given {
                    title: format!("Record {position}"),
                    text: text.clone(),
                })));
            }
            Command::PageUp | Command::PageDown => self.scroll.scroll(command, self.text.len()),
            _ => self.cursor.go(command, self.records.len()),
        }
        None
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Open)
            .then(|| if self.records.is_empty() { "" } else { "read the record" }.to_owned())
    }
}
