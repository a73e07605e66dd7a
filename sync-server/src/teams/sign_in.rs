//! Signing in by one-time code or SSH key, and out again.

use std::time::Instant;

use axum::extract::State;
use axum::{Extension, Json};
use recant_shared::api::{Challenge, Me, NewSignIn, SignedIn};
use recant_shared::id::{KeyId, OrgId};
use recant_shared::problem::Code;
use recant_shared::team::{Claim, SshProof, Standing, TeamChange};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::credentials::{Showing, add_sign_in, new_secret};
use super::{Teams, invitations, people, record, ssh_keys};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Challenges, Path, Query, can, to_completion, unauthenticated};
use crate::ledger::Appender;
use crate::store::TextColumns;

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new()
        .routes(routes!(me))
        .routes(routes!(challenge))
        .routes(routes!(sign_in))
        .routes(routes!(sign_out))
}

/// Which of a person's sign-ins.
pub enum Ending<'a> {
    One(KeyId),
    MadeWith(&'a str),
    All,
}

pub async fn end(log: &mut Appender<'_>, caller: &Caller, ending: Ending<'_>) -> Result<Vec<KeyId>> {
    let (id, ssh_key) = match ending {
        Ending::One(id) => (Some(id.to_string()), None),
        Ending::MadeWith(fingerprint) => (None, Some(fingerprint)),
        Ending::All => (None, None),
    };
    let update = "UPDATE credential SET is_revoked = true WHERE org = $1 AND person = $2 AND scope IS NULL
        AND NOT is_revoked AND ($3::text IS NULL OR id = $3) AND ($4::text IS NULL OR ssh_key = $4) RETURNING id";
    let [org, person] = caller.person_key();
    let rows = log.store.query(update, &[&org, &person, &id, &ssh_key]).await?;
    let ended = rows.iter().map(|row| row.parsed("id")).collect::<Result<Vec<_>>>()?;
    if !ended.is_empty() {
        record(log, &caller.name, TeamChange::SignedOut { person: caller.person, sign_ins: ended.clone() })
            .await?;
    }
    Ok(ended)
}

impl Teams {
    async fn redeem(
        &self,
        challenges: &Challenges,
        code: &str,
        proof: Option<&SshProof>,
    ) -> Result<SignedIn> {
        let org = invitations::org_of(&self.ledger, code).await?.ok_or_else(unauthenticated)?;
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let (invitation, member) = invitations::take(&log, code).await?.ok_or_else(unauthenticated)?;
        let name = invitation.name.as_str();
        let person = match member {
            Some(person) => person,
            None => people::add(&mut log, name, invitation.role).await?,
        };
        let mut ssh_key = None;
        if let Some(proof) = proof {
            let signer = self.new_signer(challenges, proof)?;
            ssh_key = Some(ssh_keys::add(&mut log, (person, name), &signer).await?.fingerprint);
        }
        let (secret, showing) =
            (new_secret(), Showing { invitation: Some(invitation.id), ssh_key: ssh_key.as_deref() });
        add_sign_in(&mut log, (person, name), showing, &secret).await?;
        log.commit().await.map(|()| SignedIn { org, secret, ssh_key })
    }

    /// In every organisation that knows the key.
    async fn sign_in_by_key(&self, challenges: &Challenges, proof: &SshProof) -> Result<Vec<SignedIn>> {
        let fingerprint = self.names.signer(proof, Claim::SignIn)?.ok_or_else(unauthenticated)?.fingerprint;
        let mut client = self.ledger.store.client().await?;
        let orgs = client
            .query("SELECT org FROM ssh_key WHERE fingerprint = $1 ORDER BY added_at", &[&fingerprint])
            .await?;
        if orgs.is_empty() || !challenges.spend(&proof.challenge, Instant::now()) {
            return Err(unauthenticated());
        }
        let select = "SELECT p.id, p.name FROM ssh_key k JOIN person p ON (p.org, p.id) = (k.org, k.person)
            WHERE k.org = $1 AND k.fingerprint = $2";
        let mut sign_ins = Vec::new();
        for row in orgs {
            let (org, secret): (OrgId, _) = (row.parsed("org")?, new_secret());
            let mut log = self.ledger.begin(&mut client, org).await?;
            let Some(holder) = log.store.query_opt(select, &[&org.to_string(), &fingerprint]).await? else {
                continue;
            };
            let showing = Showing { invitation: None, ssh_key: Some(&fingerprint) };
            add_sign_in(&mut log, (holder.parsed("id")?, holder.try_get("name")?), showing, &secret).await?;
            log.commit().await?;
            sign_ins.push(SignedIn { org, secret, ssh_key: Some(fingerprint.clone()) });
        }
        Ok(sign_ins)
    }
}

/// In what capacity the caller acts.
#[utoipa::path(get, path = "/v1/me", responses((status = OK, body = Me)))]
async fn me(State(teams): State<Teams>, caller: Allowed<can::Identify>) -> Result<Json<Me>> {
    let client = teams.ledger.store.client().await?;
    let org = client.query_one("SELECT name FROM org WHERE org = $1", &[&caller.org.to_string()]).await?;
    let Caller { person, credential, standing, .. } = *caller;
    let ssh_keys = if standing.role().is_some() { ssh_keys::of(&client, &caller).await? } else { vec![] };
    Ok(Json(Me { org_name: org.try_get(0)?, person, credential, standing, ssh_keys }))
}

/// Something to sign with an SSH key, once, within 5 minutes.
#[utoipa::path(get, path = "/v1/challenge", security(()), responses((status = OK, body = Challenge)))]
async fn challenge(Extension(challenges): Extension<Challenges>) -> Json<Challenge> {
    Json(Challenge { challenge: challenges.issue(Instant::now()) })
}

/// Trades a one-time code, or a signature by a registered SSH key, for a secret in each organisation.
#[utoipa::path(post, path = "/v1/sign-ins", security(()), request_body = NewSignIn, responses((status = OK, body = Vec<SignedIn>)))]
async fn sign_in(
    State(teams): State<Teams>,
    Extension(challenges): Extension<Challenges>,
    Body(new): Body<NewSignIn>,
) -> Result<Json<Vec<SignedIn>>> {
    match (new.code, new.ssh) {
        (Some(code), proof) => Ok(Json(vec![teams.redeem(&challenges, &code, proof.as_ref()).await?])),
        (None, Some(proof)) => teams.sign_in_by_key(&challenges, &proof).await.map(Json),
        (None, None) => Err(unauthenticated()),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Reach {
    /// End the caller's other sign-ins too.
    #[serde(default)]
    everywhere: bool,
}

/// Ends one of the caller's sign-ins, and the sessions opened with it. Gives the ids of those ended.
#[utoipa::path(delete, path = "/v1/sign-ins/{id}", params(("id" = KeyId, Path), Reach), responses((status = OK, body = Vec<KeyId>)))]
async fn sign_out(
    State(teams): State<Teams>,
    caller: Allowed<can::Identify>,
    Path(id): Path<KeyId>,
    Query(reach): Query<Reach>,
) -> Result<Json<Vec<KeyId>>> {
    if !matches!(caller.standing, Standing::Person { .. }) {
        return Err(
            Error::new(Code::Forbidden, "A key is not signed out.").hint("Revoke it: recant key revoke NAME")
        );
    }
    to_completion(async move {
        let mut client = teams.ledger.store.client().await?;
        let mut log = teams.ledger.begin(&mut client, caller.org).await?;
        let mut ended = end(&mut log, &caller, Ending::One(id)).await?;
        if ended.is_empty() {
            return Err(Error::new(Code::NotFound, "You have no such sign-in."));
        }
        if reach.everywhere {
            ended.extend(end(&mut log, &caller, Ending::All).await?);
        }
        log.commit().await?;
        drop(client);
        teams.sessions.recheck_holders().await.map(|()| Json(ended))
    })
    .await
}
