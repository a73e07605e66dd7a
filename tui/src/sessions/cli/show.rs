//! `session list` and `session show`.

use std::cell::RefCell;
use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::gate::Remark;
use recant_shared::id::DecisionId;
use recant_shared::problem::Problem;
use recant_shared::session::{Action, AppliedUndo, TableName, Verdict, Writer};
use recant_shared::text::{Shown, counted, grouped};
use recant_shared::tool::ToolRecord;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::carried;
use crate::context::Context;
use crate::dates;
use crate::sessions::{Detail, Statements, rulings, schema, tools, words};
use crate::store::{self, Found, Objection, Review, Standing, Store, Summary};

const STATEMENTS_LISTED: usize = 5;

pub fn list(context: &Context, store: &Store) -> Result<(), Problem> {
    let (sessions, zone) = (store.summaries()?, TimeZone::system());
    if context.console.json || sessions.is_empty() {
        return context.console.print(&sessions, "No sessions yet. Start one: recant watch -- COMMAND");
    }
    context.console.stream(|out| {
        writeln!(out, "  {:8}{:14}{:24}{:14}verdict", "id", "opened", "agent", "state")?;
        sessions.iter().try_for_each(|session| {
            writeln!(
                out,
                "{} {:8}{:14}{:24}{:13} {}",
                if session.needs_attention { '!' } else { ' ' },
                session.id.short(),
                dates::time(session.opened_at, &zone, "%b %d %H:%M"),
                Shown::line(&format!("{} on {}", session.agent, session.database)).fit(23),
                words::standing(session).join(", "),
                words::verdict(session),
            )
        })
    })
}

pub fn show(context: &Context, store: &Store, detail: &Detail, all: bool) -> Result<(), Problem> {
    if !context.console.json {
        return context.console.stream(|out| write_text(out, store, detail, all));
    }
    context.console.print_json(&Report {
        summary: &detail.summary,
        undo_rows: detail.covered_rows(),
        objections: &detail.objections.all,
        notes: detail.reviews.notes().map(|(note, text)| Note { by: &note.by, at: note.at, text }).collect(),
        decisions: detail.reviews.0.iter().map(|review| DecisionReport::new(review, detail)).collect(),
        undos: detail.undos.iter().map(|(undo, stands)| UndoRecord { undo, stands: *stands }).collect(),
        tool_calls: detail.tool_calls.iter().map(|call| &call.record).collect(),
        transactions: Transactions { store, detail, statements: RefCell::new(Statements::new(store)) },
    })
}

fn write_text(out: &mut dyn Write, store: &Store, detail: &Detail, all: bool) -> io::Result<()> {
    let (summary, zone) = (&detail.summary, TimeZone::system());
    let mut line = |text: String| writeln!(out, "{}", Shown::line(text.trim_end()));
    let opened = dates::time(summary.opened_at, &zone, "%Y-%m-%d %H:%M");
    let state = words::standing(summary).join(", ");
    line(format!(
        "Session {}: {} on {}, {opened}, {state}",
        summary.id.short(),
        summary.agent,
        summary.database
    ))?;
    let verdict = match summary.verdict {
        _ if summary.undoes.is_some() => "Undo",
        Verdict::Matches => "Matches",
        Verdict::CannotCheck => "Cannot check",
        Verdict::Mismatch => "MISMATCH",
    };
    line(format!("{verdict}: {}.", words::headline(summary)))?;
    words::notices(detail).into_iter().try_for_each(|notice| line(notice.text))?;
    if detail.members.is_empty() && detail.tool_calls.is_empty() {
        return Ok(());
    }

    let columns = |undo: &str, id: &str, time: &str, writer: &str, told: &str, rows: &str| {
        format!("{undo:6}{id:12}{time:10}{:22}{told:>10}{rows:>12}", Shown::line(writer).fit(21))
    };
    line(String::new())?;
    line(columns("undo", "id", "time", "writer", "told", "changed"))?;
    let mut statements = Statements::new(store);
    let tool_line = |call: &ToolRecord| {
        let time = dates::time(call.at, &zone, "%H:%M:%S");
        format!("{:6}{:12}{time:10}tool {}", "", call.id.short(), tools::gist(call))
    };
    let mut tool_calls = detail.tool_calls.iter().map(|call| &call.record).peekable();
    let runs = detail.runs(|_| true);
    for run in runs.iter().flat_map(|run| run.chunks(if all { 1 } else { usize::MAX })) {
        let (members, first) = (run.iter().map(|&index| &detail.members[index]), &detail.members[run[0]]);
        while let Some(call) = tool_calls.next_if(|call| call.at <= first.committed_at) {
            line(tool_line(call))?;
        }
        let rows = members.clone().map(|member| member.rows).sum();
        let (covered, whole) = detail.share(run);
        let undo = words::checkbox(covered, whole);
        let (time, writer) = (dates::time(first.committed_at, &zone, "%H:%M:%S"), words::writer(members));
        if run.len() > 1 {
            let start = columns(undo, "", &time, &writer, "", &grouped(rows));
            line(format!("{start}  in {}", counted(run.len() as u64, "transaction")))?;
            words::during(first).into_iter().try_for_each(|during| line(format!("        {during}")))?;
            continue;
        }
        let told = first.told.map(grouped).unwrap_or_default();
        let rows = format!("{}{}", if first.verdict == Verdict::Mismatch { "! " } else { "" }, grouped(rows));
        line(columns(undo, &first.xid.to_string(), &time, &writer, &told, &rows))?;
        let report = TransactionReport::new(store, detail, run[0], &mut statements).map_err(carried)?;
        words::during(first).into_iter().try_for_each(|during| line(format!("        {during}")))?;
        for sql in report.statements.iter().take(STATEMENTS_LISTED) {
            line(format!("        {}", Shown::line(&words::gist(sql)).fit(160)))?;
        }
        let unlisted =
            report.statements.len().saturating_sub(STATEMENTS_LISTED) + report.statements_unavailable;
        if unlisted > 0 {
            line(format!("        … {} not shown", counted(unlisted as u64, "statement")))?;
        }
        for found in report.findings.iter().filter(|found| words::needs_a_line(found)) {
            line(format!("      ! {}", found.message))?;
        }
        report.remarks.iter().try_for_each(|remark| line(format!("        {}", rulings::remark(remark))))?;
        report.schema.iter().try_for_each(|change| line(format!("        {change}")))?;
        for table in &report.tables {
            let exception = if table.left_out && !report.left_out { " (left out)" } else { "" };
            line(format!("        {}: {}{exception}", table.name, table.in_words))?;
        }
    }
    tool_calls.try_for_each(|call| line(tool_line(call)))?;
    line(String::new())?;
    let schema = if detail.covers_any_ddl() { " and the schema changes" } else { "" };
    line(format!("An undo covers {}{schema}.", counted(detail.covered_rows(), "row change")))
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    undo_rows: u64,
    objections: &'a [Objection],
    notes: Vec<Note<'a>>,
    decisions: Vec<DecisionReport<'a>>,
    undos: Vec<UndoRecord<'a>>,
    tool_calls: Vec<&'a ToolRecord>,
    transactions: Transactions<'a>,
}

#[derive(Serialize)]
struct Note<'a> {
    by: &'a str,
    at: Timestamp,
    text: &'a str,
}

#[derive(Serialize)]
struct UndoRecord<'a> {
    #[serde(flatten)]
    undo: &'a AppliedUndo,
    stands: bool,
}

#[derive(Serialize)]
struct DecisionReport<'a> {
    id: DecisionId,
    by: &'a str,
    at: Timestamp,
    state: &'static str,
    conflicts_with: Option<DecisionId>,
    message: String,
    action: &'a Action,
}

impl<'a> DecisionReport<'a> {
    fn new(review: &'a Review, detail: &Detail) -> Self {
        Self {
            id: review.decision.id,
            by: &review.by,
            at: review.at,
            state: match review.standing {
                Standing::Logged { .. } => "logged",
                Standing::Pending => "pending",
                Standing::Conflicted { .. } => "conflict",
                Standing::Rejected(_) => "rejected",
            },
            conflicts_with: detail.reviews.opponent(review).map(|opponent| opponent.decision.id),
            message: words::review(review, detail),
            action: &review.decision.action,
        }
    }
}

/// Read as they are written, since a session may have too many to hold.
struct Transactions<'a> {
    store: &'a Store,
    detail: &'a Detail,
    statements: RefCell<Statements<'a>>,
}

impl Serialize for Transactions<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for index in 0..self.detail.members.len() {
            let report =
                TransactionReport::new(self.store, self.detail, index, &mut self.statements.borrow_mut());
            list.serialize_element(&report.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

#[derive(Serialize)]
struct TransactionReport<'a> {
    id: String,
    committed_at: Timestamp,
    writer: Writer,
    role: Option<&'a str>,
    application: Option<&'a str>,
    connection: Option<u32>,
    during: Option<&'a str>,
    left_out: bool,
    undo_rows: u64,
    reported_rows: Option<u64>,
    rows: u64,
    verdict: Option<Verdict>,
    findings: Vec<Found>,
    statements: Vec<String>,
    /// Expired, or not fetched yet.
    statements_unavailable: usize,
    tables: Vec<TableReport>,
    /// What the rules made of its rows.
    remarks: &'a [Remark],
    /// Its schema changes, in words.
    schema: Vec<String>,
}

#[derive(Serialize)]
struct TableReport {
    #[serde(flatten)]
    name: TableName,
    inserted: u64,
    updated: u64,
    deleted: u64,
    side_effect: bool,
    expected: bool,
    left_out: bool,
    #[serde(skip)]
    in_words: String,
}

impl<'a> TransactionReport<'a> {
    fn new(store: &Store, detail: &'a Detail, index: usize, texts: &mut Statements) -> store::Result<Self> {
        let member = &detail.members[index];
        let transaction = store.transaction(member.position)?;
        let is_agent = member.writer == Writer::Agent;
        let places = if is_agent { store.account(detail.summary.pass, &transaction)?.1 } else { vec![] };
        let mut statements = Vec::new();
        for &place in &places {
            statements.extend(texts.get(place)?.map(|statement| statement.sql.clone()));
        }
        let tables = transaction.tables.into_iter().map(|changes| {
            let expected = changes.side_effect && detail.expected.contains(&changes.relation);
            TableReport {
                inserted: changes.inserted,
                updated: changes.updated,
                deleted: changes.deleted,
                side_effect: changes.side_effect,
                expected,
                left_out: !detail.selection.includes_table(member.xid, member.writer, changes.relation),
                in_words: words::changes(&changes, expected),
                name: changes.table,
            }
        });
        Ok(Self {
            id: member.xid.to_string(),
            committed_at: member.committed_at,
            writer: member.writer,
            role: member.role.as_deref(),
            application: member.application.as_deref(),
            connection: member.connection,
            during: member.during.as_deref(),
            left_out: detail.is_left_out(index),
            undo_rows: detail.covered[index],
            reported_rows: member.told,
            rows: member.rows,
            verdict: is_agent.then_some(member.verdict),
            findings: store.findings(detail.summary.id, member.position)?,
            statements_unavailable: places.len() - statements.len(),
            statements,
            tables: tables.collect(),
            remarks: detail.objections.by_transaction.get(&member.xid).map_or(&[], Vec::as_slice),
            schema: transaction.schema.as_deref().map(schema::lines).unwrap_or_default(),
        })
    }
}
