//! Finds every variable that says where a database is, and judges it against the watched one.

use std::collections::BTreeSet;

use super::connection::ConnectionString;
use super::family::{Family, Part};
use super::identity::{Address, Watched};
use super::{Form, Source, Surroundings};

/// One variable, in one source.
pub struct Sighting<'a> {
    pub source: &'a Source,
    pub name: String,
    pub form: Form,
    pub address: Address,
}

#[derive(Default)]
pub struct Survey<'a> {
    /// Those that name the watched database, most binding source first.
    pub watched: Vec<Sighting<'a>>,
    pub elsewhere: Vec<Sighting<'a>>,
    /// Passwords that open the watched database.
    pub passwords: BTreeSet<String>,
}

pub fn survey<'a>(surroundings: &'a Surroundings, watched: &Watched) -> Survey<'a> {
    let names = surroundings.sources().flat_map(|source| source.variables.keys());
    let families: BTreeSet<_> =
        names.filter_map(|name| Family::of_host(name)).chain([Family::libpq()]).collect();
    let mut survey = Survey::default();
    for source in surroundings.sources() {
        let view = View { surroundings, source };
        for (name, value) in &source.variables {
            if let Some(string) = ConnectionString::parse(value) {
                let login = Family::of_url(name).filter(|family| !families.contains(family));
                survey.add_string(&view, name, string, login, watched);
            }
        }
        for family in &families {
            survey.add_family(&view, family, watched);
        }
    }
    survey
}

impl<'a> Survey<'a> {
    fn add_string(
        &mut self,
        view: &View<'a>,
        name: &str,
        string: ConnectionString,
        login: Option<Family>,
        watched: &Watched,
    ) {
        let (source, address) = (view.source, string.address());
        let login = login.filter(|_| string.password().is_none());
        if watched.shares_login_with(&address) {
            let beside = login.as_ref().and_then(|family| view.get(family, Part::Password));
            self.passwords.extend(string.password().or(beside).map(str::to_owned));
        }
        let list = if watched.is(&address) { &mut self.watched } else { &mut self.elsewhere };
        for (name, _, part) in login.iter().flat_map(|family| members(source, family)) {
            if matches!(part, Part::User | Part::Password) {
                list.push(Sighting {
                    source,
                    name: name.into(),
                    form: Form::Part(part),
                    address: address.clone(),
                });
            }
        }
        list.push(Sighting { source, name: name.into(), form: Form::String(string), address });
    }

    fn add_family(&mut self, view: &View<'a>, family: &Family, watched: &Watched) {
        let source = view.source;
        let mut found: Vec<_> =
            members(source, family).map(|(name, _, part)| (name.to_owned(), part)).collect();
        let (host, inline_port) = split_port(view.get(family, Part::Host));
        let port = inline_port.or(view.get(family, Part::Port));
        if found.is_empty() || (port.is_none() && !family.sounds_like_postgres()) {
            return;
        }
        let address =
            Address::new(host, port, view.get(family, Part::Database), view.get(family, Part::User));
        if watched.shares_login_with(&address) {
            self.passwords.extend(view.get(family, Part::Password).map(str::to_owned));
        }

        // `PGUSER=me` alone names no database, and neither does `PGDATABASE=shop` say on which server.
        let other_server = (host.is_some() || port.is_some()) && !watched.shares_server_with(&address);
        let other_name = !address.database.is_empty() && address.database != watched.database.database;
        let only_login = found.iter().all(|(_, part)| matches!(part, Part::User | Part::Password));
        let list = if watched.is(&address) {
            // The gateway's port and login are never the defaults, so each needs a variable.
            let needed = family.usual_names().filter(|(_, part)| view.named(family, *part).is_none());
            found.extend(needed.filter(|(_, part)| *part != Part::Port || inline_port.is_none()));
            &mut self.watched
        } else if (other_server || other_name) && !only_login {
            &mut self.elsewhere
        } else {
            return;
        };
        list.extend(found.into_iter().map(|(name, part)| {
            let form = if part == Part::Host && inline_port.is_some() {
                Form::HostAndPort
            } else {
                Form::Part(part)
            };
            Sighting { source, name, form, address: address.clone() }
        }));
    }
}

/// One source laid over the others, since `.env.test` often changes only the database's name.
struct View<'a> {
    surroundings: &'a Surroundings,
    source: &'a Source,
}

impl<'a> View<'a> {
    fn named(&self, family: &Family, wanted: Part) -> Option<&'a str> {
        let sources = std::iter::once(self.source).chain(self.surroundings.sources());
        let mut all = sources.flat_map(|source| members(source, family));
        all.find(|(_, _, part)| *part == wanted).map(|(_, value, _)| value.trim())
    }

    fn get(&self, family: &Family, part: Part) -> Option<&'a str> {
        self.named(family, part).filter(|value| !value.is_empty())
    }
}

/// Name, value and part. `POSTGRES_DB=postgres://…` is a connection string, not a part of one.
fn members<'a>(source: &'a Source, family: &Family) -> impl Iterator<Item = (&'a str, &'a str, Part)> {
    let parts =
        source.variables.iter().filter_map(|(name, value)| Some((&**name, &**value, family.part(name)?)));
    parts.filter(|(_, value, _)| ConnectionString::parse(value).is_none())
}

fn split_port(host: Option<&str>) -> (Option<&str>, Option<&str>) {
    match host.and_then(|host| host.rsplit_once(':')) {
        Some((name, port)) if !name.contains(':') || name.ends_with(']') => (Some(name), Some(port)),
        _ => (host, None),
    }
}
