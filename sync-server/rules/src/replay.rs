//! Judges recorded calls again, under two sets of rules. Both see the same evidence, so whatever
//! differs is the draft's doing.

use std::collections::HashMap;

use recant_shared::api::{OutcomeChange, Replay};
use recant_shared::gate::{Facts, Judgement, Kind, Measured, Outcome};
use recant_shared::id::Xid;
use recant_shared::session::{Call, Transaction};

use crate::{Rules, Subject};

const REMEMBERED: usize = 10_000;
const SAMPLES: usize = 3;

/// For the calls of one pass. It is given the pass's transactions first.
pub struct Replayer<'a> {
    subject: Subject<'a>,
    /// Those in force, then the draft.
    rules: [&'a Rules; 2],
    committed: HashMap<Xid, Vec<Measured>>,
    /// Agents repeat themselves, and Cedar is the slow part.
    known: HashMap<(Vec<Facts>, Vec<Measured>), [Judgement; 2]>,
}

pub struct Replayed {
    pub from: Judgement,
    pub to: Judgement,
    /// Those of the largest transaction that it wrote in, if any was committed.
    pub rows: Option<u64>,
    /// It is a write, so its rows would have mattered, and there is no count of them.
    pub is_unmeasured: bool,
}

impl<'a> Replayer<'a> {
    pub fn new(subject: Subject<'a>, in_force: &'a Rules, draft: &'a Rules) -> Self {
        Self { subject, rules: [in_force, draft], committed: HashMap::new(), known: HashMap::new() }
    }

    pub fn commit(&mut self, transaction: &Transaction) {
        self.committed.insert(transaction.xid, Measured::all_of(transaction));
    }

    /// As at the gate: before it runs, and again with all that its transaction changed.
    pub fn call(&mut self, call: &Call, facts: &[Facts]) -> Replayed {
        let xids: Vec<_> =
            call.commands.iter().flat_map(|command| &command.writes).map(|write| write.xid).collect();
        let committed: Vec<_> = xids.iter().filter_map(|xid| self.committed.get(xid).cloned()).collect();
        let rows = committed.iter().map(|changes| Measured::total(changes)).max();
        let (from, to): (Vec<_>, Vec<_>) = (std::iter::once(Vec::new()).chain(committed))
            .map(|changes| self.judge(facts, changes).into())
            .unzip();
        let names_a_write = |facts: &Facts| {
            [Kind::Insert, Kind::Update, Kind::Delete].iter().any(|kind| facts.kinds.contains(kind))
        };
        Replayed {
            from: Judgement::strictest(from),
            to: Judgement::strictest(to),
            is_unmeasured: rows.is_none() && (!xids.is_empty() || facts.iter().any(names_a_write)),
            rows,
        }
    }

    fn judge(&mut self, facts: &[Facts], changes: Vec<Measured>) -> [Judgement; 2] {
        if self.known.len() >= REMEMBERED {
            self.known.clear();
        }
        let judged = self.known.entry((facts.to_vec(), changes)).or_insert_with_key(|(facts, changes)| {
            self.rules.map(|rules| rules.judge_transaction(&self.subject, facts, changes))
        });
        judged.clone()
    }
}

impl Replayed {
    /// Counts the call. If it would make a wanted sample, gives the change that it is a sample of.
    pub fn count_in(self, report: &mut Replay) -> Option<&mut OutcomeChange> {
        report.calls += 1;
        report.unmeasured += u64::from(self.is_unmeasured);
        let (from, Judgement { outcome: to, mut rules }) = (self.from.outcome, self.to);
        if from == to {
            return None;
        }
        // What let a call through says less than what no longer stops it.
        if to == Outcome::Allow {
            rules = self.from.rules;
        }
        report.changed += 1;
        let is_alike = |change: &OutcomeChange| (change.from, change.to, &change.rules) == (from, to, &rules);
        let place = report.changes.iter().position(is_alike).unwrap_or_else(|| {
            report.changes.push(OutcomeChange {
                from,
                to,
                rules: rules.clone(),
                calls: 0,
                samples: Vec::new(),
            });
            report.changes.len() - 1
        });
        let change = report.changes.get_mut(place)?;
        change.calls += 1;
        (change.samples.len() < SAMPLES).then_some(change)
    }
}
