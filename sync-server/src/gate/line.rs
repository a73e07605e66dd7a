//! A pass's own connection to the watched database, over which commits are answered.

use std::sync::Arc;

use recant_shared::conninfo::ConnInfo;
use tokio::sync::{Mutex, OnceCell};

use crate::error::{Error, Result};
use crate::watched::{Connection, Question, Token};

pub struct Line {
    login: ConnInfo,
    tag: String,
    connection: Mutex<Option<Arc<Connection>>>,
    measuring: OnceCell<()>,
    token: OnceCell<Token>,
}

impl Line {
    pub fn new(login: ConnInfo, tag: String) -> Self {
        Self { login, tag, connection: Mutex::default(), measuring: OnceCell::new(), token: OnceCell::new() }
    }

    pub fn is_measuring(&self) -> bool {
        self.measuring.initialized()
    }

    /// It lasts until the pass ends.
    pub async fn start_measuring(&self) -> Result<()> {
        let start = async || {
            // Not the shared one, on which other commits would wait behind a locked table.
            let connection = Connection::open(&self.login).await?;
            connection.measure(&self.tag).await?;
            // Upkeep tries again. Until then, the tally says that a write there cannot be counted.
            if let Err(error) = connection.count_tables().await {
                tracing::warn!(error = ?error.to_string(), "cannot count every table's rows yet");
            }
            Ok::<_, Error>(())
        };
        self.measuring.get_or_try_init(start).await.copied()
    }

    pub async fn token(&self) -> Result<&Token> {
        self.token.get_or_try_init(async || self.connection().await?.token(&self.tag).await).await
    }

    pub async fn answer(&self, question: &Question, may_commit: bool) -> Result<()> {
        match self.connection().await?.answer(question, may_commit).await {
            // A connection that has sat idle may have been cut without a word.
            Err(failure) if failure.0.is_closed() => {
                Ok(self.connection().await?.answer(question, may_commit).await?)
            }
            answered => Ok(answered?),
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut kept = self.connection.lock().await;
        if let Some(connection) = kept.as_ref().filter(|connection| !connection.client.is_closed()) {
            return Ok(connection.clone());
        }
        Ok(kept.insert(Arc::new(Connection::open(&self.login).await?)).clone())
    }
}
