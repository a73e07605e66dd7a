//! Goes through all that is encrypted to the root key: to move it to another, or to see that it opens.

use anyhow::Context;

use crate::root_key::RootKey;
use crate::store::{Claim, Store};

const SEALED_COLUMNS: &str = r"
    SELECT attrelid::regclass::text, quote_ident(attname) FROM pg_attribute JOIN pg_class ON oid = attrelid
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND attname LIKE 'sealed\_%'
      AND atttypid = 'bytea'::regtype";

/// Encrypts every `sealed_*` value to `new`, in one transaction, and says how many there were.
pub async fn rekey(store: &Store, new: &RootKey) -> anyhow::Result<u64> {
    visit(store, Some(new)).await
}

pub async fn open_all(store: &Store) -> anyhow::Result<u64> {
    visit(store, None).await
}

async fn visit(store: &Store, new: Option<&RootKey>) -> anyhow::Result<u64> {
    let mut claim = store.claim(Claim::Alone).await?;
    let (transaction, mut count) = (claim.transaction().await?, 0);
    for sealed in transaction.query(SEALED_COLUMNS, &[]).await? {
        let (table, column): (&str, &str) = (sealed.try_get(0)?, sealed.try_get(1)?);
        // A cursor, since chunks may not fit in memory together. It does not see its own updates.
        let declare = format!(
            "DECLARE sealed CURSOR FOR SELECT {column} FROM {table} WHERE {column} IS NOT NULL FOR UPDATE"
        );
        transaction.batch_execute(&declare).await?;
        let fetch = transaction.prepare("FETCH sealed").await?;
        let update =
            transaction.prepare(&format!("UPDATE {table} SET {column} = $1 WHERE CURRENT OF sealed")).await?;
        while let Some(row) = transaction.query_opt(&fetch, &[]).await? {
            let plain = store.key.open(row.try_get(0)?).ok().with_context(|| {
                format!("the root key does not open this store: it fails on a value in {table}")
            })?;
            if let Some(new) = new {
                transaction.execute(&update, &[&new.seal(&plain)?]).await?;
            }
            count += 1;
        }
        transaction.batch_execute("CLOSE sealed").await?;
    }
    transaction.commit().await?;
    Ok(count)
}
