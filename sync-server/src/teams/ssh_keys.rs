//! A person's SSH keys. One is registered only by signing with it, so nobody can claim another's.

use std::time::Instant;

use axum::extract::State;
use axum::{Extension, Json};
use deadpool_postgres::GenericClient;
use recant_shared::api::SshKey;
use recant_shared::id::{Digest, KeyId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::{Claim, SshProof, TeamChange};
use tokio_postgres::Row;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::sign_in::{self, Ending};
use super::{Teams, record, safeguards};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Challenges, Path, Signer, can, to_completion};
use crate::ledger::Appender;
use crate::store::TextColumns;

const MOST_KEYS: usize = 20;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new().routes(routes!(add_ssh_key)).routes(routes!(remove_ssh_key))
}

/// What this server knows itself as.
#[derive(Default)]
pub struct ServerNames {
    pub hosts: Vec<String>,
    pub certificate: Option<Digest>,
}

impl ServerNames {
    /// None if the signature does not hold. Its challenge is not looked at.
    pub(super) fn signer(&self, proof: &SshProof, claim: Claim) -> Result<Option<Signer>> {
        let mut hosts = self.hosts.iter().map(String::as_str).chain(LOOPBACK);
        let is_pinned = self.certificate.is_some() && proof.certificate == self.certificate;
        if !is_pinned && !hosts.any(|host| host.eq_ignore_ascii_case(&proof.host)) {
            return Err(Error::new(
                Code::InvalidInput,
                "The signature was made for a host that is not this server's.",
            )
            .hint("If the URL is right, have the server started with: --api-host HOST"));
        }
        Ok(Signer::of(&proof.statement(claim), &proof.signature))
    }
}

impl Teams {
    pub(super) fn new_signer(&self, challenges: &Challenges, proof: &SshProof) -> Result<Signer> {
        let signer = self.names.signer(proof, Claim::AddKey)?;
        signer.filter(|_| challenges.spend(&proof.challenge, Instant::now())).ok_or_else(|| {
            Error::new(Code::InvalidInput, "The signature does not hold, or came too late.")
                .hint("Try again with an Ed25519 or P-256 key, or an RSA key of at least 2048 bits.")
        })
    }
}

pub async fn of(client: &impl GenericClient, caller: &Caller) -> Result<Vec<SshKey>> {
    held(client, caller.person_key()).await
}

async fn held(client: &impl GenericClient, [org, person]: [String; 2]) -> Result<Vec<SshKey>> {
    let select = "SELECT * FROM ssh_key WHERE org = $1 AND person = $2 ORDER BY added_at";
    client.query(select, &[&org, &person]).await?.iter().map(from_row).collect()
}

fn from_row(row: &Row) -> Result<SshKey> {
    Ok(SshKey {
        id: row.parsed("id")?,
        fingerprint: row.try_get("fingerprint")?,
        algorithm: row.try_get("algorithm")?,
    })
}

/// Adding a key that the person has already is harmless.
pub async fn add(
    log: &mut Appender<'_>,
    (person, name): (PersonId, &str),
    signer: &Signer,
) -> Result<SshKey> {
    let [org, who] = [log.org.to_string(), person.to_string()];
    let known = held(&log.store, [org.clone(), who.clone()]).await?;
    if let Some(same) = known.iter().find(|key| key.fingerprint == signer.fingerprint) {
        return Ok(same.clone());
    }
    if known.len() >= MOST_KEYS {
        return Err(Error::new(Code::TooLarge, format!("A person has at most {MOST_KEYS} SSH keys."))
            .hint("Remove one first: recant ssh-key remove ID"));
    }
    let insert = "INSERT INTO ssh_key VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING *";
    let id = KeyId::random().to_string();
    let row = log.store.query_opt(insert, &[&org, &id, &who, &signer.fingerprint, &signer.algorithm]).await?;
    let row = row.ok_or_else(|| {
        Error::new(Code::AlreadyExists, "That SSH key is another person's here.").hint("Use one of your own.")
    })?;
    record(log, name, TeamChange::SshKeyAdded { person, fingerprint: signer.fingerprint.clone() }).await?;
    from_row(&row)
}

/// Registers the key that made the signature as the caller's.
#[utoipa::path(post, path = "/v1/ssh-keys", request_body = SshProof, responses((status = OK, body = SshKey)))]
async fn add_ssh_key(
    State(teams): State<Teams>,
    Extension(challenges): Extension<Challenges>,
    caller: Allowed<can::ManageOwnAccess>,
    Body(proof): Body<SshProof>,
) -> Result<Json<SshKey>> {
    let signer = teams.new_signer(&challenges, &proof)?;
    let mut client = teams.ledger.store.client().await?;
    let mut log = teams.ledger.begin(&mut client, caller.org).await?;
    let key = add(&mut log, (caller.person, &caller.name), &signer).await?;
    log.commit().await.map(|()| Json(key))
}

/// Removes one of the caller's SSH keys, and ends the sign-ins that were made with it.
#[utoipa::path(delete, path = "/v1/ssh-keys/{id}", params(("id" = KeyId, Path)), responses((status = OK, body = SshKey)))]
async fn remove_ssh_key(
    State(teams): State<Teams>,
    caller: Allowed<can::ManageOwnAccess>,
    Path(id): Path<KeyId>,
) -> Result<Json<SshKey>> {
    to_completion(async move {
        let mut client = teams.ledger.store.client().await?;
        let mut log = teams.ledger.begin(&mut client, caller.org).await?;
        let known = of(&log.store, &caller).await?;
        let key = known.iter().find(|key| key.id == id).cloned();
        let key = key.ok_or_else(|| Error::new(Code::NotFound, "You have no such SSH key."))?;
        if known.len() == 1 && safeguards::read(&log.store, caller.org).await?.ssh_confirmation {
            return Err(Error::new(Code::Conflict, "Without this key you could confirm nothing.")
                .hint("Add another first: recant ssh-key add FILE"));
        }
        let delete = "DELETE FROM ssh_key WHERE org = $1 AND id = $2";
        log.store.execute(delete, &[&caller.org.to_string(), &id.to_string()]).await?;
        let removed =
            TeamChange::SshKeyRemoved { person: caller.person, fingerprint: key.fingerprint.clone() };
        record(&mut log, &caller.name, removed).await?;
        sign_in::end(&mut log, &caller, Ending::MadeWith(&key.fingerprint)).await?;
        log.commit().await?;
        drop(client);
        teams.sessions.recheck_holders().await.map(|()| Json(key))
    })
    .await
}
