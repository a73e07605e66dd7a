//! The questions that a security reviewer asks, answered from the books.
//!
//! A verifier computes a pack's answers again and compares bytes, so every word here is part of the
//! pack format. `docs/pack-format.md` gives the rule behind each status.

mod access;
mod data;
mod layout;
mod oversight;
mod questions;
mod results;
mod rules;
mod scene;

use recant_shared::id::OrgId;
use recant_shared::problem::Problem;
use serde::{Deserialize, Serialize};

use self::questions::TOPICS;
use self::scene::Scene;
use crate::names::Glossary;
pub use crate::side_doors::{SideDoors, Writer};
pub use crate::status::Status;
use crate::{Books, Period};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    pub org: OrgId,
    pub organisation: String,
    pub period: Period,
    /// How many the log has.
    pub records: u64,
    pub answers: Vec<Answer>,
    pub side_doors: Vec<SideDoors>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    pub topic: String,
    pub question: String,
    pub status: Status,
    pub evidence: Vec<String>,
    pub next_step: Option<Step>,
    /// The positions of some of the records behind it.
    pub records: Vec<u64>,
    /// In the OWASP Top 10 for LLM Applications 2025, and in the NIST AI RMF 1.0.
    pub owasp: Vec<String>,
    pub nist: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub text: String,
    pub command: Option<String>,
}

impl Readiness {
    pub fn of(books: &Books, period: Period) -> Result<Self, Problem> {
        Self::spelt(books, period, &Glossary::new(&books.names, false))
    }

    pub(crate) fn spelt(books: &Books, period: Period, names: &Glossary) -> Result<Self, Problem> {
        let (witness, name) = books.begun()?;
        let figures = books.figures(period);
        let period = Period { from: period.from.max(books.span.from).min(period.to), ..period };
        let side_doors = SideDoors::of_each(books, period, &figures, names);
        let scene = Scene {
            books,
            setup: &books.setup,
            figures,
            from: period.from,
            now: period.to,
            names,
            side_doors,
        };
        let answers = TOPICS
            .iter()
            .flat_map(|(topic, questions)| questions.iter().map(|question| question.answer(topic, &scene)));
        Ok(Self {
            org: witness.org,
            organisation: names.spell("organisation", name),
            period,
            records: books.size(),
            answers: answers.collect(),
            side_doors: scene.side_doors,
        })
    }

    /// `12 in place, 5 partly, 3 not set up`.
    pub fn tally(&self) -> String {
        let statuses =
            [Status::InPlace, Status::Partly, Status::NotSetUp, Status::CannotTell, Status::NotApplicable];
        let counts = statuses
            .map(|status| (self.answers.iter().filter(|answer| answer.status == status).count(), status));
        Vec::from_iter(
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, status)| format!("{count} {status}")),
        )
        .join(", ")
    }
}
