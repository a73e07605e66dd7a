//! Draws the session screen.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::session::{Verdict, Writer};
use recant_shared::text::{counted, grouped};

use super::{Glimpse, Item, Session};
use crate::dates;
use crate::screens::grid::Grid;
use crate::screens::padded;
use crate::screens::rows::table_line;
use crate::sessions::{schema, tools, words};
use crate::store::{Cached, Member, State};
use crate::ui::{ALARM, PLAIN, QUIET, Row, STRONG, Size, line, rule, wrapped};

pub(super) const GLIMPSE_ROWS: u64 = 40;
const NOTICES_SHOWN: usize = 3;
const TABLES_SHOWN: usize = 3;
/// The verdict, two rules and the column headings.
const FIXED_LINES: usize = 4;

impl Session {
    /// The list takes what it needs, up to three fifths of the room; the glimpse has the rest.
    pub(super) fn list_height(&self, size: Size) -> usize {
        let room = size.height.saturating_sub(FIXED_LINES + self.notices.len().min(NOTICES_SHOWN));
        self.items.len().max(3).min(room * 3 / 5)
    }

    pub(super) fn lines(&self, Size { width, height }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = self.header(width, zone);
        lines.push(rule(width));
        let Some(item) = self.items.get(self.cursor.index) else {
            let empty = match (
                self.detail.members.is_empty() && self.detail.tool_calls.is_empty(),
                self.detail.summary.state,
            ) {
                (false, _) => "No transaction matches the filter.",
                (true, State::Open) => "No rows have changed yet. Transactions appear here as they commit.",
                (true, State::Sealed) => &format!(
                    "No row changes were recorded. Press {} to see what the agent sent.",
                    self.keys.calls
                ),
            };
            lines.extend(wrapped(empty, width, PLAIN));
            return lines;
        };

        let visible = self.cursor.visible(self.items.len());
        let most = |item: &Item| {
            let told = self.members(item).next().and_then(|first| first.told);
            self.members(item).map(|member| member.rows).sum::<u64>().max(told.unwrap_or(0))
        };
        let digits =
            self.items[visible.clone()].iter().map(|item| grouped(most(item)).len()).fold(5, usize::max);
        let heading =
            Row::new(width).gap(1).cell("undo", 6, QUIET).cell("time", 10, QUIET).cell("writer", 15, QUIET);
        let heading = heading.right("told", digits, QUIET).right("changed", digits + 4, QUIET).gap(2);
        let place =
            format!("{} of {}", grouped(self.cursor.index as u64 + 1), grouped(self.items.len() as u64));
        lines.push(heading.split(
            "what",
            QUIET,
            if visible.len() < self.items.len() { &place } else { "" },
            QUIET,
        ));
        let list = visible.map(|index| self.item_line(index, digits, width, zone)).collect();
        lines.extend(padded(list, self.cursor.height()));
        lines.push(rule(width));
        match (&self.glimpse, self.member()) {
            (Some(glimpse), Some(member)) => {
                lines.extend(self.glimpse_lines(glimpse, member, width, height.saturating_sub(lines.len())));
            }
            _ if let Some(call) = &self.tool_glimpse => {
                let about = format!(
                    "An undo does not reach a tool's own effects. Evidence: {}.",
                    call.record.evidence
                );
                lines.push(line(&about, width, QUIET));
                lines.extend(call.particulars().iter().map(|text| line(text, width, PLAIN)));
            }
            _ => lines.extend(self.run_lines(item, width)),
        }
        lines
    }

    fn members<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Member> + Clone {
        item.members().iter().map(|&index| &self.detail.members[index])
    }

    fn first(&self, item: &Item) -> &Member {
        &self.detail.members[item.members()[0]]
    }

    fn header(&self, width: usize, zone: &TimeZone) -> Vec<Line<'static>> {
        let summary = &self.detail.summary;
        let end = summary.sealed_at.map(|at| dates::time(at, zone, "%H:%M")).unwrap_or_default();
        let start = dates::time(summary.opened_at, zone, "%b %d %H:%M");
        let left = format!("{start}-{end}  {}", words::standing(summary).join(", "));
        let style = if summary.verdict == Verdict::Mismatch || summary.bypassed { ALARM } else { STRONG };
        let mut lines = vec![Row::new(width).gap(1).split(&left, PLAIN, &words::verdict(summary), style)];
        for (number, notice) in (1..=NOTICES_SHOWN).zip(&self.notices) {
            let more = match self.notices.len().saturating_sub(NOTICES_SHOWN) {
                hidden if hidden > 0 && number == NOTICES_SHOWN => {
                    format!("+{hidden} more ({})", self.keys.info)
                }
                _ if notice.text.chars().count() + 3 > width => format!("({})", self.keys.info),
                _ => String::new(),
            };
            lines.push(Row::new(width).gap(1).split(
                &notice.text,
                if notice.alarming { ALARM } else { PLAIN },
                &more,
                QUIET,
            ));
        }
        lines
    }

    fn item_line(&self, index: usize, digits: usize, width: usize, zone: &TimeZone) -> Line<'static> {
        let (item, selected) = (&self.items[index], index == self.cursor.index);
        if let Some(call) = self.tool_call(index) {
            let start = Row::item(width, selected).gap(6).cell(
                &dates::time(call.record.at, zone, "%H:%M:%S"),
                10,
                PLAIN,
            );
            return start
                .cell("tool", 15, PLAIN)
                .gap(2 * digits + 6)
                .text(&tools::gist(&call.record), PLAIN)
                .end(selected);
        }
        let (members, first) = (self.members(item), self.first(item));
        let rows = members.clone().map(|member| member.rows).sum();
        let (covered, whole) = self.detail.share(item.members());
        let mark = if members.clone().all(|member| self.marked.contains(&member.xid)) { "*" } else { "" };
        let (flag, style) = match (first.writer, first.verdict) {
            (Writer::Agent, Verdict::Mismatch) => ("! ", ALARM),
            _ => ("", PLAIN),
        };
        let told = match (first.writer, first.told) {
            (Writer::Agent, None) if self.detail.summary.undoes.is_none() => "?".to_owned(),
            (_, told) => told.map(grouped).unwrap_or_default(),
        };
        let gist = self.gists.get(&first.xid).map_or("", String::as_str);
        let what = match item {
            Item::One(_) | Item::Tool(_) => gist.to_owned(),
            Item::InRun(_) => format!("  {gist}"),
            Item::Run(run) if self.unfolded.contains(&first.xid) => {
                format!("{}:", counted(run.len() as u64, "transaction"))
            }
            Item::Run(run) => {
                format!("{} ({} to open)", counted(run.len() as u64, "transaction"), self.keys.open)
            }
        };
        let during = words::during(first).filter(|_| !matches!(item, Item::InRun(_)));
        let what = during.map(|during| format!("{during}: ")).unwrap_or_default() + &what;
        Row::item(width, selected)
            .cell(&format!("{}{mark}", words::checkbox(covered, whole)), 6, PLAIN)
            .cell(&dates::time(first.committed_at, zone, "%H:%M:%S"), 10, PLAIN)
            .cell(&words::writer(members), 15, PLAIN)
            .right(&told, digits, PLAIN)
            .right(&format!("{flag}{}", grouped(rows)), digits + 4, style)
            .gap(2)
            .text(&what, PLAIN)
            .end(selected)
    }

    fn glimpse_lines(
        &self,
        glimpse: &Glimpse,
        member: &Member,
        width: usize,
        height: usize,
    ) -> Vec<Line<'static>> {
        let mut lines = vec![line(&words::origin(member), width, QUIET)];
        let findings = glimpse.findings.iter().filter(|found| words::needs_a_line(found)).take(NOTICES_SHOWN);
        lines.extend(findings.map(|found| line(&words::sentence(&found.message), width, ALARM)));
        let (tables, detail) = (&glimpse.transaction.tables, &self.detail);
        let changes = glimpse.transaction.schema.as_deref().map(schema::lines).unwrap_or_default();
        let room = if tables.is_empty() { height.saturating_sub(1) } else { TABLES_SHOWN }.max(2);
        let shown = if changes.len() > room { room - 1 } else { room };
        lines.extend(changes.iter().take(shown).map(|change| line(change, width, STRONG)));
        lines.extend((changes.len() > shown).then(|| {
            line(&format!("and {} more ({})", changes.len() - shown, self.keys.statements), width, QUIET)
        }));
        let Some(focus) = tables.get(glimpse.table) else {
            let is_false = member.told.is_some_and(|told| told > 0);
            lines.extend(
                is_false
                    .then(|| line("The agent was told of rows, yet Postgres changed none.", width, ALARM)),
            );
            return lines;
        };
        let others = tables.iter().filter(|table| !std::ptr::eq(*table, focus)).take(TABLES_SHOWN - 1);
        let unlisted = tables.len().saturating_sub(TABLES_SHOWN) as u64;
        lines.extend(
            (unlisted > 0)
                .then(|| line(&format!("{} not listed here", counted(unlisted, "table")), width, QUIET)),
        );
        for table in others.chain([focus]) {
            let start = Row::new(width).gap(1);
            lines.push(table_line(start, table, member, &detail.selection, &detail.expected).end(false));
        }
        match &glimpse.rows {
            Cached::Here(rows) => {
                let rows = &rows[..rows.len().min(height.saturating_sub(lines.len() + 1))];
                let (grid, start) = (Grid::new(rows, width.saturating_sub(5)), || Row::new(width).gap(5));
                lines.push(grid.heading(start()));
                lines.extend(rows.iter().map(|row| grid.row(start(), row).end(false)));
            }
            Cached::Missing(_) => lines.push(line(
                "    Its rows are not on this machine. Opening it fetches them.",
                width,
                QUIET,
            )),
            Cached::Expired => lines.push(line("    Its row values have expired.", width, QUIET)),
        }
        lines
    }

    fn run_lines(&self, item: &Item, width: usize) -> Vec<Line<'static>> {
        let mut writers = std::collections::BTreeMap::new();
        for member in self.members(item) {
            let (_, transactions, rows) = writers.entry(words::identity(member)).or_insert((member, 0, 0));
            *transactions += 1;
            *rows += member.rows;
        }
        let lines = writers.into_values().map(|(member, transactions, rows)| {
            let (writer, transactions) =
                (words::writer([member].into_iter()), counted(transactions, "transaction"));
            line(&format!("{writer}  {} in {transactions}", counted(rows, "row")), width, PLAIN)
        });
        let intro = line(
            match self.first(item).during {
                Some(_) => "The call may have caused these. Put them back to claim them for an undo.",
                None => "Not the agent's. An undo leaves these as they are, unless you put them back.",
            },
            width,
            QUIET,
        );
        [intro].into_iter().chain(lines).collect()
    }
}
