//! The schema at a session's start or end, as it is stored.

use std::collections::HashMap;
use std::sync::Arc;

use recant_shared::chunk::Chunk;
use recant_shared::id::DatabaseId;
use recant_shared::problem::Code;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{Catalog, Definitions, dump};
use crate::databases::Database;
use crate::error::Result;
use crate::watched::{Baseline, Connection};

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub catalog: Catalog,
    /// Or why there are none.
    pub definitions: Result<Arc<Definitions>, String>,
    /// The attnums of each table's key, by its OID.
    pub keys: HashMap<u32, Vec<i16>>,
    /// The `pg_snapshot` under which it was read.
    pub horizon: String,
}

impl Chunk for Snapshot {}

/// Takes snapshots. It runs `pg_dump` again only once a database's schema has changed.
#[derive(Clone, Default)]
pub struct Snapshots {
    newest: Arc<Mutex<HashMap<DatabaseId, Dumped>>>,
}

/// A catalog's digest, and its definitions.
type Dumped = (i128, Arc<Definitions>);

impl Snapshots {
    /// Without definitions, which only a session's start needs.
    pub async fn outline(&self, connection: &Connection) -> Result<(Snapshot, Baseline)> {
        self.read(connection, None).await
    }

    pub async fn whole(&self, connection: &Connection, database: &Database) -> Result<(Snapshot, Baseline)> {
        self.read(connection, Some(database)).await
    }

    async fn read(&self, connection: &Connection, dumped: Option<&Database>) -> Result<(Snapshot, Baseline)> {
        connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL lock_timeout = '5s'").await?;
        let read = async {
            let (catalog, baseline) = (Catalog::read(connection).await?, connection.baseline().await?);
            let horizon =
                connection.text("SELECT pg_current_snapshot()::text", &[]).await?.unwrap_or_default();
            let definitions = match dumped {
                Some(database) => self.definitions(connection, database, &catalog).await?,
                None => Err("they were not asked for".to_owned()),
            };
            let keys = baseline.tables.iter().map(|table| (table.relation.0, table.key.clone())).collect();
            Ok((Snapshot { catalog, definitions, keys, horizon }, baseline))
        };
        let read = read.await;
        connection.run("ROLLBACK").await?;
        read
    }

    async fn definitions(
        &self,
        connection: &Connection,
        database: &Database,
        catalog: &Catalog,
    ) -> Result<Result<Arc<Definitions>, String>> {
        let known = self.newest.lock().await.get(&database.id).cloned();
        if let Some((_, definitions)) = known.filter(|(digest, _)| *digest == catalog.digest()) {
            return Ok(Ok(definitions));
        }
        match dump::dump(connection, &database.logins.setup, catalog).await.map(Arc::new) {
            Ok(definitions) => {
                self.newest.lock().await.insert(database.id, (catalog.digest(), definitions.clone()));
                Ok(Ok(definitions))
            }
            Err(error) if error.problem.code == Code::DatabaseUnreachable => Err(error),
            Err(error) => {
                tracing::warn!(database = %database.id, error = ?error.to_string(), "cannot save the schema");
                Ok(Err(error.problem.message))
            }
        }
    }
}
