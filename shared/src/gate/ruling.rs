//! What the rules made of a call.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Facts;
use super::Kind;
use crate::session::Call;

/// Ordered by strictness, so several statements get the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Allow,
    Hold,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The rules are evaluated and recorded, and stop nothing.
    #[default]
    Observe,
    Enforce,
}

/// The answer of one version of the rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    pub outcome: Outcome,
    /// The ids of the rules that decided it, sorted. A denial with none is the default.
    pub rules: Vec<String>,
}

/// As recorded with a call, before it ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ruling {
    /// One for each statement that differs from those before it.
    pub facts: Vec<Facts>,
    pub version: u32,
    pub mode: Mode,
    pub judgement: Judgement,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowRuling>,
}

/// What becomes of a call whose transaction changes more rows than this. Limits are listed from the
/// lowest, and each is stricter than the one before.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limit {
    pub allowance: u64,
    pub beyond: Judgement,
}

/// What the version on trial would have done.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShadowRuling {
    pub version: u32,
    pub judgement: Judgement,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
}

impl Judgement {
    /// With the rules of every judgement that is as strict. Of none at all, it allows.
    pub fn strictest(judgements: impl IntoIterator<Item = Self>) -> Self {
        let mut strictest = Self { outcome: Outcome::Allow, rules: Vec::new() };
        for judgement in judgements {
            match judgement.outcome.cmp(&strictest.outcome) {
                Ordering::Greater => strictest = judgement,
                Ordering::Equal => strictest.rules.extend(judgement.rules),
                Ordering::Less => {}
            }
        }
        strictest.rules.sort();
        strictest.rules.dedup();
        strictest
    }
}

impl Ruling {
    pub(crate) fn names(&mut self) -> impl Iterator<Item = &mut String> {
        let shadow = self.shadow.iter_mut().map(|shadow| (&mut shadow.judgement, &mut shadow.limits));
        let judgements =
            (shadow.chain([(&mut self.judgement, &mut self.limits)])).flat_map(|(judgement, limits)| {
                limits.iter_mut().map(|limit| &mut limit.beyond).chain([judgement])
            });
        self.facts
            .iter_mut()
            .flat_map(Facts::names)
            .chain(judgements.flat_map(|judgement| &mut judgement.rules))
    }
}

impl Call {
    pub fn ruling_in<'a>(&self, rulings: &'a [Ruling]) -> Option<&'a Ruling> {
        rulings.get(self.ruling?)
    }

    /// Whether the command at `index` is known to be an UPDATE or a DELETE with no WHERE.
    pub fn has_no_where(&self, index: usize, rulings: &[Ruling]) -> bool {
        let facts = self.ruling_in(rulings).map_or(&[][..], |ruling| &ruling.facts);
        let kind = match self.commands.get(index).map(|command| command.tag.as_str()) {
            Some("UPDATE") => Kind::Update,
            Some("DELETE") => Kind::Delete,
            _ => return false,
        };
        // A ruling lists like statements once, so they line up with the commands only if none was alike.
        let candidates = if facts.len() == self.commands.len() { &facts[index..=index] } else { facts };
        let alike: Vec<&Facts> = candidates.iter().filter(|facts| facts.kinds.contains(&kind)).collect();
        !alike.is_empty() && alike.iter().all(|facts| facts.unbounded)
    }
}
