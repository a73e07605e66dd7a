//! Budgets over HTTP.

use axum::Json;
use axum::extract::State;
use recant_shared::api::BudgetUse;
use recant_shared::gate::Budget;
use recant_shared::id::BudgetId;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Budgets;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can, checked_name, to_completion};

pub fn router(budgets: Budgets) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_budgets, set_budget))
        .routes(routes!(remove_budget))
        .with_state(budgets)
}

/// The budgets, with what each agent has spent of them.
#[utoipa::path(get, path = "/v1/budgets", responses((status = OK, body = Vec<BudgetUse>)))]
async fn list_budgets(
    State(budgets): State<Budgets>,
    caller: Allowed<can::View>,
) -> Result<Json<Vec<BudgetUse>>> {
    budgets.list(caller.org).await.map(Json)
}

/// Adds a budget, or changes the amount of the one with this agent, meter and window.
#[utoipa::path(post, path = "/v1/budgets", request_body = Budget, responses((status = OK, body = BudgetId)))]
async fn set_budget(
    State(budgets): State<Budgets>,
    caller: Allowed<can::Configure>,
    Body(budget): Body<Budget>,
) -> Result<Json<BudgetId>> {
    budget.agent.as_deref().map(|agent| checked_name("agent", agent)).transpose()?;
    to_completion(async move { budgets.set(caller.org, budget, caller.name.clone()).await }).await.map(Json)
}

/// Removes a budget, and forgets what was spent of it.
#[utoipa::path(delete, path = "/v1/budgets/{id}", params(("id" = BudgetId, Path)), responses((status = OK)))]
async fn remove_budget(
    State(budgets): State<Budgets>,
    caller: Allowed<can::Configure>,
    Path(id): Path<BudgetId>,
) -> Result<()> {
    to_completion(async move { budgets.remove(caller.org, id, caller.name.clone()).await }).await
}
