//! What the stream has taught the decoder about tables, kept so that it survives a restart.

use std::collections::BTreeMap;

use deadpool_postgres::GenericClient;
use recant_shared::id::RelationId;

use crate::databases::Database;
use crate::error::Result;
use crate::store::TextColumns;
use crate::watched::TableInfo;

#[derive(Default)]
pub struct Learnt {
    pub tables: BTreeMap<RelationId, TableInfo>,
    /// Whatever is stored belongs to sessions that are over.
    pub starts_over: bool,
}

impl Learnt {
    pub async fn load(client: &impl GenericClient, database: &Database) -> Result<Vec<TableInfo>> {
        let [org, id] = database.key();
        let rows = client
            .query("SELECT info FROM learnt_table WHERE org = $1 AND database = $2", &[&org, &id])
            .await?;
        rows.iter().map(|row| row.json("info")).collect()
    }

    pub fn extend(&mut self, tables: impl IntoIterator<Item = TableInfo>) {
        self.tables.extend(tables.into_iter().map(|table| (table.relation, table)));
    }

    pub async fn store(self, client: &impl GenericClient, database: &Database) -> Result<()> {
        let [org, id] = database.key();
        if self.starts_over {
            client.execute("DELETE FROM learnt_table WHERE org = $1 AND database = $2", &[&org, &id]).await?;
        } else if !self.tables.is_empty() {
            let relations: Vec<i64> = self.tables.keys().map(|relation| relation.0.into()).collect();
            let infos = self.tables.values().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
            let upsert = "INSERT INTO learnt_table SELECT $1, $2, * FROM unnest($3::bigint[], $4::text[])
                          ON CONFLICT (org, database, relation) DO UPDATE SET info = excluded.info";
            client.execute(upsert, &[&org, &id, &relations, &infos]).await?;
        }
        Ok(())
    }
}
