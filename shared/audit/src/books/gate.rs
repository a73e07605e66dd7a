//! Counts calls, what the rules made of them, and what people then did.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use recant_shared::gate::{ApprovalStep, BudgetStep, Kind, Mode, Outcome, Ruling};
use recant_shared::id::{ApprovalId, CallId};
use recant_shared::ledger::Event;
use recant_shared::session::Call;
use recant_shared::tool::{Fate, ToolRecord};
use serde::{Deserialize, Serialize};

use super::figures::{Decided, Figure, Pen};
use super::sessions::Sessions;
use crate::names::{Name, Names};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gate {
    /// Since when each has waited.
    waiting: BTreeMap<ApprovalId, Timestamp>,
    /// Calls to tools that have had the first of their two records.
    running: BTreeSet<CallId>,
}

impl Gate {
    pub fn add(&mut self, event: &Event, sessions: &Sessions, names: &mut Names, pen: &mut Pen) {
        match event {
            Event::Calls { session, calls, rulings, .. } => {
                if let Some(agent) = sessions.agent(*session) {
                    count_statements(agent, calls, rulings, names, pen);
                }
            }
            Event::ToolCalls { session, calls, .. } => {
                let in_session = session.is_some_and(|session| sessions.agent(session).is_some());
                calls.iter().for_each(|call| self.count_tool_call(call, in_session, names, pen));
            }
            Event::CallsLost { .. } | Event::ToolCallsLost => pen.count(Figure::CallsLost),
            Event::CommitPutOff { .. } => pen.count(Figure::CommitsHeld),
            Event::CommitDenied { rules, .. } => {
                pen.count(Figure::CommitsDenied);
                rules.iter().for_each(|rule| pen.count(Figure::Objections(names.note(rule))));
            }
            Event::Approval { id, step } => self.count_approval(*id, step, names, pen),
            Event::Budget { step: BudgetStep::Exhausted { .. }, .. } => pen.count(Figure::BudgetsExhausted),
            Event::Stopped(_) => pen.count(Figure::Stops),
            Event::UndoApplied(undo) => {
                pen.count(Figure::Undos);
                pen.add(pen.at, Figure::UndoneRows, undo.rows);
            }
            Event::ValuesRead { by, .. } => pen.count(Figure::ValuesRead(names.note(by))),
            _ => {}
        }
    }

    fn count_tool_call(&mut self, call: &ToolRecord, in_session: bool, names: &mut Names, pen: &mut Pen) {
        let is_first = if call.fate == Fate::Started {
            self.running.insert(call.id)
        } else {
            !self.running.remove(&call.id)
        };
        let (agent, has_run) = (names.note(&call.agent), !matches!(call.fate, Fate::Refused(_)));
        let mut figures = if is_first { ruled(agent, Some(&call.ruling), names) } else { vec![] };
        figures.extend((is_first && has_run).then(|| Figure::Servers(agent, names.note(&call.server))));
        figures.extend(
            (call.writes && has_run && call.fate != Fate::Started)
                .then_some(Figure::ToolWrites(call.evidence)),
        );
        figures.extend((call.fate == Fate::Contradicted).then_some(Figure::Contradicted { in_session }));
        figures.into_iter().for_each(|figure| pen.add(call.at, figure, 1));
    }

    fn count_approval(&mut self, id: ApprovalId, step: &ApprovalStep, names: &mut Names, pen: &mut Pen) {
        let outcome = match *step {
            ApprovalStep::Requested { ref rules, ref changes, .. } => {
                self.waiting.insert(id, pen.at);
                // One that was held before it ran has been counted with its call.
                for rule in rules.iter().filter(|_| changes.is_some()) {
                    pen.count(Figure::Objections(names.note(rule)));
                }
                return pen.count(Figure::Requested);
            }
            ApprovalStep::Approved { second_person, .. } => Figure::Approved { second_person },
            ApprovalStep::Denied => Figure::Denied,
            ApprovalStep::Expired => Figure::Expired,
            ApprovalStep::Voted(_) | ApprovalStep::Used { .. } => return,
        };
        // One that expires after it was approved has been decided already.
        let Some(asked_at) = self.waiting.remove(&id) else { return };
        pen.count(outcome);
        if outcome != Figure::Expired {
            pen.count(Figure::DecidedAfter(
                pen.at.duration_since(asked_at).as_secs().try_into().unwrap_or(0),
            ));
        }
    }
}

fn count_statements(agent: Name, calls: &[Call], rulings: &[Ruling], names: &mut Names, pen: &mut Pen) {
    let mut by_ruling = BTreeMap::new();
    for call in calls.iter().filter(|call| !call.repeats) {
        let figures = by_ruling.entry(call.ruling).or_insert_with(|| {
            let ruling = call.ruling_in(rulings);
            let mut figures = ruled(agent, ruling, names);
            // One that was held may have run since.
            let may_have_run = !figures.contains(&Figure::Calls(agent, Decided::Denied));
            for facts in ruling.filter(|_| may_have_run).into_iter().flat_map(|ruling| &ruling.facts) {
                figures.extend(facts.tables.iter().map(|table| Figure::Tables(agent, names.note(table))));
                figures.extend(facts.judged_as().any(|kind| kind == Kind::Unknown).then_some(Figure::Opaque));
            }
            figures
        });
        figures.iter().for_each(|figure| pen.add(call.at, *figure, 1));
    }
}

fn ruled(agent: Name, ruling: Option<&Ruling>, names: &mut Names) -> Vec<Figure> {
    let Some(Ruling { mode, judgement, .. }) = ruling else {
        return vec![Figure::Calls(agent, Decided::Unruled)];
    };
    let decided = match (judgement.outcome, mode) {
        (Outcome::Allow, _) => Decided::Allowed,
        (Outcome::Hold, Mode::Enforce) => Decided::Held,
        (Outcome::Deny, Mode::Enforce) => Decided::Denied,
        (Outcome::Hold, Mode::Observe) => Decided::WouldHold,
        (Outcome::Deny, Mode::Observe) => Decided::WouldDeny,
    };
    let objecting = judgement.rules.iter().filter(|_| decided != Decided::Allowed);
    (objecting.map(|rule| Figure::Objections(names.note(rule))))
        .chain([Figure::Calls(agent, decided)])
        .chain((*mode == Mode::Observe).then_some(Figure::ObservedCalls))
        .collect()
}
