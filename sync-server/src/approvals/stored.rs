//! Approvals in the store.

use std::time::SystemTime;

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_shared::gate::{Approval, ApprovalState, Held};
use recant_shared::id::{ApprovalId, Digest, OrgId, PersonId};
use recant_shared::problem::Code;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

use super::{Asker, Place, Through};
use crate::error::{Error, Result};
use crate::ledger::Appender;
use crate::root_key::RootKey;
use crate::store::TextColumns;

const SUMMARY_CHARS: usize = 200;
/// The most approvals in one list.
const LISTED: i64 = 500;

/// The salt stops anyone who holds only the log from confirming a guess at the statements.
#[derive(Serialize, Deserialize)]
struct Salted<H> {
    salt: Digest,
    held: H,
}

pub struct Sealed {
    pub digest: Digest,
    held: Vec<u8>,
    summary: Vec<u8>,
}

impl Sealed {
    pub fn new(key: &RootKey, held: &Held) -> Result<Self> {
        let plain = serde_json::to_vec(&Salted { salt: Digest::random(), held })?;
        let words = held.statements.iter().flat_map(|statement| statement.sql.split_whitespace());
        let mut text = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
        let mut summary: String = text.by_ref().take(SUMMARY_CHARS).collect();
        summary.extend(text.next().map(|_| '…'));
        Ok(Self { digest: Digest::of(&plain), held: key.seal(&plain)?, summary: key.seal_json(&summary)? })
    }
}

pub async fn insert(log: &Appender<'_>, place: &Place, approval: &Approval, sealed: &Sealed) -> Result<()> {
    let insert = "
        INSERT INTO approval (org, id, place, agent, is_open, is_approved, expires_at, approval, sealed_held, sealed_summary)
        VALUES ($1, $2, $3, $4, true, false, $5, $6, $7, $8)";
    let (org, id, place) = (log.org.to_string(), approval.id.to_string(), column(place));
    let (expiry, json) = (expiry(approval)?, serde_json::to_string(approval)?);
    log.store
        .execute(insert, &[&org, &id, &place, &approval.agent, &expiry, &json, &sealed.held, &sealed.summary])
        .await?;
    Ok(())
}

pub async fn update(log: &Appender<'_>, approval: &Approval) -> Result<()> {
    let update = "UPDATE approval SET is_open = $3, is_approved = $4, expires_at = $5, approval = $6 WHERE org = $1 AND id = $2";
    let (is_open, is_approved) = (approval.state.is_open(), approval.state == ApprovalState::Approved);
    let (expiry, json) = (expiry(approval)?, serde_json::to_string(approval)?);
    log.store
        .execute(
            update,
            &[&log.org.to_string(), &approval.id.to_string(), &is_open, &is_approved, &expiry, &json],
        )
        .await?;
    Ok(())
}

/// As it stands now, without its summary.
pub async fn one(client: &impl GenericClient, org: OrgId, id: ApprovalId) -> Result<Approval> {
    let select = client.prepare_cached("SELECT approval FROM approval WHERE org = $1 AND id = $2").await?;
    let row = client.query_opt(&select, &[&org.to_string(), &id.to_string()]).await?;
    current(&row.ok_or_else(|| missing(id))?)
}

pub async fn with_contents(
    client: &impl GenericClient,
    key: &RootKey,
    org: OrgId,
    id: ApprovalId,
) -> Result<(Approval, Option<Held>)> {
    let select = "SELECT approval, sealed_summary, sealed_held FROM approval WHERE org = $1 AND id = $2";
    let row =
        client.query_opt(select, &[&org.to_string(), &id.to_string()]).await?.ok_or_else(|| missing(id))?;
    Ok((summarised(key, &row)?, held(key, &row)?))
}

/// The person behind whoever opened the asker's session.
pub async fn opener(client: &impl GenericClient, asker: &Asker) -> Result<PersonId> {
    let pass = match asker.through {
        Through::Pass(pass) => pass,
        Through::Person(person) => return Ok(person),
    };
    let select =
        "SELECT person FROM pass_holder h JOIN credential USING (secret_hash) WHERE h.org = $1 AND pass = $2";
    client.query_one(select, &[&asker.org.to_string(), &pass.to_string()]).await?.parsed("person")
}

/// The asker's approvals that are waiting, or else approved and unused, oldest first.
pub async fn of_asker(
    client: &impl GenericClient,
    key: &RootKey,
    asker: &Asker,
    state: ApprovalState,
) -> Result<Vec<(Approval, Held)>> {
    let select = "
        SELECT approval, sealed_held FROM approval
        WHERE org = $1 AND agent = $2 AND place = $3 AND is_open AND is_approved = $4 AND expires_at > $5
        ORDER BY number";
    let (org, place) = (asker.org.to_string(), column(&asker.place));
    let is_approved = state == ApprovalState::Approved;
    let select = client.prepare_cached(select).await?;
    let rows = client.query(&select, &[&org, &asker.agent, &place, &is_approved, &SystemTime::now()]).await?;
    let opened = |row| Ok(Some(current(row)?).zip(held(key, row)?));
    rows.iter().map(opened).filter_map(Result::transpose).collect()
}

/// One agent's open approvals or everyone's, with those whose expiry is not logged yet.
pub async fn open(client: &impl GenericClient, org: OrgId, agent: Option<&str>) -> Result<Vec<Approval>> {
    let select = "SELECT approval FROM approval WHERE org = $1 AND is_open AND agent = coalesce($2, agent) ORDER BY number";
    client.query(select, &[&org.to_string(), &agent]).await?.iter().map(current).collect()
}

/// Oldest first.
pub async fn waiting(client: &impl GenericClient, key: &RootKey, org: OrgId) -> Result<Vec<Approval>> {
    let select = "
        SELECT approval, sealed_summary FROM approval
        WHERE org = $1 AND is_open AND NOT is_approved AND expires_at > $2 ORDER BY number LIMIT $3";
    let rows = client.query(select, &[&org.to_string(), &SystemTime::now(), &LISTED]).await?;
    rows.iter().map(|row| summarised(key, row)).collect()
}

/// In any state, newest first.
pub async fn newest(
    client: &impl GenericClient,
    key: &RootKey,
    org: OrgId,
    prefix: &str,
) -> Result<Vec<Approval>> {
    let select = "
        SELECT approval, sealed_summary FROM approval WHERE org = $1 AND starts_with(id, $2)
        ORDER BY number DESC LIMIT $3";
    let rows = client.query(select, &[&org.to_string(), &prefix, &LISTED]).await?;
    rows.iter().map(|row| summarised(key, row)).collect()
}

/// Deletes the statements and sample rows of approvals that ended more than `seconds` ago.
pub async fn forget_contents(client: &impl GenericClient, org: OrgId, seconds: u64) -> Result<()> {
    let update = "
        UPDATE approval SET sealed_held = NULL, sealed_summary = NULL
        WHERE org = $1 AND NOT is_open AND sealed_held IS NOT NULL AND expires_at < now() - make_interval(secs => $2)";
    client.execute(update, &[&org.to_string(), &(seconds as f64)]).await?;
    Ok(())
}

fn column(place: &Place) -> String {
    match place {
        Place::Database(id) => id.to_string(),
        Place::Server(name) => format!("server {name}"),
    }
}

fn expiry(approval: &Approval) -> Result<SystemTime> {
    approval.expires_at.try_into().map_err(Error::internal)
}

fn current(row: &Row) -> Result<Approval> {
    Ok(row.json::<Approval>("approval")?.at(Timestamp::now()))
}

fn summarised(key: &RootKey, row: &Row) -> Result<Approval> {
    let sealed: Option<&[u8]> = row.try_get("sealed_summary")?;
    Ok(Approval { summary: sealed.map(|sealed| key.open_json(sealed)).transpose()?, ..current(row)? })
}

fn held(key: &RootKey, row: &Row) -> Result<Option<Held>> {
    let sealed: Option<&[u8]> = row.try_get("sealed_held")?;
    sealed.map(|sealed| Ok(key.open_json::<Salted<Held>>(sealed)?.held)).transpose()
}

fn missing(id: ApprovalId) -> Error {
    Error::new(Code::NotFound, format!("There is no approval {id}."))
        .hint("List them: recant approval list --all")
}
