//! How things stand: people, keys, rules, limits and what is connected.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use recant_shared::api::{Declaration, Safeguards, Settings, VaultChange};
use recant_shared::gate::{
    Budget, BudgetStep, Danger, Examination, RulesChange, RulesState, RulesStep, Safety,
};
use recant_shared::id::{BudgetId, DatabaseId, KeyId, PersonId};
use recant_shared::ledger::Event;
use recant_shared::team::{Role, Scope, TeamChange};
use recant_shared::tool::{PinChange, PinStep, Review};
use serde::{Deserialize, Serialize};

use super::figures::{Figure, Outsider, Pen};
use crate::names::{Name, Names};

/// With the record that last said something of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cited<T = ()> {
    pub it: T,
    pub position: u64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub name: Option<Name>,
    pub zone: Option<String>,
    pub people: BTreeMap<PersonId, Cited<(Name, Role)>>,
    pub keys: BTreeMap<KeyId, Cited<Key>>,
    pub safeguards: Option<Cited<Safeguards>>,
    pub settings: Option<Cited<Settings>>,
    pub rules: Option<Cited<RulesState>>,
    /// Each version's text, and what was found of each text.
    texts: BTreeMap<u32, Name>,
    examinations: BTreeMap<Name, Cited<Vec<(Danger, Safe)>>>,
    /// The budget's agent is a commitment, and is given beside it.
    pub budgets: BTreeMap<BudgetId, Cited<(Option<Name>, Budget)>>,
    pub databases: BTreeMap<DatabaseId, Cited<Database>>,
    pub connectors: BTreeMap<Name, Cited>,
    /// With their origins, as are the secrets.
    pub remotes: BTreeMap<Name, Cited<Name>>,
    pub secrets: BTreeMap<Name, Cited<Vec<Name>>>,
    pub webhook: Option<Cited<Name>>,
    pub wording: Option<Cited<Name>>,
    /// By server and name.
    #[serde(with = "indexmap::map::serde_seq")]
    pub pins: IndexMap<(Name, Name), Cited<Pinned>>,
    pub last_stop: Option<Cited>,
    pub last_undo: Option<Cited>,
    /// With the time of the backup.
    pub restores: Vec<Cited<Timestamp>>,
    /// How many records a reviewer had that a restore lost.
    pub losses: Vec<Cited<u64>>,
    /// When the key that signs the log began to.
    pub signer: Option<Cited>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Key {
    pub name: Name,
    pub scope: Scope,
    pub database: Option<DatabaseId>,
    pub maker: PersonId,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Database {
    pub name: Name,
    pub removed_at: Option<Timestamp>,
    /// A role and, unless any will do, an application.
    pub declared: Vec<Cited<(Name, Option<Name>)>>,
}

/// [`Safety`], with its call as a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Safe {
    Proved,
    Probed,
    Counterexample(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pinned {
    Offered,
    Hidden,
    Overruled,
}

impl Pen<'_> {
    pub fn cite<T>(&self, it: T) -> Cited<T> {
        Cited { it, position: self.position, at: self.at }
    }
}

impl Setup {
    pub fn settings(&self) -> Settings {
        self.settings.map(|settings| settings.it).unwrap_or_default()
    }

    /// What was found of the text that is in force.
    pub fn examination(&self) -> Option<&Cited<Vec<(Danger, Safe)>>> {
        self.examinations.get(self.texts.get(&self.rules?.it.version)?)
    }

    /// As the server has it: a key lasts no longer than its maker's role, or its database.
    pub fn live_keys(&self, now: Timestamp) -> impl Iterator<Item = &Cited<Key>> {
        self.keys.values().filter(move |Cited { it: key, .. }| {
            let database = key.database.and_then(|id| self.databases.get(&id));
            key.expires_at > now
                && self.people.get(&key.maker).is_some_and(|maker| maker.it.1 >= Role::Admin)
                && database.is_none_or(|database| database.it.removed_at.is_none())
        })
    }

    /// The log has only the name, so one that a person or an admin key shares does not count.
    fn is_agent_key(&self, name: Name) -> bool {
        let mut namesakes = self.keys.values().filter(|key| key.it.name == name).peekable();
        namesakes.peek().is_some()
            && namesakes.all(|key| key.it.scope != Scope::Admin)
            && self.people.values().all(|person| person.it.0 != name)
    }

    /// The position of the record that declares it.
    pub fn declaration(&self, outsider: Outsider) -> Option<u64> {
        let (role, application) = outsider.role_and_application?;
        let mut declared = self.databases.get(&outsider.database)?.it.declared.iter();
        Some(
            declared
                .find(|one| one.it.0 == role && one.it.1.is_none_or(|named| named == application))?
                .position,
        )
    }

    pub fn add(&mut self, event: &Event, names: &mut Names, pen: &mut Pen) {
        match event {
            Event::LogStarted { name, .. } => {
                (self.name, self.signer) = (Some(names.note(name)), Some(pen.cite(())))
            }
            Event::SigningKeyRotated { .. } => self.signer = Some(pen.cite(())),
            Event::TimeZoneChanged { zone, .. } => self.zone = Some(zone.clone()),
            Event::TeamChanged { change, .. } => self.change_team(change, names, pen),
            Event::SettingsChanged { settings, .. } => self.settings = Some(pen.cite(*settings)),
            Event::RulesChanged { change, text } => self.change_rules(change, text.as_deref(), names, pen),
            Event::RulesExamined(examination) => self.examine(examination, names, pen),
            Event::Budget { id, step: BudgetStep::Set { budget, .. } } => {
                let agent = budget.agent.as_ref().map(|agent| names.note(agent));
                self.budgets.insert(*id, pen.cite((agent, budget.clone())));
            }
            Event::Budget { id, step: BudgetStep::Removed { .. } } => drop(self.budgets.remove(id)),
            Event::DatabaseAdded { database, name, .. } => {
                let added = Database { name: names.note(name), removed_at: None, declared: vec![] };
                self.databases.insert(*database, pen.cite(added));
            }
            Event::DatabaseRemoved { database, .. } => {
                self.databases.entry(*database).and_modify(|database| database.it.removed_at = Some(pen.at));
            }
            Event::WriterDeclared { database, declaration, .. } => {
                self.declare(*database, declaration, names, pen)
            }
            Event::ConnectorChanged { name, definition, .. } => {
                put(&mut self.connectors, names.note(name), definition.map(|_| pen.cite(())));
            }
            Event::RemoteServerChanged { name, origin, .. } => {
                put(
                    &mut self.remotes,
                    names.note(name),
                    origin.as_ref().map(|origin| pen.cite(names.note(origin))),
                );
            }
            Event::VaultChanged { change: VaultChange::Set { name, origins }, .. } => {
                let origins = origins.iter().map(|origin| names.note(origin)).collect();
                self.secrets.insert(names.note(name), pen.cite(origins));
            }
            Event::VaultChanged { change: VaultChange::Removed { name }, .. } => {
                self.secrets.remove(&names.note(name));
            }
            Event::WebhookChanged { origin, .. } => {
                self.webhook = origin.as_ref().map(|origin| pen.cite(names.note(origin)));
            }
            Event::WordingChanged { origin, .. } => {
                self.wording = origin.as_ref().map(|origin| pen.cite(names.note(origin)));
            }
            Event::Pin(change) => self.change_pin(change, names, pen),
            Event::Restored { backup_at, .. } => self.restores.push(pen.cite(*backup_at)),
            Event::RestoreAccepted { loss, .. } => {
                self.losses.push(pen.cite(loss.size.saturating_sub(loss.kept)))
            }
            Event::Stopped(_) => self.last_stop = Some(pen.cite(())),
            Event::SessionOpened(opened) if opened.has_agent() => {
                if self.is_agent_key(names.note(&opened.by)) {
                    pen.count(Figure::SessionsOnAgentKeys);
                }
                if !self.safeguards.is_some_and(|safeguards| safeguards.it.ssh_confirmation) {
                    pen.count(Figure::SessionsUnconfirmed);
                }
            }
            Event::UndoApplied(_) => {
                self.last_undo = Some(pen.cite(()));
                if !self.safeguards.is_some_and(|safeguards| safeguards.it.undo_second_person) {
                    pen.count(Figure::UndosAlone);
                }
            }
            _ => {}
        }
    }

    fn change_team(&mut self, change: &TeamChange, names: &mut Names, pen: &Pen) {
        match *change {
            TeamChange::Joined { person, ref name, role } => {
                self.people.insert(person, pen.cite((names.note(name), role)));
            }
            TeamChange::RoleChanged { person, role } => {
                self.people.entry(person).and_modify(|known| *known = pen.cite((known.it.0, role)));
            }
            TeamChange::Removed { person } => put(&mut self.people, person, None),
            TeamChange::KeyCreated { key, ref name, scope, database, maker, expires_at } => {
                self.keys.insert(
                    key,
                    pen.cite(Key { name: names.note(name), scope, database, maker, expires_at }),
                );
            }
            TeamChange::KeyRotated { key, maker, expires_at, .. } => {
                self.keys
                    .entry(key)
                    .and_modify(|known| *known = pen.cite(Key { maker, expires_at, ..known.it }));
            }
            TeamChange::KeyRevoked { key } => put(&mut self.keys, key, None),
            TeamChange::SafeguardsChanged { safeguards } => self.safeguards = Some(pen.cite(safeguards)),
            _ => {}
        }
    }

    fn change_rules(&mut self, change: &RulesChange, text: Option<&str>, names: &mut Names, pen: &mut Pen) {
        let RulesChange { step, state, ref by } = *change;
        let version = state.shadow.filter(|_| step == RulesStep::ShadowStarted).unwrap_or(state.version);
        self.texts.extend(text.map(|text| (version, names.note(text))));
        if matches!(step, RulesStep::Applied | RulesStep::ShadowPromoted | RulesStep::RolledBack) {
            pen.count(Figure::RulesChanged { by: names.note(by), was_tried: step != RulesStep::Applied });
        }
        self.rules = Some(pen.cite(state));
    }

    fn examine(&mut self, examination: &Examination, names: &mut Names, pen: &Pen) {
        let results = examination.results.iter().map(|(danger, safety)| match safety {
            Safety::Proved => (*danger, Safe::Proved),
            Safety::Probed => (*danger, Safe::Probed),
            Safety::Counterexample(call) => (*danger, Safe::Counterexample(names.note(call))),
        });
        let results = pen.cite(results.collect());
        self.examinations.insert(names.note(&examination.rules), results);
    }

    fn declare(&mut self, database: DatabaseId, declaration: &Declaration, names: &mut Names, pen: &Pen) {
        let Some(database) = self.databases.get_mut(&database) else { return };
        let writer =
            (names.note(&declaration.role), declaration.application.as_ref().map(|name| names.note(name)));
        database.it.declared.retain(|known| known.it != writer);
        database.it.declared.extend(declaration.declared.then(|| pen.cite(writer)));
    }

    fn change_pin(&mut self, change: &PinChange, names: &mut Names, pen: &Pen) {
        let tool = (names.note(&change.server), names.note(&change.name));
        match change.step {
            PinStep::Pinned | PinStep::Reviewed { review: Review::Accept, .. } => {
                self.pins.insert(tool, pen.cite(Pinned::Offered))
            }
            PinStep::Hidden(_) => self.pins.insert(tool, pen.cite(Pinned::Hidden)),
            PinStep::Reviewed { review: Review::Overrule, .. } => {
                self.pins.insert(tool, pen.cite(Pinned::Overruled))
            }
            PinStep::Reviewed { review: Review::Forget, .. } => self.pins.shift_remove(&tool),
            PinStep::Reviewed { .. } => None,
        };
    }
}

fn put<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
