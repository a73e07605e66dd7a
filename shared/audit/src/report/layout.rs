//! A report as a document.

use recant_shared::api::Unit;
use recant_shared::gate::Mode;
use recant_shared::text::{counted, grouped};

use super::{Approvals, Report, Totals};
use crate::document::{Block, Cell, Document};
use crate::side_doors::SideDoors;

impl Report {
    /// `3 sessions, 1 mismatch, 1 undo`.
    pub fn headline(&self) -> String {
        let Totals { sessions, mismatches, undos, .. } = self.totals;
        let mismatches =
            format!("{} mismatch{}", grouped(mismatches), if mismatches == 1 { "" } else { "es" });
        format!("{}, {mismatches}, {}", counted(sessions, "session"), counted(undos, "undo"))
    }

    pub fn document(&self) -> Document {
        let by = self.agency.as_ref().map(|agency| format!(" Prepared by {agency}.")).unwrap_or_default();
        let so_far = if self.running { " It has not ended yet." } else { "" };
        let mut blocks = vec![
            Block::Aside(format!("{}, by the days of {}.{so_far}{by}", self.totals.period, self.time_zone)),
            Block::Paragraph(format!(
                "{}, {}, {}.",
                self.headline(),
                counted(self.totals.calls, "call"),
                counted(self.totals.stops, "stop")
            )),
        ];
        let notices = self.notices();
        blocks.extend((!notices.is_empty()).then_some(Block::List(notices)));
        for (heading, table) in [("Trend", self.trend_table()), ("Calls by decision", self.decisions())] {
            blocks.extend(table.into_iter().flat_map(|table| [Block::Heading(heading.into()), table]));
        }
        let agents = self.top_agents.iter().map(|agent| {
            [Cell::Text(agent.name.clone())]
                .into_iter()
                .chain([agent.sessions, agent.calls, agent.mismatches].map(Cell::Number))
                .collect()
        });
        let rules = self
            .top_rules
            .iter()
            .map(|rule| vec![Cell::Text(rule.id.clone()), Cell::Number(rule.objections)]);
        for (heading, table) in [
            ("Busiest agents", Block::table(&["Agent", "Sessions", "Calls", "Mismatches"], agents)),
            ("Rules that objected most", Block::table(&["Rule", "Times"], rules)),
        ] {
            blocks.extend(table.into_iter().flat_map(|table| [Block::Heading(heading.into()), table]));
        }
        blocks.extend([Block::Heading("Approvals".into()), Block::Paragraph(self.approvals.words())]);
        blocks.extend(SideDoors::blocks(&self.side_doors));
        blocks.extend([
            Block::Heading("The record".into()),
            Block::Paragraph(format!(
                "The signed chain was verified from its start: {}.",
                counted(self.chain.records, "record")
            )),
            Block::Aside(format!("Root {}", self.chain.root)),
        ]);
        Document {
            title: format!("Agents at {} in {}", self.organisation, self.stretch().words()),
            logo: None,
            blocks,
        }
    }

    fn notices(&self) -> Vec<String> {
        let undeclared = self.side_doors.iter().map(|doors| doors.undeclared_writers).sum();
        let counts = [
            (self.mismatches_waiting, "session", "Mismatched, and still neither reviewed nor undone"),
            (self.incomplete_sessions, "session", "With gaps in their record"),
            (self.contradicted_calls, "tool call", "Contradicted by a read-back"),
            (undeclared, "writer", "Bypassing the gateway, and not declared"),
            (self.undone_rows, "row", "Taken back"),
        ];
        let states = [
            (self.chain.doubted, "A revoked key signed part of the record."),
            (self.mode == Mode::Observe, "The rules only observe, so they stop nothing."),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        (counts.map(|(count, noun, what)| format!("{what}: {}.", counted(count, noun))))
            .chain(states.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()))
            .collect()
    }

    fn trend_table(&self) -> Option<Block> {
        let most = |figure: fn(&Totals) -> u64| self.trend.iter().map(figure).max().unwrap_or(0);
        let rows = self.trend.iter().map(|totals| {
            let start = totals.first_day.strftime(if self.unit == Unit::Week { "%b %d" } else { "%b %Y" });
            let bars = [
                Cell::Bar(totals.sessions, most(|totals| totals.sessions)),
                Cell::Bar(totals.calls, most(|totals| totals.calls)),
            ];
            let numbers = [totals.refusals, totals.mismatches, totals.undos].map(Cell::Number);
            [Cell::Text(start.to_string())].into_iter().chain(bars).chain(numbers).collect()
        });
        Block::table(&["From", "Sessions", "Calls", "Refused", "Mismatches", "Undos"], rows)
    }

    fn decisions(&self) -> Option<Block> {
        let (calls, commits) = (self.calls_by_decision, self.commits);
        let counts = [
            ("Allowed", calls.allowed),
            ("Held for a person", calls.held),
            ("Denied", calls.denied),
            ("Ran, and enforced rules would have held them", calls.would_hold),
            ("Ran, and enforced rules would have denied them", calls.would_deny),
            ("Never reached the rules", calls.unruled),
            ("Commits held for their rows, or for a budget", commits.held),
            ("Commits denied for their rows", commits.denied),
            ("Commits that enforced rules would have stopped", commits.would_stop),
        ];
        let rows = counts.into_iter().filter(|(_, count)| *count > 0);
        Block::table(
            &["Decision", "Count"],
            rows.map(|(what, count)| vec![Cell::Text(what.into()), Cell::Number(count)]),
        )
    }
}

impl Approvals {
    fn words(self) -> String {
        let counts = [self.requested, self.approved, self.denied, self.expired];
        if counts == [0; 4] {
            return "None was asked for.".to_owned();
        }
        let [requested, approved, denied, expired] = counts.map(grouped);
        let waits = self.median_seconds.zip(self.longest_seconds).map(|(median, longest)| {
            format!(
                " The median time to decide was {}, and the longest {}.",
                roughly(median),
                roughly(longest)
            )
        });
        format!(
            "{requested} asked for, {approved} approved, {denied} denied, {expired} expired.{}",
            waits.unwrap_or_default()
        )
    }
}

fn roughly(seconds: u64) -> String {
    match seconds {
        0..120 => counted(seconds, "second"),
        120..7200 => counted(seconds / 60, "minute"),
        _ => counted(seconds / 3600, "hour"),
    }
}
