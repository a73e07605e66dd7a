//! Permits and scopes that nothing uses. A forbid that stops nothing is still a guard, and is left alone.

use std::collections::HashSet;

use recant_shared::gate::Outcome;
use recant_shared::suggestion::SuggestionKind;

use super::{AgentKey, Change, Idea, Promise, Survey, owned};
use crate::{Edit, Phrase};

const FEWEST_DAYS: u64 = 14;
const FEWEST_CALLS: u64 = 100;
const FEWEST_READS: u64 = 20;

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    permits(survey).into_iter().chain(survey.keys.iter().filter_map(|key| scope(survey, key))).collect()
}

fn permits(survey: &Survey) -> Vec<Idea> {
    let (calls, days) = (survey.decided.history.call_count(), survey.days());
    let judgements: Option<Vec<_>> =
        survey.acts(|_| true).map(|(act, ..)| survey.decided.judgement(act)).collect();
    let Some(judgements) = judgements.filter(|_| calls >= FEWEST_CALLS && days >= FEWEST_DAYS) else {
        return Vec::new();
    };
    // A permit that only held calls use is not named here. The replay then finds that they would be denied.
    let allowing = judgements.into_iter().filter(|judgement| judgement.outcome == Outcome::Allow);
    let used: HashSet<&String> = allowing.flat_map(|judgement| &judgement.rules).collect();
    let unused =
        survey.decided.terms.rules.outline().iter().filter(|rule| rule.is_permit && !used.contains(&rule.id));
    let why =
        "In {days} and {calls}, nothing needed the permit {rule}. Without it, what it covers is denied.";
    let idea = |id: &String| Idea {
        kind: SuggestionKind::Unused,
        subject: owned(["rule", id]),
        title: format!("Remove the unused permit {id}"),
        why: Phrase::new(why).count("days", days, "day").count("calls", calls, "call").with("rule", id),
        evidence: calls,
        change: Change::Rules { edits: vec![Edit::Remove { rule: id.clone() }], within: Vec::new() },
        promise: Promise::ChangesNothing,
    };
    unused.map(|rule| idea(&rule.id)).collect()
}

fn scope(survey: &Survey, key: &AgentKey) -> Option<Idea> {
    let (age, used) = (
        survey.days_since(key.made_at),
        survey.decided.history.uses.get(&key.name).copied().unwrap_or_default(),
    );
    let (title, why, evidence) = match used.calls {
        _ if age < FEWEST_DAYS => return None,
        0 => {
            let why = "The key {key} was made {days} ago, and has no recent call. An admin can revoke it with {command}.";
            (
                format!("Revoke the unused key {}", key.name),
                Phrase::new(why).count("days", age, "day").with("command", "`recant key revoke`"),
                age,
            )
        }
        FEWEST_READS.. if key.may_write && used.writes == 0 => {
            let why = "The key {key} may write, and has only read, in {calls}. A key with the scope {scope} would serve.";
            let why = Phrase::new(why).count("calls", used.calls, "call").with("scope", "sql.read@1");
            (format!("Give {} a key that only reads", key.name), why, used.calls)
        }
        _ => return None,
    };
    Some(Idea {
        kind: SuggestionKind::Unused,
        subject: owned([if used.calls == 0 { "key" } else { "scope" }, &key.name]),
        title,
        why: why.with("key", &key.name),
        evidence,
        change: Change::Advice,
        promise: Promise::ChangesNothing,
    })
}
