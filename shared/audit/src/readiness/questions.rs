//! The questions, in their order, and what each bears on in the two frameworks.

use super::scene::{Found, Scene};
use super::{Answer, access, data, oversight, results, rules};

type References = &'static [&'static str];

pub struct Question {
    id: &'static str,
    text: &'static str,
    find: fn(&Scene) -> Found,
    owasp: References,
    nist: References,
}

#[rustfmt::skip]
pub const TOPICS: &[(&str, &[Question])] = &[
    ("Inventory", &[
        ask("agents", "Is every agent that acted known by name?",
            access::agents, &["LLM06"], &["GOVERN 1.6"]),
        ask("people", "Is it known who has access, and in what role?",
            access::people, &["LLM06"], &["GOVERN 2.1"]),
        ask("keys", "Is every key to the server known?",
            access::keys, &["LLM06"], &["GOVERN 1.6"]),
        ask("connections", "Is every database and tool that agents reach known?",
            access::connections, &["LLM03", "LLM06"], &["GOVERN 1.6", "MAP 4.1"]),
    ]),
    ("Keys", &[
        ask("key-scope", "Do agents run on keys of their own, with a narrow scope?",
            access::key_scope, &["LLM06"], &["MAP 3.3", "MEASURE 2.7"]),
        ask("key-rotation", "Are keys rotated?",
            access::key_rotation, &["LLM02"], &["MEASURE 2.7"]),
        ask("confirmation", "Do sensitive actions need more than a sign-in?",
            access::confirmation, &["LLM06"], &["GOVERN 3.2", "MEASURE 2.7"]),
    ]),
    ("Rules", &[
        ask("enforcement", "Are calls checked against rules before they run?",
            rules::enforcement, &["LLM01", "LLM05", "LLM06"], &["MAP 3.3", "MEASURE 2.4"]),
        ask("default-deny", "Is what is dangerous or unknown refused by default?",
            rules::default_deny, &["LLM01", "LLM06"], &["MEASURE 2.6"]),
        ask("row-limit", "Is there a limit on what one transaction may change?",
            rules::row_limit, &["LLM06", "LLM10"], &["MEASURE 2.6"]),
        ask("budgets", "Is there a limit on what an agent may spend over time?",
            rules::budgets, &["LLM10"], &["MEASURE 2.6"]),
        ask("rule-changes", "Are changes to the rules attributed, and tried first?",
            rules::changes, &["LLM06"], &["GOVERN 1.4", "MANAGE 4.1"]),
    ]),
    ("Oversight", &[
        ask("approvals", "Does a person approve risky work before it takes effect?",
            oversight::approvals, &["LLM06"], &["GOVERN 3.2", "MAP 3.5"]),
        ask("second-person", "Is the approver someone other than who ran the agent?",
            oversight::second_person, &["LLM06"], &["GOVERN 2.1", "MAP 3.5"]),
        ask("approval-expiry", "Do approvals expire?",
            oversight::expiry, &["LLM06"], &["MAP 3.5"]),
        ask("stop", "Can agents be stopped at once?",
            oversight::stop, &["LLM06", "LLM10"], &["MANAGE 2.4"]),
        ask("undo", "Can an agent's work be taken back?",
            oversight::undo, &["LLM06"], &["MANAGE 2.3", "MANAGE 4.1"]),
        ask("undo-second-person", "Does an undo take two people?",
            oversight::undo_second_person, &["LLM06"], &["GOVERN 2.1"]),
    ]),
    ("Results", &[
        ask("checked-results", "Is what agents are told checked against what happened?",
            results::checked, &["LLM05", "LLM09"], &["MEASURE 2.4"]),
        ask("mismatches", "Has every mismatch been dealt with?",
            results::mismatches, &["LLM09"], &["MANAGE 4.3"]),
        ask("watched-sessions", "Was every session recorded whole?",
            results::sessions, &["LLM06"], &["MEASURE 2.4"]),
        ask("coverage", "Were the databases watched all of the time?",
            results::coverage, &["LLM06"], &["MEASURE 2.4", "MANAGE 4.1"]),
        ask("side-doors", "Is every writer that bypasses the gateway declared?",
            results::side_doors, &["LLM06"], &["GOVERN 1.6", "MEASURE 2.7"]),
    ]),
    ("Secrets and tools", &[
        ask("secrets", "Are credentials kept from agents?",
            data::secrets, &["LLM02", "LLM07"], &["MEASURE 2.7"]),
        ask("egress", "Is it known where the server sends data?",
            data::egress, &["LLM02"], &["MAP 4.1", "MANAGE 3.1"]),
        ask("tool-definitions", "Are tools held to the definitions that were reviewed?",
            data::tool_definitions, &["LLM01", "LLM03"], &["GOVERN 6.1", "MANAGE 3.1"]),
    ]),
    ("Data", &[
        ask("reads", "Is it known what each agent read?",
            data::reads, &["LLM02"], &["MEASURE 2.10"]),
        ask("viewers", "Is it known who could see row values?",
            data::viewers, &["LLM02"], &["MEASURE 2.10"]),
        ask("retention", "Are row values deleted after a set time?",
            data::retention, &["LLM02"], &["MEASURE 2.10"]),
    ]),
    ("The record", &[
        ask("integrity", "Is the record whole and unaltered?",
            data::integrity, &["LLM06"], &["MEASURE 2.8"]),
        ask("signing-key", "Is the key that signs the record rotated?",
            data::signing_key, &["LLM02"], &["MEASURE 2.7"]),
    ]),
];

/// The entries of the OWASP Top 10 for LLM Applications 2025 that some question bears on.
pub const OWASP: [(&str, &str); 8] = [
    ("LLM01", "Prompt Injection"),
    ("LLM02", "Sensitive Information Disclosure"),
    ("LLM03", "Supply Chain"),
    ("LLM05", "Improper Output Handling"),
    ("LLM06", "Excessive Agency"),
    ("LLM07", "System Prompt Leakage"),
    ("LLM09", "Misinformation"),
    ("LLM10", "Unbounded Consumption"),
];

const fn ask(
    id: &'static str,
    text: &'static str,
    find: fn(&Scene) -> Found,
    owasp: References,
    nist: References,
) -> Question {
    Question { id, text, find, owasp, nist }
}

impl Question {
    pub fn answer(&self, topic: &str, scene: &Scene) -> Answer {
        let Found { status, evidence, next_step, mut records } = (self.find)(scene);
        let owned = |references: References| references.iter().map(ToString::to_string).collect();
        records.sort_unstable();
        Answer {
            id: self.id.to_owned(),
            topic: topic.to_owned(),
            question: self.text.to_owned(),
            status,
            evidence,
            next_step,
            records,
            owasp: owned(self.owasp),
            nist: owned(self.nist),
        }
    }
}
