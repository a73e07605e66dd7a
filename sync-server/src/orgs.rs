//! The organisations that this server holds.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::GenericClient;
use jiff::tz::TimeZone;
use recant_shared::api::Identity;
use recant_shared::id::OrgId;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::http::{Allowed, can};
use crate::ledger::Ledger;
use crate::store::TextColumns;

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(identity)).with_state(ledger)
}

pub async fn all(ledger: &Ledger) -> Result<Vec<OrgId>> {
    selected(ledger, "SELECT org FROM org").await
}

/// So that a chore asks nothing of the many organisations that have no need of it.
pub async fn selected(ledger: &Ledger, select: &str) -> Result<Vec<OrgId>> {
    ledger.store.client().await?.query(select, &[]).await?.iter().map(|row| row.parsed("org")).collect()
}

pub async fn time_zone(client: &impl GenericClient, org: OrgId) -> Result<TimeZone> {
    let row = client.query_one("SELECT time_zone FROM org WHERE org = $1", &[&org.to_string()]).await?;
    TimeZone::get(row.try_get(0)?).map_err(Error::internal)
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
