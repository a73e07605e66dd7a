//! The server's side of the measured hold: switching it on, reading what the triggers say, and
//! answering them.

use recant_shared::gate::{Kind, Measured, Sample};
use recant_shared::id::Xid;
use recant_shared::problem::Code;
use recant_shared::session::TableName;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_postgres::types::{ToSql, Type};

use super::{Connection, Failure};
use crate::error::{Error, Result};

type Rows = Vec<Vec<Option<String>>>;

/// One of the first entries for a table and kind in a transaction's tally.
#[derive(Deserialize)]
pub struct Notice {
    pub id: String,
    pub table: TableName,
    pub kind: Kind,
    columns: Option<Vec<String>>,
    before: Option<Rows>,
    after: Option<Rows>,
}

/// May this transaction commit?
#[derive(Deserialize)]
pub struct Question {
    pub xid: Xid,
    pub changes: Vec<Measured>,
    /// The ids of those that were not rolled back to a savepoint.
    pub notices: Vec<String>,
    locks: Locks,
}

#[derive(Deserialize)]
struct Locks {
    asking: i64,
    bell: i64,
    yes: i64,
}

/// Begins what the triggers say to one session's gateway.
pub struct Token(String);

impl Token {
    /// Nothing for a message that is not the triggers' own.
    pub fn open<T: DeserializeOwned>(&self, message: &[u8]) -> Option<T> {
        let body = hex::decode(message.strip_prefix(self.0.as_bytes())?).ok()?;
        serde_json::from_str(&String::from_utf8_lossy(&body)).ok()
    }
}

impl Notice {
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let row = |rows: &Option<Rows>, index: usize| rows.as_ref()?.get(index).cloned();
        let count = self.before.as_ref().or(self.after.as_ref()).map_or(0, Vec::len);
        (0..count).map(move |index| Sample {
            table: self.table.clone(),
            kind: self.kind,
            columns: self.columns.clone().unwrap_or_default(),
            before: row(&self.before, index),
            after: row(&self.after, index),
        })
    }
}

impl Connection {
    /// From now on, the transactions of `tag` ask before they commit.
    pub async fn measure(&self, tag: &str) -> Result<()> {
        self.execute("SELECT recant.measure($1)", &[&tag]).await?;
        Ok(())
    }

    pub async fn token(&self, tag: &str) -> Result<Token> {
        let missing = || Error::new(Code::DatabaseNotReady, "Recant's key is missing from the database.");
        self.text("SELECT recant.token($1)", &[&tag]).await?.map(Token).ok_or_else(missing)
    }

    /// Enables the counting triggers while a session is measured, and otherwise disables them.
    pub async fn count_tables(&self) -> Result<()> {
        self.each_table("oid IN (SELECT recant.miscounted())", "count_table").await
    }

    /// Returns once the transaction has seen the answer.
    pub async fn answer(&self, question: &Question, may_commit: bool) -> Result<(), Failure> {
        let Locks { asking, bell, yes } = &question.locks;
        let yes = may_commit.then_some(yes);
        let locks: [(&(dyn ToSql + Sync), _); 3] =
            [(asking, Type::INT8), (bell, Type::INT8), (&yes, Type::INT8)];
        self.client.query_typed("SELECT recant.answer($1, $2, $3)", &locks).await.map(drop).map_err(Failure)
    }

    /// Only the entries of transactions that have ended can be seen, and so deleted.
    pub async fn clear_tally(&self) -> Result<()> {
        Ok(self.run("DELETE FROM recant.tally").await?)
    }
}
