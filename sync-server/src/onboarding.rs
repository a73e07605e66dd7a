//! Inspecting, adding, listing and removing databases over HTTP.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use recant_shared::api::{self, Inspection, NewDatabase};
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::DatabaseId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use serde::Deserialize;
use tokio::sync::Mutex;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::databases::{Database, Logins};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Path, Query, can, checked_name, to_completion};
use crate::sessions::Sessions;
use crate::vault::Vault;
use crate::watched::{Installed, inspect};

const ALWAYS: &str = "With --always a session is open all the time, so every write is stamped and recorded.";

#[derive(Clone)]
struct Onboarding {
    sessions: Sessions,
    vault: Vault,
    /// Two requests must not both find a database unclaimed.
    adding: Arc<Mutex<()>>,
}

pub fn router(sessions: Sessions, vault: Vault) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(inspect_new_database))
        .routes(routes!(add_database, list_databases))
        .routes(routes!(inspect_database))
        .routes(routes!(remove_database))
        .with_state(Onboarding { sessions, vault, adding: Arc::default() })
}

impl Onboarding {
    async fn examine(&self, caller: &Caller, new: &NewDatabase) -> Result<(Database, Inspection)> {
        let name = checked_name("database", &new.name)?.to_owned();
        let setup: ConnInfo = new.url.parse()?;
        let agent = new.agent_url.as_deref().map_or_else(|| Ok(setup.clone()), str::parse)?;
        let added = Database::list(&self.sessions.ledger.store, caller.org).await?;
        if added.iter().any(|database| database.name == name) {
            let message = format!("A database named {name} is added already.");
            return Err(
                Error::new(Code::AlreadyExists, message).hint("Remove it first, or choose another name.")
            );
        }
        let (mut inspection, installed) = inspect(&setup, &agent, None).await?;
        inspection.installs.extend(new.always.then(|| ALWAYS.to_owned()));
        // A copy made from a dump or a template bears the same label, at another address.
        let address = |info: &ConnInfo| (info.port, info.database.clone());
        if let Installed::For(id) = installed
            && let Some(same) = Database::in_any_org(&self.sessions.ledger.store, id).await?
            && address(&same.logins.setup) == address(&setup)
        {
            return Err(already_added(&same, caller));
        }
        Ok((
            Database {
                org: caller.org,
                id: DatabaseId::random(),
                name,
                logins: Logins { setup, agent },
                always: new.always,
            },
            inspection,
        ))
    }

    async fn add(&self, caller: &Caller, new: &NewDatabase) -> Result<Database> {
        let _adding = self.adding.lock().await;
        let (database, inspection) = self.examine(caller, new).await?;
        if let Some(blocker) = inspection.blockers().next() {
            return Err(Error::new(
                Code::DatabaseNotReady,
                format!("{} An inspection gives the fix.", blocker.message),
            ));
        }
        database.connect().await?.install(database.id).await?;
        let ledger = &self.sessions.ledger;
        let mut client = ledger.store.client().await?;
        let mut log = ledger.begin(&mut client, caller.org).await?;
        database.insert(&ledger.store, &log.store).await?;
        log.append(Event::DatabaseAdded {
            database: database.id,
            name: database.name.clone(),
            by: caller.name.clone(),
        })
        .await?;
        let committed = log.commit().await;
        self.vault.reread(caller.org);
        committed?;
        drop(client);
        self.sessions.keep_standing(&database).await.map_err(|error| {
            error.hint("The database is added, but not watched yet. The server keeps trying: recant doctor")
        })?;
        Ok(database)
    }
}

/// Installing again would take the database from the organisation that has it.
fn already_added(same: &Database, caller: &Caller) -> Error {
    if same.org != caller.org {
        return Error::new(
            Code::AlreadyExists,
            "Another organisation on this server has added this database.",
        )
        .hint("Have them remove it first.");
    }
    Error::new(Code::AlreadyExists, format!("This database is added already, as {}.", same.name))
        .hint("Use that name, or remove it first.")
}

/// What adding a database would install, and what stands in the way. Changes nothing.
#[utoipa::path(post, path = "/v1/inspections", request_body = NewDatabase, responses((status = OK, body = Inspection)))]
async fn inspect_new_database(
    State(onboarding): State<Onboarding>,
    caller: Allowed<can::Administer>,
    Body(new): Body<NewDatabase>,
) -> Result<Json<Inspection>> {
    Ok(Json(onboarding.examine(&caller, &new).await?.1))
}

/// Installs Recant's objects in a database, and keeps its logins encrypted.
#[utoipa::path(post, path = "/v1/databases", request_body = NewDatabase, responses((status = OK, body = api::Database)))]
async fn add_database(
    State(onboarding): State<Onboarding>,
    caller: Allowed<can::ManageDatabases>,
    Body(new): Body<NewDatabase>,
) -> Result<Json<api::Database>> {
    to_completion(async move { Ok(Json(onboarding.add(&caller, &new).await?.describe())) }).await
}

/// The organisation's databases. A bound key sees only its own.
#[utoipa::path(get, path = "/v1/databases", responses((status = OK, body = Vec<api::Database>)))]
async fn list_databases(
    State(onboarding): State<Onboarding>,
    caller: Allowed<can::Identify>,
) -> Result<Json<Vec<api::Database>>> {
    let mut databases = Database::list(&onboarding.sessions.ledger.store, caller.org).await?;
    databases.retain(|database| caller.standing.reaches(database.id));
    Ok(Json(databases.iter().map(Database::describe).collect()))
}

/// Whether an added database can still be watched.
#[utoipa::path(get, path = "/v1/databases/{id}/inspection", params(("id" = DatabaseId, Path)), responses((status = OK, body = Inspection)))]
async fn inspect_database(
    State(onboarding): State<Onboarding>,
    caller: Allowed<can::View>,
    Path(id): Path<DatabaseId>,
) -> Result<Json<Inspection>> {
    let Logins { setup, agent } =
        Database::load(&onboarding.sessions.ledger.store, caller.org, id).await?.logins;
    Ok(Json(inspect(&setup, &agent, Some(id)).await?.0))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Removal {
    /// Do not connect to the database, and so leave Recant's objects in it.
    #[serde(default)]
    forget: bool,
}

/// Takes Recant's objects out of a database. Its past sessions stay in the log.
#[utoipa::path(delete, path = "/v1/databases/{id}", params(("id" = DatabaseId, Path), Removal), responses((status = OK, body = api::Database)))]
async fn remove_database(
    State(onboarding): State<Onboarding>,
    caller: Allowed<can::ManageDatabases>,
    Path(id): Path<DatabaseId>,
    Query(removal): Query<Removal>,
) -> Result<Json<api::Database>> {
    to_completion(async move {
        Ok(Json(onboarding.sessions.remove_database(&caller, id, removal.forget).await?.describe()))
    })
    .await
}
