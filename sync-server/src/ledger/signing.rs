//! Rotating and revoking the key that signs an organisation's log.

use axum::Json;
use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use recant_shared::api::{Revocation, Signer};
use recant_shared::id::PublicKey;
use recant_shared::ledger::{Event, Handover};
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Appender, Ledger, LogSecrets};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Path, can};

/// How far the caller's "now" may be ahead of the server's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(rotate_signing_key))
        .routes(routes!(revoke_signing_key))
        .with_state(ledger)
}

/// Has a new key sign the log. The old one signs the handover, and its secret is then deleted.
#[utoipa::path(post, path = "/v1/signing-keys", responses((status = OK, body = Signer)))]
async fn rotate_signing_key(
    State(ledger): State<Ledger>,
    caller: Allowed<can::RotateSigningKeys>,
) -> Result<Json<Signer>> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    rotate(&ledger, &mut log, &caller.name).await?;
    commit(log).await
}

/// Withdraws belief in what a key signed from some time on. The current key is rotated first.
#[utoipa::path(
    post, path = "/v1/signing-keys/{key}/revocation", params(("key" = PublicKey, Path)),
    request_body = Revocation, responses((status = OK, body = Signer))
)]
async fn revoke_signing_key(
    State(ledger): State<Ledger>,
    caller: Allowed<can::RotateSigningKeys>,
    Path(key): Path<PublicKey>,
    Body(Revocation { from }): Body<Revocation>,
) -> Result<Json<Signer>> {
    let now = Timestamp::now();
    if from.duration_since(now) > CLOCK_SKEW {
        return Err(Error::new(
            Code::InvalidInput,
            "A key cannot be revoked from a date that is still to come.",
        )
        .hint("To stop using a key that is still safe: recant signing-key rotate"));
    }
    let (mut client, from) = (ledger.store.client().await?, from.min(now));
    let mut log = ledger.begin(&mut client, caller.org).await?;
    if key == log.keyring.current() {
        rotate(&ledger, &mut log, &caller.name).await?;
    }
    if log.keyring.revoke(key, from)? {
        log.append(Event::SigningKeyRevoked { key, from, by: caller.name.clone() }).await?;
    }
    commit(log).await
}

async fn rotate(ledger: &Ledger, log: &mut Appender<'_>, by: &str) -> Result<()> {
    let secrets = LogSecrets { signing: rand::random(), ..ledger.secrets(&log.store, log.org).await? };
    let old = std::mem::replace(&mut log.keys, secrets.keys());
    let handover = Handover::sign(log.org, &log.chain, log.keys.public(), &old.signing)?;
    log.keyring.rotate(handover.key, log.chain.size(), Timestamp::now())?;
    log.append(Event::SigningKeyRotated { handover, by: by.to_owned() }).await?;
    let update = "UPDATE org SET sealed_secrets = $2 WHERE org = $1";
    log.store.execute(update, &[&log.org.to_string(), &ledger.store.key.seal_json(&secrets)?]).await?;
    Ok(())
}

async fn commit(log: Appender<'_>) -> Result<Json<Signer>> {
    let (update, key) = ("UPDATE org SET keyring = $2 WHERE org = $1", log.keyring.current());
    log.store.execute(update, &[&log.org.to_string(), &serde_json::to_string(&log.keyring)?]).await?;
    log.commit().await?;
    Ok(Json(Signer { key }))
}
