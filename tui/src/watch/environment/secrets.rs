//! Recognises a real password inside other variables.

use std::collections::BTreeSet;

use super::connection::ConnectionString;

const MASK: &str = "hidden-by-recant";

pub struct Passwords(pub BTreeSet<String>);

impl Passwords {
    pub fn are_in(&self, name: &str, value: &str) -> bool {
        let string = ConnectionString::parse(value);
        let decoded = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        self.0.iter().any(|password| {
            string.as_ref().and_then(ConnectionString::password) == Some(password)
                || holds(name, value, password)
                || holds(name, &decoded, password)
        })
    }

    /// A URL for another database, without the password that it shares with the watched one.
    ///
    /// Removing the variable would be worse: `TEST_DATABASE_URL ?? DATABASE_URL` would then mean production.
    pub fn masked(&self, name: &str, url: &str) -> Option<String> {
        let (scheme, rest) = url.split_once("://")?;
        let (login, address) = rest.rsplit_once('@')?;
        let masked = format!("{scheme}://{}:{MASK}@{address}", login.split_once(':')?.0);
        (!self.are_in(name, &masked)).then_some(masked)
    }
}

fn holds(name: &str, value: &str, password: &str) -> bool {
    let is_a_word =
        password.len() < 8 || (password.len() < 16 && password.bytes().all(|b| b.is_ascii_lowercase()));
    if !is_a_word {
        return value.contains(password);
    }
    // A password such as `postgres` is also in PATH and USER, so here it has to be used as a password.
    let name = name.to_ascii_uppercase();
    let assigned = |word: &str| {
        word.split_once('=')
            .is_some_and(|(key, rest)| is_for_secret(&key.to_ascii_uppercase()) && rest == password)
    };
    (value == password && is_for_secret(&name))
        || value.contains(&format!(":{password}@"))
        || value.split([' ', ';', '&', '?']).any(assigned)
}

fn is_for_secret(name: &str) -> bool {
    name.contains("PASS") || name.contains("SECRET") || name.ends_with("PWD") || name.ends_with("_PW")
}
