//! An undo's report in words. Nothing here is escaped yet.

use recant_shared::api::{Conflict, SchemaAction, SchemaStep, UndoReport, UndoState, UndoTable};
use recant_shared::text::{counted, grouped};

pub fn headline(report: &UndoReport) -> String {
    let (id, rows) = (report.session.short(), extent(report));
    match report.state {
        UndoState::Planned => format!("Undoing session {id} would change {rows}."),
        UndoState::Running => format!("Session {id} is being undone."),
        UndoState::Applied => format!("Undid session {id}: {rows} changed."),
        UndoState::Refused => format!("Session {id} cannot be undone as it stands. Nothing was changed."),
    }
}

/// `3 rows`, or `3 rows and the schema`.
pub fn extent(report: &UndoReport) -> String {
    match (report.rows, report.schema.is_empty()) {
        (rows, true) => counted(rows, "row"),
        (0, false) => "the schema".to_owned(),
        (rows, false) => format!("{} and the schema", counted(rows, "row")),
    }
}

/// What lies under the headline, a line each.
pub fn details(report: &UndoReport) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    if report.state != UndoState::Refused {
        lines.extend(report.schema.iter().map(schema_step));
        lines.extend(report.tables.iter().map(table));
        if report.transactions_left_out > 0 {
            lines
                .push(format!("Left as they are: {}.", counted(report.transactions_left_out, "transaction")));
        }
        if report.changes_left_out > 0 {
            lines.push(format!(
                "Reviewers left out {} by the agent.",
                counted(report.changes_left_out, "change")
            ));
        }
    }
    if report.conflict_count > 0 {
        let fate = match report.discard_count {
            _ if report.state == UndoState::Refused => "",
            0 => ", skipped",
            all if all == report.conflict_count => ", whose kept values are DISCARDED",
            _ => ", skipped or with kept values DISCARDED",
        };
        let noun = if report.blocking_count > 0 { "item" } else { "row" };
        lines.push(format!("{} in conflict{fate}:", counted(report.conflict_count, noun)));
        lines.extend(report.conflicts.iter().map(conflict));
        let unlisted = report.conflict_count.saturating_sub(report.conflicts.len() as u64);
        lines.extend((unlisted > 0).then(|| format!("  … and {} more", grouped(unlisted))));
    }
    lines
}

fn schema_step(step: &SchemaStep) -> String {
    let sign = match step.action {
        SchemaAction::Drop => '-',
        SchemaAction::Create => '+',
        SchemaAction::Alter => '~',
    };
    format!(
        "  {sign} {}{}",
        step.object,
        step.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default()
    )
}

fn table(table: &UndoTable) -> String {
    let counts = [(table.reverted, "set back"), (table.removed, "removed"), (table.restored, "restored")];
    let parts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, how)| format!("{} {how}", grouped(*count)));
    format!("  {}: {}", table.table, parts.collect::<Vec<_>>().join(", "))
}

fn conflict(conflict: &Conflict) -> String {
    let writer = conflict.writer.as_ref().map(|writer| {
        let application = writer.application.iter().filter(|name| !name.is_empty()).cloned();
        let names = application.chain(writer.role.iter().map(|role| format!("role {role}")));
        let by = Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
        format!(
            "; transaction {}{}",
            writer.transaction,
            by.map(|by| format!(" by {by}")).unwrap_or_default()
        )
    });
    let place = format!("{} {}", conflict.table, conflict.key);
    format!("  {}: {}{}", place.trim_end(), conflict.reason, writer.unwrap_or_default())
}
