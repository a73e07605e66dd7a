//! Connection strings: what one names, and the same kind of string for the gateway.

use recant_shared::api::OpenedSession;
use recant_shared::conninfo::{self, Pairs};
use recant_shared::text::percent_encoded;

use super::identity::Address;

/// With `ssl*`, the keywords that say where the real database is and how to log in to it.
#[rustfmt::skip]
const REPLACED: &[&str] = &[
    "channel_binding", "channelbinding", "database", "dbname", "gssencmode", "host", "hostaddr", "passfile",
    "password", "port", "require_auth", "requirepeer", "requiressl", "service", "uselibpqcompat", "user",
];

#[derive(Clone)]
pub struct ConnectionString {
    /// Absent from a `keyword=value` string.
    scheme: Option<String>,
    pairs: Pairs,
}

impl ConnectionString {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let scheme = text.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('='));
        let string = Self { scheme: scheme.map(str::to_owned), pairs: conninfo::pairs(text).ok()? };
        let names_something = string.get(&["host", "hostaddr", "dbname"]).is_some();
        (scheme.is_some() || names_something).then_some(string)
    }

    /// `postgresql://` is the one scheme that every driver takes.
    pub fn plain(schema: Option<&str>) -> Self {
        let pairs = schema.map(|schema| ("schema".to_owned(), schema.to_owned())).into_iter().collect();
        Self { scheme: Some("postgresql".to_owned()), pairs }
    }

    pub fn address(&self) -> Address {
        let user = self.get(&["user"]);
        let database = self.get(&["dbname", "database"]).or(user);
        Address::new(self.get(&["host"]).or(self.get(&["hostaddr"])), self.get(&["port"]), database, user)
    }

    pub fn password(&self) -> Option<&str> {
        self.get(&["password"])
    }

    pub fn schema(&self) -> &str {
        self.get(&["schema", "currentschema", "search_path"]).unwrap_or("public")
    }

    /// This string's form and parameters, with the gateway's address and login.
    pub fn through(&self, gateway: &OpenedSession) -> String {
        let OpenedSession { host, port, database, user, password, .. } = gateway;
        let kept = self.pairs.iter().filter(|(keyword, value)| is_kept(keyword, value));
        let mut pairs: Vec<_> = kept.map(|(keyword, value)| (keyword.as_str(), value.as_str())).collect();
        let login = [("user", user.as_str()), ("password", password)];
        let port = port.to_string();

        let Some(scheme) = &self.scheme else {
            let address = [("host", host.as_str()), ("port", &port), ("dbname", database)];
            let pairs = address.into_iter().chain(login).chain(pairs);
            return pairs
                .map(|(keyword, value)| format!("{keyword}={}", quoted(value)))
                .collect::<Vec<_>>()
                .join(" ");
        };
        let mut url = format!("{scheme}://");
        // JDBC takes a login only as parameters.
        if scheme.to_ascii_lowercase().starts_with("jdbc:") {
            pairs.extend(login);
        } else {
            url += &format!("{}:{}@", percent_encoded(user), percent_encoded(password));
        }
        url += &if host.contains(':') { format!("[{host}]") } else { host.clone() };
        url += &format!(":{port}/{}", percent_encoded(database));
        for (index, (keyword, value)) in pairs.into_iter().enumerate() {
            url += &format!(
                "{}{}={}",
                if index == 0 { '?' } else { '&' },
                percent_encoded(keyword),
                percent_encoded(value)
            );
        }
        url
    }

    fn get(&self, keywords: &[&str]) -> Option<&str> {
        let wanted = |keyword: &str| keywords.iter().any(|wanted| wanted.eq_ignore_ascii_case(keyword));
        let found = self.pairs.iter().rfind(|(keyword, value)| wanted(keyword) && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    }
}

fn is_kept(keyword: &str, value: &str) -> bool {
    let keyword = keyword.to_ascii_lowercase();
    // Neon reads the endpoint from `options`, where Postgres itself would refuse it.
    let routes = keyword == "options" && (value.starts_with("endpoint=") || value.starts_with("project="));
    !(keyword.starts_with("ssl") || REPLACED.contains(&keyword.as_str()) || routes)
}

fn quoted(value: &str) -> String {
    if value.is_empty() || value.contains([' ', '\t', '\n', '\'', '\\']) {
        format!("'{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
    } else {
        value.to_owned()
    }
}
