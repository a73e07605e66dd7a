//! The store's record of a capture. It is written before anything is made in the watched database,
//! so that nothing there is forgotten in a crash.

use deadpool_postgres::GenericClient;
use recant_shared::problem::Code;
use recant_shared::session::Point;

use super::Keys;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::store::{Store, TextColumns};

pub struct Position {
    /// The stream's keys, or why there is no stream.
    pub stream: Result<Keys, String>,
    /// Everything that committed before this is in the log.
    pub stored: Point,
    /// When every table was last seen to be captured.
    pub checked: Point,
}

impl Position {
    pub async fn load(store: &Store, database: &Database) -> Result<Option<Self>> {
        let [org, id] = database.key();
        let select = "SELECT * FROM capture WHERE org = $1 AND database = $2";
        let Some(row) = store.client().await?.query_opt(select, &[&org, &id]).await? else { return Ok(None) };
        let stream = match row.try_get::<_, Option<&[u8]>>("sealed_secrets")? {
            Some(sealed) => Ok(store.key.open_json(sealed)?),
            None => Err(row.try_get("lost")?),
        };
        let point = |column| row.json::<Option<Point>>(column).map(Option::unwrap_or_default);
        Ok(Some(Self { stream, stored: point("position")?, checked: point("checked")? }))
    }

    /// From now until [`Self::start`] no fence can be sent or read. The first cause given is kept.
    pub async fn lose(store: &Store, database: &Database, cause: &str) -> Result<()> {
        let [org, id] = database.key();
        let upsert = "INSERT INTO capture (org, database, lost) VALUES ($1, $2, $3)
                      ON CONFLICT (org, database) DO UPDATE SET sealed_secrets = NULL, lost = coalesce(capture.lost, $3)";
        store.client().await?.execute(upsert, &[&org, &id, &cause]).await?;
        Ok(())
    }

    pub async fn start(
        store: &Store,
        client: &impl GenericClient,
        database: &Database,
        keys: &Keys,
        from: Point,
    ) -> Result<()> {
        let ([org, id], keys, from) =
            (database.key(), store.key.seal_json(keys)?, serde_json::to_string(&from)?);
        let update = "UPDATE capture SET sealed_secrets = $3, lost = NULL, position = $4, checked = $4
                      WHERE org = $1 AND database = $2";
        client.execute(update, &[&org, &id, &keys, &from]).await?;
        Ok(())
    }

    /// Fails unless the position is still `from`. A decoder that was killed may have a commit on
    /// its way when the next one reads the position, and the two must not store the same changes.
    pub async fn advance(
        client: &impl GenericClient,
        database: &Database,
        from: Point,
        to: Point,
    ) -> Result<()> {
        let [org, id] = database.key();
        let update = "UPDATE capture SET position = $4 WHERE org = $1 AND database = $2 AND position = $3 AND lost IS NULL";
        let (from, to) = (serde_json::to_string(&from)?, serde_json::to_string(&to)?);
        match client.execute(&client.prepare_cached(update).await?, &[&org, &id, &from, &to]).await? {
            1 => Ok(()),
            _ => Err(restarting()),
        }
    }

    pub async fn mark_checked(client: &impl GenericClient, database: &Database, at: Point) -> Result<()> {
        let [org, id] = database.key();
        let update = "UPDATE capture SET checked = $3 WHERE org = $1 AND database = $2";
        client.execute(update, &[&org, &id, &serde_json::to_string(&at)?]).await?;
        Ok(())
    }

    pub async fn forget(store: &Store, database: &Database) -> Result<()> {
        let [org, id] = database.key();
        let delete = "DELETE FROM capture WHERE org = $1 AND database = $2";
        store.client().await?.execute(delete, &[&org, &id]).await?;
        Ok(())
    }
}

pub fn restarting() -> Error {
    Error::new(Code::Busy, "Capture is restarting. Try again in a moment.")
}
