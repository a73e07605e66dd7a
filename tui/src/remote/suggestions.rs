//! The routes of suggestions and of AI wording.

use recant_shared::api::{
    Moved, Promotion, Receipt, Refreshed, SuggestionDecisions, Trial, Wording, WordingUse,
};
use recant_shared::id::SuggestionId;
use recant_shared::problem::Problem;
use recant_shared::suggestion::SuggestionDecision;
use serde_json::json;

use super::Remote;
use super::transport::Wait::{Briefly, Indefinitely};

impl Remote {
    pub fn refresh_suggestions(&self) -> Result<Refreshed, Problem> {
        self.post_empty("/v1/suggestions/refresh", Indefinitely)?.json()
    }

    pub fn decide_suggestions(&self, decisions: Vec<SuggestionDecision>) -> Result<Vec<Receipt>, Problem> {
        self.post("/v1/suggestions/decisions", &SuggestionDecisions { decisions }, Briefly)?.json()
    }

    pub fn trial(&self, id: SuggestionId) -> Result<Trial, Problem> {
        self.get(&format!("/v1/suggestions/{id}/trial"), Indefinitely)?.json()
    }

    pub fn promote_suggestion(&self, id: SuggestionId, seen: Promotion) -> Result<Moved, Problem> {
        self.post_guarded(&format!("/v1/suggestions/{id}/promote"), &seen, Indefinitely)?.json()
    }

    pub fn roll_suggestion_back(&self, id: SuggestionId) -> Result<Moved, Problem> {
        self.post_guarded(&format!("/v1/suggestions/{id}/rollback"), &json!({}), Briefly)?.json()
    }

    pub fn wording(&self) -> Result<Option<WordingUse>, Problem> {
        self.get("/v1/wording", Briefly)?.json()
    }

    pub fn set_wording(&self, wording: &Wording) -> Result<(), Problem> {
        self.post_guarded("/v1/wording", wording, Briefly).map(drop)
    }

    pub fn end_wording(&self) -> Result<(), Problem> {
        self.delete("/v1/wording", Briefly).map(drop)
    }
}
