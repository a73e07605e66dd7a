//! Holds the writes that nothing checks, on a server whose word has proved weak or that moves money.

use std::collections::BTreeMap;

use recant_rules::quoted;
use recant_shared::gate::Outcome;
use recant_shared::suggestion::SuggestionKind;

use super::{Change, Idea, Promise, Survey, owned};
use crate::Phrase;
use crate::cedar::{self, Effect};
use crate::history::Progress;

const FEWEST_PAYMENTS: u64 = 3;

#[derive(Default)]
struct Writes {
    unchecked: u64,
    unchecked_payments: u64,
    doubtful: u64,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let mut servers: BTreeMap<&str, Writes> = BTreeMap::new();
    for (call, act) in survey.calls().filter(|(call, _)| call.was_cleared()) {
        let Some(tool) = act.tool().filter(|tool| tool.writes) else { continue };
        let writes = servers.entry(&tool.server).or_default();
        writes.doubtful += u64::from(call.mismatched || call.progress == Progress::InDoubt);
        if !tool.read_back && survey.decided.gives(call.act, Outcome::Allow) {
            writes.unchecked += 1;
            writes.unchecked_payments += u64::from(tool.amount > 0);
        }
    }
    servers.into_iter().filter_map(|(server, writes)| idea(survey, server, &writes)).collect()
}

fn idea(survey: &Survey, server: &str, writes: &Writes) -> Option<Idea> {
    let (why, evidence, condition, what) = if writes.doubtful > 0 {
        let why = "On {server}, {doubtful} got no answer, or did not do what the answer said. The rules allowed {unchecked} there with only that answer as evidence.";
        let why = Phrase::new(why).count("doubtful", writes.doubtful, "write").count(
            "unchecked",
            writes.unchecked,
            "write",
        );
        (why, writes.doubtful, "resource.writes", "writes")
    } else if writes.unchecked_payments >= FEWEST_PAYMENTS {
        let why =
            "On {server}, the rules allowed {payments} that moved money, with only the answer as evidence.";
        (
            Phrase::new(why).count("payments", writes.unchecked_payments, "call"),
            writes.unchecked_payments,
            "context.amount > 0",
            "payments",
        )
    } else {
        return None;
    };
    let conditions =
        owned([&format!("resource.server == {}", quoted(server)), condition, "!resource.read_back"]);
    let rule = cedar::rule(
        &cedar::id(survey.decided.terms.rules, &[server, "unchecked", what]),
        Effect::Hold("Recant cannot read this back, so a person approves it."),
        ["principal", cedar::CALL, "resource"],
        &[cedar::clause("when", &conditions)],
    );
    Some(Idea {
        kind: SuggestionKind::Evidence,
        subject: owned([server, what]),
        title: format!("Hold {what} on {server} that are not read back"),
        why: why.with("server", server),
        evidence,
        change: Change::add(rule),
        promise: Promise::Asks,
    })
}
