//! Making an organisation.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{NewOrg, SignedIn};
use recant_shared::id::OrgId;
use recant_shared::team::Role;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::credentials::{Showing, add_sign_in, new_secret};
use super::{Teams, people, ssh_keys};
use crate::error::Result;
use crate::http::{Allowed, Body, Signer, can, checked_name};
use crate::ledger::Ledger;
use crate::rules;

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new().routes(routes!(create_org))
}

/// Makes an organisation whose owner signs in with `secret`, or with one of `ssh_keys`.
pub async fn found(
    ledger: &Ledger,
    name: &str,
    owner: &str,
    secret: &str,
    ssh_keys: &[Signer],
) -> Result<OrgId> {
    let (name, owner) = (checked_name("organisation", name)?, checked_name("person", owner)?);
    let mut client = ledger.store.client().await?;
    let mut log = ledger.start_log(&mut client, name).await?;
    let (org, person) = (log.org, people::add(&mut log, owner, Role::Owner).await?);
    for key in ssh_keys {
        ssh_keys::add(&mut log, (person, owner), key).await?;
    }
    add_sign_in(&mut log, (person, owner), Showing::default(), secret).await?;
    rules::start(&mut log, owner).await?;
    log.commit().await.map(|()| org)
}

/// Makes another organisation. The caller is its owner, under the same name and SSH keys.
#[utoipa::path(post, path = "/v1/orgs", request_body = NewOrg, responses((status = OK, body = SignedIn)))]
async fn create_org(
    State(teams): State<Teams>,
    caller: Allowed<can::Own>,
    Body(new): Body<NewOrg>,
) -> Result<Json<SignedIn>> {
    let keys = ssh_keys::of(&teams.ledger.store.client().await?, &caller).await?;
    let keys: Vec<_> = keys
        .into_iter()
        .map(|key| Signer { fingerprint: key.fingerprint, algorithm: key.algorithm })
        .collect();
    let secret = new_secret();
    let org = found(&teams.ledger, &new.name, &caller.name, &secret, &keys).await?;
    Ok(Json(SignedIn { org, secret, ssh_key: None }))
}
