//! What one connection has done since it was last idle, and what of that still needs approval.
//! It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use recant_gateway::Judged;
use recant_rules::{Rules, Subject};
use recant_shared::gate::{Facts, Held, HeldStatement, Judgement, Measured, Outcome};
use recant_shared::id::{Digest, Xid};

use crate::watched::{Notice, Question, Token};

/// An approver is shown this many statements. Any more are known by their shape alone.
const MAX_SHOWN_STATEMENTS: usize = 100;
const MAX_NOTICE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Transaction {
    /// The calls that a person let run, and the rules that had held them.
    approved: Vec<HeldStatement>,
    approved_rules: BTreeSet<String>,
    grant: Option<Grant>,
    writes: Writes,
    charged: Option<(Xid, u64)>,
    /// The first transaction that was given leave to commit.
    pub allowed: Option<Xid>,
}

/// An approval that this connection has claimed.
struct Grant {
    held: Held,
    /// Each of its statements may run once, and its counts serve one transaction.
    unused: Vec<Digest>,
    xid: Option<Xid>,
}

/// DO and CALL can commit and go on, so these are of the latest transaction only.
#[derive(Default)]
struct Writes {
    xid: Option<Xid>,
    statements: Vec<HeldStatement>,
    shapes: BTreeSet<Digest>,
    /// Here and in `notices`, true marks what came only from approved calls.
    facts: BTreeMap<Facts, bool>,
    notices: Vec<(Vec<u8>, bool)>,
    notice_bytes: usize,
}

pub enum Finding {
    Allowed,
    Denied(Judgement),
    Held(Held),
}

impl Transaction {
    /// What has to be approved for `call` to run. A retry starts again, so earlier calls are part of it.
    pub fn before(&self, call: Judged, rules: &[String]) -> Held {
        let statements = self.approved.iter().cloned().chain([shown(call, call.identity())]).collect();
        Held {
            rules: self.with_approved(rules),
            allowance: None,
            statements,
            facts: call.ruling.facts.clone(),
            changes: None,
            samples: Vec::new(),
        }
    }

    /// Takes `wanted` as approved, if the approval in hand allows it.
    pub fn pass(&mut self, wanted: &Held, xid: Option<Xid>) -> bool {
        let Some(grant) = self.grant.as_mut().filter(|grant| grant.held.covers(wanted)) else { return false };
        if let Some(xid) = xid {
            return *grant.xid.get_or_insert(xid) == xid;
        }
        let Some(call) = wanted.statements.last().filter(|call| take(&mut grant.unused, call.shape)) else {
            return false;
        };
        self.approved.push(call.clone());
        self.approved_rules.extend(wanted.rules.iter().cloned());
        true
    }

    pub fn grant(&mut self, held: Held) {
        let mut unused = held.statements.iter().map(|statement| statement.shape).collect();
        for earlier in &self.approved {
            take(&mut unused, earlier.shape);
        }
        self.grant = Some(Grant { held, unused, xid: None });
    }

    pub fn wrote(&mut self, xid: Xid, call: Judged) {
        if self.writes.xid.replace(xid).is_some_and(|earlier| earlier != xid) {
            self.writes = Writes { xid: Some(xid), ..Writes::default() };
        }
        let (is_approved, writes) = (self.is_approved(call), &mut self.writes);
        for facts in &call.ruling.facts {
            *writes.facts.entry(facts.clone()).or_insert(true) &= is_approved;
        }
        if !is_approved && writes.shapes.insert(call.shape()) {
            writes.statements.push(match writes.statements.len() < MAX_SHOWN_STATEMENTS {
                true => shown(call, call.shape()),
                false => HeldStatement { sql: String::new(), parameters: Vec::new(), shape: call.shape() },
            });
        }
    }

    pub fn tallied(&mut self, notice: &[u8], call: Option<Judged>) {
        self.writes.notice_bytes += notice.len();
        if self.writes.notice_bytes <= MAX_NOTICE_BYTES {
            self.writes.notices.push((notice.to_vec(), call.is_some_and(|call| self.is_approved(call))));
        }
    }

    /// A transaction can ask more than once. This gives the rows that are new since it last did.
    pub fn charge(&mut self, question: &Question) -> u64 {
        let earlier = self.charged.filter(|(xid, _)| *xid == question.xid).map_or(0, |(_, rows)| rows);
        let rows = Measured::total(&question.changes).max(earlier);
        self.charged = Some((question.xid, rows));
        rows - earlier
    }

    pub fn weigh(&self, rules: &Rules, subject: &Subject, question: &Question, token: &Token) -> Finding {
        let statements = Vec::from_iter(self.writes.facts.keys().cloned());
        let judgement = rules.judge_transaction(subject, &statements, &question.changes);
        match judgement.outcome {
            Outcome::Allow => return Finding::Allowed,
            Outcome::Deny => return Finding::Denied(judgement),
            Outcome::Hold => {}
        }
        let notices: Vec<(Notice, bool)> = (self.writes.notices.iter())
            .filter_map(|(notice, is_approved)| Some((token.open::<Notice>(notice)?, *is_approved)))
            .filter(|(notice, _)| question.notices.contains(&notice.id))
            .collect();
        let changes = question.changes.iter().map(|change| {
            let is_of = |notice: &Notice| (&notice.table, notice.kind) == (&change.table, change.kind);
            let sources =
                notices.iter().filter(|(notice, _)| is_of(notice)).map(|(_, is_approved)| *is_approved);
            (change.facts(), sources.min().unwrap_or(false))
        });
        let parts: Vec<(Facts, bool)> = self.writes.facts.clone().into_iter().chain(changes).collect();

        let rows = Measured::total(&question.changes);
        let holding = |facts, rows| match rules.judge(subject, facts, rows) {
            Judgement { outcome: Outcome::Hold, rules } => rules,
            _ => Vec::new(),
        };
        let mut unanswered = Vec::new();
        for (facts, is_approved) in &parts {
            // Whoever approved a call before it ran saw no counts, and so answered no rule about them.
            let mut answered = if *is_approved { holding(facts, 0) } else { Vec::new() };
            answered.retain(|rule| self.approved_rules.contains(rule));
            unanswered.extend(holding(facts, rows).into_iter().filter(|rule| !answered.contains(rule)));
        }
        if unanswered.is_empty() {
            return Finding::Allowed;
        }
        let allowances = parts.iter().filter_map(|(facts, _)| rules.allowance(subject, facts));
        Finding::Held(Held {
            rules: self.with_approved(&unanswered),
            allowance: allowances.min().filter(|allowance| *allowance < rows),
            statements: [&self.approved[..], &self.writes.statements].concat(),
            facts: statements,
            changes: Some(question.changes.clone()),
            samples: notices.iter().flat_map(|(notice, _)| notice.samples()).collect(),
        })
    }

    fn is_approved(&self, call: Judged) -> bool {
        self.approved.last().is_some_and(|approved| approved.shape == call.identity())
    }

    fn with_approved(&self, rules: &[String]) -> Vec<String> {
        BTreeSet::from_iter(self.approved_rules.iter().chain(rules).cloned()).into_iter().collect()
    }
}

fn shown(call: Judged, shape: Digest) -> HeldStatement {
    HeldStatement { sql: call.statement.sql.clone(), parameters: call.statement.parameters.clone(), shape }
}

fn take(shapes: &mut Vec<Digest>, shape: Digest) -> bool {
    shapes.iter().position(|own| *own == shape).map(|place| shapes.swap_remove(place)).is_some()
}
