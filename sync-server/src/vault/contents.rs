//! What the vault held at one moment. A call that takes its credential and its scrubber from the
//! same [`Contents`] hides the value that it sent, whatever is set meanwhile.

use std::sync::Arc;

use recant_shared::api::{MAX_SECRET_BYTES, NewSecret, VaultListing};
use recant_shared::problem::Code;
use url::Url;

use super::pasted;
use super::scrub::{SHORTEST, Scrubber};
use super::stored::Stored;
use crate::databases::Database;
use crate::error::{Error, Result, invalid};

const MOST_NAME_BYTES: usize = 64;
const MOST_DESCRIPTION_CHARS: usize = 500;
const MOST_ORIGINS: usize = 8;

pub struct Contents {
    stored: Stored,
    pub scrubber: Arc<Scrubber>,
}

impl Contents {
    pub(super) fn new(stored: Stored, databases: &[Database]) -> Result<Self> {
        let values = stored.secrets.values().flat_map(|secret| secret.replaced.iter().chain([&secret.value]));
        let logins = databases.iter().flat_map(|database| [&database.logins.setup, &database.logins.agent]);
        let passwords = logins.flat_map(|login| giveaways(&login.user, login.password.as_deref()));
        let scrubber = Scrubber::new(values.cloned().chain(passwords)).map_err(Error::internal)?;
        Ok(Self { stored, scrubber: Arc::new(scrubber) })
    }

    #[cfg(test)]
    pub fn empty() -> Self {
        Self { stored: Stored::default(), scrubber: Arc::default() }
    }

    pub fn listing(&self) -> VaultListing {
        VaultListing {
            key: self.stored.key.as_ref().map(|(key, _)| *key),
            secrets: self.stored.secrets.values().map(|secret| secret.info.clone()).collect(),
        }
    }

    /// The only way to a value: by saying where it will be sent.
    pub fn value_for(&self, name: &str, url: &Url) -> Result<&str> {
        let origin = url.origin().ascii_serialization();
        let refuse = |code, message: String| {
            Error::new(code, message)
                .hint(format!("A person can set it: recant vault set {name} --for {origin}"))
        };
        match self.stored.secrets.get(name) {
            Some(secret) if secret.info.origins.contains(&origin) => Ok(&secret.value),
            Some(_) => {
                Err(refuse(Code::Forbidden, format!("The secret {name} may not be sent to {origin}.")))
            }
            None => Err(refuse(Code::NotFound, format!("The vault has no secret named {name}."))),
        }
    }

    /// Refuses text that others will read, if it holds a credential. The refusal does not repeat it.
    pub fn refuse_credentials(&self, what: &str, text: &str) -> Result<()> {
        refuse_credentials(&self.scrubber, what, text)
    }

    /// `new`, checked, with its name and origins as they are compared.
    pub(super) fn admit(&self, new: NewSecret) -> Result<NewSecret> {
        let NewSecret { name, value, origins, description } = new;
        if !(SHORTEST..=MAX_SECRET_BYTES).contains(&value.len()) || value.trim().len() < SHORTEST {
            return Err(invalid(format!("A secret holds {SHORTEST} to {MAX_SECRET_BYTES} bytes."))
                .hint("A shorter one could not be told from ordinary text, and so not hidden."));
        }
        if description.as_ref().is_some_and(|text| text.chars().count() > MOST_DESCRIPTION_CHARS) {
            return Err(invalid(format!("A description holds at most {MOST_DESCRIPTION_CHARS} characters.")));
        }
        let itself = Scrubber::new([value.clone()]).map_err(Error::internal)?;
        for (what, text) in [("The name", Some(&name)), ("The description", description.as_ref())] {
            for scrubber in [&itself, &self.scrubber] {
                refuse_credentials(scrubber, what, text.map_or("", String::as_str))?;
            }
        }
        if origins.as_ref().is_some_and(|origins| origins.len() > MOST_ORIGINS) {
            return Err(invalid(format!("A secret may be sent to at most {MOST_ORIGINS} origins.")));
        }
        let origins =
            origins.map(|origins| origins.iter().map(|typed| origin(typed)).collect()).transpose()?;
        Ok(NewSecret { name: secret_name(&name)?, value, origins, description })
    }
}

/// A secret's name as it is compared: in lower case.
pub fn secret_name(typed: &str) -> Result<String> {
    let is_plain = typed.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if is_plain && typed.len() <= MOST_NAME_BYTES && typed.starts_with(char::is_alphanumeric) {
        return Ok(typed.to_ascii_lowercase());
    }
    Err(invalid(format!(
        "A secret's name is a letter or a digit, then more of those or _ - . up to {MOST_NAME_BYTES} in all."
    )))
}

fn refuse_credentials(scrubber: &Scrubber, what: &str, text: &str) -> Result<()> {
    let known = scrubber.find(text).map(|at| (at, "a secret that Recant keeps"));
    let Some((at, kind)) = known.or_else(|| pasted::find(text)) else { return Ok(()) };
    let line = if text.contains('\n') {
        format!(", on line {}", text[..at].matches('\n').count() + 1)
    } else {
        String::new()
    };
    Err(invalid(format!("{what} holds {kind}{line}. Nothing was saved.")).hint(
        "Take it out, since others can read this text. Credentials go in the vault: recant vault set NAME",
    ))
}

/// A password that is a plain word is hidden only where it is used as one. Hiding every `postgres`
/// would spoil results, and tell the agent the password.
fn giveaways(user: &str, password: Option<&str>) -> Vec<String> {
    let Some(password) = password.filter(|password| !password.is_empty()) else { return vec![] };
    let is_a_word = password.len() < 2 * SHORTEST && password.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_a_word || password.len() < SHORTEST {
        return vec![format!("://{user}:{password}@"), format!("password={password}")];
    }
    vec![password.to_owned()]
}

/// A bare host means https.
fn origin(typed: &str) -> Result<String> {
    let typed = typed.trim();
    let url = if typed.contains("://") { Url::parse(typed) } else { Url::parse(&format!("https://{typed}")) };
    let origin = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).and_then(|url| {
        let origin = url.origin().ascii_serialization();
        (url.as_str().strip_suffix('/') == Some(&origin) && !origin.contains('*')).then_some(origin)
    });
    origin.ok_or_else(|| {
        invalid("An origin is a scheme, one host and perhaps a port, with no path.".to_owned())
            .hint("It looks like https://api.github.com")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new(name: &str, value: &str, origins: Option<&[&str]>, description: &str) -> NewSecret {
        NewSecret {
            name: name.to_owned(),
            value: value.to_owned(),
            origins: origins.map(|origins| origins.iter().map(ToString::to_string).collect()),
            description: Some(description.to_owned()),
        }
    }

    fn holding(secrets: impl IntoIterator<Item = NewSecret>) -> Contents {
        let (empty, mut stored) = (Contents::empty(), Stored::default());
        for secret in secrets {
            stored.set(empty.admit(secret).unwrap(), "ada".to_owned()).unwrap();
        }
        Contents::new(stored, &[]).unwrap()
    }

    #[test]
    fn a_value_goes_only_to_its_origins_and_its_predecessor_stays_hidden() {
        let vault = holding([
            new("Shop", "first-value", Some(&["API.example.com:443"]), ""),
            new("shop", "second-value", None, ""),
        ]);
        let value = |url: &str| vault.value_for("shop", &url.parse().unwrap()).ok();
        assert_eq!(value("https://api.example.com/v1/x"), Some("second-value"));
        for elsewhere in [
            "http://api.example.com/",
            "https://api.example.com:8443/",
            "https://api.example.com.evil.example/",
            "https://api.example.com@evil.example/",
        ] {
            assert_eq!(value(elsewhere), None, "{elsewhere}");
        }
        assert!(!vault.scrubber.scrub("first-value second-value").contains("value"));
    }

    #[test]
    fn a_secret_is_refused_for_its_length_name_origin_or_description() {
        let vault = holding([new("shop", "first-value", None, "")]);
        let value = "other-value";
        for (secret, fault) in [
            (new("a", "short", None, ""), "8 to"),
            (new("a/b", value, None, ""), "name is"),
            (new(value, value, None, ""), "The name holds"),
            (new("a", value, Some(&["https://x.example/v1"]), ""), "origin"),
            (new("a", value, Some(&["*.example.com"]), ""), "origin"),
            (new("a", value, Some(&["me:pw@example.com"]), ""), "origin"),
            (new("a", value, None, "it is other-value"), "The description holds"),
            (new("a", value, None, "was\nfirst-value"), "on line 2"),
        ] {
            let refusal = vault.admit(secret).err().unwrap().to_string();
            assert!(refusal.contains(fault) && !refusal.contains("-value"), "{refusal}");
        }
    }

    #[test]
    fn a_password_that_is_a_word_is_hidden_only_as_a_password() {
        let scrubber = Scrubber::new(giveaways("app", Some("postgres"))).unwrap();
        assert!(scrubber.find("postgres is up at postgres://db/shop").is_none());
        assert!(scrubber.find("pg://app:postgres@db").and(scrubber.find("PGPASSWORD=postgres")).is_some());
        assert_eq!(giveaways("app", Some("c0rrect-horse")), ["c0rrect-horse"]);
    }
}
