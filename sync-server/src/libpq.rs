//! Hands a login to one of Postgres's own programs.

use recant_shared::conninfo::{ConnInfo, SslMode};
use recant_shared::problem::Problem;
use tokio::process::Command;

/// Where OpenSSL finds the system's roots on most systems. libpq knows of them only from 16.
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

/// By the environment, which other users cannot read as they can a command line.
pub async fn log_in(command: &mut Command, login: &ConnInfo) -> Result<(), Problem> {
    let addresses = Vec::from_iter(
        recant_connect::addresses(login).await?.iter().map(|address| address.ip().to_string()),
    );
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    let verifies = matches!(login.ssl_mode, SslMode::VerifyCa | SslMode::VerifyFull);
    let options =
        format!("{} -c standard_conforming_strings=on", login.options.as_deref().unwrap_or_default());
    command
        .env("PGHOST", vec![login.host.as_str(); addresses.len().max(1)].join(","))
        .env("PGHOSTADDR", addresses.join(","))
        .env("PGPORT", login.port.to_string())
        .env("PGDATABASE", &login.database)
        .env("PGUSER", &login.user)
        .env("PGSSLMODE", login.ssl_mode.as_str())
        .env("PGCHANNELBINDING", if login.require_channel_binding { "require" } else { "prefer" })
        .env("PGOPTIONS", options)
        .env("PGAPPNAME", "recant")
        .env("PGCONNECT_TIMEOUT", "10")
        .env("LC_MESSAGES", "C")
        .envs(login.password.iter().map(|password| ("PGPASSWORD", password)))
        .envs(
            login
                .ssl_root_cert
                .as_deref()
                .or(verifies.then_some(SYSTEM_ROOTS))
                .map(|file| ("PGSSLROOTCERT", file)),
        );
    Ok(())
}
