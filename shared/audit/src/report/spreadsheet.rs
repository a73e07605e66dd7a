//! A report as CSV: one figure to a line, so that many reports can be stacked and pivoted.

use std::io;

use super::Report;

const HEADING: [&str; 6] = ["organisation", "period", "section", "name", "figure", "value"];

impl Report {
    pub fn csv(&self) -> io::Result<Vec<u8>> {
        // Without the mark, Excel does not read UTF-8.
        let mut sheet = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
        sheet.write_record(HEADING)?;
        let mut put = |section: &str, name: &str, figures: &[(&str, u64)]| {
            figures.iter().try_for_each(|(figure, value)| {
                let cells =
                    [&self.organisation, &self.totals.period, section, name, figure, &value.to_string()];
                sheet.write_record(cells.map(inert))
            })
        };
        let (totals, calls, commits, approvals) =
            (&self.totals, self.calls_by_decision, self.commits, self.approvals);
        put(
            "totals",
            "",
            &[("sessions", totals.sessions), ("calls", totals.calls), ("mismatches", totals.mismatches)],
        )?;
        put(
            "totals",
            "",
            &[("undos", totals.undos), ("undone_rows", self.undone_rows), ("stops", totals.stops)],
        )?;
        put(
            "totals",
            "",
            &[
                ("incomplete_sessions", self.incomplete_sessions),
                ("contradicted_calls", self.contradicted_calls),
            ],
        )?;
        put("calls", "", &[("allowed", calls.allowed), ("held", calls.held), ("denied", calls.denied)])?;
        put(
            "calls",
            "",
            &[("would_hold", calls.would_hold), ("would_deny", calls.would_deny), ("unruled", calls.unruled)],
        )?;
        put(
            "commits",
            "",
            &[("held", commits.held), ("denied", commits.denied), ("would_stop", commits.would_stop)],
        )?;
        put("approvals", "", &[("requested", approvals.requested), ("approved", approvals.approved)])?;
        put("approvals", "", &[("denied", approvals.denied), ("expired", approvals.expired)])?;
        if let Some((median, longest)) = approvals.median_seconds.zip(approvals.longest_seconds) {
            put("approvals", "", &[("median_seconds", median), ("longest_seconds", longest)])?;
        }
        for agent in &self.top_agents {
            put(
                "agent",
                &agent.name,
                &[("sessions", agent.sessions), ("calls", agent.calls), ("mismatches", agent.mismatches)],
            )?;
        }
        for rule in &self.top_rules {
            put("rule", &rule.id, &[("objections", rule.objections)])?;
        }
        for doors in &self.side_doors {
            put(
                "database",
                &doors.database,
                &[
                    ("watched_per_mille", doors.watched_per_mille),
                    ("undeclared_writers", doors.undeclared_writers),
                ],
            )?;
            for writer in &doors.writers {
                let name = [Some(&doors.database), writer.role.as_ref(), writer.application.as_ref()]
                    .map(|part| part.map_or("", String::as_str));
                let figures = [
                    ("transactions", writer.transactions),
                    ("rows", writer.rows),
                    ("declared", writer.declared.into()),
                ];
                put("side_door", &name.join("/"), &figures)?;
            }
        }
        put("chain", "", &[("records", self.chain.records), ("doubted", self.chain.doubted.into())])?;
        sheet.into_inner().map_err(|error| error.into_error())
    }
}

/// An apostrophe goes before what a spreadsheet would take for a formula. Where its separator is a semicolon,
/// a cell begins after each of those too.
fn inert(text: &str) -> String {
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    Vec::from_iter(text.split(';').map(|part| format!("{}{part}", if is_formula(part) { "'" } else { "" })))
        .join(";")
}
