//! `recant status`.

use std::fmt;

use jiff::Timestamp;
use recant_shared::api::RetainedWal;
use recant_shared::gate::Stopped;
use recant_shared::ledger::Doubted;
use recant_shared::problem::Problem;
use recant_shared::text::counted;
use serde::Serialize;

use super::server::{self, Server};
use crate::context::Context;
use crate::databases::{describe, wal};
use crate::remote::Remote;

#[derive(Serialize)]
pub struct Status {
    server: Option<String>,
    online: bool,
    /// Of a local server.
    pid: Option<u32>,
    /// Decisions that wait to be sent.
    pending: u64,
    rejected: u64,
    synced_at: Option<Timestamp>,
    /// One for each database on which Recant has a slot.
    wal: Vec<RetainedWal>,
    /// How many approvals are waiting. Null, like `stopped`, when the server cannot be asked.
    approvals: Option<u64>,
    stopped: Option<Stopped>,
    /// Why it is not online.
    offline_because: Option<Problem>,
    /// A failed verification of the log.
    alarm: Option<Problem>,
    doubted: Vec<Doubted>,
}

impl Status {
    pub fn of(context: &Context) -> Result<Self, Problem> {
        let server = Server::of(&context.home);
        let ask = |remote: Remote| {
            if remote.is_agent { remote.identity().map(|_| vec![]) } else { remote.retained_wal() }
        };
        let (wal, offline_because) = match context.remote().and_then(ask) {
            Ok(wal) => (wal, None),
            Err(problem) if server.has_crashed() => {
                (Vec::new(), Some(Problem { message: server::CRASHED.to_owned(), ..problem }))
            }
            Err(problem) => (Vec::new(), Some(problem)),
        };
        let live = offline_because.is_none().then(|| context.remote()?.live(None)).and_then(Result::ok);
        let local = context.store()?.status()?;
        Ok(Self {
            server: context.home.sign_in()?.map(|sign_in| sign_in.server.url),
            online: offline_because.is_none(),
            pid: server.running().map(|server| server.pid),
            pending: local.pending,
            rejected: local.rejected,
            synced_at: local.synced_at,
            wal,
            approvals: live.as_ref().map(|live| live.waiting.len() as u64),
            stopped: live.map(|live| live.stopped),
            offline_because,
            alarm: local.alarm,
            doubted: local.doubted,
        })
    }
}

pub fn status(context: &Context) -> Result<(), Problem> {
    let status = Status::of(context)?;
    context.console.print(&status, &status)
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let process = self.pid.map(|pid| format!(", process {pid}")).unwrap_or_default();
        match &self.server {
            Some(url) => {
                writeln!(f, "Server   {url}, {}{process}", if self.online { "online" } else { "offline" })?
            }
            None => writeln!(f, "Server   none")?,
        }
        match self.synced_at {
            Some(at) => {
                writeln!(f, "Synced   {}", jiff::tz::TimeZone::system().to_datetime(at).strftime("%F %T"))?
            }
            None => writeln!(f, "Synced   never")?,
        }
        writeln!(f, "Pending  {}", counted(self.pending, "decision"))?;
        if self.rejected > 0 {
            writeln!(f, "Refused  {}; see: recant doctor", counted(self.rejected, "decision"))?;
        }
        if let Some(waiting @ 1..) = self.approvals {
            writeln!(f, "Waiting  {}; see: recant approval list", counted(waiting, "approval"))?;
        }
        for stop in self.stopped.iter().flat_map(|stopped| &stopped.0) {
            writeln!(f, "STOPPED  {stop}")?;
        }
        for slot in &self.wal {
            writeln!(f, "Slot     on {}, {}", slot.name, wal::held(slot))?;
        }
        for slot in self.wal.iter().filter(|slot| slot.is_high()) {
            writeln!(f, "\n{}", describe(&wal::finding(slot)))?;
        }
        self.doubted.iter().try_for_each(|doubted| writeln!(f, "\n{doubted}\n{}", Doubted::ADVICE))?;
        for problem in self.alarm.iter().chain(&self.offline_because) {
            writeln!(f, "\n{problem}\n{}", problem.hint.as_deref().unwrap_or_default())?;
        }
        Ok(())
    }
}
