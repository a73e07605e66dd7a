//! An undo's report in words. Nothing here is escaped yet.

use recant_shared::api::{Conflict, UndoReport, UndoState, UndoTable};
use recant_shared::text::{counted, grouped};

pub fn headline(report: &UndoReport) -> String {
    let (id, rows) = (report.session.short(), counted(report.rows, "row"));
    match report.state {
        UndoState::Planned => format!("Undoing session {id} would change {rows}."),
        UndoState::Running => format!("Session {id} is being undone."),
        UndoState::Applied => format!("Undid session {id}: {rows} changed."),
        UndoState::Refused => format!("Session {id} cannot be undone as it stands. Nothing was changed."),
    }
}

/// What lies under the headline, a line each.
pub fn details(report: &UndoReport) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    if report.state != UndoState::Refused {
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
        let fate = if report.state == UndoState::Refused { "" } else { ", skipped" };
        lines.push(format!("{} in conflict{fate}:", counted(report.conflict_count, "row")));
        lines.extend(report.conflicts.iter().map(conflict));
        let unlisted = report.conflict_count.saturating_sub(report.conflicts.len() as u64);
        lines.extend((unlisted > 0).then(|| format!("  … and {} more", grouped(unlisted))));
    }
    lines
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
    format!("  {} {}: {}{}", conflict.table, conflict.key, conflict.reason, writer.unwrap_or_default())
}
