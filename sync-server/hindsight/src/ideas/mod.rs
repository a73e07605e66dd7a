//! Each module here has ideas of one kind. An idea becomes a finding only if a replay bears it out.

mod advice;
mod budgets;
mod defaults;
mod evidence;
mod first_rules;
mod loosen;
mod tighten;
mod unused;

use std::cmp::Reverse;

use jiff::Timestamp;
use recant_shared::gate::{Budget, Kind, Replay};
use recant_shared::suggestion::{Proposal, Suggestion, SuggestionKind};
use recant_shared::text::Shown;
use serde::{Deserialize, Serialize};

use crate::history::{Act, Seen};
use crate::{Decided, Edit, Phrase, Terms, diff};

/// More than a person will read at a sitting. The rest come up as these are decided.
const MOST_FINDINGS: usize = 30;
/// Each takes a replay.
const MOST_TRIED: usize = 200;

pub struct Survey<'a> {
    /// Under the rules and budgets in force.
    pub decided: &'a Decided<'a>,
    pub version: u32,
    pub keys: &'a [AgentKey],
    pub now: Timestamp,
}

pub struct AgentKey {
    pub name: String,
    pub may_write: bool,
    pub made_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// `within` has a Cedar condition for each sort of call that is meant to fare better.
    Rules {
        edits: Vec<Edit>,
        within: Vec<String>,
    },
    Budget {
        budget: Budget,
        amount: u64,
    },
    Advice,
}

pub struct Finding {
    /// The same whenever the same thing is suggested, whatever its figures.
    pub topic: String,
    pub change: Change,
    pub why: Phrase,
    /// It has no proof and no AI wording yet.
    pub suggestion: Suggestion,
}

struct Idea {
    kind: SuggestionKind,
    /// What it is about, within its kind.
    subject: Vec<String>,
    title: String,
    why: Phrase,
    evidence: u64,
    change: Change,
    promise: Promise,
}

/// What a replay has to show.
#[derive(Clone, Copy)]
enum Promise {
    /// It stops something that went wrong, and little else.
    Stops,
    /// It stops something, and lets nothing more through.
    Asks,
    /// It stops nothing that went well.
    Spares,
    /// It lets more through, none of which went wrong.
    Frees,
    ChangesNothing,
}

impl Survey<'_> {
    /// `is_quiet` is given a topic and its evidence, and says that it is not to be brought up.
    pub fn findings(&self, is_quiet: impl Fn(&str, u64) -> bool) -> Vec<Finding> {
        let sources = [
            tighten::ideas,
            evidence::ideas,
            first_rules::ideas,
            defaults::ideas,
            loosen::ideas,
            budgets::ideas,
            unused::ideas,
            advice::ideas,
        ];
        let mut ideas: Vec<Idea> = sources.into_iter().flat_map(|ideas| ideas(self)).collect();
        ideas.sort_by_key(|idea| (idea.kind, Reverse(idea.evidence)));
        let tried = ideas.into_iter().filter(|idea| !is_quiet(&idea.topic(), idea.evidence)).take(MOST_TRIED);
        tried.filter_map(|idea| self.bear_out(idea)).take(MOST_FINDINGS).collect()
    }

    fn bear_out(&self, idea: Idea) -> Option<Finding> {
        let Decided { history, terms, .. } = *self.decided;
        let compare = |terms: Terms| self.decided.compare(&Decided::new(history, terms), self.version);
        let (replay, diff, proposal) = match &idea.change {
            Change::Rules { edits, .. } => {
                let draft = Edit::apply_all(edits, terms.rules)?;
                let diff = diff(self.version, terms.rules.text(), draft.text());
                (compare(Terms { rules: &draft, ..terms }), diff, Proposal::Rules(draft.text().to_owned()))
            }
            Change::Budget { budget, amount } => {
                let (budgets, diff) = resized(terms.budgets, budget, *amount);
                let proposal = Proposal::Budget { budget: budget.clone(), amount: *amount };
                (compare(Terms { budgets: &budgets, ..terms }), diff, proposal)
            }
            Change::Advice => {
                (self.decided.compare(self.decided, self.version), String::new(), Proposal::Advice)
            }
        };
        if !idea.promise.is_kept(&replay) {
            return None;
        }
        let (topic, Idea { kind, title, why, evidence, change, .. }) = (idea.topic(), idea);
        let title = Shown::line(&title).into();
        let suggestion = Suggestion {
            kind,
            title,
            why: why.to_string(),
            ai_wording: None,
            evidence,
            diff,
            proposal,
            replay,
            proof: None,
        };
        Some(Finding { topic, change, why, suggestion })
    }

    fn calls(&self) -> impl Iterator<Item = (&Seen, &Act)> {
        let history = self.decided.history;
        history.calls.iter().map(|call| (call, &history.acts[call.act]))
    }

    /// Each distinct act of the calls that `keep` takes, with its number and how many they are.
    fn acts(&self, keep: impl Fn(&Seen) -> bool) -> impl Iterator<Item = (usize, &Act, u64)> {
        let history = self.decided.history;
        let mut counts = vec![0; history.acts.len()];
        history.calls.iter().filter(|call| keep(call)).for_each(|call| counts[call.act] += 1);
        let counted = history.acts.iter().zip(counts).enumerate();
        counted.filter(|(_, (_, calls))| *calls > 0).map(|(number, (act, calls))| (number, act, calls))
    }

    /// How long the record of recent calls goes back.
    fn days(&self) -> u64 {
        self.decided.history.calls.first().map_or(0, |first| self.days_since(first.at))
    }

    fn days_since(&self, at: Timestamp) -> u64 {
        (self.now.duration_since(at).as_hours() / 24).try_into().unwrap_or(0)
    }
}

/// `budgets` with another amount for one of them, and that as a diff.
pub fn resized(budgets: &[Budget], budget: &Budget, amount: u64) -> (Vec<Budget>, String) {
    let resized = Budget { amount, ..budget.clone() };
    let all = budgets.iter().map(|own| if own == budget { &resized } else { own }).cloned().collect();
    (all, format!("-{budget}\n+{resized}\n"))
}

impl Idea {
    fn topic(&self) -> String {
        serde_json::json!([self.kind, self.subject]).to_string()
    }
}

impl Change {
    pub fn edits(&self) -> &[Edit] {
        if let Self::Rules { edits, .. } = self { edits } else { &[] }
    }

    pub fn within(&self) -> &[String] {
        if let Self::Rules { within, .. } = self { within } else { &[] }
    }

    fn add(rule: String) -> Self {
        Self::Rules { edits: vec![Edit::Add(rule)], within: Vec::new() }
    }
}

impl Promise {
    fn is_kept(self, replay: &Replay) -> bool {
        // One stop can leave a budget to later calls, which is not the rules letting more through.
        let by_rules = || replay.changes.iter().filter(|change| !change.budget);
        let only_tightens = by_rules().all(|change| change.to > change.from);
        let stopped: u64 = by_rules().map(|change| change.calls).sum();
        let wrong: u64 = by_rules().map(|change| change.people.undone.max(change.people.mismatched)).sum();
        replay.freed == 0
            && match self {
                Self::Stops => only_tightens && wrong > 0 && stopped - wrong <= wrong.max(replay.calls / 20),
                Self::Asks => only_tightens && stopped > 0,
                Self::Spares => {
                    only_tightens
                        && by_rules()
                            .all(|change| change.calls <= change.people.undone + change.people.mismatched)
                }
                Self::Frees => {
                    let freeing = || replay.changes.iter().filter(|change| change.to < change.from);
                    freeing().next().is_some() && freeing().all(|change| change.people.mismatched == 0)
                }
                Self::ChangesNothing => replay.changed == 0,
            }
    }
}

fn owned<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

/// `updates of orders`.
fn work(kind: Kind, table: Option<&str>) -> String {
    use Kind::{Delete, Insert, Read, Update};
    let (what, preposition) = match kind {
        Read => ("reads".to_owned(), "of"),
        Insert => ("inserts".to_owned(), "into"),
        Update => ("updates".to_owned(), "of"),
        Delete => ("deletes".to_owned(), "from"),
        other => (format!("{} statements", other.name()), "on"),
    };
    table.map_or(what.clone(), |table| format!("{what} {preposition} {table}"))
}
