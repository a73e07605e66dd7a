//! The routes for approvals, budgets, Stop and the webhook.

use recant_shared::api::{
    ApprovalDetail, Attempt, BudgetUse, CreatedWebhook, Live, NewStop, NewVote, NewWebhook, Resume, Webhook,
};
use recant_shared::gate::{Approval, Budget, Stopped};
use recant_shared::id::{ApprovalId, BudgetId, Digest};
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::Briefly;

impl Remote {
    /// With `seen`, it waits a while for something to change.
    pub fn live(&self, seen: Option<Digest>) -> Result<Live, Problem> {
        let query = seen.map(|version| format!("?seen={version}")).unwrap_or_default();
        self.get(&format!("/v1/live{query}"), Briefly)?.json()
    }

    pub fn waiting_approvals(&self) -> Result<Vec<Approval>, Problem> {
        self.get("/v1/approvals", Briefly)?.json()
    }

    /// In any state, newest first.
    pub fn approvals_starting(&self, prefix: &str) -> Result<Vec<Approval>, Problem> {
        if !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(vec![]);
        }
        self.get(&format!("/v1/approvals?prefix={prefix}"), Briefly)?.json()
    }

    pub fn approval(&self, id: ApprovalId) -> Result<ApprovalDetail, Problem> {
        self.get(&format!("/v1/approvals/{id}"), Briefly)?.json()
    }

    pub fn approve(&self, id: ApprovalId, reason: Option<String>) -> Result<Approval, Problem> {
        self.post_guarded(&format!("/v1/approvals/{id}/approve"), &NewVote { reason }, Briefly)?.json()
    }

    pub fn deny(&self, id: ApprovalId, reason: String) -> Result<Approval, Problem> {
        self.post(&format!("/v1/approvals/{id}/deny"), &NewVote { reason: Some(reason) }, Briefly)?.json()
    }

    pub fn stop(&self, stop: &NewStop) -> Result<Stopped, Problem> {
        self.post("/v1/stop", stop, Briefly)?.json()
    }

    /// Gives the stops that it lifted.
    pub fn resume(&self, resume: &Resume) -> Result<Stopped, Problem> {
        self.post_guarded("/v1/resume", resume, Briefly)?.json()
    }

    pub fn budgets(&self) -> Result<Vec<BudgetUse>, Problem> {
        self.get("/v1/budgets", Briefly)?.json()
    }

    pub fn set_budget(&self, budget: &Budget) -> Result<BudgetId, Problem> {
        self.post_guarded("/v1/budgets", budget, Briefly)?.json()
    }

    pub fn remove_budget(&self, id: BudgetId) -> Result<(), Problem> {
        self.delete_guarded(&format!("/v1/budgets/{id}"), Briefly).map(drop)
    }

    pub fn webhook(&self) -> Result<Option<Webhook>, Problem> {
        self.get("/v1/webhook", Briefly)?.json()
    }

    pub fn set_webhook(&self, url: String) -> Result<CreatedWebhook, Problem> {
        self.post_guarded("/v1/webhook", &NewWebhook { url }, Briefly)?.json()
    }

    pub fn remove_webhook(&self) -> Result<(), Problem> {
        self.delete_guarded("/v1/webhook", Briefly).map(drop)
    }

    pub fn test_webhook(&self) -> Result<Attempt, Problem> {
        self.post_empty("/v1/webhook/test", Briefly)?.json()
    }
}
