//! Sums up an agent's own transactions, from the log.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use recant_shared::api::{AgentChanges, TableCounts};
use recant_shared::ledger::Event;
use recant_shared::session::{TableChanges, TableName, Writer};

use crate::error::Result;
use crate::http::unauthenticated;
use crate::ledger::Topic;
use crate::passes::Pass;
use crate::sessions::Sessions;

const MOST_SCHEMA_CHANGES: usize = 100;

/// Over all the sessions that were cut from one another.
pub async fn of(sessions: &Sessions, pass: &Pass) -> Result<AgentChanges> {
    let mut is_complete = sessions.catch_up(pass).await?;
    let client = sessions.ledger.store.client().await?;
    let stored = pass.fenced_sessions(&client).await?;
    let (mut transactions, mut in_all, mut newest, mut schema) =
        (0, BTreeMap::new(), BTreeMap::new(), Vec::new());
    for session in &stored {
        is_complete &= !crate::passes::has_gap(&client, pass.org, session.id).await?;
        let mut records = Topic::Transactions.records(&client, pass.org, session.id);
        while let Some(record) = records.try_next().await? {
            if let Event::Transaction(transaction) = record.event
                && transaction.writer(pass.id) == Writer::Agent
            {
                transactions += 1;
                newest.clear();
                for sums in [&mut in_all, &mut newest] {
                    transaction.tables.iter().for_each(|changes| add(sums, changes));
                }
                let changes = transaction.schema.iter().flat_map(|work| &work.changes);
                schema.extend(changes.map(ToString::to_string).take(MOST_SCHEMA_CHANGES - schema.len()));
            }
        }
    }
    Ok(AgentChanges {
        session: stored.last().ok_or_else(unauthenticated)?.id,
        is_complete,
        transactions,
        in_all: in_all.into_values().collect(),
        newest: newest.into_values().collect(),
        schema,
    })
}

fn add(sums: &mut BTreeMap<(bool, TableName), TableCounts>, changes: &TableChanges) {
    let (table, side_effect) = (changes.table.clone(), changes.side_effect);
    let sum = sums.entry((side_effect, table.clone()));
    let sum = sum.or_insert(TableCounts { table, inserted: 0, updated: 0, deleted: 0, side_effect });
    sum.inserted += changes.inserted;
    sum.updated += changes.updated;
    sum.deleted += changes.deleted;
}
