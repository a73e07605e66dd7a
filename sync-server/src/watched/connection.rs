//! A connection to a watched database, whose errors cannot be mistaken for the store's.

use std::path::PathBuf;

use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::Code;
use serde::de::DeserializeOwned;
use tokio::task::block_in_place;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use crate::error::{Error, Result};

/// Values travel as text, so whoever prints or reads them must agree on these, whatever the
/// database's defaults are. The functions that print rows set the first few.
pub const PINNED_SETTINGS: &[(&str, &str)] = &[
    ("extra_float_digits", "3"),
    ("DateStyle", "ISO"),
    ("TimeZone", "UTC"),
    ("IntervalStyle", "postgres"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("quote_all_identifiers", "off"),
    ("search_path", "pg_catalog"),
    ("array_nulls", "on"),
    ("xmloption", "content"),
    ("standard_conforming_strings", "on"),
    // A policy then fails the statement instead of hiding rows from it.
    ("row_security", "off"),
    ("default_transaction_isolation", "read committed"),
    ("statement_timeout", "0"),
    // Compiling takes longer than Recant's catalog queries do.
    ("jit", "off"),
    ("idle_in_transaction_session_timeout", "0"),
    // Tells Recant's event trigger that this connection's DDL is Recant's own.
    ("recant.busy", "on"),
];

pub(super) const PRINTING: &[(&str, &str)] = PINNED_SETTINGS.split_at(7).0;

pub struct Connection {
    pub client: Client,
}

#[derive(Debug)]
pub struct Failure(pub tokio_postgres::Error);

impl Failure {
    pub fn is(&self, state: &SqlState) -> bool {
        self.0.code() == Some(state)
    }

    /// Whether it only lost a race for a lock, and can be tried again.
    pub fn is_contention(&self) -> bool {
        self.is(&SqlState::LOCK_NOT_AVAILABLE) || self.is(&SqlState::T_R_DEADLOCK_DETECTED)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        recant_connect::explain(&failure.0).into()
    }
}

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

impl Connection {
    pub async fn open(info: &ConnInfo) -> Result<Self> {
        Self::open_with(info, &[]).await
    }

    pub async fn open_with(info: &ConnInfo, settings: &[(&str, &str)]) -> Result<Self> {
        let client = recant_connect::client(info, "recant", &[PINNED_SETTINGS, settings].concat()).await?;
        Ok(Self { client })
    }

    /// Only a `pg_dump` of the server's own major version writes SQL that is sure to run on it.
    pub async fn dumper(&self) -> Result<PathBuf> {
        let major = "SELECT (current_setting('server_version_num')::int / 10000)::text";
        let major = self.text(major, &[]).await?.unwrap_or_default().parse().map_err(Error::internal)?;
        block_in_place(|| recant_cluster::pg_dump(major))
            .map_err(|missing| Error::new(Code::DatabaseNotReady, missing.to_string()))
    }

    /// Several statements here run as one transaction, unless one is already open.
    pub async fn run(&self, sql: &str) -> Result<(), Failure> {
        self.client.batch_execute(sql).await.map_err(Failure)
    }

    pub async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64, Failure> {
        self.client.execute(sql, parameters).await.map_err(Failure)
    }

    pub async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Failure> {
        self.client.query(sql, parameters).await.map_err(Failure)
    }

    /// Each row as a `T`, whose fields are the query's columns. Nested lists come along as JSON.
    pub async fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<T>> {
        let rows =
            self.query(&format!("SELECT to_json(found)::text FROM ({sql}\n) found"), parameters).await?;
        rows.iter().map(|row| Ok(serde_json::from_str(row.try_get(0)?)?)).collect()
    }

    pub async fn row<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<T> {
        let missing = || Error::internal(anyhow::anyhow!("no row from: {sql}"));
        self.rows(sql, parameters).await?.pop().ok_or_else(missing)
    }

    /// The first column of the first row, if there is one and it is not NULL.
    pub async fn text(&self, sql: &str, parameters: Parameters<'_>) -> Result<Option<String>> {
        let rows = self.query(sql, parameters).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?.flatten())
    }
}
