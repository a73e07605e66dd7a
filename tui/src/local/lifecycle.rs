//! `recant up` and `recant down`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use recant_shared::api::{LocalServer, SessionState};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;

use super::server::Server;
use super::status::Status;
use crate::context::Context;
use crate::remote::Remote;
use crate::watch::{Sealer, Signals};
use crate::{sign_ins, team, watched_tree};

const SEAL_WITHIN: Duration = Duration::from_secs(60);

pub fn up(context: &Context) -> Result<(), Problem> {
    watched_tree::refuse_inside()?;
    let server = Server::of(&context.home);
    if let Some(other) = context.home.sign_in().ok().flatten().filter(|_| !server.exists()) {
        return Err(Problem::new(
            Code::AlreadyExists,
            format!("This home follows the server at {}.", other.server.url),
        )
        .hint("For a local server as well, set RECANT_HOME to another folder."));
    }
    context.home.create()?;
    let _turn = server.take_turn()?;
    let sign_in =
        |running: &LocalServer| team::sign_in_locally(&context.home, &running.url, &server.owner_secret()?);
    let mut running = server.start()?;
    match sign_in(&running) {
        // The store has died under a server that is still there.
        Err(problem) if problem.code == Code::StoreUnavailable => {
            server.stop(&running)?;
            running = server.start()?;
            sign_in(&running)?
        }
        outcome => outcome?,
    };
    let has_no_database = context.remote()?.databases().is_ok_and(|databases| databases.is_empty());
    let next = if has_no_database { "\nNext: recant db add NAME URL" } else { "" };
    context.console.print(&Status::of(context)?, format!("Recant is up at {}{next}", running.url))
}

pub fn down(context: &Context) -> Result<(), Problem> {
    watched_tree::refuse_inside()?;
    let server = Server::of(&context.home);
    let mut was_up = false;
    if server.exists() {
        let _turn = server.take_turn()?;
        was_up = server.is_unfinished();
        if was_up {
            // After a crash it is started again, since only it can drop the slots of open sessions.
            match server.running().map_or_else(|| server.start(), Ok) {
                Ok(running) => {
                    settle(context, &each_organisation(context, &server, &running)?)?;
                    server.stop(&running)?;
                }
                Err(problem) => warn_of_slots(context, &problem),
            }
        }
        server.stop_store()?;
    }
    let text = if was_up { "Recant is down." } else { "No local server is running." };
    context.console.print(&serde_json::json!({ "stopped": was_up }), text)
}

fn each_organisation(
    context: &Context,
    server: &Server,
    running: &LocalServer,
) -> Result<Vec<Remote>, Problem> {
    let others =
        context.home.sign_ins().unwrap_or_default().orgs.into_iter().filter(|sign_in| sign_in.is_local);
    let secrets: BTreeSet<_> = others.map(|sign_in| sign_in.secret).chain([server.owner_secret()?]).collect();
    let remote = Remote::at(&sign_ins::Server::plain(&running.url))?;
    secrets.iter().map(|secret| remote.clone().holding(secret)).collect()
}

/// Seals what is open and syncs. Only the person can call the shutdown off: a failure here does not.
fn settle(context: &Context, remotes: &[Remote]) -> Result<(), Problem> {
    let mut signals = Signals::catch()?;
    for remote in remotes {
        if let Err(problem) = seal_all(context, remote, &mut signals) {
            warn_of_slots(context, &problem);
        }
    }
    let syncing = context.clone();
    if let Err(problem) = signals.attend(Duration::MAX, Duration::ZERO, move || syncing.refreshed().map(drop))
    {
        context.console.warn(format!("The last sync failed: {problem}"));
    }
    match signals.interruption() {
        Some(_) => Err(Problem::new(Code::Failed, "Interrupted. The server is still running.")),
        None => Ok(()),
    }
}

fn seal_all(context: &Context, remote: &Remote, signals: &mut Signals) -> Result<(), Problem> {
    let unsealed = remote.unsealed_sessions()?;
    if !unsealed.is_empty() {
        context.console.note(format!("Sealing {} first.", counted(unsealed.len() as u64, "session")));
    }
    let deadline = Some(Instant::now() + SEAL_WITHIN);
    let mut sealer = Sealer { console: context.console, remote, signals, deadline };
    let outcomes = unsealed.iter().map(|progress| match progress.state {
        SessionState::Open => sealer.stop(progress.session).map(drop),
        _ => sealer.wait(progress.session).map(drop),
    });
    // One database that is down must not leave the others' sessions open.
    outcomes.collect::<Vec<_>>().into_iter().collect()
}

fn warn_of_slots(context: &Context, cause: &Problem) {
    context.console.warn(format!(
        "{cause}\nA session that is not sealed keeps a replication slot, which makes the watched\n\
         database keep its write-ahead log. Run `recant up` soon, so that it can seal."
    ));
}
