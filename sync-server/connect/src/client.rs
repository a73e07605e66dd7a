//! Connections for running SQL.

use recant_shared::conninfo::{self, ConnInfo, SslMode};
use recant_shared::problem::Problem;
use tokio_postgres::config::{self as driver, ChannelBinding};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::attempt::{self, CONNECT_TIMEOUT, KEEPALIVE_IDLE, KEEPALIVE_INTERVAL, KEEPALIVE_RETRIES, attempt};
use crate::{reach, tls};

/// Connects, with `settings` overriding the connection string's, the role's and the database's.
pub async fn client(
    info: &ConnInfo,
    application: &str,
    settings: &[(&str, &str)],
) -> Result<Client, Problem> {
    let (mut config, tls) = config(info, application, settings)?;
    // The driver dials the addresses that were checked, and wants the host's name once for each.
    for (index, address) in reach::addresses(info).await?.into_iter().enumerate() {
        config.hostaddr(address.ip());
        if index > 0 {
            config.host(&info.host);
        }
    }
    attempt(info, |mode| {
        let (mut config, tls) = (config.clone(), tls.clone());
        async move {
            let (client, connection) = config.ssl_mode(driver_mode(mode)).connect(tls).await?;
            // If the connection fails, the client's next statement says so.
            tokio::spawn(connection);
            Ok(client)
        }
    })
    .await
}

/// What a pool needs to make the same connections as [`client`]. It looks the host up each time, unchecked.
pub fn config(
    info: &ConnInfo,
    application: &str,
    settings: &[(&str, &str)],
) -> Result<(Config, MakeRustlsConnect), Problem> {
    let mut config = Config::new();
    config
        .host(&info.host)
        .port(info.port)
        .dbname(&info.database)
        .user(&info.user)
        .application_name(application)
        .ssl_mode(driver_mode(tls::mode(info)))
        .connect_timeout(CONNECT_TIMEOUT)
        .keepalives_idle(KEEPALIVE_IDLE)
        .keepalives_interval(KEEPALIVE_INTERVAL)
        .keepalives_retries(KEEPALIVE_RETRIES);
    if let Some(password) = &info.password {
        config.password(password);
    }
    if info.require_channel_binding {
        config.channel_binding(ChannelBinding::Require);
    }
    let settings = settings.iter().map(|(name, value)| conninfo::option(name, value));
    if let Some(options) = attempt::options(info, settings) {
        config.options(options);
    }
    Ok((config, MakeRustlsConnect::new(tls::config(info)?)))
}

fn driver_mode(mode: SslMode) -> driver::SslMode {
    match mode {
        SslMode::Disable => driver::SslMode::Disable,
        SslMode::Prefer => driver::SslMode::Prefer,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => driver::SslMode::Require,
    }
}
