//! Every organisation that a person looks after, in one request and a fixed number of queries.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Client, ClientSecrets};
use recant_shared::problem::Code;
use tokio_postgres::Row;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::books;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, can, secret_hash};
use crate::ledger::Ledger;
use crate::store::TextColumns;

/// Upkeep reads every log within seconds. This many that are only a little behind are not waited for.
const CAUGHT_UP_NOW: usize = 8;

const CLIENTS: &str = "
    SELECT org, b.concerns, o.log_bytes - coalesce(b.log_bytes, 0) BETWEEN 1 AND 1 << 20 AS is_just_behind,
           coalesce(waiting, 0) AS waiting, org IN (SELECT org FROM stop) AS stopped
    FROM org o LEFT JOIN books b USING (org)
    LEFT JOIN (SELECT org, count(*) FROM approval WHERE is_open AND NOT is_approved AND expires_at > now() GROUP BY org)
        AS approvals (org, waiting) USING (org)
    WHERE org IN (SELECT org FROM live_credential JOIN unnest($1::text[]) AS given (secret_hash) USING (secret_hash)
                  WHERE scope IS NULL OR scope = 'admin@1')";

pub fn routes() -> OpenApiRouter<Ledger> {
    OpenApiRouter::new().routes(routes!(list_clients))
}

/// What needs attention in each organisation that one of these secrets may view. Other secrets are passed over.
#[utoipa::path(post, path = "/v1/clients", request_body = ClientSecrets, responses((status = OK, body = Vec<Client>)))]
async fn list_clients(
    State(ledger): State<Ledger>,
    _: Allowed<can::View>,
    Body(ClientSecrets { secrets }): Body<ClientSecrets>,
) -> Result<Json<Vec<Client>>> {
    if secrets.len() > ClientSecrets::MOST {
        return Err(Error::new(
            Code::TooLarge,
            format!("A request holds at most {} secrets.", ClientSecrets::MOST),
        ));
    }
    let hashes = Vec::from_iter(secrets.iter().map(|secret| secret_hash(secret)));
    let query = async || Ok::<_, Error>(ledger.store.client().await?.query(CLIENTS, &[&hashes]).await?);
    let mut rows = query().await?;
    let behind = rows.iter().filter(|row| row.try_get("is_just_behind").unwrap_or(false)).take(CAUGHT_UP_NOW);
    let behind = behind.map(|row| row.parsed("org")).collect::<Result<Vec<_>>>()?;
    for &org in &behind {
        // A broken log is saved as a concern.
        books::current(&ledger, org).await.ok();
    }
    if !behind.is_empty() {
        rows = query().await?;
    }
    rows.iter().map(client).collect::<Result<_>>().map(Json)
}

fn client(row: &Row) -> Result<Client> {
    Ok(Client {
        org: row.parsed("org")?,
        waiting_approvals: row.try_get::<_, i64>("waiting")?.cast_unsigned(),
        stopped: row.try_get("stopped")?,
        concerns: row.try_get::<_, Option<&str>>("concerns")?.map(serde_json::from_str).transpose()?,
    })
}
