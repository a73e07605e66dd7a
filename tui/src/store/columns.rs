//! Moves values between Rust and SQLite.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, Store};

impl Store {
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<T> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read)?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

/// A value kept as JSON text.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        (serde_json::to_string(&self.0).map(ToSqlOutput::from))
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Reads the column types that SQLite lacks.
pub(super) trait Columns {
    fn json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T>;
    fn maybe_json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<Option<T>>;
    fn number(&self, index: usize) -> rusqlite::Result<u64>;
    fn maybe_number(&self, index: usize) -> rusqlite::Result<Option<u64>>;
}

impl Columns for Row<'_> {
    fn json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T> {
        self.get(index).map(|Json(value)| value)
    }

    fn maybe_json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<Option<T>> {
        Ok(self.get::<_, Option<Json<T>>>(index)?.map(|Json(value)| value))
    }

    fn number(&self, index: usize) -> rusqlite::Result<u64> {
        self.get(index).map(i64::cast_unsigned)
    }

    fn maybe_number(&self, index: usize) -> rusqlite::Result<Option<u64>> {
        Ok(self.get::<_, Option<i64>>(index)?.map(i64::cast_unsigned))
    }
}
