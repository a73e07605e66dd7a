//! One session: its transactions, with a glimpse of the selected one's rows.

mod view;

use std::collections::{HashMap, HashSet};

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::id::{SessionId, Xid};
use recant_shared::session::{Action, TableChanges, Target, Transaction, Writer};
use recant_shared::text::counted;

use super::rows::first_table;
use super::{Document, Effect, Filter, Route, Screen, on_session, why_no_undo};
use crate::sessions::rows::{self, RowChange, Window};
use crate::sessions::tools::{self, Exchanges, ToolUse};
use crate::sessions::words::{self, Notice};
use crate::sessions::{Detail, Statements};
use crate::store::{self, Cached, Found, Member, Store, ToolEntry, Undone};
use crate::ui::keys::{Command, Keymap, Place};
use crate::ui::{Cursor, Size};

pub struct Session {
    detail: Detail,
    notices: Vec<Notice>,
    items: Vec<Item>,
    /// Runs that are unfolded, by their first transaction.
    unfolded: HashSet<Xid>,
    marked: HashSet<Xid>,
    /// The transactions that match the filter, if there is one.
    matching: Option<HashSet<Xid>>,
    /// The last column of the transactions in view.
    gists: HashMap<Xid, String>,
    glimpse: Option<Glimpse>,
    /// The selected tool call, in full.
    tool_glimpse: Option<ToolUse>,
    cursor: Cursor,
    filter: Filter,
    keys: Keys,
}

/// Those that its text points at, as this user has them.
struct Keys {
    calls: String,
    info: String,
    open: String,
    statements: String,
}

/// A line of the list. Numbers are indexes into the session's members.
enum Item {
    One(usize),
    /// Neighbouring transactions by other writers.
    Run(Vec<usize>),
    InRun(usize),
    /// An index into its tool calls instead.
    Tool(usize),
}

struct Glimpse {
    transaction: Transaction,
    /// The index of the table whose rows are shown.
    table: usize,
    rows: Cached<Vec<RowChange>>,
    findings: Vec<Found>,
}

impl Item {
    fn members(&self) -> &[usize] {
        match self {
            Self::One(index) | Self::InRun(index) => std::slice::from_ref(index),
            Self::Run(indexes) => indexes,
            Self::Tool(_) => &[],
        }
    }

    fn is_run(&self) -> bool {
        matches!(self, Self::Run(_))
    }
}

impl Session {
    pub fn open(store: &Store, id: SessionId, keymap: &Keymap) -> store::Result<Self> {
        let [calls, info, open, statements] =
            [Command::Calls, Command::Info, Command::Open, Command::Statements]
                .map(|command| keymap.first_key(command).to_owned());
        let detail = Detail::load(store, id)?;
        let mut screen = Self {
            notices: words::notices(&detail),
            detail,
            items: vec![],
            unfolded: HashSet::new(),
            marked: HashSet::new(),
            matching: None,
            gists: HashMap::new(),
            glimpse: None,
            tool_glimpse: None,
            cursor: Cursor::default(),
            filter: Filter::default(),
            keys: Keys { calls, info, open, statements },
        };
        // Start on the agent's first transaction with the worst verdict.
        let agents = screen.detail.members.iter().filter(|member| member.writer == Writer::Agent);
        screen.arrange(agents.rev().max_by_key(|member| member.verdict).map(|member| (member.xid, false)));
        Ok(screen)
    }

    /// The selected line, if it has transactions.
    fn item(&self) -> Option<&Item> {
        self.items.get(self.cursor.index).filter(|item| !item.members().is_empty())
    }

    fn tool_call(&self, line: usize) -> Option<&ToolEntry> {
        let Item::Tool(index) = self.items.get(line)? else { return None };
        self.detail.tool_calls.get(*index)
    }

    /// The selected transaction, unless a run is selected.
    fn member(&self) -> Option<&Member> {
        self.item().filter(|item| !item.is_run()).map(|item| &self.detail.members[item.members()[0]])
    }

    /// Names the selection in a way that outlives a reload.
    fn anchor(&self) -> Option<(Xid, bool)> {
        self.item().map(|item| (self.detail.members[item.members()[0]].xid, item.is_run()))
    }

    fn arrange(&mut self, anchor: Option<(Xid, bool)>) {
        let members = &self.detail.members;
        self.items.clear();
        let calls = self.detail.tool_calls.iter().enumerate();
        let mut calls = calls
            .filter(|(_, call)| self.filter.matches(&format!("tool {}", tools::gist(&call.record))))
            .peekable();
        for run in
            self.detail.runs(|member| self.matching.as_ref().is_none_or(|xids| xids.contains(&member.xid)))
        {
            while let Some((index, _)) =
                calls.next_if(|(_, call)| call.record.at <= members[run[0]].committed_at)
            {
                self.items.push(Item::Tool(index));
            }
            if let [only] = run[..] {
                self.items.push(Item::One(only));
                continue;
            }
            let inside = if self.unfolded.contains(&members[run[0]].xid) { run.clone() } else { vec![] };
            self.items.push(Item::Run(run));
            self.items.extend(inside.into_iter().map(Item::InRun));
        }
        self.items.extend(calls.map(|(index, _)| Item::Tool(index)));
        let holds = |item: &Item| {
            item.members().iter().any(|&index| Some(members[index].xid) == anchor.map(|(xid, _)| xid))
        };
        // An unfolded run and a line inside it both hold the transaction; the run comes first.
        let place = match anchor {
            Some((_, true)) => self.items.iter().position(holds),
            _ => self.items.iter().rposition(holds),
        };
        self.cursor.index = place.unwrap_or(0);
    }

    fn search(&self, store: &Store) -> store::Result<HashSet<Xid>> {
        let (detail, filter) = (&self.detail, &self.filter);
        let mut found = Statements::new(store).search(detail.summary.pass, &filter.needle())?;
        for (relation, _) in detail.tables.iter().filter(|(_, name)| filter.matches(&name.to_string())) {
            found.extend(store.writers_of(detail.summary.id, *relation)?);
        }
        let matches = |member: &&Member| {
            let (writer, role) =
                (words::writer([*member].into_iter()), member.role.as_deref().unwrap_or_default());
            let application = member.application.as_deref().unwrap_or_default();
            found.contains(&member.xid)
                || filter.matches(&format!("{} {writer} {role} {application}", member.xid))
        };
        Ok(detail.members.iter().filter(matches).map(|member| member.xid).collect())
    }

    fn load_gists(&mut self, store: &Store) -> store::Result<()> {
        let (mut statements, mut held) = (Statements::new(store), std::mem::take(&mut self.gists));
        for item in self.items[self.cursor.visible(self.items.len())].iter().filter(|item| !item.is_run()) {
            let Some(member) = item.members().first().map(|&index| &self.detail.members[index]) else {
                continue;
            };
            if let Some(gist) = held.remove(&member.xid) {
                self.gists.insert(member.xid, gist);
                continue;
            }
            let transaction = store.transaction(member.position)?;
            let places = store.account(self.detail.summary.pass, &transaction)?.1;
            let first = places.first().map(|&place| statements.get(place)).transpose()?.flatten();
            let gist = match (first, places.len()) {
                (Some(statement), 1) => words::gist(&statement.sql),
                (Some(statement), count) => format!("(1 of {count}) {}", words::gist(&statement.sql)),
                (None, _)
                    if let Some((_, change)) =
                        transaction.schema.as_ref().and_then(|work| work.gravest()) =>
                {
                    change.to_string()
                }
                (None, _) => transaction
                    .tables
                    .iter()
                    .map(|table| table.table.to_string())
                    .collect::<Vec<_>>()
                    .join(", "),
            };
            self.gists.insert(member.xid, gist);
        }
        Ok(())
    }

    fn load_glimpse(&mut self, store: &Store) -> store::Result<()> {
        let held = self.glimpse.take();
        let Some(member) = self.member() else { return Ok(()) };
        let findings = store.findings(self.detail.summary.id, member.position)?;
        self.glimpse = Some(match held {
            Some(held) if held.transaction.xid == member.xid => Glimpse { findings, ..held },
            _ => {
                let transaction = store.transaction(member.position)?;
                let table = first_table(&transaction, &self.detail.expected);
                let relation = transaction.tables.get(table).map(|table| table.relation);
                let rows = rows::read(
                    store,
                    &transaction,
                    Window { relation, value_bytes: 400 },
                    0..view::GLIMPSE_ROWS,
                )?;
                Glimpse { transaction, table, rows, findings }
            }
        });
        Ok(())
    }

    fn side_effect(&self) -> Option<&TableChanges> {
        let glimpse = self.glimpse.as_ref()?;
        glimpse.transaction.tables.get(glimpse.table).filter(|table| table.side_effect)
    }

    /// The marked transactions, or else those on the selected line.
    fn chosen(&self) -> Vec<usize> {
        if self.marked.is_empty() {
            return self.item().map(|item| item.members().to_vec()).unwrap_or_default();
        }
        self.indexes_where(|member| self.marked.contains(&member.xid))
    }

    fn indexes_where(&self, keep: impl Fn(&Member) -> bool) -> Vec<usize> {
        (0..self.detail.members.len()).filter(|&index| keep(&self.detail.members[index])).collect()
    }

    /// Leaving out wins in a mixed set: it is the choice that makes an undo do less.
    fn would_leave_out(&self, indexes: &[usize]) -> bool {
        indexes.iter().any(|&index| !self.detail.is_left_out(index))
    }

    fn toggle(&mut self, indexes: &[usize]) -> Effect {
        self.marked.clear();
        let targets = indexes
            .iter()
            .map(|&index| Target::Transaction { xid: self.detail.members[index].xid })
            .collect();
        self.decide(if self.would_leave_out(indexes) {
            Action::LeaveOut { targets }
        } else {
            Action::PutBack { targets }
        })
    }

    fn decide(&self, action: Action) -> Effect {
        let said = words::action(&action, &self.detail);
        Effect::Decide { session: self.detail.summary.id, action, seen: self.detail.seen, said }
    }

    fn mark(&mut self, indexes: &[usize]) {
        let xids = indexes.iter().map(|&index| self.detail.members[index].xid);
        if xids.clone().all(|xid| self.marked.contains(&xid)) {
            xids.for_each(|xid| _ = self.marked.remove(&xid));
        } else {
            self.marked.extend(xids);
        }
    }
}

impl Screen for Session {
    fn place(&self) -> Place {
        Place::Session
    }

    fn title(&self) -> String {
        let summary = &self.detail.summary;
        format!("{}  {} on {}", summary.id.short(), summary.agent, summary.database)
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        let (anchor, call) = (self.anchor(), self.tool_call(self.cursor.index).map(|call| call.record.id));
        if stale {
            self.detail = Detail::load(store, self.detail.summary.id)?;
            (self.notices, self.glimpse) = (words::notices(&self.detail), None);
            self.gists.clear();
            self.arrange(anchor);
        }
        if self.filter.take_change() || (stale && self.matching.is_some()) {
            self.matching = (!self.filter.text.is_empty()).then(|| self.search(store)).transpose()?;
            self.arrange(anchor);
            let calls = self.items.iter().filter(|item| matches!(item, Item::Tool(_))).count();
            let all = self.detail.members.len() + self.detail.tool_calls.len();
            self.filter.count = self.matching.as_ref().map(|xids| (xids.len() + calls, all));
        }
        let is_at = |line: &usize| self.tool_call(*line).map(|call| call.record.id) == call;
        if let Some(line) =
            call.and_then(|_| [self.cursor.index].into_iter().chain(0..self.items.len()).find(is_at))
        {
            self.cursor.index = line;
        }
        self.cursor.fit(self.items.len(), self.list_height(size));
        self.load_gists(store)?;
        self.tool_glimpse =
            self.tool_call(self.cursor.index).map(|call| Exchanges::new(store).read(call)).transpose()?;
        self.load_glimpse(store)
    }

    fn view(&self, size: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        self.lines(size, zone)
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        let session = self.detail.summary.id;
        self.cursor.go(command, self.items.len());
        match command {
            Command::Open if let Some(call) = self.tool_call(self.cursor.index) => {
                return Some(Effect::Open(Route::Text(Document::ToolCall(call.clone().into()))));
            }
            Command::Open => match self.anchor()? {
                (xid, true) => {
                    if !self.unfolded.remove(&xid) {
                        self.unfolded.insert(xid);
                    }
                    self.arrange(Some((xid, true)));
                }
                _ if self.member()?.rows == 0 => return self.update(Command::Statements),
                _ => return Some(Effect::Open(Route::Rows { session, member: self.member()?.clone() })),
            },
            Command::Toggle => return Some(self.toggle(&self.chosen())),
            Command::ToggleWriter => {
                let like = &self.detail.members[self.item()?.members()[0]];
                let indexes = self.indexes_where(|member| words::identity(member) == words::identity(like));
                return Some(self.toggle(&indexes));
            }
            Command::ToggleConnection => {
                let like = self.member()?;
                let indexes = self.indexes_where(|member| {
                    (member.writer, member.connection) == (like.writer, like.connection)
                });
                return Some(self.toggle(&indexes));
            }
            Command::Mark => {
                let indexes = self.item()?.members().to_vec();
                self.mark(&indexes);
                self.cursor.go(Command::Down, self.items.len());
            }
            Command::MarkAll => {
                self.mark(&self.items.iter().flat_map(Item::members).copied().collect::<Vec<_>>())
            }
            Command::Expect => {
                let relation = self.side_effect()?.relation;
                return Some(self.decide(Action::Expect {
                    relation,
                    expected: !self.detail.expected.contains(&relation),
                }));
            }
            Command::Statements => {
                return Some(Effect::Open(Route::Text(Document::Statements {
                    session,
                    member: self.member()?.clone(),
                })));
            }
            Command::DiscardRejected => return Some(Effect::DiscardRejected(session)),
            Command::Back if self.marked.is_empty() => return Some(Effect::Close),
            Command::Back => self.marked.clear(),
            _ => return on_session(command, &self.detail.summary, self.detail.seen),
        }
        None
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        use Command::*;
        let (summary, member) = (&self.detail.summary, self.member());
        let mixed = |item: &Item| {
            let mut writers =
                item.members().iter().map(|&index| words::identity(&self.detail.members[index]));
            writers.next().is_some_and(|first| writers.any(|other| other != first))
        };
        let (refused, why) = match command {
            Undo if why_no_undo(summary).is_some() => return why_no_undo(summary),
            Undo => (
                self.detail.covered_rows() == 0 && !self.detail.covers_any_ddl(),
                "No line has an [x], so there is nothing to undo.",
            ),
            DiscardRejected => (summary.rejected == 0, "The server has rejected nothing here."),
            Open | MarkAll if self.tool_call(self.cursor.index).is_some() => return None,
            Toggle if !self.marked.is_empty() => return None,
            Open | Toggle | ToggleWriter | ToggleConnection | Mark | MarkAll | Statements
                if self.item().is_none() =>
            {
                (true, "There is no transaction to act on.")
            }
            ToggleWriter => {
                (self.item().is_some_and(mixed), "These have several writers. Open them and pick one.")
            }
            ToggleConnection | Statements if member.is_none() => {
                (true, "Open these and pick one transaction.")
            }
            ToggleConnection => (member?.connection.is_none(), "Its connection is not known."),
            Statements => (
                member?.writer != Writer::Agent && !member?.is_ddl,
                "Only the agent's statements are recorded.",
            ),
            Expect => (self.side_effect().is_none(), "There is no side effect in view."),
            _ => return None,
        };
        refused.then_some(why)
    }

    fn label(&self, command: Command) -> Option<String> {
        Some(match command {
            Command::Toggle => {
                let verb = if self.item().is_none() || self.would_leave_out(&self.chosen()) {
                    "leave out"
                } else {
                    "put back"
                };
                if self.marked.is_empty() {
                    verb.to_owned()
                } else {
                    format!("{verb} {} marked", self.marked.len())
                }
            }
            // After an undo, only the server can count what is left.
            Command::Undo if self.detail.summary.undone == Undone::No => {
                match (self.detail.covered_rows(), self.detail.covers_any_ddl()) {
                    (0, true) => "undo schema".to_owned(),
                    (rows, true) => format!("undo schema, {}", counted(rows, "row")),
                    (rows, false) => format!("undo {}", counted(rows, "row")),
                }
            }
            Command::Open if self.member().is_some_and(|member| member.rows > 0) => "rows".to_owned(),
            _ => return None,
        })
    }

    fn session(&self) -> Option<SessionId> {
        Some(self.detail.summary.id)
    }

    fn agent(&self) -> Option<&str> {
        super::agent_of(&self.detail.summary)
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }
}
