//! One-time codes: for a newcomer, or for a member on another machine.

use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::State;
use recant_shared::api::{CreatedInvitation, Invitation, NewInvitation, Person};
use recant_shared::id::{InvitationId, OrgId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::{Permission, Role, SignInCode, TeamChange};
use tokio_postgres::Row;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::credentials::{DAY, claim_name, expiry, lifetime};
use super::{Teams, people, record};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Path, can, secret_hash};
use crate::ledger::{Appender, Ledger};
use crate::root_key::random_secret;
use crate::store::TextColumns;

const MOST_DAYS: u64 = 30;
const MEMBER_CODE_SECONDS: u64 = 60 * 60;
const OPERATOR: &str = "the server's operator";

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new()
        .routes(routes!(invite, list_invitations))
        .routes(routes!(cancel_invitation))
        .routes(routes!(sign_in_code))
}

struct Offer<'a> {
    name: &'a str,
    role: Role,
    person: Option<PersonId>,
    seconds: u64,
}

impl<'a> Offer<'a> {
    fn to_member(person: &'a Person) -> Self {
        Self { name: &person.name, role: person.role, person: Some(person.id), seconds: MEMBER_CODE_SECONDS }
    }

    async fn make(self, mut log: Appender<'_>, maker: Option<&Caller>) -> Result<CreatedInvitation> {
        let Self { name, role, person, seconds } = self;
        let (id, code) =
            (InvitationId::random(), format!("{}{}", SignInCode::PREFIX, &random_secret()[..32]));
        let [org, id_text, role_text] = [log.org.to_string(), id.to_string(), role.to_string()];
        let [member, made_by] =
            [person, maker.map(|maker| maker.person)].map(|id| id.map(|id| id.to_string()));
        let seconds = lifetime("An invitation", seconds, MOST_DAYS)?;
        log.store.execute("DELETE FROM invitation WHERE org = $1 AND expires_at <= now()", &[&org]).await?;
        let insert =
            "INSERT INTO invitation VALUES ($1, $2, $3, $4, $5, $6, $7, now() + make_interval(secs => $8))
            RETURNING *";
        let row = (log.store)
            .query_one(
                insert,
                &[&secret_hash(&code), &org, &id_text, &name, &role_text, &member, &made_by, &seconds],
            )
            .await?;
        let invitation = from_row(&row)?;
        let Invitation { name, expires_at, .. } = invitation.clone();
        let invited = TeamChange::Invited { invitation: id, name, role, person, expires_at };
        record(&mut log, maker.map_or(OPERATOR, |maker| &maker.name), invited).await?;
        log.commit().await.map(|()| CreatedInvitation { invitation, code })
    }
}

fn from_row(row: &Row) -> Result<Invitation> {
    Ok(Invitation {
        id: row.parsed("id")?,
        name: row.try_get("name")?,
        role: row.parsed("role")?,
        expires_at: expiry(row)?,
    })
}

/// The way back in for someone who has lost every sign-in and SSH key. `org` is a name or an id.
pub async fn operator_code(ledger: &Ledger, org: Option<&str>, name: &str) -> anyhow::Result<String> {
    let mut client = ledger.store.client().await?;
    let rows =
        client.query("SELECT org FROM org WHERE $1::text IS NULL OR $1 IN (org, name)", &[&org]).await?;
    ensure!(rows.len() < 2, "{} organisations match; give the name or the id of one with --org", rows.len());
    let org: OrgId = rows.first().context("there is no such organisation")?.parsed("org")?;
    let log = ledger.begin(&mut client, org).await?;
    let people = people::all(&log.store, org).await?;
    let person = people.iter().find(|person| person.name == name).context("nobody there has that name")?;
    Ok(Offer::to_member(person).make(log, None).await?.code)
}

pub async fn org_of(ledger: &Ledger, code: &str) -> Result<Option<OrgId>> {
    let select = "SELECT org FROM invitation WHERE secret_hash = $1";
    let row = ledger.store.client().await?.query_opt(select, &[&secret_hash(code)]).await?;
    row.map(|row| row.parsed("org")).transpose()
}

/// Uses a code up. Gives the member whom it is for, unless it is for a newcomer.
pub async fn take(log: &Appender<'_>, code: &str) -> Result<Option<(Invitation, Option<PersonId>)>> {
    let delete =
        "DELETE FROM invitation WHERE secret_hash = $1 AND expires_at > clock_timestamp() RETURNING *";
    let row = log.store.query_opt(delete, &[&secret_hash(code)]).await?;
    row.map(|row| Ok((from_row(&row)?, row.parsed_option("person")?))).transpose()
}

/// Those made by a person, or for them.
pub async fn cancel_those_of(log: &mut Appender<'_>, caller: &Caller, person: PersonId) -> Result<()> {
    cancel(log, caller, "$2 IN (maker, person)", person.to_string()).await.map(drop)
}

async fn cancel(
    log: &mut Appender<'_>,
    caller: &Caller,
    condition: &'static str,
    id: String,
) -> Result<Vec<Invitation>> {
    let delete = format!("DELETE FROM invitation WHERE org = $1 AND {condition} RETURNING *");
    let rows = log.store.query(&delete, &[&log.org.to_string(), &id]).await?;
    let cancelled = rows.iter().map(from_row).collect::<Result<Vec<_>>>()?;
    for invitation in &cancelled {
        record(log, &caller.name, TeamChange::InvitationCancelled { invitation: invitation.id }).await?;
    }
    Ok(cancelled)
}

/// Makes a one-time code with which a newcomer joins.
#[utoipa::path(post, path = "/v1/invitations", request_body = NewInvitation, responses((status = OK, body = CreatedInvitation)))]
async fn invite(
    State(teams): State<Teams>,
    caller: Allowed<can::ManagePeople>,
    Body(new): Body<NewInvitation>,
) -> Result<Json<CreatedInvitation>> {
    let mut client = teams.ledger.store.client().await?;
    let log = teams.ledger.begin(&mut client, caller.org).await?;
    people::check_rank(&people::all(&log.store, caller.org).await?, &caller, new.role)?;
    claim_name(&log, "person", &new.name).await?;
    let seconds = new.lifetime_seconds.unwrap_or(3 * DAY);
    Offer { name: &new.name, role: new.role, person: None, seconds }.make(log, Some(&caller)).await.map(Json)
}

/// Makes a one-time code that signs in a member: the caller, or anyone if the caller is an owner.
#[utoipa::path(post, path = "/v1/people/{id}/codes", params(("id" = PersonId, Path)), responses((status = OK, body = CreatedInvitation)))]
async fn sign_in_code(
    State(teams): State<Teams>,
    caller: Allowed<can::ManageOwnAccess>,
    Path(id): Path<PersonId>,
) -> Result<Json<CreatedInvitation>> {
    let mut client = teams.ledger.store.client().await?;
    let log = teams.ledger.begin(&mut client, caller.org).await?;
    let person = people::among(&people::all(&log.store, caller.org).await?, id)?;
    if id != caller.person {
        caller.standing.check(Permission::Own)?;
    }
    Offer::to_member(&person).make(log, Some(&caller)).await.map(Json)
}

/// The codes that can still be used.
#[utoipa::path(get, path = "/v1/invitations", responses((status = OK, body = Vec<Invitation>)))]
async fn list_invitations(
    State(teams): State<Teams>,
    caller: Allowed<can::Administer>,
) -> Result<Json<Vec<Invitation>>> {
    let select = "SELECT * FROM invitation WHERE org = $1 AND expires_at > now() ORDER BY name";
    let rows = teams.ledger.store.client().await?.query(select, &[&caller.org.to_string()]).await?;
    rows.iter().map(from_row).collect::<Result<_>>().map(Json)
}

/// Makes a code void.
#[utoipa::path(delete, path = "/v1/invitations/{id}", params(("id" = InvitationId, Path)), responses((status = OK, body = Invitation)))]
async fn cancel_invitation(
    State(teams): State<Teams>,
    caller: Allowed<can::Administer>,
    Path(id): Path<InvitationId>,
) -> Result<Json<Invitation>> {
    let mut client = teams.ledger.store.client().await?;
    let mut log = teams.ledger.begin(&mut client, caller.org).await?;
    let cancelled = cancel(&mut log, &caller, "id = $2", id.to_string()).await?.pop();
    log.commit().await?;
    cancelled.map(Json).ok_or_else(|| Error::new(Code::NotFound, "There is no such invitation."))
}
