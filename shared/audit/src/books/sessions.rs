//! Sessions: when a database was watched, what each came to, and whether a person has dealt with it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use recant_shared::gate::Ruling;
use recant_shared::id::{DatabaseId, PassId, RelationId, SessionId};
use recant_shared::ledger::{Event, SessionOpened};
use recant_shared::session::{Action, Call, Decision, Gap, Transaction, Verdict};
use recant_shared::tool::Fate;
use serde::{Deserialize, Serialize};

use super::figures::{Figure, Outsider, Pen};
use super::pairing::Pairing;
use crate::Period;
use crate::names::{Name, Names};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sessions {
    open: BTreeMap<SessionId, Open>,
    /// Until they have expired and need nobody.
    pub sealed: BTreeMap<SessionId, Sealed>,
    pairings: BTreeMap<PassId, Pairing>,
    /// Those with a pairing, whose session has been sealed since the last one opened.
    resting: Vec<PassId>,
    /// What sealed sessions watched without a break. They may overlap.
    watched: BTreeMap<DatabaseId, Vec<Period>>,
    expected: BTreeMap<DatabaseId, BTreeSet<RelationId>>,
    /// The session of the newest whole undo of each.
    undos: BTreeMap<SessionId, SessionId>,
    pub last_opened_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Open {
    review: Review,
    pass: PassId,
    /// An undo and a standing session have none.
    agent: Option<Name>,
    opened_at: Timestamp,
    verdict: Verdict,
    has_called: bool,
    has_written: bool,
    others_have_written: bool,
    /// Other writers' work may be that of a connector's call.
    has_spans: bool,
    has_gaps: bool,
    /// Whole transactions may be missing.
    has_lost_writes: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sealed {
    review: Review,
    pub at: Timestamp,
    pub position: u64,
    pub is_mismatch: bool,
    pub is_incomplete: bool,
    pub has_expired: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Review {
    database: DatabaseId,
    newest_fact: u64,
    /// How many records the person had who marked it as reviewed.
    seen: u64,
}

impl Sessions {
    pub fn agent(&self, session: SessionId) -> Option<Name> {
        self.open.get(&session)?.agent
    }

    /// The sealed ones that nobody has reviewed whole, or wholly undone.
    pub fn unhandled(&self) -> impl Iterator<Item = (SessionId, &Sealed)> {
        self.sealed
            .iter()
            .map(|(id, sealed)| (*id, sealed))
            .filter(|(id, sealed)| self.needs_a_person(*id, sealed))
    }

    fn needs_a_person(&self, id: SessionId, sealed: &Sealed) -> bool {
        // An undo can be undone in turn. No honest log has a ring of them.
        let undos =
            std::iter::successors(self.undos.get(&id), |undo| self.undos.get(undo)).take(self.undos.len());
        (sealed.is_mismatch || sealed.is_incomplete)
            && sealed.review.seen <= sealed.review.newest_fact
            && undos.count().is_multiple_of(2)
    }

    /// How many milliseconds of `period` some session saw every write.
    pub fn watched(&self, database: DatabaseId, period: Period) -> u64 {
        let open =
            self.open.values().filter(|open| open.review.database == database && !open.has_lost_writes);
        let sealed = self.watched.get(&database).into_iter().flatten().copied();
        let mut all: Vec<_> =
            sealed.chain(open.map(|open| Period { from: open.opened_at, ..period })).collect();
        all.sort_by_key(|watched| watched.from);
        let (mut left, mut sum) = (period, 0);
        for watched in all {
            let fresh = watched.within(left);
            (left.from, sum) = (fresh.to, sum + fresh.milliseconds());
        }
        sum
    }

    pub fn add(&mut self, event: Event, names: &mut Names, pen: &mut Pen) {
        match event {
            Event::SessionOpened(opened) => self.open(&opened, names, pen),
            Event::Calls { session, pass, calls, rulings, .. } => {
                self.hear(session, pass, &calls, &rulings, names, pen)
            }
            Event::Transaction(transaction) => self.commit(transaction, names, pen),
            Event::CallsLost { session, pass, cut_short } => {
                self.pairings.entry(pass).or_default().lose_calls(&cut_short);
                self.change(session, |open| {
                    (open.has_called, open.verdict) = (true, open.verdict.max(Verdict::CannotCheck))
                });
            }
            Event::ToolCalls { session: Some(session), calls, .. }
                if calls.iter().any(|call| call.fate == Fate::Contradicted) =>
            {
                self.change(session, |open| open.verdict = Verdict::Mismatch);
            }
            Event::CallSpanned(span) => {
                self.open
                    .values_mut()
                    .filter(|open| open.pass == span.pass)
                    .for_each(|open| open.has_spans = true);
            }
            Event::GapFound { session, gap } => self.change(session, |open| {
                (open.has_gaps, open.review.newest_fact) = (true, pen.position);
                open.has_lost_writes |= matches!(
                    gap,
                    Gap::Missed { .. }
                        | Gap::CaptureLost { .. }
                        | Gap::WatchChanged
                        | Gap::More
                        | Gap::Unknown
                );
                if let Gap::Uncovered { .. } = gap {
                    pen.count(Figure::Uncovered(open.review.database));
                }
            }),
            Event::Restored { .. } => self.open.values_mut().for_each(|open| open.has_lost_writes = true),
            Event::SessionSealed { session, at, .. } => self.seal(session, at, names, pen),
            Event::SessionExpired { session } => match self.sealed.get(&session).copied() {
                Some(sealed) if self.needs_a_person(session, &sealed) => {
                    self.sealed.insert(session, Sealed { has_expired: true, ..sealed });
                }
                _ => _ = self.sealed.remove(&session),
            },
            Event::Decided { decision, conflicts_with: None, .. } => self.decide(&decision),
            Event::UndoApplied(undo) if undo.whole => {
                self.undos.insert(undo.session, undo.undo_session);
            }
            _ => {}
        }
    }

    fn change(&mut self, session: SessionId, change: impl FnOnce(&mut Open)) {
        self.open.entry(session).and_modify(change);
    }

    fn open(&mut self, opened: &SessionOpened, names: &mut Names, pen: &mut Pen) {
        let open = Open {
            review: Review { database: opened.database, newest_fact: pen.position, seen: 0 },
            pass: opened.pass,
            agent: opened.has_agent().then(|| names.note(&opened.agent)),
            opened_at: opened.at,
            verdict: Verdict::Matches,
            has_called: false,
            has_written: false,
            others_have_written: false,
            has_spans: false,
            has_gaps: false,
            has_lost_writes: false,
        };
        if let Some(agent) = open.agent {
            pen.count(Figure::Sessions(agent));
            self.last_opened_at = Some(pen.at);
        }
        self.open.insert(opened.session, open);
        // Not at the seal, since a cut goes on with the same pass.
        for pass in std::mem::take(&mut self.resting) {
            if self.open.values().all(|open| open.pass != pass) {
                self.pairings.remove(&pass);
            }
        }
    }

    fn hear(
        &mut self,
        session: SessionId,
        pass: PassId,
        calls: &[Call],
        rulings: &[Ruling],
        names: &mut Names,
        pen: &mut Pen,
    ) {
        let Some(open) = self.open.get_mut(&session).filter(|open| open.agent.is_some()) else { return };
        open.has_called = true;
        let (database, pairing) = (open.review.database, self.pairings.entry(pass).or_default());
        // By the time that a transaction goes past a limit, the record that discloses these will be gone.
        for limit in rulings.iter().filter_map(|ruling| ruling.limits.first()) {
            limit.beyond.rules.iter().for_each(|rule| _ = names.note(rule));
        }
        calls.iter().for_each(|call| pairing.hear(call, call.ruling_in(rulings)));
        self.judge(database, pass, names, pen);
    }

    fn commit(&mut self, transaction: Transaction, names: &mut Names, pen: &mut Pen) {
        let (pass, rows) = (transaction.stamp.as_ref().and_then(|stamp| stamp.pass), transaction.rows());
        let (mut database, mut own) = (None, None);
        for id in &transaction.sessions {
            let Some(open) = self.open.get_mut(id) else { continue };
            (database, open.review.newest_fact) = (Some(open.review.database), pen.position);
            if pass == Some(open.pass) {
                open.has_written |= rows > 0 || transaction.schema.is_some();
                own = open.agent.map(|_| *id);
            } else {
                open.others_have_written |= rows > 0;
            }
        }
        match (database, pass, own) {
            (Some(database), Some(pass), Some(session)) => {
                self.pairings.entry(pass).or_default().commit(session, transaction);
                self.judge(database, pass, names, pen);
            }
            (Some(database), None, _) => {
                let stamp =
                    transaction.stamp.map(|stamp| (names.note(&stamp.role), names.note(&stamp.application)));
                let outsider = Outsider { database, role_and_application: stamp };
                pen.add(transaction.committed_at, Figure::Bypasses(outsider), 1);
                pen.add(transaction.committed_at, Figure::BypassedRows(outsider), rows);
            }
            _ => {}
        }
    }

    fn judge(&mut self, database: DatabaseId, pass: PassId, names: &mut Names, pen: &mut Pen) {
        let Some(pairing) = self.pairings.get_mut(&pass) else { return };
        let expected = self.expected.get(&database);
        while let Some(judged) = pairing.judge(|table| expected.is_some_and(|tables| tables.contains(&table)))
        {
            self.open
                .entry(judged.session)
                .and_modify(|open| open.verdict = open.verdict.max(judged.verdict));
            if let Some(limit) = judged.limit {
                pen.count(Figure::CommitsOverLimit);
                limit.beyond.rules.iter().for_each(|rule| pen.count(Figure::Objections(names.note(rule))));
            }
        }
    }

    fn seal(&mut self, id: SessionId, at: Timestamp, names: &mut Names, pen: &mut Pen) {
        let Some(&Open { pass, review: Review { database, .. }, .. }) = self.open.get(&id) else { return };
        self.pairings.entry(pass).and_modify(Pairing::seal);
        self.resting.extend(self.pairings.contains_key(&pass).then_some(pass));
        self.judge(database, pass, names, pen);
        let Some(open) = self.open.remove(&id) else { return };
        let has_mishap = self.pairings.get(&pass).is_some_and(|pairing| pairing.has_mishap(id));
        let is_unexplained = open.others_have_written && (!open.has_written || open.has_spans);
        let verdict = Verdict::of_session(
            [if has_mishap { Verdict::Mismatch } else { open.verdict }],
            !open.has_gaps,
            is_unexplained,
        );
        if !open.has_lost_writes {
            self.watched.entry(database).or_default().push(Period { from: open.opened_at, to: at });
        }
        if let Some(agent) = open.agent {
            pen.count(Figure::Sealed(agent, verdict));
            if open.has_gaps {
                pen.count(Figure::Incomplete);
            }
            if is_unexplained && !open.has_called && !open.has_spans {
                pen.count(Figure::Bypassed);
            }
        }
        let (is_mismatch, is_incomplete) =
            (verdict == Verdict::Mismatch, open.has_gaps && open.agent.is_some());
        let sealed = Sealed {
            review: open.review,
            at: pen.at,
            position: pen.position,
            is_mismatch,
            is_incomplete,
            has_expired: false,
        };
        self.sealed.insert(id, sealed);
    }

    fn decide(&mut self, decision: &Decision) {
        let open = self.open.get_mut(&decision.session).map(|open| &mut open.review);
        let sealed = self.sealed.get_mut(&decision.session).map(|sealed| &mut sealed.review);
        let Some(review) = open.or(sealed) else { return };
        match decision.action {
            Action::Reviewed { reviewed } => review.seen = if reviewed { decision.seen } else { 0 },
            Action::Expect { relation, expected } => {
                let tables = self.expected.entry(review.database).or_default();
                if expected {
                    tables.insert(relation)
                } else {
                    tables.remove(&relation)
                };
            }
            Action::LeaveOut { .. } | Action::PutBack { .. } | Action::Note { .. } => {}
        }
    }
}
