//! What the model reads.

use recant_shared::api::{AgentChanges, QueryAnswer, QueryResult, TableCounts};
use recant_shared::id::SessionId;
use recant_shared::problem::Problem;
use recant_shared::text::{Shown, counted};
use serde_json::json;

pub const INSTRUCTIONS: &str = "Recant records what these tools do, and may hold or refuse a call. \
    After writing, `changes` shows what the database really changed.";
pub const SQL_TOOL: &str = "Runs SQL on a PostgreSQL database. Each call has a new connection, and its statements are \
    one transaction unless they say otherwise. A transaction that is left open is rolled back. Values come as text.";
pub const CHANGES_TOOL: &str = "Shows what your committed SQL really changed, table by table, from the database's own \
    change stream. Unlike a row count it includes triggers and cascades.";
pub const NO_SESSION: &str = "You have run no SQL yet.";

pub fn problem(Problem { message, hint, .. }: &Problem) -> String {
    hint.as_ref().map_or(message.clone(), |hint| format!("{message} {hint}"))
}

/// Rows are JSON, so that no value can pass for another line.
pub fn answer(answer: &QueryAnswer) -> String {
    let mut lines = Vec::new();
    for QueryResult { columns, rows, rows_left_out, tag } in &answer.results {
        lines.extend((!columns.is_empty()).then(|| json!(columns).to_string()));
        lines.extend(rows.iter().map(|row| json!(row).to_string()));
        if *rows_left_out > 0 {
            lines.push(format!("Left out for size: {}. Ask for less.", counted(*rows_left_out, "row")));
        }
        lines.push(tag.clone());
    }
    lines.extend(answer.notices.iter().chain(&answer.error).chain(&answer.withheld).cloned());
    if answer.was_cut_off {
        lines.push("The connection ended, and this MAY HAVE COMMITTED. Look before you repeat it.".into());
    } else if answer.rolled_back {
        lines.push(
            "The transaction was left open, and so was ROLLED BACK. Send BEGIN and COMMIT in one call."
                .into(),
        );
    } else if answer.error.is_some() && !answer.results.is_empty() {
        lines.push(
            "The statements before the error were ROLLED BACK, back to the last COMMIT among them.".into(),
        );
    }
    if lines.is_empty() { "There was no statement.".to_owned() } else { lines.join("\n") }
}

pub fn ended(session: SessionId) -> String {
    format!(
        "Session {} has ended, and what you changed in it is NOT counted here. The person can see it.\n",
        session.short()
    )
}

pub fn changes(database: &str, changes: &AgentChanges) -> String {
    let AgentChanges { session, is_complete, transactions, in_all, newest, schema } = changes;
    let committed = counted(*transactions, "transaction");
    let mut text =
        format!("{database}, session {}: you committed {committed} with changes.\n", session.short());
    text.extend(in_all.iter().map(table));
    text.extend(schema.iter().map(|change| format!("  {}\n", Shown::line(change))));
    if *transactions > 1 && !newest.is_empty() {
        text += "Of those, the newest transaction:\n";
        text.extend(newest.iter().map(table));
    }
    if !is_complete {
        text += "There may be MORE: the record is behind, or has a gap. Tell the person if that lasts.\n";
    }
    text
}

fn table(TableCounts { table, inserted, updated, deleted, side_effect }: &TableCounts) -> String {
    let counts = [(inserted, "inserted"), (updated, "updated"), (deleted, "deleted")];
    let counts =
        counts.iter().filter(|(count, _)| **count > 0).map(|(count, verb)| format!("{count} {verb}"));
    let cause = if *side_effect { ", by a trigger or a cascade" } else { "" };
    format!("  {}: {}{cause}\n", Shown::line(&table.to_string()), Vec::from_iter(counts).join(", "))
}
