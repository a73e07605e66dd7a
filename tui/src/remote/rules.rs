//! The routes of the rules.

use recant_shared::api::{
    ChosenVersion, DraftRules, NewMode, NewRules, PastRulesChange, RulesChecked, RulesText, RulesTrial,
};
use recant_shared::gate::{Mode, Replay, RulesState};
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::{Briefly, Indefinitely};

impl Remote {
    pub fn rules_state(&self) -> Result<RulesState, Problem> {
        self.get("/v1/rules", Briefly)?.json()
    }

    pub fn rules_text(&self, version: u32) -> Result<RulesText, Problem> {
        self.get(&format!("/v1/rules/versions/{version}"), Briefly)?.json()
    }

    pub fn rules_history(&self) -> Result<Vec<PastRulesChange>, Problem> {
        self.get("/v1/rules/history", Briefly)?.json()
    }

    pub fn save_rules(&self, rules: &NewRules) -> Result<RulesState, Problem> {
        self.post_guarded("/v1/rules", rules, Briefly)?.json()
    }

    pub fn set_rules_mode(&self, mode: Mode) -> Result<RulesState, Problem> {
        self.post_guarded("/v1/rules/mode", &NewMode { mode }, Briefly)?.json()
    }

    pub fn promote_shadow(&self, version: u32) -> Result<RulesState, Problem> {
        self.post_guarded("/v1/rules/promote", &ChosenVersion { version }, Briefly)?.json()
    }

    pub fn drop_shadow(&self) -> Result<RulesState, Problem> {
        self.delete_guarded("/v1/rules/shadow", Briefly)?.json()
    }

    pub fn roll_rules_back(&self, version: u32) -> Result<RulesState, Problem> {
        self.post_guarded("/v1/rules/rollback", &ChosenVersion { version }, Briefly)?.json()
    }

    pub fn check_rules(&self, trial: &RulesTrial) -> Result<RulesChecked, Problem> {
        self.post("/v1/rules/check", trial, Briefly)?.json()
    }

    pub fn replay_rules(&self, draft: &DraftRules) -> Result<Replay, Problem> {
        self.post("/v1/rules/replay", draft, Indefinitely)?.json()
    }
}
