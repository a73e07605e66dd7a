//! Sets two decisions of one history side by side.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use recant_shared::gate::{Outcome, OutcomeChange, Outcomes, People, Replay, ReplayedCall};
use recant_shared::id::Digest;
use sha2::{Digest as _, Sha256};

use super::Decided;
use crate::history::{Reply, Seen};

const SAMPLES: usize = 3;

/// From, to, and the rules that make the difference. Without rules, a budget makes it.
type Difference<'a> = (Outcome, Outcome, Option<&'a [String]>);

impl Decided<'_> {
    /// `against` is the version that these rules have.
    pub fn compare(&self, draft: &Decided, against: u32) -> Replay {
        let history = self.history;
        let (mut before, mut after, mut cannot_tell, mut unmeasured) =
            (Outcomes::default(), Outcomes::default(), 0, 0);
        let (mut changes, mut sessions, mut outcomes) = (BTreeMap::new(), HashSet::new(), Vec::new());
        let mut freed = history.refused.iter().filter(|&&act| self.is_loosened(draft, act)).count() as u64;
        for (number, call) in history.calls.iter().enumerate().rev() {
            let both = self.outcome(number).zip(draft.outcome(number));
            outcomes.push(both.map_or(u8::MAX, |(from, to)| 3 * from as u8 + to as u8));
            let Some((from, to)) = both else {
                cannot_tell += 1;
                continue;
            };
            before.count(from);
            after.count(to);
            unmeasured += u64::from(call.unmeasured);
            sessions.extend(history.session(call));
            if from == to {
                continue;
            }
            let stricter = if to > from { draft } else { self };
            let rules = stricter.judgement(call.act).filter(|_| !stricter.over_budget[number]);
            freed += u64::from(call.undone && to < from && !self.is_loosened(draft, call.act));
            let change = changes
                .entry((from, to, rules.map(|judgement| &judgement.rules[..])))
                .or_insert_with_key(blank);
            change.calls += 1;
            change.people.undone += u64::from(call.undone);
            change.people.mismatched += u64::from(call.mismatched);
            if change.samples.len() < SAMPLES {
                change.samples.push(self.sample(call));
            }
        }
        for question in &history.questions {
            let Some((from, to)) = self.judgement(question.act).zip(draft.judgement(question.act)) else {
                continue;
            };
            let rules = if to.outcome > from.outcome { &to.rules } else { &from.rules };
            if let Some(OutcomeChange { people, .. }) =
                changes.get_mut(&(from.outcome, to.outcome, Some(rules)))
            {
                *(if question.reply == Reply::Denied { &mut people.denied } else { &mut people.approved }) +=
                    1;
            }
        }
        let mut changes: Vec<OutcomeChange> = changes.into_values().collect();
        changes.sort_by_key(|change| Reverse(change.calls));
        let digests = [self.digest(), draft.digest(), history.digest, Digest::of(&outcomes)];
        Replay {
            against,
            sessions: sessions.len() as u64,
            calls: history.call_count() - cannot_tell,
            changed: changes.iter().map(|change| change.calls).sum(),
            before,
            after,
            changes,
            freed,
            cannot_tell,
            unrecorded: history.unrecorded,
            unmeasured,
            digest: Digest::of(digests.map(|digest| digest.0).as_flattened()),
        }
    }

    /// Where only one side can be told, the worst is assumed of the other. A person was asked, so it was held.
    fn is_loosened(&self, draft: &Decided, act: usize) -> bool {
        match [self, draft].map(|side| side.judgement(act).map(|judgement| judgement.outcome)) {
            [None, None] => false,
            [before, after] => after.unwrap_or(Outcome::Allow) < before.unwrap_or(Outcome::Hold),
        }
    }

    fn sample(&self, call: &Seen) -> ReplayedCall {
        let act = &self.history.acts[call.act];
        ReplayedCall {
            session: self.history.session(call),
            at: call.at,
            agent: act.agent.to_string(),
            place: act.place.to_string(),
            tool: act.tool().map(|tool| tool.name.clone()),
            rows: act.rows(),
            source: self.history.source(call),
            sql: None,
        }
    }

    fn digest(&self) -> Digest {
        let mut budgets: Vec<Digest> =
            self.terms.budgets.iter().map(|budget| Digest::of(budget.to_string().as_bytes())).collect();
        budgets.sort();
        let start = Sha256::new().chain_update(Digest::of(self.terms.rules.text().as_bytes()).0);
        Digest(budgets.iter().fold(start, |digest, budget| digest.chain_update(budget.0)).finalize().into())
    }
}

fn blank(&(from, to, rules): &Difference) -> OutcomeChange {
    let (budget, rules) = (rules.is_none(), rules.unwrap_or_default().to_vec());
    OutcomeChange { from, to, rules, budget, calls: 0, people: People::default(), samples: Vec::new() }
}
