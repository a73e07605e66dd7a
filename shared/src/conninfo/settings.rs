//! What each keyword means, whichever form it came in.

use super::{ConnInfo, Pairs, SslMode, bad, option};
use crate::problem::Problem;

#[rustfmt::skip]
const UNDERSTOOD: &[&str] = &[
    "channel_binding", "currentschema", "database", "dbname", "host", "hostaddr", "options", "password",
    "pgbouncer", "port", "schema", "search_path", "ssl", "sslaccept", "sslmode", "sslrootcert", "user",
];

/// These tune a driver or its pool. They change neither which database is meant nor how it is trusted.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "application_name", "applicationname", "charset", "client_encoding", "connect_timeout",
    "connection_limit", "connecttimeout", "fallback_application_name", "keepalives", "keepalives_count",
    "keepalives_idle", "keepalives_interval", "load_balance_hosts", "logintimeout",
    "max_connection_lifetime", "max_idle_connection_lifetime", "pool", "pool_max_conns", "pool_min_conns",
    "pool_timeout", "prepared_statement_cache_size", "preparethreshold", "rewritebatchedinserts",
    "serverversion", "socket_timeout", "sockettimeout", "sslcompression", "sslnegotiation", "sslsni",
    "statement_cache_size", "supa", "tcp_user_timeout", "tcpkeepalive", "uselibpqcompat",
];

const CLIENT_CERTIFICATE: &[&str] = &["sslcert", "sslidentity", "sslkey", "sslpassword"];

pub fn is_keyword(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    [UNDERSTOOD, HARMLESS, CLIENT_CERTIFICATE].iter().any(|keywords| keywords.contains(&word.as_str()))
}

/// Neon's and Supabase's poolers.
pub fn is_pooler(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    host.ends_with(".pooler.supabase.com") || (host.ends_with(".neon.tech") && host.contains("-pooler."))
}

pub fn several_hosts() -> Problem {
    bad("The connection string names several hosts.", "Name only the primary.")
}

pub fn interpret(pairs: &Pairs) -> Result<ConnInfo, Problem> {
    refuse_unsupported(pairs)?;
    let last = |keywords: &[&str]| {
        let named = |keyword: &String| keywords.iter().any(|wanted| wanted.eq_ignore_ascii_case(keyword));
        let value = pairs.iter().rev().find(|(keyword, _)| named(keyword)).map(|(_, value)| value.clone());
        value.filter(|value| !value.is_empty())
    };
    let word = |keyword: &str| last(&[keyword]).map(|value| value.to_ascii_lowercase());

    let host = host(last(&["host"]), last(&["hostaddr"]))?;
    let user = last(&["user"]).unwrap_or_else(|| "postgres".into());
    let root_cert = last(&["sslrootcert"]);
    let system_roots = root_cert.as_deref() == Some("system");
    let mut ssl_mode =
        word("sslmode").or_else(|| word("ssl")).map_or(Ok(SslMode::Prefer), |w| ssl_mode(&w))?;
    // Any site can get a certificate from the system's roots, so only the name proves anything.
    if system_roots || (word("sslaccept").as_deref() == Some("strict") && ssl_mode != SslMode::Disable) {
        ssl_mode = SslMode::VerifyFull;
    }
    let require_channel_binding = match word("channel_binding").as_deref() {
        Some("require") => true,
        None | Some("prefer" | "disable") => false,
        Some(_) => {
            return Err(bad("channel_binding has an unknown value.", "Use require, prefer or disable."));
        }
    };
    let search_path = last(&["search_path", "currentschema"]).map(|path| option("search_path", &path));
    Ok(ConnInfo {
        port: last(&["port"]).map_or(Ok(5432), |text| port(&text))?,
        database: last(&["dbname", "database"]).unwrap_or_else(|| user.clone()),
        password: last(&["password"]),
        ssl_mode,
        ssl_root_cert: root_cert.filter(|_| !system_roots),
        require_channel_binding,
        options: last(&["options"]).into_iter().chain(search_path).reduce(|a, b| format!("{a} {b}")),
        schema: last(&["schema"]),
        pooled: is_pooler(&host) || matches!(word("pgbouncer").as_deref(), Some("true" | "1")),
        host,
        user,
    })
}

fn refuse_unsupported(pairs: &Pairs) -> Result<(), Problem> {
    for (index, (keyword, value)) in pairs.iter().enumerate() {
        if value.contains('\0') {
            return Err(bad("The connection string holds a NUL character.", "Remove it."));
        }
        let lower = keyword.to_ascii_lowercase();
        if CLIENT_CERTIFICATE.contains(&lower.as_str()) {
            return Err(bad(
                format!("Client certificates ({lower}) are not supported."),
                "Use a role that logs in with a password. To name the server's CA, use sslrootcert.",
            ));
        }
        let changes_nothing = matches!(
            (lower.as_str(), value.as_str()),
            ("target_session_attrs", "any" | "primary" | "read-write") | ("gssencmode", "disable" | "prefer")
        );
        if changes_nothing || is_keyword(keyword) {
            continue;
        }
        // A password with an unescaped space, & or ? spills into what looks like another keyword.
        let may_be_password = pairs[..index].last().is_some_and(|(k, _)| k.eq_ignore_ascii_case("password"))
            || pairs[index..].iter().any(|(_, value)| value.contains('@'))
            || !keyword.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        return Err(if may_be_password {
            bad(
                "The connection string has a parameter that is not supported.",
                "Remove it. If it is part of the password, quote or percent-encode the password.",
            )
        } else {
            bad(
                format!("The connection parameter {keyword} is not supported."),
                "Remove it. A Postgres setting goes in options, as -c NAME=VALUE.",
            )
        });
    }
    Ok(())
}

fn host(name: Option<String>, address: Option<String>) -> Result<String, Problem> {
    if name.is_some() && address.is_some() && name != address {
        return Err(bad("The connection string has both host and hostaddr.", "Keep one of them."));
    }
    let host = name.or(address).unwrap_or_else(|| "localhost".into());
    if host.contains(',') {
        return Err(several_hosts());
    }
    if !host.starts_with('/') && !host.chars().all(|c| c.is_alphanumeric() || "-._:%".contains(c)) {
        return Err(bad(
            "The connection string's host is not a name, an address or a socket's folder.",
            "Fill in any placeholder or variable, and separate keyword=value pairs with spaces.",
        ));
    }
    Ok(host)
}

fn port(text: &str) -> Result<u16, Problem> {
    text.parse().ok().filter(|&port| port != 0).ok_or_else(|| {
        bad(
            "The connection string's port is not a number from 1 to 65535.",
            "Check the port. In a URL's password, write / as %2F and ? as %3F.",
        )
    })
}

fn ssl_mode(word: &str) -> Result<SslMode, Problem> {
    match word.replace('_', "-").as_str() {
        "disable" | "false" | "0" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "no-verify" | "true" | "1" => Ok(SslMode::Require),
        "verify-ca" => Ok(SslMode::VerifyCa),
        "verify-full" => Ok(SslMode::VerifyFull),
        _ => Err(bad(
            "sslmode has an unknown value.",
            "Use disable, prefer, require, verify-ca or verify-full.",
        )),
    }
}
