//! Suggestions as the log has them, and this machine's decisions on their way there.

use jiff::Timestamp;
use recant_shared::id::{DecisionId, SuggestionId};
use recant_shared::problem::Problem;
use recant_shared::suggestion::{Answer, Stage, Suggestion, SuggestionDecision};
use rusqlite::{Row, params};

use super::columns::{Columns, Json};
use super::{Result, Store};
use crate::prefix::only;

#[derive(Clone, Debug, PartialEq)]
pub struct Offered {
    pub id: SuggestionId,
    pub suggestion: Suggestion,
    /// As it will be, if a decision is pending.
    pub stage: Stage,
    /// The person who last moved it.
    pub by: Option<String>,
    pub is_pending: bool,
    pub refusal: Option<Refusal>,
}

/// A decision made here that the server would not take.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub answer: Answer,
    pub why: Problem,
}

impl Offered {
    pub fn is_open(&self, now: Timestamp) -> bool {
        wakes_at(&self.stage).is_some_and(|at| at <= now.as_second())
    }
}

impl Store {
    /// The most pressing kinds first. One that was withdrawn is here only if it took a decision with it.
    pub fn suggestions(&self) -> Result<Vec<Offered>> {
        let sql = "
            SELECT s.id, s.suggestion, stage, mover, decision, at, rejected
            FROM suggestions s
            LEFT JOIN suggestion_outbox o ON serial = (SELECT max(serial) FROM suggestion_outbox WHERE suggestion = s.id)
            WHERE stage <> ? OR serial IS NOT NULL ORDER BY position";
        let mut all = self.all(sql, [Json(Stage::Withdrawn)], offered)?;
        all.sort_by_key(|offered| offered.suggestion.kind);
        Ok(all)
    }

    pub fn open_suggestions(&self, now: Timestamp) -> Result<u64> {
        let sql = "
            SELECT count(*) FROM suggestions
            WHERE wakes_at <= ? AND id NOT IN (SELECT suggestion FROM suggestion_outbox WHERE rejected IS NULL)";
        self.one(sql, [now.as_second()], |row| row.number(0))
    }

    /// By the start of its id.
    pub fn find_suggestion(&self, name: &str) -> Result<Offered> {
        let (name, mut all) = (name.trim().to_lowercase(), self.suggestions()?);
        all.retain(|offered| !name.is_empty() && offered.id.to_string().starts_with(&name));
        Ok(only(all, "suggestion", &name, "suggest list --all")?)
    }

    pub fn answer(&self, id: SuggestionId, answer: Answer, at: Timestamp) -> Result<()> {
        // Or an agent could turn down the rule that is meant for it.
        crate::watched_tree::refuse_inside()?;
        self.write(|| {
            let offered = self.find_suggestion(&id.to_string())?;
            answer.check(&offered.suggestion.proposal, &offered.stage)?;
            self.forget_refusals(Some(id))?;
            let decision = SuggestionDecision { id: DecisionId::random(), suggestion: id, answer };
            self.execute(
                "INSERT INTO suggestion_outbox (id, suggestion, at, decision) VALUES (?, ?, ?, ?)",
                params![decision.id.0, id.0, Json(at), Json(&decision)],
            )
        })
    }

    pub fn pending_answers(&self) -> Result<Vec<SuggestionDecision>> {
        self.all("SELECT decision FROM suggestion_outbox WHERE rejected IS NULL ORDER BY serial", [], |row| {
            row.json(0)
        })
    }

    /// It stays visible, has no effect and is not sent again.
    pub fn park_answer(&self, id: DecisionId, why: &Problem) -> Result<()> {
        self.execute("UPDATE suggestion_outbox SET rejected = ? WHERE id = ?", params![Json(why), id.0])
    }

    /// Of one suggestion, or of all.
    pub fn forget_refusals(&self, id: Option<SuggestionId>) -> Result<()> {
        let sql = "DELETE FROM suggestion_outbox WHERE rejected IS NOT NULL AND suggestion = coalesce(?, suggestion)";
        self.execute(sql, [id.map(|id| id.0)])
    }

    pub(super) fn add_suggestion(
        &self,
        id: SuggestionId,
        position: i64,
        suggestion: &Suggestion,
    ) -> Result<()> {
        let sql = "
            INSERT INTO suggestions (id, position, stage, suggestion) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET suggestion = excluded.suggestion";
        self.execute(sql, params![id.0, position, Json(Stage::Open), Json(suggestion)])
    }

    pub(super) fn move_suggestion(
        &self,
        id: SuggestionId,
        stage: &Stage,
        by: Option<String>,
        decision: Option<DecisionId>,
    ) -> Result<()> {
        self.execute("DELETE FROM suggestion_outbox WHERE id = ?", [decision.map(|id| id.0)])?;
        let sql = "UPDATE suggestions SET stage = ?, wakes_at = ?, mover = coalesce(?, mover) WHERE id = ?";
        self.execute(sql, params![Json(stage), wakes_at(stage), by, id.0])
    }
}

fn wakes_at(stage: &Stage) -> Option<i64> {
    match stage {
        Stage::Open => Some(0),
        Stage::Snoozed { until } => Some(until.as_second()),
        _ => None,
    }
}

fn offered(row: &Row) -> rusqlite::Result<Offered> {
    let (id, suggestion, stage, by) = (SuggestionId(row.get(0)?), row.json(1)?, row.json(2)?, row.get(3)?);
    let logged = Offered { id, suggestion, stage, by, is_pending: false, refusal: None };
    let Some(SuggestionDecision { answer, .. }) = row.maybe_json(4)? else { return Ok(logged) };
    if let Some(why) = row.maybe_json(6)? {
        return Ok(Offered { refusal: Some(Refusal { answer, why }), ..logged });
    }
    let stage = match answer {
        Answer::Accept { .. } => Stage::Accepted { shadow: None, at: row.json(5)? },
        Answer::Reject { reason } => Stage::Rejected { reason },
        Answer::Snooze { until } => Stage::Snoozed { until },
    };
    Ok(Offered { stage, by: None, is_pending: true, ..logged })
}
