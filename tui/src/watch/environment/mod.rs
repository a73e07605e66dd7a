//! Decides which variables a watched command gets. Only `surroundings` does any I/O.

mod connection;
mod dotenv;
mod family;
mod identity;
mod secrets;
mod surroundings;
mod survey;
#[cfg(test)]
mod tests;
mod wrapped;

use std::collections::{BTreeMap, BTreeSet};

use connection::ConnectionString;
pub use dotenv::is_name;
use family::{Family, Part};
pub use identity::Watched;
use recant_shared::api::OpenedSession;
use recant_shared::problem::{Code, Problem};
use secrets::Passwords;
use surroundings::Source;
pub use surroundings::Surroundings;
use survey::{Sighting, Survey};
pub use wrapped::redirect;

pub type Variables = BTreeMap<String, String>;

const DATABASE_URL: &str = "DATABASE_URL";

/// With `PGSSL*`, these would lead libpq around the gateway, or make it refuse the gateway's certificate.
#[rustfmt::skip]
const LIBPQ_DETOURS: &[&str] = &[
    "PGCHANNELBINDING", "PGGSSENCMODE", "PGHOSTADDR", "PGPASSFILE", "PGREQUIREAUTH", "PGREQUIRESSL",
    "PGSERVICE", "PGSERVICEFILE",
];

/// How a variable spells its share of the connection.
#[derive(Clone)]
enum Form {
    String(ConnectionString),
    Part(Part),
    HostAndPort,
}

/// Made before a session is opened, so that a refusal leaves nothing behind.
#[derive(Default)]
pub struct Plan {
    redirected: BTreeMap<String, Form>,
    /// URLs for other databases, with the password that they share with the watched one taken out.
    pub masked: Variables,
    pub removed: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl Plan {
    /// `chosen` are the names given with `--env`. With any, exactly those are redirected.
    pub fn new(surroundings: &Surroundings, watched: &Watched, chosen: &[String]) -> Result<Self, Problem> {
        let survey = survey::survey(surroundings, watched);
        let plain = Form::String(ConnectionString::plain(watched.database.schema.as_deref()));
        let mut redirected = BTreeMap::from([(DATABASE_URL.to_owned(), plain.clone())]);
        redirected.extend(Family::libpq().usual_names().map(|(name, part)| (name, Form::Part(part))));
        redirected.extend(survey.watched.iter().rev().map(|seen| (seen.name.clone(), seen.form.clone())));

        let mut plan =
            Self { redirected, masked: Variables::new(), removed: BTreeSet::new(), warnings: vec![] };
        if chosen.is_empty() {
            plan.refuse_rerouting(surroundings, &survey, watched)?;
        } else {
            plan.keep_only(chosen, &survey, &plain);
        }
        plan.hide_secrets(surroundings, &Passwords(survey.passwords));
        Ok(plan)
    }

    pub fn variables(&self, gateway: &OpenedSession) -> Variables {
        let value = |form: &Form| match form {
            Form::String(string) => string.through(gateway),
            Form::HostAndPort => format!("{}:{}", gateway.host, gateway.port),
            Form::Part(Part::Host) => gateway.host.clone(),
            Form::Part(Part::Port) => gateway.port.to_string(),
            Form::Part(Part::User) => gateway.user.clone(),
            Form::Part(Part::Password) => gateway.password.clone(),
            Form::Part(Part::Database) => gateway.database.clone(),
        };
        self.redirected.iter().map(|(name, form)| (name.clone(), value(form))).collect()
    }

    /// A variable in the environment beats one in a file, so setting it would take the file's users with it.
    fn refuse_rerouting(
        &mut self,
        surroundings: &Surroundings,
        survey: &Survey,
        watched: &Watched,
    ) -> Result<(), Problem> {
        let mut clashes = BTreeMap::<String, Vec<&str>>::new();
        let mut replaced = BTreeSet::new();
        for source in surroundings.sources() {
            for (name, form) in &self.redirected {
                let Some(other) = other_target(source, name, form, survey, watched) else { continue };
                match &source.file {
                    None if other.same_name => drop(replaced.insert(other.description)),
                    file => {
                        let place = file.as_deref().unwrap_or("the environment");
                        clashes.entry(format!("{place}: {}", other.description)).or_default().push(name);
                    }
                }
            }
        }
        if !clashes.is_empty() {
            return Err(refusal(&clashes, self.redirected.keys(), watched));
        }
        let here = watched.address();
        let warning = |other| format!("The environment names {other}; the command gets {here} in its place.");
        self.warnings.extend(replaced.into_iter().map(warning));
        Ok(())
    }

    fn keep_only(&mut self, chosen: &[String], survey: &Survey, plain: &Form) {
        let form = |name: &String| {
            let elsewhere = survey.elsewhere.iter().find(|seen| seen.name == *name).map(|seen| &seen.form);
            let known = survey.watched.iter().find(|seen| seen.name == *name).map(|seen| &seen.form);
            let by_name = family::part_named(name).map(Form::Part);
            known.or(elsewhere).cloned().or(by_name).unwrap_or_else(|| plain.clone())
        };
        self.redirected = chosen.iter().map(|name| (name.clone(), form(name))).collect();

        let leads_there = |seen: &&Sighting| {
            !matches!(seen.form, Form::Part(part) if part != Part::Host)
                && seen.source.variables.contains_key(&seen.name)
                && !chosen.contains(&seen.name)
        };
        let direct: BTreeSet<_> = survey.watched.iter().filter(leads_there).map(|seen| &*seen.name).collect();
        if !direct.is_empty() {
            self.warnings.push(format!("Not redirected, so not watched: {}.", listed(direct)));
        }
    }

    fn hide_secrets(&mut self, surroundings: &Surroundings, passwords: &Passwords) {
        let mut withheld = Vec::new();
        for (name, value) in &surroundings.environment.variables {
            if self.redirected.contains_key(name) {
                continue;
            }
            if name.starts_with("PGSSL") || LIBPQ_DETOURS.contains(&name.as_str()) {
                self.removed.insert(name.clone());
            } else if passwords.are_in(name, value) {
                withheld.push(name.as_str());
                match passwords.masked(name, value) {
                    Some(masked) => drop(self.masked.insert(name.clone(), masked)),
                    None => drop(self.removed.insert(name.clone())),
                }
            }
        }
        if !withheld.is_empty() {
            self.warnings.push(format!("The real password is withheld from {}.", listed(withheld)));
        }

        let leaks =
            |source: &&Source| source.variables.iter().any(|(name, value)| passwords.are_in(name, value));
        let files: Vec<_> =
            surroundings.sources().filter(leaks).filter_map(|source| source.file.as_deref()).collect();
        if !files.is_empty() {
            self.warnings.push(format!(
                "The database's real password is readable in {}.\nAn agent that takes it from there goes around Recant.",
                listed(files)
            ));
        }
    }
}

struct OtherTarget {
    description: String,
    /// It has the watched database's name, or none, on another server.
    same_name: bool,
}

/// What `source` means by `name`, if that is not what `form` would give it.
fn other_target(
    source: &Source,
    name: &str,
    form: &Form,
    survey: &Survey,
    watched: &Watched,
) -> Option<OtherTarget> {
    let value = source.variables.get(name).filter(|value| !value.trim().is_empty())?;
    let is_this = |seen: &&Sighting| seen.name == name && seen.source.file == source.file;
    if let Some(Sighting { address, .. }) = survey.elsewhere.iter().find(is_this) {
        let same_name = address.database.is_empty() || address.database == watched.database.database;
        return Some(OtherTarget { description: address.to_string(), same_name });
    }
    let Form::String(planned) = form else { return None };
    let description = match ConnectionString::parse(value) {
        Some(string) if string.schema() == planned.schema() => return None,
        Some(string) => format!("its schema {}, rather than {}", string.schema(), planned.schema()),
        // The value is not repeated: it may hold a password.
        None => "something that is not a Postgres connection string".to_owned(),
    };
    Some(OtherTarget { description, same_name: false })
}

fn refusal<'a>(
    clashes: &BTreeMap<String, Vec<&str>>,
    planned: impl Iterator<Item = &'a String>,
    watched: &Watched,
) -> Problem {
    let (name, address) = (&watched.database.name, watched.address());
    let mut message = format!("Some variables name another database than {name} ({address}):");
    for (place, names) in clashes {
        message += &format!("\n  {place} ({})", names.join(", "));
    }
    message += &format!("\nSetting them could aim a test suite at {name}, so nothing was started.");

    let clashing: BTreeSet<_> = clashes.values().flatten().copied().collect();
    let safe = planned.map(String::as_str).filter(|name| !clashing.contains(name));
    let safe = safe.filter(|name| family::part_named(name).is_none()).collect::<Vec<_>>();
    let safe = if safe.is_empty() { vec!["AGENT_DATABASE_URL"] } else { safe };
    Problem::new(Code::Usage, message).hint(format!(
        "Choose the variables with --env NAME; exactly those are then set.\n  \
         To leave these alone:    --env {}\n  \
         To redirect them anyway: --env {}",
        safe.join(","),
        clashing.into_iter().collect::<Vec<_>>().join(","),
    ))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().collect::<Vec<_>>().join(", ")
}
