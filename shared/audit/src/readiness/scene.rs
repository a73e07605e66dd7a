//! What an answer is drawn from, and how one is put together.

use jiff::{SignedDuration, Timestamp};
use recant_shared::gate::Mode;
use recant_shared::text::{counted, grouped};

use super::{SideDoors, Status, Step};
use crate::books::{Books, Count, Figure, Figures, Setup};
use crate::names::{Glossary, Name};

/// Of lines of one sort, and of records.
const MOST_LISTED: usize = 12;

pub struct Scene<'a> {
    pub books: &'a Books,
    pub setup: &'a Setup,
    /// Of the period.
    pub figures: Figures,
    pub from: Timestamp,
    pub now: Timestamp,
    pub names: &'a Glossary<'a>,
    pub side_doors: Vec<SideDoors>,
}

pub struct Found {
    pub status: Status,
    pub evidence: Vec<String>,
    pub next_step: Option<Step>,
    pub records: Vec<u64>,
}

impl Scene<'_> {
    pub fn is_enforced(&self) -> bool {
        self.setup.rules.is_some_and(|rules| rules.it.mode == Mode::Enforce)
    }

    /// For whatever holds only under enforced rules. `found` is the answer if they always were.
    pub fn if_enforced(&self, mut found: Found) -> Found {
        let observed = self.figures.of(Figure::ObservedCalls);
        if !self.is_enforced() {
            found.evidence.insert(0, "The rules only observe, so they stop nothing.".to_owned());
            let found = Found { status: Status::NotSetUp, next_step: None, ..found };
            return found
                .cites(self.setup.rules.map(|rules| rules.position))
                .advises("Enforce them.", "recant rules enforce");
        }
        found.lapsed(
            observed,
            format!("For {} in this period the rules only observed.", counted(observed.number, "call")),
        )
    }

    pub fn number(&self, figure: Figure) -> u64 {
        self.figures.of(figure).number
    }

    /// Those that opened a session or made a call in the period, the busiest first.
    pub fn agents(&self) -> Vec<(Name, Count)> {
        self.figures.by(|figure| match figure {
            Figure::Sessions(agent) | Figure::Calls(agent, _) => Some(agent),
            _ => None,
        })
    }

    pub fn is_older(&self, at: Timestamp, days: i64) -> bool {
        self.now.duration_since(at) > SignedDuration::from_hours(24 * days)
    }
}

impl Found {
    pub fn new(status: Status) -> Self {
        Self { status, evidence: vec![], next_step: None, records: vec![] }
    }

    pub fn in_place_if(holds: bool, otherwise: Status) -> Self {
        Self::new(if holds { Status::InPlace } else { otherwise })
    }

    /// For something that holds of `part` of `whole` cases.
    pub fn by_share(part: u64, whole: u64) -> Self {
        Self::in_place_if(part >= whole, if part == 0 { Status::NotSetUp } else { Status::Partly })
    }

    /// What is on now was off for these cases in the period.
    pub fn lapsed(self, cases: Count, line: String) -> Self {
        if cases.number == 0 || self.status == Status::NotSetUp {
            return self;
        }
        let status = if self.status == Status::InPlace { Status::Partly } else { self.status };
        Self { status, ..self }.says(line).cites(cases.position).advises("Keep it on for a whole period.", "")
    }

    pub fn not_applicable(why: &str) -> Self {
        Self::new(Status::NotApplicable).says(why)
    }

    pub fn says(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    pub fn says_if(self, holds: bool, line: impl Into<String>) -> Self {
        if holds { self.says(line) } else { self }
    }

    /// A line for each of the first few, with its record. The rest are counted, and their names stay hidden.
    pub fn lists<T>(
        mut self,
        all: impl IntoIterator<Item = T>,
        line: impl Fn(T) -> (String, Option<u64>),
    ) -> Self {
        let mut all = all.into_iter();
        for (text, position) in all.by_ref().take(MOST_LISTED).map(line) {
            self = self.says(text).cites(position);
        }
        let more = all.count() as u64;
        self.says_if(more > 0, format!("And {} more.", grouped(more)))
    }

    pub fn cites(mut self, positions: impl IntoIterator<Item = u64>) -> Self {
        for position in positions {
            if self.records.len() < MOST_LISTED && !self.records.contains(&position) {
                self.records.push(position);
            }
        }
        self
    }

    /// The first advice stands, and what is in place needs none. `command` may be empty.
    pub fn advises(mut self, text: &str, command: &str) -> Self {
        if self.status != Status::InPlace {
            let command = Some(command.to_owned()).filter(|command| !command.is_empty());
            self.next_step.get_or_insert(Step { text: text.to_owned(), command });
        }
        self
    }

    pub fn advises_if(self, holds: bool, text: &str, command: &str) -> Self {
        if holds { self.advises(text, command) } else { self }
    }
}

/// `a, b and 3 more`.
pub fn enumerated<T>(all: impl IntoIterator<Item = T>, spell: impl Fn(T) -> String) -> String {
    let mut all = all.into_iter();
    let named = Vec::from_iter(all.by_ref().take(MOST_LISTED).map(spell)).join(", ");
    match all.count() {
        0 => named,
        more => format!("{named} and {} more", grouped(more as u64)),
    }
}
