//! Turning AI wording on and off.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Wording, WordingUse};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::model::{Question, terms};
use super::{Wordings, current};
use crate::egress::Failure;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, can};
use crate::vault::secret_name;

const MOST_URL_BYTES: usize = 2000;
const MOST_MODEL_BYTES: usize = 200;

pub fn router(wordings: Wordings) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(read_wording, set_wording, end_wording)).with_state(wordings)
}

/// The model that rewords suggestions, and what it has used this month.
#[utoipa::path(get, path = "/v1/wording", responses((status = OK, body = Option<WordingUse>)))]
async fn read_wording(
    State(wordings): State<Wordings>,
    caller: Allowed<can::Administer>,
) -> Result<Json<Option<WordingUse>>> {
    current(&wordings.ledger.store.client().await?, caller.org).await.map(Json)
}

/// Has this model reword suggestions, from the next refresh on.
#[utoipa::path(post, path = "/v1/wording", request_body = Wording, responses((status = OK)))]
async fn set_wording(
    State(wordings): State<Wordings>,
    caller: Allowed<can::Configure>,
    Body(mut wording): Body<Wording>,
) -> Result<()> {
    if wording.base_url.len() > MOST_URL_BYTES || !(1..=MOST_MODEL_BYTES).contains(&wording.model.len()) {
        let message = format!(
            "An address holds at most {MOST_URL_BYTES} bytes, and a model's name 1 to {MOST_MODEL_BYTES}."
        );
        return Err(Error::new(Code::InvalidInput, message));
    }
    wording.secret = wording.secret.as_deref().map(secret_name).transpose()?;
    let secrets = wordings.vault.open(caller.org).await?;
    secrets.refuse_credentials("That setting", &serde_json::to_string(&wording)?)?;
    let request = Question { wording: &wording, template: "" }.request(&secrets)?;
    wordings.egress.check(request.url(), terms(&wording)).await.map_err(Failure::unusable)?;
    store(&wordings, &caller, Some((&wording, request.url().origin().ascii_serialization()))).await
}

/// Goes back to the templates alone, from the next refresh on.
#[utoipa::path(delete, path = "/v1/wording", responses((status = OK)))]
async fn end_wording(State(wordings): State<Wordings>, caller: Allowed<can::Administer>) -> Result<()> {
    store(&wordings, &caller, None).await
}

async fn store(wordings: &Wordings, caller: &Caller, with_origin: Option<(&Wording, String)>) -> Result<()> {
    let (wording, origin) = with_origin.unzip();
    let mut client = wordings.ledger.store.client().await?;
    let mut log = wordings.ledger.begin(&mut client, caller.org).await?;
    if wording.is_none() && current(&log.store, caller.org).await?.is_none() {
        return Ok(());
    }
    let upsert = "
        WITH forgotten AS (DELETE FROM worded WHERE org = $1)
        INSERT INTO wording VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET wording = $2, last_fault = NULL";
    log.store
        .execute(upsert, &[&caller.org.to_string(), &wording.map(serde_json::to_string).transpose()?])
        .await?;
    log.append(Event::WordingChanged { origin, by: caller.name.clone() }).await?;
    log.commit().await
}
