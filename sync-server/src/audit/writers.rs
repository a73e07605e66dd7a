//! Writers that are meant to bypass the gateway. Only the log keeps them, since only an audit asks.

use axum::extract::State;
use recant_shared::api::Declaration;
use recant_shared::id::DatabaseId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Path, can};
use crate::ledger::Ledger;

/// Postgres cuts both a role's name and an application's to this.
const MOST_NAME_BYTES: usize = 63;

pub fn routes() -> OpenApiRouter<Ledger> {
    OpenApiRouter::new().routes(routes!(declare_writer))
}

/// Logs that a role's writes without the gateway are no agent's, or takes that back.
#[utoipa::path(
    post, path = "/v1/databases/{id}/writers", params(("id" = DatabaseId, Path)), request_body = Declaration,
    responses((status = OK))
)]
async fn declare_writer(
    State(ledger): State<Ledger>,
    caller: Allowed<can::Configure>,
    Path(id): Path<DatabaseId>,
    Body(declaration): Body<Declaration>,
) -> Result<()> {
    let database = Database::load(&ledger.store, caller.org, id).await?.id;
    let is_too_long =
        declaration.application.iter().chain([&declaration.role]).any(|name| name.len() > MOST_NAME_BYTES);
    if declaration.role.is_empty() || is_too_long {
        let message = format!(
            "A role is needed, and it and the application have at most {MOST_NAME_BYTES} bytes each."
        );
        return Err(Error::new(Code::InvalidInput, message).hint("See who writes: recant db bypasses"));
    }
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    log.append(Event::WriterDeclared { database, declaration, by: caller.name.clone() }).await?;
    log.commit().await
}
