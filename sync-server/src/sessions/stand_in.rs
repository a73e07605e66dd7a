//! Stands in for event triggers where the database allows none: saves before the gateway lets an
//! agent's DDL through, and afterwards claims for the agent whatever changed meanwhile.

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use recant_gateway::{SchemaHooks, SchemaStatement};
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};
use tokio::sync::{Mutex, OnceCell};

use crate::error::Result;
use crate::schema::Catalog;
use crate::watched::{Connection, Failure};

pub struct StandIn {
    login: ConnInfo,
    tag: String,
    is_needed: OnceCell<bool>,
    /// By backend: a listing of the catalog from before its DDL, as JSON.
    listings: Mutex<HashMap<i32, String>>,
}

impl StandIn {
    pub fn new(login: ConnInfo, tag: String) -> Self {
        Self { login, tag, is_needed: OnceCell::new(), listings: Mutex::default() }
    }

    /// The agent may hold the lock that this waits for, and Postgres would see no deadlock.
    async fn connect(&self) -> Result<Connection> {
        Connection::open_with(&self.login, &[("recant.tag", &self.tag), ("lock_timeout", "2s")]).await
    }

    async fn prepare(&self, backend: i32, statements: Vec<SchemaStatement>) -> Result<()> {
        let is_blind = async || -> Result<bool> {
            Ok(self.connect().await?.text("SELECT recant.state() ->> 'blind'", &[]).await?.as_deref()
                == Some("true"))
        };
        if !*self.is_needed.get_or_try_init(is_blind).await? {
            return Ok(());
        }
        let connection = self.connect().await?;
        let is_opaque = statements.iter().any(|statement| statement.opaque);
        let text = statements.into_iter().map(|statement| statement.sql).collect::<Vec<_>>().join(";\n");
        connection
            .execute("SELECT recant.before_unseen($1, $2)", &[&text, &is_opaque])
            .await
            .map_err(in_own_words)?;
        if !self.listings.lock().await.contains_key(&backend) {
            let listing = listing(&connection).await?;
            self.listings.lock().await.insert(backend, listing);
        }
        Ok(())
    }

    async fn report(&self, backend: i32) -> Result<()> {
        let Some(before) = self.listings.lock().await.remove(&backend) else { return Ok(()) };
        let connection = self.connect().await?;
        let report = "SELECT recant.after_unseen($1::text::json, $2::text::json)";
        connection.execute(report, &[&before, &listing(&connection).await?]).await?;
        Ok(())
    }
}

impl SchemaHooks for StandIn {
    fn before(&self, backend: i32, statements: Vec<SchemaStatement>) -> BoxFuture<'_, Result<(), Problem>> {
        self.prepare(backend, statements).map(|prepared| prepared.map_err(|error| error.problem)).boxed()
    }

    /// A change that is not reported is found at the session's end, and becomes a gap.
    fn after(&self, backend: i32) -> BoxFuture<'_, ()> {
        let warn = |error: crate::error::Error| tracing::warn!(error = ?error.to_string(), "cannot report a schema change");
        self.report(backend).map(move |reported| reported.unwrap_or_else(warn)).boxed()
    }
}

async fn listing(connection: &Connection) -> Result<String> {
    let listed = Catalog::listing(&format!("({}\n) objects", Catalog::query()));
    connection.run(&format!("BEGIN; {}", Catalog::PLANNING)).await?;
    let listing =
        connection.text(&format!("SELECT json_agg(listed)::text FROM ({listed}) listed"), &[]).await?;
    connection.run("COMMIT").await?;
    Ok(listing.unwrap_or("[]".to_owned()))
}

/// Recant's own refusals are already worded for the agent.
fn in_own_words(failure: Failure) -> crate::error::Error {
    match failure.0.as_db_error().and_then(|error| Some((error.message(), error.hint()?))) {
        Some((message, hint)) => Problem::new(Code::DatabaseNotReady, message).hint(hint).into(),
        None => failure.into(),
    }
}
