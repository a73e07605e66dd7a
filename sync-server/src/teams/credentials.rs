//! What keys, sign-ins and invitations have in common.

use std::time::SystemTime;

use jiff::Timestamp;
use recant_shared::id::{InvitationId, KeyId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::TeamChange;
use tokio_postgres::Row;

use super::record;
use crate::error::{Error, Result};
use crate::http::{checked_name, secret_hash};
use crate::ledger::Appender;
use crate::root_key::random_secret;

pub const DAY: u64 = 24 * 60 * 60;

/// What a person showed in order to be signed in.
#[derive(Default)]
pub struct Showing<'a> {
    pub invitation: Option<InvitationId>,
    pub ssh_key: Option<&'a str>,
}

pub fn new_secret() -> String {
    format!("recant_{}", random_secret())
}

pub async fn add_sign_in(
    log: &mut Appender<'_>,
    (person, name): (PersonId, &str),
    shown: Showing<'_>,
    secret: &str,
) -> Result<()> {
    let (sign_in, Showing { invitation, ssh_key }) = (KeyId::random(), shown);
    let [org, id, who] = [log.org.to_string(), sign_in.to_string(), person.to_string()];
    let insert = "INSERT INTO credential (secret_hash, org, id, person, ssh_key) VALUES ($1, $2, $3, $4, $5)";
    log.store.execute(insert, &[&secret_hash(secret), &org, &id, &who, &ssh_key]).await?;
    record(
        log,
        name,
        TeamChange::SignedIn { person, sign_in, invitation, ssh_key: ssh_key.map(str::to_owned) },
    )
    .await
}

/// The log says who acted by name, so people and keys must not share one.
pub async fn claim_name(log: &Appender<'_>, what: &str, name: &str) -> Result<()> {
    let holders = "SELECT 'A person' FROM person WHERE org = $1 AND name = $2 AND removed_at IS NULL
        UNION ALL SELECT 'A key' FROM credential WHERE org = $1 AND name = $2 AND NOT is_revoked AND NOT is_replaced
        UNION ALL SELECT 'An invited person' FROM invitation WHERE org = $1 AND name = $2 AND expires_at > now()
        LIMIT 1";
    let Some(row) = log.store.query_opt(holders, &[&log.org.to_string(), &checked_name(what, name)?]).await?
    else {
        return Ok(());
    };
    let message = format!("{} is named {name} already.", row.try_get::<_, &str>(0)?);
    Err(Error::new(Code::AlreadyExists, message).hint("Choose another name."))
}

/// As `make_interval` takes it.
pub fn lifetime(what: &str, seconds: u64, most_days: u64) -> Result<f64> {
    if (1..=most_days * DAY).contains(&seconds) {
        return Ok(seconds as f64);
    }
    Err(Error::new(Code::InvalidInput, format!("{what} lasts from 1 second to {most_days} days.")))
}

pub fn expiry(row: &Row) -> Result<Timestamp> {
    row.try_get::<_, SystemTime>("expires_at")?.try_into().map_err(Error::internal)
}
