//! An organisation's limits. They are kept in the store, so that no restart can change them.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::GenericClient;
use recant_shared::api::{Settings, SettingsChange};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::Result;
use crate::http::{Allowed, Body, can};
use crate::ledger::Ledger;
use crate::store::{Store, TextColumns};

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(read_settings, change_settings)).with_state(ledger)
}

pub async fn of(store: &Store, org: OrgId) -> Result<Settings> {
    read(&store.client().await?, org).await
}

pub async fn read(client: &impl GenericClient, org: OrgId) -> Result<Settings> {
    client.query_one("SELECT settings FROM org WHERE org = $1", &[&org.to_string()]).await?.json("settings")
}

/// The organisation's limits.
#[utoipa::path(get, path = "/v1/settings", responses((status = OK, body = Settings)))]
async fn read_settings(State(ledger): State<Ledger>, caller: Allowed<can::View>) -> Result<Json<Settings>> {
    of(&ledger.store, caller.org).await.map(Json)
}

/// Changes some limits, for existing sessions too, and logs who did.
#[utoipa::path(post, path = "/v1/settings", request_body = SettingsChange, responses((status = OK, body = Settings)))]
async fn change_settings(
    State(ledger): State<Ledger>,
    caller: Allowed<can::Configure>,
    Body(change): Body<SettingsChange>,
) -> Result<Json<Settings>> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let before = read(&log.store, caller.org).await?;
    let settings = before.with(change)?;
    if settings != before {
        let update = "UPDATE org SET settings = $2 WHERE org = $1";
        log.store.execute(update, &[&caller.org.to_string(), &serde_json::to_string(&settings)?]).await?;
        log.append(Event::SettingsChanged { settings, by: caller.name.clone() }).await?;
        log.commit().await?;
    }
    Ok(Json(settings))
}
