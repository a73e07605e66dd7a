//! One transaction's rows, before and after, a table at a time. Only the rows in view are held.

mod view;

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::id::{Digest, RelationId, SessionId};
use recant_shared::session::{Action, Selection, TableChanges, Target, Transaction, Writer};
use recant_shared::text::counted;
pub(super) use view::table_line;

use super::{Document, Effect, Filter, Reply, Route, Screen, why_no_undo};
use crate::sessions::rows::{self, RowChange, Search, Window};
use crate::store::{self, Cached, Member, Store, Summary};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, Size};

const VALUE_BYTES: usize = 2048;
const MAX_MARKED: usize = 50_000;

pub struct Rows {
    summary: Summary,
    member: Member,
    transaction: Transaction,
    selection: Selection,
    expected: BTreeSet<RelationId>,
    seen: u64,
    /// An index into the transaction's tables.
    table: usize,
    /// For the filter, if there is one.
    search: Option<Search>,
    last_step: Option<Cached<()>>,
    /// The rows in view, and their places in the table.
    page: (Vec<u64>, Cached<Vec<RowChange>>),
    fetch_failed: Option<String>,
    /// By their numbers within the transaction.
    marked: BTreeSet<u64>,
    cursor: Cursor,
    filter: Filter,
}

/// The table most worth a look: a side effect that nobody expects, any other, or else the first.
pub(super) fn first_table(transaction: &Transaction, expected: &BTreeSet<RelationId>) -> usize {
    let side_effects = transaction.tables.iter().enumerate().filter(|(_, table)| table.side_effect);
    side_effects.min_by_key(|(_, table)| expected.contains(&table.relation)).map_or(0, |(index, _)| index)
}

impl Rows {
    pub fn open(store: &Store, session: SessionId, member: Member) -> store::Result<Self> {
        let (summary, transaction) = (store.summary(session)?, store.transaction(member.position)?);
        let expected = store.expected(summary.database_id)?;
        Ok(Self {
            table: first_table(&transaction, &expected),
            summary,
            member,
            transaction,
            selection: Selection::default(),
            expected,
            seen: 0,
            search: None,
            last_step: None,
            page: (vec![], Cached::Here(vec![])),
            fetch_failed: None,
            marked: BTreeSet::new(),
            cursor: Cursor::default(),
            filter: Filter::default(),
        })
    }

    fn changes(&self) -> Option<&TableChanges> {
        self.transaction.tables.get(self.table)
    }

    fn relation(&self) -> Option<RelationId> {
        self.changes().map(|table| table.relation)
    }

    fn total(&self) -> u64 {
        rows::count(&self.transaction, self.relation())
    }

    fn length(&self) -> usize {
        self.search.as_ref().map_or(self.total() as usize, |search| search.found.len())
    }

    fn offset(&self, index: usize) -> Option<u64> {
        self.search.as_ref().map_or(Some(index as u64), |search| Some(search.found.get(index)?.offset))
    }

    fn row(&self) -> Option<&RowChange> {
        let (offsets, Cached::Here(rows)) = &self.page else { return None };
        rows.get(offsets.iter().position(|&offset| Some(offset) == self.offset(self.cursor.index))?)
    }

    fn includes(&self, change: u64) -> bool {
        let Member { xid, writer, .. } = self.member;
        self.relation().is_some_and(|relation| self.selection.includes_row(xid, writer, relation, change))
    }

    /// The marked rows, or else the selected one.
    fn chosen(&self) -> Vec<u64> {
        match self.row() {
            Some(row) if self.marked.is_empty() => vec![row.number],
            _ => self.marked.iter().copied().collect(),
        }
    }

    fn toggle(&self, included: bool, targets: Vec<Target>, what: &str) -> Effect {
        if included {
            self.decide(Action::LeaveOut { targets }, format!("left out {what}"))
        } else {
            self.decide(Action::PutBack { targets }, format!("put back {what}"))
        }
    }

    fn decide(&self, action: Action, said: String) -> Effect {
        Effect::Decide { session: self.summary.id, action, seen: self.seen, said }
    }

    fn show_table(&mut self, table: usize) {
        self.table = table % self.transaction.tables.len();
        (self.search, self.page) = (None, (vec![], Cached::Here(vec![])));
        (self.cursor, self.filter) = Default::default();
        self.marked.clear();
    }

    fn is_searching(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.searched < self.total())
    }

    fn apply_filter(&mut self, store: &Store) -> store::Result<()> {
        if self.filter.take_change() {
            let selected = self.offset(self.cursor.index).unwrap_or(0);
            self.search = (!self.filter.text.is_empty()).then(|| Search::new(self.filter.needle()));
            self.cursor.index = if self.search.is_some() { 0 } else { selected as usize };
            (self.page, self.last_step) = ((vec![], Cached::Here(vec![])), None);
        }
        let (relation, searching) = (self.relation(), self.is_searching());
        if let Some(search) = self.search.as_mut().filter(|_| searching) {
            // After a failed step, the screen is not busy.
            self.last_step = None;
            let step = search.step(store, &self.transaction, relation)?;
            if search.found.is_empty() {
                self.page.1 = step.clone().map(|()| vec![]);
            }
            self.last_step = Some(step);
        }
        self.filter.count = (!self.is_searching()).then(|| (self.length(), self.total() as usize));
        Ok(())
    }
}

impl Screen for Rows {
    fn place(&self) -> Place {
        Place::Rows
    }

    fn title(&self) -> String {
        format!("{}  Rows", self.summary.id.short())
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if stale {
            let id = self.summary.id;
            (self.summary, self.selection, self.expected, self.seen) = store.snapshot(|| {
                let expected = store.expected(self.summary.database_id)?;
                Ok((store.summary(id)?, store.reviews(id)?.selection(), expected, store.status()?.entries))
            })?;
        }
        self.apply_filter(store)?;
        self.cursor.fit(self.length(), self.list_height(size));
        let offsets: Vec<u64> =
            self.cursor.visible(self.length()).filter_map(|index| self.offset(index)).collect();
        if !offsets.is_empty() && (offsets != self.page.0 || matches!(self.page.1, Cached::Missing(_))) {
            let window = Window { relation: self.relation(), value_bytes: VALUE_BYTES };
            let rows = rows::read(store, &self.transaction, window, offsets.iter().copied())?;
            self.page = (offsets, rows);
        }
        Ok(())
    }

    fn view(&self, size: Size, _: &TimeZone) -> Vec<Line<'static>> {
        self.lines(size)
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.length());
        let (session, Member { xid, writer, position, .. }) = (self.summary.id, self.member.clone());
        let name = self.changes().map(|changes| changes.table.to_string()).unwrap_or_default();
        match command {
            Command::Next => self.show_table(self.table + 1),
            Command::Previous => self.show_table(self.table + self.transaction.tables.len() - 1),
            Command::Open => {
                return Some(Effect::Open(Route::Text(Document::Row {
                    position,
                    number: self.row()?.number,
                })));
            }
            Command::Toggle => {
                let (chosen, relation) = (self.chosen(), self.relation()?);
                self.marked.clear();
                let targets = chosen.iter().map(|&change| Target::Row { xid, relation, change }).collect();
                let included = chosen.iter().any(|&change| self.includes(change));
                return Some(self.toggle(included, targets, &counted(chosen.len() as u64, "row")));
            }
            Command::ToggleTable => {
                let relation = self.relation()?;
                let included = self.selection.includes_table(xid, writer, relation);
                let what = format!("{name} in this transaction");
                return Some(self.toggle(included, vec![Target::TransactionTable { xid, relation }], &what));
            }
            Command::ToggleTableEverywhere => {
                let target = Target::Table { relation: self.relation()? };
                let included = self.selection.choice(target).is_none_or(|choice| choice.included);
                return Some(self.toggle(included, vec![target], &format!("{name} throughout the session")));
            }
            Command::Mark => {
                let number = self.row()?.number;
                if !self.marked.remove(&number) {
                    self.marked.insert(number);
                }
                self.cursor.go(Command::Down, self.length());
            }
            Command::MarkAll => {
                let all = self.search.as_ref()?.found.iter().map(|found| found.number).collect();
                self.marked =
                    if self.marked.is_superset(&all) { &self.marked - &all } else { &self.marked | &all };
            }
            Command::Expect => {
                let relation = self.relation()?;
                let expected = !self.expected.contains(&relation);
                let said = format!(
                    "marked side effects in {name} as {}expected",
                    if expected { "" } else { "not " }
                );
                return Some(self.decide(Action::Expect { relation, expected }, said));
            }
            Command::Statements => {
                return Some(Effect::Open(Route::Text(Document::Statements {
                    session,
                    member: self.member.clone(),
                })));
            }
            Command::Undo => return Some(Effect::Open(Route::Undo(session))),
            Command::Back if self.marked.is_empty() => return Some(Effect::Close),
            Command::Back => self.marked.clear(),
            _ => {}
        }
        None
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        use Command::*;
        let (refused, why) = match command {
            Undo => return why_no_undo(&self.summary),
            Next | Previous => {
                (self.transaction.tables.len() < 2, "No other table changed in this transaction.")
            }
            Toggle => (self.marked.is_empty() && self.row().is_none(), "There is no row to act on."),
            Open | Mark => (self.row().is_none(), "There is no row to act on."),
            MarkAll if self.is_searching() => (true, "Not every row has been searched yet."),
            MarkAll if self.search.is_none() => {
                (true, "Filter first. To take every row, leave out the table.")
            }
            MarkAll => (self.length() > MAX_MARKED, "More than 50,000 rows match. Narrow the filter."),
            ToggleTable | ToggleTableEverywhere => (self.changes().is_none(), "No table changed."),
            Expect => {
                (!self.changes().is_some_and(|table| table.side_effect), "This table is not a side effect.")
            }
            Statements => (self.member.writer != Writer::Agent, "Only the agent's statements are recorded."),
            _ => return None,
        };
        refused.then_some(why)
    }

    fn label(&self, command: Command) -> Option<String> {
        Some(match command {
            Command::Toggle => {
                let chosen = self.chosen();
                let included = chosen.is_empty() || chosen.iter().any(|&change| self.includes(change));
                let verb = if included { "leave out" } else { "put back" };
                if self.marked.is_empty() {
                    verb.to_owned()
                } else {
                    format!("{verb} {} marked", self.marked.len())
                }
            }
            Command::Open => "whole row".to_owned(),
            Command::Next if self.transaction.tables.len() < 2 => String::new(),
            Command::Next => "next table".to_owned(),
            Command::Undo => String::new(),
            Command::ToggleTable => "all of table".to_owned(),
            _ => return None,
        })
    }

    fn session(&self) -> Option<SessionId> {
        Some(self.summary.id)
    }

    fn agent(&self) -> Option<&str> {
        super::agent_of(&self.summary)
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }

    fn missing(&self) -> Option<Digest> {
        match (&self.page.1, &self.last_step) {
            (Cached::Missing(digest), _) | (_, Some(Cached::Missing(digest))) => Some(*digest),
            _ => None,
        }
    }

    fn is_busy(&self) -> bool {
        self.is_searching() && self.last_step == Some(Cached::Here(()))
    }

    fn hear(&mut self, reply: &Reply) {
        if let Reply::Chunk(digest, outcome) = reply
            && self.missing() == Some(*digest)
        {
            self.fetch_failed = outcome.as_ref().err().map(|problem| problem.message.clone());
        }
    }
}
