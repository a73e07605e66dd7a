//! Versions and changes, in the store and in the log.

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_shared::api::PastRulesChange;
use recant_shared::gate::{RulesChange, RulesState};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;

use crate::error::{Error, Result};
use crate::ledger::Appender;
use crate::store::TextColumns;

/// `added` is the number and text of the version that the change makes, if it makes one.
pub async fn record(log: &mut Appender<'_>, change: RulesChange, added: Option<(u32, &str)>) -> Result<()> {
    let (org, json) = (log.org.to_string(), serde_json::to_string(&change)?);
    if let Some((version, text)) = added {
        let insert = "INSERT INTO rules_version VALUES ($1, $2, $3)";
        log.store.execute(insert, &[&org, &i64::from(version), &text]).await?;
    }
    let text = added.map(|(_, text)| text.to_owned());
    let position = log.append(Event::RulesChanged { change, text }).await?.cast_signed();
    let insert = "INSERT INTO rules_change VALUES ($1, $2, $3, $4)";
    log.store.execute(insert, &[&org, &position, &Timestamp::now().to_string(), &json]).await?;
    Ok(())
}

pub async fn state(client: &impl GenericClient, org: OrgId) -> Result<RulesState> {
    let select = "SELECT change FROM rules_change WHERE org = $1 ORDER BY position DESC LIMIT 1";
    Ok(client.query_one(select, &[&org.to_string()]).await?.json::<RulesChange>("change")?.state)
}

pub async fn history(client: &impl GenericClient, org: OrgId) -> Result<Vec<PastRulesChange>> {
    let select = "SELECT at, change FROM rules_change WHERE org = $1 ORDER BY position DESC";
    let rows = client.query(select, &[&org.to_string()]).await?;
    rows.iter()
        .map(|row| Ok(PastRulesChange { at: row.parsed("at")?, change: row.json("change")? }))
        .collect()
}

/// Whether the version in force has changed since this shadow's trial began.
pub async fn is_overtaken(client: &impl GenericClient, org: OrgId, shadow: u32) -> Result<bool> {
    let states = history(client, org).await?.into_iter().map(|past| past.change.state);
    let during: Vec<u32> =
        states.take_while(|state| state.shadow == Some(shadow)).map(|state| state.version).collect();
    Ok(during.first() != during.last())
}

pub async fn text(client: &impl GenericClient, org: OrgId, version: u32) -> Result<String> {
    let select = "SELECT text FROM rules_version WHERE org = $1 AND version = $2";
    let row = client.query_opt(select, &[&org.to_string(), &i64::from(version)]).await?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("The rules have no version {version}."))
            .hint("List them: recant rules history")
    })?;
    Ok(row.try_get("text")?)
}

pub async fn next_version(client: &impl GenericClient, org: OrgId) -> Result<u32> {
    let select = "SELECT max(version) + 1 FROM rules_version WHERE org = $1";
    let next: i64 = client.query_one(select, &[&org.to_string()]).await?.try_get(0)?;
    next.try_into().map_err(Error::internal)
}
