//! The members of an organisation, and their roles.

use axum::Json;
use axum::extract::State;
use deadpool_postgres::GenericClient;
use recant_shared::api::{NewRole, Person};
use recant_shared::id::{OrgId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::{Role, TeamChange};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Teams, invitations, keys, record};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Path, can, to_completion};
use crate::ledger::Appender;
use crate::store::TextColumns;

pub(super) fn routes() -> OpenApiRouter<Teams> {
    OpenApiRouter::new()
        .routes(routes!(list_people))
        .routes(routes!(change_role))
        .routes(routes!(remove_person))
}

pub async fn all(client: &impl GenericClient, org: OrgId) -> Result<Vec<Person>> {
    let select =
        "SELECT *, (SELECT count(*)::int FROM ssh_key k WHERE (k.org, k.person) = (p.org, p.id)) AS ssh_keys
        FROM person p WHERE org = $1 AND removed_at IS NULL ORDER BY name";
    let person = |row: &tokio_postgres::Row| {
        Ok(Person {
            id: row.parsed("id")?,
            name: row.try_get("name")?,
            role: row.parsed("role")?,
            ssh_keys: row.try_get::<_, i32>("ssh_keys")?.cast_unsigned(),
        })
    };
    client.query(select, &[&org.to_string()]).await?.iter().map(person).collect()
}

pub fn among(people: &[Person], id: PersonId) -> Result<Person> {
    let person = people.iter().find(|person| person.id == id).cloned();
    person.ok_or_else(|| Error::new(Code::NotFound, "There is no such person."))
}

pub async fn add(log: &mut Appender<'_>, name: &str, role: Role) -> Result<PersonId> {
    let person = PersonId::random();
    let insert = "INSERT INTO person VALUES ($1, $2, $3, $4)";
    log.store.execute(insert, &[&log.org.to_string(), &person.to_string(), &name, &role.to_string()]).await?;
    record(log, name, TeamChange::Joined { person, name: name.to_owned(), role }).await?;
    Ok(person)
}

/// Nobody gives or takes a role above their own. Theirs is read again, since it may just have been taken.
pub fn check_rank(people: &[Person], caller: &Caller, role: Role) -> Result<()> {
    if people.iter().any(|person| person.id == caller.person && person.role >= role.max(Role::Admin)) {
        return Ok(());
    }
    Err(Error::new(Code::Forbidden, format!("You cannot give or take the role {role}."))
        .hint("Ask an owner."))
}

impl Teams {
    /// Without a role, the person is removed.
    async fn reassign(&self, caller: &Caller, id: PersonId, role: Option<Role>) -> Result<Person> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, caller.org).await?;
        let people = all(&log.store, caller.org).await?;
        let person = among(&people, id)?;
        check_rank(&people, caller, person.role.max(role.unwrap_or(Role::Viewer)))?;
        if role != Some(Role::Owner)
            && !people.iter().any(|other| other.role == Role::Owner && other.id != id)
        {
            return Err(Error::new(Code::Conflict, format!("{} is the only owner.", person.name))
                .hint("Make another first: recant people role NAME owner"));
        }
        let [org, who] = [caller.org.to_string(), id.to_string()];
        let change = match role {
            Some(role) => {
                let update = "UPDATE person SET role = $3 WHERE org = $1 AND id = $2";
                log.store.execute(update, &[&org, &who, &role.to_string()]).await?;
                TeamChange::RoleChanged { person: id, role }
            }
            None => {
                let remove = "WITH keys AS (DELETE FROM ssh_key WHERE org = $1 AND person = $2)
                    UPDATE person SET removed_at = now() WHERE org = $1 AND id = $2";
                log.store.execute(remove, &[&org, &who]).await?;
                TeamChange::Removed { person: id }
            }
        };
        record(&mut log, &caller.name, change).await?;
        // They have seen these secrets, which would keep for them what they are losing.
        if role < Some(person.role) {
            invitations::cancel_those_of(&mut log, caller, id).await?;
        }
        if role < Some(Role::Admin) {
            keys::revoke_where(&mut log, caller, |key| key.maker == id).await?;
        }
        log.commit().await?;
        drop(client);
        self.sessions.recheck_holders().await?;
        Ok(Person { role: role.unwrap_or(person.role), ..person })
    }
}

/// The organisation's people.
#[utoipa::path(get, path = "/v1/people", responses((status = OK, body = Vec<Person>)))]
async fn list_people(State(teams): State<Teams>, caller: Allowed<can::View>) -> Result<Json<Vec<Person>>> {
    all(&teams.ledger.store.client().await?, caller.org).await.map(Json)
}

/// Gives a person another role. Below admin, the keys that they made are revoked.
#[utoipa::path(
    post, path = "/v1/people/{id}/role", params(("id" = PersonId, Path)),
    request_body = NewRole, responses((status = OK, body = Person))
)]
async fn change_role(
    State(teams): State<Teams>,
    caller: Allowed<can::ManagePeople>,
    Path(id): Path<PersonId>,
    Body(new): Body<NewRole>,
) -> Result<Json<Person>> {
    to_completion(async move { teams.reassign(&caller, id, Some(new.role)).await.map(Json) }).await
}

/// Ends a person's sign-ins, the keys that they made, and the sessions opened with either.
#[utoipa::path(delete, path = "/v1/people/{id}", params(("id" = PersonId, Path)), responses((status = OK, body = Person)))]
async fn remove_person(
    State(teams): State<Teams>,
    caller: Allowed<can::ManagePeople>,
    Path(id): Path<PersonId>,
) -> Result<Json<Person>> {
    to_completion(async move { teams.reassign(&caller, id, None).await.map(Json) }).await
}
