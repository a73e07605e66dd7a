//! Organisations and their keys to the API.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{CreatedKey, Identity, NewKey};
use recant_shared::id::{KeyId, OrgId, PersonId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, can, checked_name, secret_hash};
use crate::ledger::{Appender, Ledger};
use crate::root_key::random_secret;
use crate::store::TextColumns;

const ADMIN_SCOPE: &str = "admin@1";
const OWNER: &str = "owner";

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(identity)).routes(routes!(create_key)).with_state(ledger)
}

pub fn new_secret() -> String {
    format!("recant_{}", random_secret())
}

pub async fn all(ledger: &Ledger) -> Result<Vec<OrgId>> {
    let rows = ledger.store.client().await?.query("SELECT org FROM org", &[]).await?;
    rows.iter().map(|row| row.parsed("org")).collect()
}

/// Makes an organisation whose owner signs in with `secret`.
pub async fn create(ledger: &Ledger, name: &str, secret: &str) -> Result<()> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.start_log(&mut client, checked_name("organisation", name)?).await?;
    crate::rules::start(&mut log, OWNER).await?;
    let (org, owner) = (log.org.to_string(), PersonId::random().to_string());
    log.store.execute("INSERT INTO person VALUES ($1, $2, $3, $3)", &[&org, &owner, &OWNER]).await?;
    let insert = "INSERT INTO credential (org, id, person, secret_hash) VALUES ($1, $2, $3, $4)";
    log.store.execute(insert, &[&org, &KeyId::random().to_string(), &owner, &secret_hash(secret)]).await?;
    log.commit().await
}

async fn add_key(log: &mut Appender<'_>, name: &str, by: &Caller, secret: &str) -> Result<KeyId> {
    let key = KeyId::random();
    let insert =
        "INSERT INTO credential VALUES ($1, $2, $3, $4, $5, NULL, $6) ON CONFLICT (org, name) DO NOTHING";
    let (org, id) = (log.org.to_string(), key.to_string());
    if log
        .store
        .execute(insert, &[&org, &id, &by.person.to_string(), &name, &ADMIN_SCOPE, &secret_hash(secret)])
        .await?
        == 0
    {
        return Err(Error::new(
            Code::AlreadyExists,
            format!("There is already a key named {name}. Choose another name."),
        ));
    }
    log.append(Event::KeyCreated {
        key,
        name: name.to_owned(),
        scope: ADMIN_SCOPE.to_owned(),
        by: by.name.clone(),
    })
    .await?;
    Ok(key)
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

/// Makes a key. Its name is what the log records of whoever uses it.
#[utoipa::path(post, path = "/v1/keys", request_body = NewKey, responses((status = OK, body = CreatedKey)))]
async fn create_key(
    State(ledger): State<Ledger>,
    caller: Allowed<can::ManageKeys>,
    Body(new): Body<NewKey>,
) -> Result<Json<CreatedKey>> {
    if new.scope != ADMIN_SCOPE {
        return Err(Error::new(
            Code::InvalidInput,
            format!("That scope is unknown. The scopes are: {ADMIN_SCOPE}."),
        ));
    }
    let (mut client, secret) = (ledger.store.client().await?, new_secret());
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let id = add_key(&mut log, checked_name("key", &new.name)?, &caller, &secret).await?;
    log.commit().await?;
    Ok(Json(CreatedKey { id, secret }))
}
