//! What an organisation asks for beyond a role.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::GenericClient;
use recant_shared::api::Safeguards;
use recant_shared::id::OrgId;
use recant_shared::team::TeamChange;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Teams, record};
use crate::error::Result;
use crate::http::{Allowed, Body, can, confirmation_needed};

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new().routes(routes!(read_safeguards, change_safeguards))
}

pub async fn read(client: &impl GenericClient, org: OrgId) -> Result<Safeguards> {
    let select = "SELECT ssh_confirmation, undo_second_person FROM org WHERE org = $1";
    let row = client.query_one(select, &[&org.to_string()]).await?;
    Ok(Safeguards { ssh_confirmation: row.try_get(0)?, undo_second_person: row.try_get(1)? })
}

/// Whether guarded requests need an SSH signature, and undos a second person.
#[utoipa::path(get, path = "/v1/safeguards", responses((status = OK, body = Safeguards)))]
async fn read_safeguards(State(teams): State<Teams>, caller: Allowed<can::View>) -> Result<Json<Safeguards>> {
    read(&teams.ledger.store.client().await?, caller.org).await.map(Json)
}

/// Sets both. Turning confirmations on takes one, which shows that an owner can turn them off again.
#[utoipa::path(post, path = "/v1/safeguards", request_body = Safeguards, responses((status = OK, body = Safeguards)))]
async fn change_safeguards(
    State(teams): State<Teams>,
    caller: Allowed<can::Own>,
    Body(safeguards): Body<Safeguards>,
) -> Result<Json<Safeguards>> {
    let mut client = teams.ledger.store.client().await?;
    let mut log = teams.ledger.begin(&mut client, caller.org).await?;
    let before = read(&log.store, caller.org).await?;
    if (before.ssh_confirmation || safeguards.ssh_confirmation) && !caller.is_confirmed {
        return Err(confirmation_needed());
    }
    if safeguards != before {
        let Safeguards { ssh_confirmation, undo_second_person } = safeguards;
        let update = "UPDATE org SET ssh_confirmation = $2, undo_second_person = $3 WHERE org = $1";
        log.store.execute(update, &[&caller.org.to_string(), &ssh_confirmation, &undo_second_person]).await?;
        record(&mut log, &caller.name, TeamChange::SafeguardsChanged { safeguards }).await?;
    }
    log.commit().await.map(|()| Json(safeguards))
}
