//! What calls did beyond the watched database: scratch databases, notifications and commands to
//! the whole server.

use std::collections::BTreeSet;

use deadpool_postgres::GenericClient;
use recant_gateway::{Effect, Recorded};
use recant_shared::id::SessionId;
use recant_shared::ledger::Event;
use recant_shared::session::{Caveat, Gap};

use crate::error::Result;
use crate::ledger::Appender;
use crate::passes::{self, Pass};

pub async fn record(
    log: &mut Appender<'_>,
    pass: &Pass,
    session: SessionId,
    batch: &[Recorded],
) -> Result<()> {
    let unwatched = |name: &String| Caveat::UnwatchedDatabase { name: name.clone() };
    let mut caveats: BTreeSet<_> =
        batch.iter().flat_map(|call| &call.statement.unwatched).map(unwatched).collect();
    let mut gaps = Vec::new();
    for effect in batch.iter().flat_map(|call| &call.effects) {
        match effect {
            Effect::CreatedDatabase(name) | Effect::RenamedDatabase { to: name, .. } => {
                let insert = "INSERT INTO scratch_database VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
                log.store.execute(insert, &[&pass.org.to_string(), &pass.id.to_string(), name]).await?;
                caveats.insert(unwatched(name));
            }
            Effect::DroppedDatabase(name) => {
                let delete = "DELETE FROM scratch_database WHERE org = $1 AND pass = $2 AND name = $3";
                log.store.execute(delete, &[&pass.org.to_string(), &pass.id.to_string(), name]).await?;
            }
            Effect::AlteredDatabase { command, name: object } | Effect::ServerCommand { command, object } => {
                gaps.push((session, Gap::ServerCommand { command: command.clone(), object: object.clone() }));
            }
            Effect::Refreshed(view) => gaps.push((session, Gap::Refreshed { view: view.clone() })),
            Effect::Notified => drop(caveats.insert(Caveat::Notifications)),
        }
    }
    passes::add_gaps(&log.store, pass.org, &gaps).await?;
    for caveat in caveats {
        let insert = "INSERT INTO session_caveat VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let row = [pass.org.to_string(), session.to_string(), serde_json::to_string(&caveat)?];
        if log.store.execute(insert, &[&row[0], &row[1], &row[2]]).await? == 1 {
            log.append(Event::CaveatFound { session, caveat }).await?;
        }
    }
    Ok(())
}

/// Those that `pass` has created and not dropped.
pub async fn databases(client: &impl GenericClient, pass: &Pass) -> Result<Vec<String>> {
    let select = "SELECT name FROM scratch_database WHERE org = $1 AND pass = $2";
    let rows = client.query(select, &[&pass.org.to_string(), &pass.id.to_string()]).await?;
    rows.iter().map(|row| Ok(row.try_get("name")?)).collect()
}
