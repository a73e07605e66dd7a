//! Who and what has access.

use recant_shared::team::Scope;
use recant_shared::text::{counted, grouped};

use super::Status;
use super::scene::{Found, Scene};
use crate::books::{Cited, Figure, Key};
use crate::document::day;

const KEY_DAYS: i64 = 90;
const NO_KEY: &str = "No key is in use. People sign in as themselves.";

pub fn agents(scene: &Scene) -> Found {
    let agents = scene.agents();
    if agents.is_empty() {
        return Found::new(Status::CannotTell)
            .says("No agent acted through Recant in this period.")
            .advises("Run each agent under Recant.", "recant watch --agent NAME -- COMMAND");
    }
    let listed = Found::new(Status::InPlace).lists(agents, |(agent, all)| {
        let sessions = scene.number(Figure::Sessions(agent));
        let (calls, name) = (counted(all.number - sessions, "call"), scene.names.spell("agent", agent));
        (format!("{name}: {}, {calls}.", counted(sessions, "session")), all.position)
    });
    listed.says("An agent's name is given by whoever runs it. One that does not go through Recant can show only as a side door.")
}

pub fn people(scene: &Scene) -> Found {
    let mut people = Vec::from_iter(scene.setup.people.values());
    people.sort_by_key(|person| person.position);
    Found::in_place_if(people.len() > 1, Status::Partly)
        .says_if(people.len() == 1, "One person holds every role.")
        .lists(people, |person| {
            (format!("{}: {}.", scene.names.spell("person", person.it.0), person.it.1), Some(person.position))
        })
        .advises("Give each person a sign-in of their own.", "recant people invite NAME")
}

pub fn keys(scene: &Scene) -> Found {
    let mut keys = Vec::from_iter(scene.setup.live_keys(scene.now));
    if keys.is_empty() {
        return Found::not_applicable(NO_KEY);
    }
    keys.sort_by_key(|key| (key.it.scope != Scope::Admin, key.position));
    Found::new(Status::InPlace).lists(keys, |key| {
        let database = key.it.database.and_then(|id| scene.setup.databases.get(&id));
        let reach = database
            .map_or("every database".to_owned(), |database| scene.names.spell("database", database.it.name));
        let (name, until) = (scene.names.spell("key", key.it.name), day(key.it.expires_at));
        (format!("{name}: {} on {reach}, until {until}.", key.it.scope), Some(key.position))
    })
}

pub fn connections(scene: &Scene) -> Found {
    let setup = scene.setup;
    let databases = setup.databases.values().filter(|database| database.it.removed_at.is_none());
    let mut all = Vec::from_iter(databases.map(|database| ("Database", database.it.name, database.position)));
    all.extend(setup.connectors.iter().map(|(name, cited)| ("Connector", *name, cited.position)));
    all.extend(setup.remotes.iter().map(|(name, cited)| ("Remote MCP server", *name, cited.position)));
    for (&(server, _), pin) in &setup.pins {
        if all.iter().all(|(sort, name, _)| *name != server || *sort == "Database") {
            all.push(("MCP server", server, pin.position));
        }
    }
    Found::in_place_if(!all.is_empty(), Status::NotSetUp)
        .says_if(all.is_empty(), "No database, connector or MCP server is connected.")
        .lists(all, |(sort, name, position)| {
            let name = scene.names.spell(if sort == "Database" { "database" } else { "server" }, name);
            (format!("{sort} {name}."), Some(position))
        })
        .advises("Connect what agents work on.", "recant db add NAME URL")
}

pub fn key_scope(scene: &Scene) -> Found {
    let sessions = scene.figures.total(|figure| matches!(figure, Figure::Sessions(_)));
    if sessions.number == 0 {
        return Found::not_applicable("No session was opened in this period.");
    }
    let on_keys = scene.number(Figure::SessionsOnAgentKeys);
    let broad = scene
        .setup
        .live_keys(scene.now)
        .filter(|key| key.it.scope == Scope::SqlWrite && key.it.database.is_none());
    let broad = Vec::from_iter(broad);
    Found::in_place_if(on_keys == sessions.number && broad.is_empty(), Status::Partly)
        .says("An agent gets a password that ends with its session, and never the database's own.")
        .says(format!(
            "{} of {} were opened with an agent's key, which cannot approve, undo or change rules.",
            grouped(on_keys),
            counted(sessions.number, "session")
        ))
        .cites(sessions.position)
        .lists(broad, |key| {
            (
                format!("{} may write to every database.", scene.names.spell("key", key.it.name)),
                Some(key.position),
            )
        })
        .advises(
            "Give each agent a key for one database.",
            "recant key create NAME --scope sql.write@1 --db NAME",
        )
}

pub fn key_rotation(scene: &Scene) -> Found {
    let keys = Vec::from_iter(scene.setup.live_keys(scene.now));
    if keys.is_empty() {
        return Found::not_applicable(NO_KEY);
    }
    let (old, fresh): (Vec<&Cited<Key>>, Vec<_>) =
        keys.iter().copied().partition(|key| scene.is_older(key.at, KEY_DAYS));
    let (count, whole) = (fresh.len() as u64, keys.len() as u64);
    Found::by_share(count, whole)
        .says(format!(
            "{} of {} were made or rotated in the last {KEY_DAYS} days. Every key expires.",
            grouped(count),
            counted(whole, "key")
        ))
        .lists(old, |key| {
            (
                format!("{} dates from {}.", scene.names.spell("key", key.it.name), day(key.at)),
                Some(key.position),
            )
        })
        .cites(fresh.iter().map(|key| key.position))
        .advises("Rotate the old ones.", "recant key rotate NAME")
}

pub fn confirmation(scene: &Scene) -> Found {
    let is_on = scene.setup.safeguards.is_some_and(|safeguards| safeguards.it.ssh_confirmation);
    let before = scene.figures.of(Figure::SessionsUnconfirmed);
    let needs = if is_on {
        "must be signed with the person's SSH key"
    } else {
        "needs only a sign-in, which an agent on the same account could read"
    };
    Found::in_place_if(is_on, Status::NotSetUp)
        .says(format!("An approval, an undo or a change of rules {needs}."))
        .cites(scene.setup.safeguards.map(|safeguards| safeguards.position))
        .advises("Add an SSH key, and require it.", "recant safeguards --ssh-confirmation on")
        .lapsed(before, format!("That was not so for {} in this period.", counted(before.number, "session")))
}
