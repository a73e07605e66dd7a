//! The sessions that the tools work in. A client may keep a server for days, so one is opened only
//! when a call needs it. Under `recant watch` there is only that session.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use recant_shared::api::{Database, NewSession, OpenedSession, Saving};
use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};

use super::Args;
use crate::context::Context;
use crate::databases;
use crate::remote::Remote;
use crate::watch::Ticket;

#[derive(Clone)]
pub struct Sessions(Arc<Shared>);

struct Shared {
    context: Context,
    args: Args,
    ticket: Result<Option<Ticket>, Problem>,
    /// It is locked while one opens, so that a call which is cancelled then leaves none behind.
    opened: Mutex<Vec<(Database, OpenedSession)>>,
    ended: Mutex<Vec<SessionId>>,
}

impl Sessions {
    pub fn new(context: Context, args: Args) -> Result<Self, Problem> {
        let ticket = Ticket::of_this_process();
        if args.read_only && matches!(&ticket, Ok(Some(ticket)) if !ticket.gateway.read_only) {
            return Err(Problem::new(
                Code::Usage,
                "This runs in a session that may write, so it cannot be --read-only.",
            )
            .hint("Give --read-only to `recant watch`."));
        }
        Ok(Self(Arc::new(Shared {
            context,
            args,
            ticket,
            opened: Mutex::default(),
            ended: Mutex::default(),
        })))
    }

    pub fn args(&self) -> &Args {
        &self.0.args
    }

    /// Runs requests that block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let sessions = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&sessions)).await;
        done.map_err(|error| Problem::new(Code::Failed, error.to_string()))?
    }

    /// With the enclosing session's key, or else the user's own.
    pub fn remote(&self) -> Result<Remote, Problem> {
        crate::mcp::remote_for(&self.0.context, &self.0.ticket)
    }

    pub fn databases(&self) -> Result<Vec<Database>, Problem> {
        let only = &self.args().databases;
        match self.0.ticket.as_ref().map_err(Problem::clone)? {
            Some(Ticket { database, .. }) => Ok(Vec::from_iter(
                (only.is_empty() || only.contains(&database.name)).then(|| database.clone()),
            )),
            None if only.is_empty() => self.remote()?.databases(),
            None => {
                let all = self.remote()?.databases()?;
                only.iter().map(|name| databases::choose(&all, Some(name)).cloned()).collect()
            }
        }
    }

    /// With the key of the session on `database`, which is opened if there is none.
    pub fn on(&self, database: &Database) -> Result<Remote, Problem> {
        let (remote, mut opened) = (self.remote()?, self.opened());
        if matches!(self.0.ticket, Ok(Some(_))) {
            return Ok(remote);
        }
        if let Some((_, session)) = opened.iter().find(|(known, _)| known.id == database.id) {
            return remote.holding(&session.tool_key);
        }
        let Args { agent, read_only, .. } = self.args().clone();
        let session = remote.open_session(&NewSession {
            database: database.id,
            agent,
            saving: Saving::default(),
            read_only,
        })?;
        self.0.context.console.note(format!(
            "Watching {} in session {}.",
            database.name,
            session.session.short()
        ));
        let holding = remote.holding(&session.tool_key);
        opened.push((database.clone(), session));
        holding
    }

    /// Each database that has a session, with that session's key. The newest is last.
    pub fn all(&self) -> Result<Vec<(Database, Remote)>, Problem> {
        let databases = match &self.0.ticket {
            Ok(Some(ticket)) => vec![ticket.database.clone()],
            _ => self.opened().iter().map(|(database, _)| database.clone()).collect(),
        };
        databases.into_iter().map(|database| self.on(&database).map(|remote| (database, remote))).collect()
    }

    /// For a session that a person or its time limit has ended, so that the next call opens another.
    /// False if it was not opened here.
    pub fn forget(&self, ended: &Remote) -> bool {
        let found = self.opened().extract_if(.., |(_, opened)| ended.holds(&opened.tool_key)).next();
        found.map(|(_, opened)| self.ended().push(opened.session)).is_some()
    }

    pub fn ended(&self) -> MutexGuard<'_, Vec<SessionId>> {
        self.0.ended.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The server seals them by itself, and a client would not wait for that.
    pub async fn stop_all(&self) -> Result<(), Problem> {
        self.with(|sessions| {
            let stop = |(_, OpenedSession { session, .. })| {
                let stopped = sessions.remote().and_then(|remote| remote.stop_session(session));
                stopped.map(drop).map_err(|problem| {
                    problem.hint(format!(
                        "Session {0} may still be open. To close it: recant session stop {0}",
                        session.short()
                    ))
                })
            };
            let opened = std::mem::take(&mut *sessions.opened());
            opened.into_iter().map(stop).fold(Ok(()), Result::and)
        })
        .await
    }

    fn opened(&self) -> MutexGuard<'_, Vec<(Database, OpenedSession)>> {
        self.0.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
