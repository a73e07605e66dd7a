//! Who gets the Monday mail, and by which clock.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::Client;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_audit::Stretch;
use recant_shared::api::{Mailing, NewTimeZone, Recipient, RecipientChange, Unit, Which};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::team::Permission;
use tokio_postgres::error::SqlState;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Post, next_week};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, can};
use crate::ledger::Appender;
use crate::orgs;

const MOST_RECIPIENTS: i64 = 100;

pub fn router(post: Post) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(read_mailing))
        .routes(routes!(change_recipient))
        .routes(routes!(test_mail))
        .routes(routes!(change_time_zone))
        .with_state(post)
}

/// Who gets the weekly summary, when, and whether the server can send it.
#[utoipa::path(get, path = "/v1/mail", responses((status = OK, body = Mailing)))]
async fn read_mailing(State(post): State<Post>, caller: Allowed<can::View>) -> Result<Json<Mailing>> {
    mailing(&post, caller.org).await.map(Json)
}

/// Adds a recipient, from the running week on, or removes one.
#[utoipa::path(post, path = "/v1/mail/recipients", request_body = RecipientChange, responses((status = OK, body = Mailing)))]
async fn change_recipient(
    State(post): State<Post>,
    caller: Allowed<can::Configure>,
    Body(RecipientChange { address, receives, own }): Body<RecipientChange>,
) -> Result<Json<Mailing>> {
    let address = address.trim().to_lowercase();
    if address.len() > 254
        || address.contains(|c: char| c.is_whitespace() || c.is_control())
        || address.parse::<lettre::Address>().is_err()
    {
        return Err(Error::new(Code::InvalidInput, "That is not a mail address.")
            .hint("Give only the address, such as ana@example.com."));
    }
    if own {
        caller.standing.check(Permission::Own)?;
    }
    let (mut client, org) = (post.ledger.store.client().await?, caller.org.to_string());
    let mut log = begin(&post, &mut client, caller.org).await?;
    if receives {
        let week = Stretch::chosen(
            Unit::Week,
            Which::Ago(0),
            Timestamp::now(),
            &orgs::time_zone(&log.store, caller.org).await?,
        )?;
        let upsert = "
            INSERT INTO recipient (org, address, person, next_week, look_at) SELECT $1, $2, $3, $4, '-infinity'
            WHERE (SELECT count(*) FROM recipient WHERE org = $1 AND address <> $2) < $5
            ON CONFLICT (org, address) DO UPDATE SET person = $3";
        let person = own.then(|| caller.person.to_string());
        if log
            .store
            .execute(upsert, &[&org, &address, &person, &week.first_day.to_string(), &MOST_RECIPIENTS])
            .await?
            == 0
        {
            return Err(Error::new(
                Code::TooLarge,
                format!("The mail has {MOST_RECIPIENTS} recipients already."),
            )
            .hint("Use a mailing list."));
        }
    } else if log
        .store
        .execute("DELETE FROM recipient WHERE org = $1 AND address = $2", &[&org, &address])
        .await?
        == 0
    {
        return Err(
            Error::new(Code::NotFound, "That address gets no mail.").hint("See which do: recant report mail")
        );
    }
    log.append(Event::RecipientChanged { address, receives, by: caller.name.clone() }).await?;
    log.commit().await?;
    drop(client);
    mailing(&post, caller.org).await.map(Json)
}

/// Sends each recipient the running week, now and once.
#[utoipa::path(post, path = "/v1/mail/test", responses((status = OK, body = Mailing)))]
async fn test_mail(State(post): State<Post>, caller: Allowed<can::Administer>) -> Result<Json<Mailing>> {
    let mailing = mailing(&post, caller.org).await?;
    let mailer = post.mailer.as_ref().ok_or_else(|| {
        Error::new(Code::Conflict, "The server has no mailer.")
            .hint("Whoever runs it can set RECANT_SMTP and RECANT_MAIL_FROM.")
    })?;
    if mailing.recipients.is_empty() {
        return Err(Error::new(Code::Conflict, "Nobody gets the mail.")
            .hint("Add someone: recant report mail add ADDRESS"));
    }
    let zone = orgs::time_zone(&post.ledger.store.client().await?, caller.org).await?;
    let week = Stretch::chosen(Unit::Week, Which::Ago(0), Timestamp::now(), &zone)?;
    for recipient in &mailing.recipients {
        post.send(mailer, caller.org, week, &recipient.address, true).await?;
    }
    Ok(Json(mailing))
}

/// Sets the zone in which the organisation's days, weeks and months begin, past ones too.
#[utoipa::path(post, path = "/v1/time-zone", request_body = NewTimeZone, responses((status = OK, body = Mailing)))]
async fn change_time_zone(
    State(post): State<Post>,
    caller: Allowed<can::Configure>,
    Body(new): Body<NewTimeZone>,
) -> Result<Json<Mailing>> {
    // A machine's own zone may have a name that no other machine knows.
    let zone = jiff::tz::TimeZoneDatabase::bundled().get(new.zone.trim()).ok();
    let zone = zone.as_ref().and_then(TimeZone::iana_name).map(str::to_owned).ok_or_else(|| {
        Error::new(Code::InvalidInput, "That time zone is unknown.")
            .hint("Give its IANA name, such as Europe/Berlin.")
    })?;
    let (mut client, org) = (post.ledger.store.client().await?, caller.org.to_string());
    let mut log = begin(&post, &mut client, caller.org).await?;
    if log
        .store
        .execute("UPDATE org SET time_zone = $2 WHERE org = $1 AND time_zone <> $2", &[&org, &zone])
        .await?
        == 1
    {
        log.store.execute("UPDATE recipient SET look_at = '-infinity' WHERE org = $1", &[&org]).await?;
        log.append(Event::TimeZoneChanged { zone, by: caller.name.clone() }).await?;
    }
    log.commit().await?;
    drop(client);
    mailing(&post, caller.org).await.map(Json)
}

/// Takes the recipients before the log's lock, so that agents' calls never wait on a mail that is going out.
async fn begin<'a>(post: &Post, client: &'a mut Client, org: OrgId) -> Result<Appender<'a>> {
    let store = client.transaction().await?;
    store.batch_execute("SET LOCAL lock_timeout = '2s'").await?;
    store.execute("SELECT FROM recipient WHERE org = $1 FOR UPDATE", &[&org.to_string()]).await.map_err(
        |error| match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::new(Code::Busy, "A mail is going out."),
            _ => error.into(),
        },
    )?;
    store.batch_execute("SET LOCAL lock_timeout TO DEFAULT").await?;
    Appender::lock(&post.ledger, store, org).await
}

async fn mailing(post: &Post, org: OrgId) -> Result<Mailing> {
    let client = post.ledger.store.client().await?;
    let (zone, org) = (orgs::time_zone(&client, org).await?, org.to_string());
    let recipients =
        client.query("SELECT * FROM live_recipient WHERE org = $1 ORDER BY address", &[&org]).await?;
    let recipients = recipients.iter().map(|row| {
        let due_at = next_week(row)?.mail_time(&zone);
        Ok(Recipient {
            address: row.try_get("address")?,
            owner: row.try_get("owner")?,
            due_at,
            fault: row.try_get("fault")?,
        })
    });
    let unreached = "
        SELECT name FROM person p WHERE org = $1 AND role = 'owner' AND removed_at IS NULL
        AND NOT EXISTS (SELECT FROM recipient WHERE (org, person) = (p.org, p.id)) ORDER BY name";
    Ok(Mailing {
        has_mailer: post.mailer.is_some(),
        time_zone: zone.iana_name().unwrap_or_default().to_owned(),
        recipients: recipients.collect::<Result<_>>()?,
        owners_without_address: client
            .query(unreached, &[&org])
            .await?
            .iter()
            .map(|row| row.try_get(0))
            .collect::<Result<_, _>>()?,
    })
}
