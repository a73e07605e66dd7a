//! Things to read in full: a wide row, statements, calls, or all that is known of a session.

use jiff::tz::TimeZone;
use ratatui::style::Style;
use recant_shared::id::SessionId;
use recant_shared::session::Action;
use recant_shared::text::{Shown, counted};

use crate::databases::bypasses;
use crate::sessions::calls::Sent;
use crate::sessions::rows::{self, Cell, Window};
use crate::sessions::tools::{self, Exchanges, ToolUse};
use crate::sessions::{Detail, Statements, calls, json_diff, schema, words};
use crate::store::{self, Cached, Member, Store, ToolEntry};
use crate::ui::{ALARM, CHANGED, PLAIN, QUIET, STRONG};

/// Past this much text, the reader is sent to the command that prints it all.
const MAX_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    /// A change, by its transaction's entry and its number there.
    Row {
        position: u64,
        number: u64,
    },
    Statements {
        session: SessionId,
        member: Member,
    },
    Calls(SessionId),
    ToolCall(Box<ToolEntry>),
    About(SessionId),
    Bypasses(TimeZone),
    /// Text that is at hand already.
    Given {
        title: String,
        text: String,
    },
}

#[derive(Default)]
pub struct Paragraphs {
    pub all: Vec<(String, Style)>,
    bytes: usize,
}

impl Paragraphs {
    fn add(&mut self, text: impl Into<String>, style: Style) {
        let mut text = text.into().replace("\r\n", "\n");
        text.truncate(text.floor_char_boundary(MAX_BYTES));
        self.bytes += text.len();
        self.all.push((text, style));
    }

    fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    fn refer_to(&mut self, command: &str) {
        if self.is_full() {
            self.add(format!("This is cut short. For all of it: recant session {command} --json"), ALARM);
        }
    }
}

impl Document {
    pub fn title(&self) -> String {
        match self {
            Self::Row { number, .. } => format!("Row {number}"),
            Self::Statements { member, .. } => format!("Statements of transaction {}", member.xid),
            Self::Calls(session) => format!("{}  Everything the agent sent", session.short()),
            Self::ToolCall(call) => format!("Tool call {}", call.record.id.short()),
            Self::About(session) => format!("{}  About", session.short()),
            Self::Bypasses(_) => "Writes that bypassed the gateway".to_owned(),
            Self::Given { title, .. } => title.clone(),
        }
    }

    pub fn read(&self, store: &Store) -> store::Result<Paragraphs> {
        let mut text = Paragraphs::default();
        match self {
            Self::Row { position, number } => row(store, *position, *number, &mut text)?,
            Self::Statements { session, member } => statements(store, *session, member, &mut text)?,
            Self::Calls(session) => all_calls(store, *session, &mut text)?,
            Self::ToolCall(call) => tool_call(&Exchanges::new(store).read(call)?, &mut text),
            Self::About(session) => about(&Detail::load(store, *session)?, &mut text),
            Self::Given { text: given, .. } => given.lines().for_each(|line| text.add(line, PLAIN)),
            Self::Bypasses(zone) => bypasses::table(&store.bypasses(None)?, zone)
                .into_iter()
                .for_each(|line| text.add(line, PLAIN)),
        }
        Ok(text)
    }
}

fn row(store: &Store, position: u64, number: u64, text: &mut Paragraphs) -> store::Result<()> {
    let window = Window { relation: None, value_bytes: MAX_BYTES };
    let Cached::Here(rows) = rows::read(store, &store.transaction(position)?, window, number..number + 1)?
    else {
        text.add("This row is no longer on this machine.", PLAIN);
        return Ok(());
    };
    for row in rows {
        text.add(format!("{}: {} in transaction {}\n", row.table, row.kind.past(), row.xid), STRONG);
        let width = |cell: &Cell| Shown::line(&cell.column).width();
        let columns = row.cells.iter().map(width).max().unwrap_or(0).min(30);
        for cell in &row.cells {
            // Line breaks are data here, so they are spelt out as well as followed.
            let spelt = |value| words::value(value).replace('\r', "\\r").replace('\n', "\\n\n");
            let padding = " ".repeat(columns.saturating_sub(width(cell)));
            let (name, now) = (format!("{}{padding}", Shown::line(&cell.column)), spelt(&cell.value));
            match &cell.was {
                Some(was) => {
                    let paths =
                        was.as_ref().zip(cell.value.as_ref()).map(|(was, now)| json_diff::lines(was, now));
                    for path in paths.into_iter().flatten() {
                        text.add(format!("{name}  {}", Shown::line(&path)), STRONG);
                    }
                    text.add(format!("{name}  was  {}\n{:columns$}  now  {now}", spelt(was), ""), CHANGED)
                }
                None => text.add(format!("{name}  {:3}  {now}", if cell.is_key { "key" } else { "" }), PLAIN),
            }
        }
    }
    text.refer_to("rows ID TX");
    Ok(())
}

fn statements(
    store: &Store,
    session: SessionId,
    member: &Member,
    text: &mut Paragraphs,
) -> store::Result<()> {
    let transaction = store.transaction(member.position)?;
    if let Some(work) = &transaction.schema {
        text.add(
            schema::lines(work).iter().map(|line| format!("{}\n", Shown::line(line))).collect::<String>(),
            STRONG,
        );
    }
    let places = store.account(store.summary(session)?.pass, &transaction)?.1;
    if places.is_empty() {
        text.add("No statements were recorded for this transaction.", PLAIN);
    }
    let mut statements = Statements::new(store);
    for place in places {
        if text.is_full() {
            break;
        }
        let Some(statement) = statements.get(place)? else {
            text.add(format!("{}\n", calls::UNAVAILABLE), QUIET);
            continue;
        };
        text.add(statement.sql.trim(), PLAIN);
        calls::particulars(statement).for_each(|line| text.add(line, CHANGED));
        text.add("", PLAIN);
    }
    text.refer_to(&format!("show {}", session.short()));
    Ok(())
}

fn all_calls(store: &Store, session: SessionId, text: &mut Paragraphs) -> store::Result<()> {
    for sent in calls::timeline(store, session)? {
        match sent? {
            _ if text.is_full() => break,
            Sent::Tool(call) => tool_call(&call, text),
            Sent::Sql(sent) => {
                text.add(sent.sql().trim(), PLAIN);
                sent.particulars().for_each(|line| text.add(line, CHANGED));
                let (evidence, connection) = (sent.evidence, sent.call.connection);
                text.add(format!("→ {}  ({evidence}; connection {connection})\n", sent.outcome()), QUIET);
            }
        }
    }
    if text.all.is_empty() {
        text.add("Nothing came through the gateway.", PLAIN);
    }
    text.refer_to(&format!("calls {}", session.short()));
    Ok(())
}

fn tool_call(call: &ToolUse, text: &mut Paragraphs) {
    let record = &call.record;
    text.add(Shown::line(&tools::label(record)), PLAIN);
    call.particulars().iter().for_each(|line| text.add(Shown::line(line), CHANGED));
    text.add(format!("→ {}  ({}; tool call {})\n", record.fate, record.evidence, record.id.short()), QUIET);
}

fn about(detail: &Detail, text: &mut Paragraphs) {
    let summary = &detail.summary;
    text.add(format!("Session {}: {} on {}", summary.id, summary.agent, summary.database), STRONG);
    text.add(format!("Opened by {}; {}.", summary.opened_by, words::standing(summary).join(", ")), PLAIN);
    text.add(words::sentence(&words::headline(summary)), PLAIN);
    let (calls, others) =
        (counted(summary.calls, "call"), counted(summary.other_transactions, "transaction"));
    text.add(format!("{calls} through the gateway; {others} by other writers.\n"), PLAIN);
    for notice in words::notices(detail) {
        text.add(notice.text + "\n", if notice.alarming { ALARM } else { PLAIN });
    }
    let decisions =
        detail.reviews.0.iter().filter(|review| !matches!(review.decision.action, Action::Note { .. }));
    for (index, review) in decisions.enumerate() {
        if index == 0 {
            text.add("Decisions, oldest first", STRONG);
        }
        text.add(words::review(review, detail), PLAIN);
    }
}
