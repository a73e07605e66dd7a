//! What both kinds of connection share: how long to try, and when to try again without TLS.

use std::io;
use std::time::Duration;

use recant_shared::conninfo::{ConnInfo, SslMode};
use recant_shared::problem::Problem;

use crate::failure::Failure;
use crate::tls;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, a peer that has vanished is noticed in about a minute.
pub const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
pub const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
pub const KEEPALIVE_RETRIES: u32 = 3;

/// Runs `connect` as libpq would: under `prefer`, a refusal over TLS gets a second try without.
pub async fn attempt<T, F>(info: &ConnInfo, connect: impl Fn(SslMode) -> F) -> Result<T, Problem>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mode = tls::mode(info);
    match in_time(connect(mode)).await {
        Err(first) if mode == SslMode::Prefer && first.may_be_due_to_tls() => {
            let second = in_time(connect(SslMode::Disable)).await;
            second.map_err(|second| if second.may_be_due_to_tls() { first } else { second })
        }
        outcome => outcome,
    }
    .map_err(|failure| failure.problem(info))
}

pub async fn in_time<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(CONNECT_TIMEOUT, work).await.map_err(io::Error::from)?
}

/// `info`'s options, then `more`, which therefore win.
pub fn options(info: &ConnInfo, more: impl Iterator<Item = String>) -> Option<String> {
    info.options.clone().into_iter().chain(more).reduce(|all, next| format!("{all} {next}"))
}
