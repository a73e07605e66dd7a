//! Points an MCP server that is started inside a session at the gateway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use recant_shared::api::OpenedSession;
use regex::{Captures, Regex};

use super::connection::ConnectionString;
use super::secrets::Passwords;
use super::{DATABASE_URL, Form, Plan, Surroundings, Variables, Watched, survey};

static URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?i)(jdbc:)?postgres(ql)?(\+\w+)?://[^\s'"]+"#).ok());

impl Plan {
    /// Unlike a watched command, a server that names another database is left to use it.
    pub fn for_wrapped(surroundings: &Surroundings, watched: &Watched) -> Self {
        let survey = survey::survey(surroundings, watched);
        let is_unset = surroundings.sources().all(|source| !source.variables.contains_key(DATABASE_URL));
        let plain = Form::String(ConnectionString::plain(watched.database.schema.as_deref()));
        let mut redirected = BTreeMap::from_iter(
            (is_unset && survey.elsewhere.is_empty()).then(|| (DATABASE_URL.to_owned(), plain)),
        );
        let given = &surroundings.environment.variables;
        // A file's variable must not beat the one that the server was given.
        let binding = survey
            .watched
            .iter()
            .filter(|seen| seen.source.file.is_none() || !given.contains_key(&seen.name));
        redirected.extend(binding.rev().map(|seen| (seen.name.clone(), seen.form.clone())));

        let mut plan =
            Self { redirected, masked: Variables::new(), removed: BTreeSet::new(), warnings: vec![] };
        if !survey.watched.is_empty() {
            plan.hide_secrets(surroundings, &Passwords(survey.passwords));
        }
        plan
    }
}

/// An argument, with the gateway in place of the watched database.
pub fn redirect(argument: &str, watched: &Watched, gateway: &OpenedSession) -> String {
    let through = |text: &str| {
        ConnectionString::parse(text)
            .filter(|string| watched.is(&string.address()))
            .map(|string| string.through(gateway))
    };
    match URL.as_ref().filter(|url| url.is_match(argument)) {
        Some(url) => url
            .replace_all(argument, |found: &Captures| through(&found[0]).unwrap_or_else(|| found[0].into()))
            .into(),
        None => {
            let option = argument.split_once('=').filter(|(name, _)| name.starts_with('-'));
            let redirected = match option {
                Some((name, value)) => through(value).map(|value| format!("{name}={value}")),
                None => through(argument),
            };
            redirected.unwrap_or_else(|| argument.to_owned())
        }
    }
}
