//! The URL form. It is not read as a web URL: libpq allows an empty host, a socket's folder as
//! the host, and `#` anywhere.

use percent_encoding::percent_decode_str;

use super::{ConnInfo, EXAMPLE, Pairs, SslMode, bad, settings};
use crate::problem::Problem;
use crate::text::percent_encoded;

const ENCODE: &str = "In a password, write / as %2F, ? as %3F, @ as %40 and % as %25.";

pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-_.:".contains(c));
    text.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
}

pub fn read(scheme: &str, rest: &str) -> Result<Pairs, Problem> {
    let scheme = scheme.to_ascii_lowercase();
    match scheme.trim_start_matches("jdbc:").split('+').next() {
        Some("postgres" | "postgresql" | "postgis") => {}
        Some("prisma") => {
            return Err(bad(
                "This URL is for Prisma's own service, not for Postgres.",
                "Give the database's direct URL, which starts with postgres://. It is often in DIRECT_URL.",
            ));
        }
        _ => return Err(bad("This is not a Postgres URL.", EXAMPLE)),
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err(bad("It is not clear where the URL's password ends.", ENCODE));
    }
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = split_address(address)?;
    if database.contains(char::is_whitespace) {
        return Err(bad("Something follows the URL.", "Give only the URL. Inside it, write a space as %20."));
    }

    let mut pairs = Pairs::new();
    let parts =
        [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    for (keyword, value) in parts {
        pairs.push((keyword.to_owned(), decode(value)?));
    }
    // JDBC and SQLAlchemy read the query as a web form, and libpq does not.
    let plus = if scheme.contains([':', '+']) { " " } else { "+" };
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (keyword, value) =
            parameter.split_once('=').ok_or_else(|| bad("A parameter in the URL has no value.", ENCODE))?;
        pairs.push((decode(keyword)?, decode(&value.replace('+', plus))?));
    }
    Ok(pairs)
}

fn split_address(address: &str) -> Result<(&str, &str), Problem> {
    if address.contains(',') {
        return Err(settings::several_hosts());
    }
    let Some(bracketed) = address.strip_prefix('[') else {
        return Ok(address.split_once(':').unwrap_or((address, "")));
    };
    (bracketed.strip_suffix(']').map(|host| (host, "")))
        .or_else(|| bracketed.split_once("]:"))
        .ok_or_else(|| bad("The URL's IPv6 address is malformed.", "Write it as [::1]:5432."))
}

fn decode(text: &str) -> Result<String, Problem> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| bad("The URL has a % escape that is not UTF-8.", ENCODE))
}

pub fn write(info: &ConnInfo) -> String {
    let password = info.password.as_deref().map(|password| format!(":{}", percent_encoded(password)));
    let host = if info.host.contains(':') && !info.is_unix_socket() {
        format!("[{}]", info.host.replace('%', "%25"))
    } else {
        percent_encoded(&info.host)
    };
    let parameters = [
        ("sslmode", (info.ssl_mode != SslMode::Prefer).then(|| info.ssl_mode.as_str())),
        ("sslrootcert", info.ssl_root_cert.as_deref()),
        ("channel_binding", info.require_channel_binding.then_some("require")),
        ("options", info.options.as_deref()),
        ("schema", info.schema.as_deref()),
        ("pgbouncer", (info.pooled && !settings::is_pooler(&info.host)).then_some("true")),
    ];
    let (user, database) = (percent_encoded(&info.user), percent_encoded(&info.database));
    let mut url =
        format!("postgresql://{user}{}@{host}:{}/{database}", password.unwrap_or_default(), info.port);
    let mut separator = '?';
    for (keyword, value) in parameters {
        if let Some(value) = value {
            url.push_str(&format!("{separator}{keyword}={}", percent_encoded(value)));
            separator = '&';
        }
    }
    url
}
