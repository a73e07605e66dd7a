//! The organisations that this server holds.

use axum::Json;
use axum::extract::State;
use recant_shared::api::Identity;
use recant_shared::id::OrgId;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::Result;
use crate::http::{Allowed, can};
use crate::ledger::Ledger;
use crate::store::TextColumns;

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(identity)).with_state(ledger)
}

pub async fn all(ledger: &Ledger) -> Result<Vec<OrgId>> {
    let rows = ledger.store.client().await?.query("SELECT org FROM org", &[]).await?;
    rows.iter().map(|row| row.parsed("org")).collect()
}

/// The caller's organisation, and the key that signs its log.
#[utoipa::path(get, path = "/v1/identity", responses((status = OK, body = Identity)))]
async fn identity(State(ledger): State<Ledger>, caller: Allowed<can::Identify>) -> Result<Json<Identity>> {
    Ok(Json(Identity {
        org: caller.org,
        log_key: ledger.public_key(caller.org).await?,
        name: caller.name.clone(),
    }))
}
