//! What happened in one week or month. It has counts and names, and no row value or statement.

mod layout;
mod spreadsheet;

use jiff::Timestamp;
use jiff::civil::Date;
use recant_shared::api::Unit;
use recant_shared::gate::Mode;
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::Problem;
use recant_shared::session::Verdict;
use serde::Serialize;

use crate::books::{Decided, Figure, Figures};
use crate::names::{Glossary, Name};
use crate::side_doors::SideDoors;
use crate::{Books, Period, Stretch};

const VERSION: u16 = 1;
const TOP: usize = 10;
const TREND: i32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    pub version: u16,
    pub org: OrgId,
    pub organisation: String,
    pub agency: Option<String>,
    pub unit: Unit,
    pub time_zone: String,
    pub from: Timestamp,
    pub to: Timestamp,
    /// The period has not ended, so the figures may still grow.
    pub running: bool,
    #[serde(flatten)]
    pub totals: Totals,
    /// These two are as they stand now, whatever the period.
    pub mode: Mode,
    pub mismatches_waiting: u64,
    pub incomplete_sessions: u64,
    pub contradicted_calls: u64,
    pub undone_rows: u64,
    pub calls_by_decision: Decisions,
    pub commits: Commits,
    pub approvals: Approvals,
    pub top_agents: Vec<Agent>,
    pub top_rules: Vec<Rule>,
    pub side_doors: Vec<SideDoors>,
    pub chain: ChainStatus,
    /// The oldest first, and this period last.
    pub trend: Vec<Totals>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub period: String,
    pub first_day: Date,
    pub sessions: u64,
    pub calls: u64,
    /// Calls and commits that enforced rules held or denied.
    pub refusals: u64,
    /// Sessions that were sealed with one.
    pub mismatches: u64,
    pub undos: u64,
    pub stops: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Decisions {
    pub allowed: u64,
    pub held: u64,
    pub denied: u64,
    pub would_hold: u64,
    pub would_deny: u64,
    pub unruled: u64,
}

/// Transactions that were judged by the rows that they really changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Commits {
    pub held: u64,
    pub denied: u64,
    pub would_stop: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Approvals {
    pub requested: u64,
    pub approved: u64,
    pub denied: u64,
    pub expired: u64,
    pub median_seconds: Option<u64>,
    pub longest_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Agent {
    pub name: String,
    pub sessions: u64,
    pub calls: u64,
    pub mismatches: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub id: String,
    /// How often it held or denied something, or would have.
    pub objections: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ChainStatus {
    /// All of them were verified, or there would be no report.
    pub records: u64,
    pub root: Digest,
    /// A key signed some after the time from which it is revoked.
    pub doubted: bool,
}

impl Report {
    pub fn of(books: &Books, stretch: Stretch, now: Timestamp) -> Result<Self, Problem> {
        let (witness, name) = books.begun()?;
        let (zone, names, concerns) =
            (books.zone()?, Glossary::new(&books.names, false), books.concerns(now)?);
        let (period, figures) = (stretch.period(&zone), books.figures(stretch.period(&zone)));
        let number = |figure| figures.of(figure).number;
        let decided = |wanted| {
            figures.total(|figure| matches!(figure, Figure::Calls(_, decided) if decided == wanted)).number
        };
        let rules =
            figures.by(|figure| if let Figure::Objections(rule) = figure { Some(rule) } else { None });
        let before = (1 - TREND..=0).map(|step| stretch.later(step));
        let trend = before.filter(|one| *one == stretch || one.period(&zone).to > books.span.from);
        Ok(Self {
            version: VERSION,
            org: witness.org,
            organisation: names.spell("organisation", name),
            agency: None,
            unit: stretch.unit,
            time_zone: books.zone_name().to_owned(),
            from: period.from,
            to: period.to,
            running: now < period.to,
            totals: Totals::of(stretch, &figures),
            mode: concerns.mode,
            mismatches_waiting: concerns.mismatches,
            incomplete_sessions: number(Figure::Incomplete),
            contradicted_calls: figures.total(|figure| matches!(figure, Figure::Contradicted { .. })).number,
            undone_rows: number(Figure::UndoneRows),
            calls_by_decision: Decisions {
                allowed: decided(Decided::Allowed),
                held: decided(Decided::Held),
                denied: decided(Decided::Denied),
                would_hold: decided(Decided::WouldHold),
                would_deny: decided(Decided::WouldDeny),
                unruled: decided(Decided::Unruled),
            },
            commits: Commits {
                held: number(Figure::CommitsHeld),
                denied: number(Figure::CommitsDenied),
                would_stop: number(Figure::CommitsOverLimit),
            },
            approvals: Approvals::of(&figures),
            top_agents: Agent::busiest(&figures, &names),
            top_rules: (rules.into_iter().take(TOP))
                .map(|(rule, count)| Rule { id: names.spell("rule", rule), objections: count.number })
                .collect(),
            side_doors: SideDoors::of_each(
                books,
                Period { to: period.to.min(now), ..period },
                &figures,
                &names,
            ),
            chain: ChainStatus {
                records: books.size(),
                root: witness.chain().root()?,
                doubted: books.is_doubted(),
            },
            trend: trend.map(|one| Totals::of(one, &books.figures(one.period(&zone)))).collect(),
        })
    }

    pub fn stretch(&self) -> Stretch {
        Stretch { unit: self.unit, first_day: self.totals.first_day }
    }
}

impl Totals {
    fn of(stretch: Stretch, figures: &Figures) -> Self {
        let total = |counts: fn(Figure) -> bool| figures.total(counts).number;
        Self {
            period: stretch.label(),
            first_day: stretch.first_day,
            sessions: total(|figure| matches!(figure, Figure::Sessions(_))),
            calls: total(|figure| matches!(figure, Figure::Calls(..))),
            refusals: total(|figure| {
                matches!(
                    figure,
                    Figure::Calls(_, Decided::Held | Decided::Denied)
                        | Figure::CommitsHeld
                        | Figure::CommitsDenied
                )
            }),
            mismatches: total(|figure| matches!(figure, Figure::Sealed(_, Verdict::Mismatch))),
            undos: figures.of(Figure::Undos).number,
            stops: figures.of(Figure::Stops).number,
        }
    }
}

impl Approvals {
    fn of(figures: &Figures) -> Self {
        let mut waits = figures
            .by(|figure| if let Figure::DecidedAfter(seconds) = figure { Some(seconds) } else { None });
        waits.sort_by_key(|(seconds, _)| *seconds);
        let decided: u64 = waits.iter().map(|(_, count)| count.number).sum();
        let mut each = waits.iter().flat_map(|(seconds, count)| (0..count.number).map(move |_| *seconds));
        Self {
            requested: figures.of(Figure::Requested).number,
            approved: figures.total(|figure| matches!(figure, Figure::Approved { .. })).number,
            denied: figures.of(Figure::Denied).number,
            expired: figures.of(Figure::Expired).number,
            median_seconds: each.nth((decided / 2) as usize),
            longest_seconds: waits.last().map(|(seconds, _)| *seconds),
        }
    }
}

impl Agent {
    fn busiest(figures: &Figures, names: &Glossary) -> Vec<Self> {
        let agents = figures.by(|figure| match figure {
            Figure::Sessions(agent) | Figure::Calls(agent, _) | Figure::Sealed(agent, _) => Some(agent),
            _ => None,
        });
        let described = |agent: Name| Self {
            name: names.spell("agent", agent),
            sessions: figures.of(Figure::Sessions(agent)).number,
            calls: figures.total(|figure| matches!(figure, Figure::Calls(whose, _) if whose == agent)).number,
            mismatches: figures.of(Figure::Sealed(agent, Verdict::Mismatch)).number,
        };
        agents.into_iter().take(TOP).map(|(agent, _)| described(agent)).collect()
    }
}
