//! Keys for agents and for scripts: made, rotated and revoked.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::GenericClient;
use recant_shared::api::{CreatedKey, Key, KeyState, NewKey, Rotation};
use recant_shared::id::{DatabaseId, KeyId, OrgId};
use recant_shared::problem::Code;
use recant_shared::team::{Scope, Standing, TeamChange};
use tokio_postgres::Row;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::credentials::{DAY, claim_name, expiry, lifetime, new_secret};
use super::{Teams, record};
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Path, can, secret_hash, to_completion};
use crate::ledger::Appender;
use crate::store::TextColumns;

const USUAL_LIFETIME: u64 = 90 * DAY;
const MOST_DAYS: u64 = 3650;
const MOST_OVERLAP_DAYS: u64 = 30;

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(rotate_key))
        .routes(routes!(revoke_key))
        .routes(routes!(deprecate_binding))
}

async fn all(client: &impl GenericClient, org: OrgId) -> Result<Vec<Key>> {
    let select = "SELECT c.*, c.expires_at <= clock_timestamp() AS has_expired, d.id IS NOT NULL AND d.sealed_logins IS NULL AS is_unbound
        FROM credential c LEFT JOIN database d ON (d.org, d.id) = (c.org, c.database)
        WHERE c.org = $1 AND c.scope IS NOT NULL AND NOT c.is_replaced ORDER BY c.name, c.made_at";
    client.query(select, &[&org.to_string()]).await?.iter().map(from_row).collect()
}

fn from_row(row: &Row) -> Result<Key> {
    let state = match (row.try_get("is_revoked")?, row.try_get("is_unbound")?, row.try_get("has_expired")?) {
        (true, _, _) => KeyState::Revoked,
        (_, true, _) => KeyState::Unbound,
        (_, _, true) => KeyState::Expired,
        _ => KeyState::Active,
    };
    Ok(Key {
        id: row.parsed("id")?,
        name: row.try_get("name")?,
        scope: row.parsed("scope")?,
        database: row.parsed_option("database")?,
        maker: row.parsed("person")?,
        state,
        expires_at: expiry(row)?,
    })
}

async fn find(client: &impl GenericClient, org: OrgId, id: KeyId) -> Result<Key> {
    let key = all(client, org).await?.into_iter().find(|key| key.id == id);
    key.ok_or_else(|| Error::new(Code::NotFound, "There is no such key."))
}

/// Gives a key a new secret, for which the caller answers from now on.
async fn add_secret(log: &Appender<'_>, caller: &Caller, id: KeyId, key: &NewKey) -> Result<CreatedKey> {
    // Or a key could outlive its own expiry and revocation.
    if key.scope == Scope::Admin && !matches!(caller.standing, Standing::Person { .. }) {
        return Err(Error::new(Code::Forbidden, "Only a person can make or rotate an admin key."));
    }
    let seconds = lifetime("A key", key.lifetime_seconds.unwrap_or(USUAL_LIFETIME), MOST_DAYS)?;
    let (secret, [org, person], database) =
        (new_secret(), caller.person_key(), key.database.map(|id| id.to_string()));
    let [hash, id_text, scope] = [secret_hash(&secret), id.to_string(), key.scope.to_string()];
    let insert = "INSERT INTO credential (secret_hash, org, id, person, name, scope, database, expires_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, now() + make_interval(secs => $8))";
    log.store
        .execute(insert, &[&hash, &org, &id_text, &person, &key.name, &scope, &database, &seconds])
        .await?;
    Ok(CreatedKey { key: find(&log.store, caller.org, id).await?, secret })
}

pub async fn revoke_where(
    log: &mut Appender<'_>,
    caller: &Caller,
    is_meant: impl Fn(&Key) -> bool,
) -> Result<Vec<Key>> {
    let mut keys = all(&log.store, log.org).await?;
    keys.retain(|key| key.state != KeyState::Revoked && is_meant(key));
    for key in &mut keys {
        let update = "UPDATE credential SET is_revoked = true WHERE org = $1 AND id = $2";
        log.store.execute(update, &[&log.org.to_string(), &key.id.to_string()]).await?;
        record(log, &caller.name, TeamChange::KeyRevoked { key: key.id }).await?;
        key.state = KeyState::Revoked;
    }
    Ok(keys)
}

impl Teams {
    async fn revoke(&self, caller: &Caller, is_meant: impl Fn(&Key) -> bool) -> Result<Vec<Key>> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, caller.org).await?;
        let revoked = revoke_where(&mut log, caller, is_meant).await?;
        log.commit().await?;
        drop(client);
        self.sessions.recheck_holders().await.map(|()| revoked)
    }

    async fn rotate(&self, caller: &Caller, id: KeyId, rotation: Rotation) -> Result<CreatedKey> {
        let Rotation { overlap_seconds, lifetime_seconds } = rotation;
        if overlap_seconds > 0 {
            lifetime("An overlap", overlap_seconds, MOST_OVERLAP_DAYS)?;
        }
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, caller.org).await?;
        let Key { name, scope, database, state, .. } = find(&log.store, caller.org, id).await?;
        if matches!(state, KeyState::Revoked | KeyState::Unbound) {
            return Err(Error::new(Code::Conflict, "That key is revoked, or its database is removed.")
                .hint("Make another: recant key create NAME --scope SCOPE"));
        }
        let (org, key) = (caller.org.to_string(), id.to_string());
        let lasted = "SELECT extract(epoch FROM expires_at - made_at)::bigint FROM credential
            WHERE org = $1 AND id = $2 AND NOT is_replaced";
        let lasted: i64 = log.store.query_one(lasted, &[&org, &key]).await?.try_get(0)?;
        let retire = "UPDATE credential SET is_replaced = true, expires_at = least(expires_at, now() + make_interval(secs => $3))
            WHERE org = $1 AND id = $2";
        log.store.execute(retire, &[&org, &key, &(overlap_seconds as f64)]).await?;
        let lifetime_seconds = lifetime_seconds.or(Some(lasted.cast_unsigned()));
        let rotated =
            add_secret(&log, caller, id, &NewKey { name, scope, database, lifetime_seconds }).await?;
        let Key { maker, expires_at, .. } = rotated.key;
        record(
            &mut log,
            &caller.name,
            TeamChange::KeyRotated { key: id, maker, overlap_seconds, expires_at },
        )
        .await?;
        log.commit().await?;
        drop(client);
        // The new secret must reach the caller whatever happens, and the server looks again by itself.
        let _or_soon = self.sessions.recheck_holders().await;
        Ok(rotated)
    }
}

/// Makes a key. Its name is what the log records of whoever uses it.
#[utoipa::path(post, path = "/v1/keys", request_body = NewKey, responses((status = OK, body = CreatedKey)))]
async fn create_key(
    State(teams): State<Teams>,
    caller: Allowed<can::ManageKeys>,
    Body(new): Body<NewKey>,
) -> Result<Json<CreatedKey>> {
    if let Some(database) = new.database {
        Database::load(&teams.ledger.store, caller.org, database).await?;
        if new.scope == Scope::Admin {
            return Err(Error::new(Code::InvalidInput, "Only an agent's key can be bound to a database."));
        }
    }
    let mut client = teams.ledger.store.client().await?;
    let mut log = teams.ledger.begin(&mut client, caller.org).await?;
    claim_name(&log, "key", &new.name).await?;
    let created = add_secret(&log, &caller, KeyId::random(), &new).await?;
    let Key { id, name, scope, database, maker, expires_at, .. } = created.key.clone();
    record(
        &mut log,
        &caller.name,
        TeamChange::KeyCreated { key: id, name, scope, database, maker, expires_at },
    )
    .await?;
    log.commit().await.map(|()| Json(created))
}

/// Every key that was ever made here.
#[utoipa::path(get, path = "/v1/keys", responses((status = OK, body = Vec<Key>)))]
async fn list_keys(State(teams): State<Teams>, caller: Allowed<can::Administer>) -> Result<Json<Vec<Key>>> {
    all(&teams.ledger.store.client().await?, caller.org).await.map(Json)
}

/// Gives a key a new secret. The earlier one, and the sessions opened with it, end after the overlap.
#[utoipa::path(
    post, path = "/v1/keys/{id}/rotate", params(("id" = KeyId, Path)),
    request_body = Rotation, responses((status = OK, body = CreatedKey))
)]
async fn rotate_key(
    State(teams): State<Teams>,
    caller: Allowed<can::ManageKeys>,
    Path(id): Path<KeyId>,
    Body(rotation): Body<Rotation>,
) -> Result<Json<CreatedKey>> {
    to_completion(async move { teams.rotate(&caller, id, rotation).await.map(Json) }).await
}

/// Ends a key, and the sessions opened with it. Safe to repeat.
#[utoipa::path(delete, path = "/v1/keys/{id}", params(("id" = KeyId, Path)), responses((status = OK, body = Key)))]
async fn revoke_key(
    State(teams): State<Teams>,
    caller: Allowed<can::Administer>,
    Path(id): Path<KeyId>,
) -> Result<Json<Key>> {
    to_completion(async move {
        teams.revoke(&caller, |key| key.id == id).await?;
        find(&teams.ledger.store.client().await?, caller.org, id).await.map(Json)
    })
    .await
}

/// Ends every key that is bound to a database, and the sessions opened with them.
#[utoipa::path(delete, path = "/v1/databases/{id}/keys", params(("id" = DatabaseId, Path)), responses((status = OK, body = Vec<Key>)))]
async fn deprecate_binding(
    State(teams): State<Teams>,
    caller: Allowed<can::Administer>,
    Path(id): Path<DatabaseId>,
) -> Result<Json<Vec<Key>>> {
    Database::load(&teams.ledger.store, caller.org, id).await?;
    to_completion(async move { teams.revoke(&caller, |key| key.database == Some(id)).await.map(Json) }).await
}
