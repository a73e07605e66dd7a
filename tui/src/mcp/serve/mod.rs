//! `recant mcp serve`: the watched databases and the connectors, as an MCP server on stdio.

mod protocol;
mod sessions;
mod tools;
mod words;

use std::collections::HashMap;

use futures_util::stream::{AbortHandle, Abortable, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};
use recant_shared::problem::Problem;
use recant_shared::tool::{Heard, Side};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Duration, sleep};

use self::protocol::{Failure, Incoming, Request};
use self::sessions::Sessions;
use super::lines;
use crate::context::Context;
use crate::home::io_problem;

const MOST_OPEN: usize = 64;
/// For calls that are still running when the client closes its end. After it they are cancelled.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

#[derive(Clone, clap::Args)]
pub struct Args {
    /// Offer only this database; can be repeated
    #[arg(long = "db", value_name = "NAME")]
    databases: Vec<String>,
    /// The agent's name outside `recant watch`
    #[arg(long, value_name = "NAME", default_value = "agent")]
    agent: String,
    /// Let the agent write nothing, whatever the rules say
    #[arg(long)]
    read_only: bool,
}

pub async fn serve(context: &Context, args: Args) -> Result<(), Problem> {
    let catch = |kind| signal(kind).map_err(|error| io_problem("catch signals", &error));
    let mut signals =
        [catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?, catch(SignalKind::hangup())?];
    let sessions = Sessions::new(context.clone(), args)?;
    tokio::select! {
        () = converse(&sessions) => {}
        _ = futures_util::future::select_all(signals.iter_mut().map(|signal| signal.recv().boxed())) => {}
    }
    sessions.stop_all().await
}

async fn converse(sessions: &Sessions) {
    let (heard, mut hearing) = mpsc::channel(1);
    tokio::spawn(lines::read(tokio::io::stdin(), Side::Client, heard));
    let (mut running, mut open) = (FuturesUnordered::new(), HashMap::<String, AbortHandle>::new());
    let (mut stdout, mut is_closed) = (tokio::io::stdout(), false);
    let mut too_late = std::pin::pin!(sleep(Duration::MAX));
    loop {
        let reply: Value = tokio::select! {
            Some(done) = running.next() => {
                let Ok((key, reply)) = done else { continue };
                open.remove::<String>(&key);
                reply
            }
            frame = hearing.recv(), if !is_closed => match frame.filter(|frame| !matches!(frame, Heard::Ended(_))).map(Incoming::of) {
                None => {
                    is_closed = true;
                    too_late.set(sleep(LAST_ANSWERS));
                    continue;
                }
                Some(Incoming::Request(request)) if open.len() < MOST_OPEN && !open.contains_key(&request.key()) => {
                    let (handle, registration) = AbortHandle::new_pair();
                    open.insert(request.key(), handle);
                    running.push(Abortable::new(async move { (request.key(), answer(sessions, &request).await) }, registration));
                    continue;
                }
                Some(Incoming::Request(request)) => request.reply(Err(Failure::too_many(MOST_OPEN))),
                Some(Incoming::Cancelled(key)) => {
                    open.remove(&key).inspect(AbortHandle::abort);
                    continue;
                }
                Some(Incoming::Unreadable(reply)) => reply,
                Some(Incoming::Other) => continue,
            },
            () = &mut too_late, if is_closed && !open.is_empty() => return,
            else => return,
        };
        if stdout.write_all(format!("{reply}\n").as_bytes()).await.is_err() || stdout.flush().await.is_err() {
            return;
        }
    }
}

async fn answer(sessions: &Sessions, request: &Request) -> Value {
    request.reply(match (request.unsupported_revision(), request.method.as_str()) {
        (Some(failure), _) => Err(failure),
        (None, "initialize" | "server/discover") => Ok(request.greeting(words::INSTRUCTIONS)),
        (None, "ping") => Ok(Value::Object(Default::default())),
        (None, "tools/list") => {
            tools::list(sessions).await.map(|tools| request.listing(tools)).map_err(Failure::from)
        }
        (None, "tools/call") => tools::call(sessions, &request.params).await,
        (None, _) => Err(Failure::no_such_method()),
    })
}
