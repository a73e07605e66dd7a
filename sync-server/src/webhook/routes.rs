//! The webhook over HTTP.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Attempt, CreatedWebhook, NewWebhook, Webhook};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use url::Url;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Message, Target, Webhooks};
use crate::egress::{Failure, Terms};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, can};
use crate::store::TextColumns;

const MOST_URL_BYTES: usize = 2000;

pub fn router(webhooks: Webhooks) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(read_webhook, set_webhook, remove_webhook))
        .routes(routes!(test_webhook))
        .with_state(webhooks)
}

/// Where approvals are announced, and how that last went.
#[utoipa::path(get, path = "/v1/webhook", responses((status = OK, body = Option<Webhook>)))]
async fn read_webhook(
    State(webhooks): State<Webhooks>,
    caller: Allowed<can::Administer>,
) -> Result<Json<Option<Webhook>>> {
    let select = "
        SELECT sealed_target, last_attempt, (SELECT count(*) FROM webhook_message WHERE org = $1) AS queued
        FROM webhook WHERE org = $1";
    let store = &webhooks.ledger.store;
    let Some(row) = store.client().await?.query_opt(select, &[&caller.org.to_string()]).await? else {
        return Ok(Json(None));
    };
    Ok(Json(Some(Webhook {
        origin: store.key.open_json::<Target>(row.try_get("sealed_target")?)?.origin()?,
        queued: row.try_get::<_, i64>("queued")?.cast_unsigned(),
        last_attempt: row.json("last_attempt")?,
    })))
}

/// Announces approvals to this address, in place of any other, with a new secret.
#[utoipa::path(post, path = "/v1/webhook", request_body = NewWebhook, responses((status = OK, body = CreatedWebhook)))]
async fn set_webhook(
    State(webhooks): State<Webhooks>,
    caller: Allowed<can::Configure>,
    Body(new): Body<NewWebhook>,
) -> Result<Json<CreatedWebhook>> {
    if new.url.len() > MOST_URL_BYTES {
        return Err(Error::new(Code::TooLarge, format!("An address holds at most {MOST_URL_BYTES} bytes.")));
    }
    let url: Url = new.url.parse().map_err(|_| Failure::NotHttp.unusable())?;
    webhooks.egress.check(&url, Terms::default()).await.map_err(Failure::unusable)?;
    let (target, ledger) = (Target::new(url), &webhooks.ledger);
    let (origin, sealed) = (target.origin()?, ledger.store.key.seal_json(&target)?);
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let upsert = "INSERT INTO webhook VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET sealed_target = $2, last_attempt = NULL";
    log.store.execute(upsert, &[&caller.org.to_string(), &sealed]).await?;
    log.append(Event::WebhookChanged { origin: Some(origin.clone()), by: caller.name.clone() }).await?;
    log.commit().await?;
    Ok(Json(CreatedWebhook { origin, secret: target.secret() }))
}

/// Ends the announcements, and drops those that are queued.
#[utoipa::path(delete, path = "/v1/webhook", responses((status = OK)))]
async fn remove_webhook(State(webhooks): State<Webhooks>, caller: Allowed<can::Configure>) -> Result<()> {
    let mut client = webhooks.ledger.store.client().await?;
    let mut log = webhooks.ledger.begin(&mut client, caller.org).await?;
    if log.store.execute("DELETE FROM webhook WHERE org = $1", &[&caller.org.to_string()]).await? == 0 {
        return Err(no_webhook());
    }
    log.append(Event::WebhookChanged { origin: None, by: caller.name.clone() }).await?;
    log.commit().await
}

/// Sends one message of the type `webhook.test`, now and once.
#[utoipa::path(post, path = "/v1/webhook/test", responses((status = OK, body = Attempt)))]
async fn test_webhook(
    State(webhooks): State<Webhooks>,
    caller: Allowed<can::Administer>,
) -> Result<Json<Attempt>> {
    let target =
        webhooks.target(&webhooks.ledger.store.client().await?, caller.org).await?.ok_or_else(no_webhook)?;
    let message = Message::new("webhook.test", serde_json::json!({ "by": caller.name }))?;
    webhooks.attempt(caller.org, &target, &message).await.map(Json)
}

fn no_webhook() -> Error {
    Error::new(Code::NotFound, "There is no webhook.").hint("Set one: recant webhook set URL")
}
