//! Whether a cluster is running.
//!
//! A pid file outlives a crash, and its number may since have gone to another process. So Postgres is started
//! with a lock on its log: all its processes inherit it, and the kernel frees it when the last one has gone.

use std::fs::{self, File, TryLockError};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::error::{Error, io};
use crate::folder::Folder;

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

enum State {
    Stopped,
    Listening {
        pid: Pid,
        port: u16,
        ready: bool,
    },
    /// Some of its processes are alive, but nothing listens: it is just starting, or has just died.
    Unsettled,
}

/// Waits until the cluster either accepts connections, and returns its port, or has no process left.
pub(crate) fn settle(folder: &Folder) -> Result<Option<u16>, Error> {
    poll(folder, "starting or stopping", |state| match state {
        State::Stopped => Ok(Some(None)),
        State::Listening { port, ready: true, .. } => Ok(Some(Some(port))),
        _ => Ok(None),
    })
}

/// Sends the postmaster one of its shutdown signals and waits for every process to end.
pub(crate) fn shut_down(folder: &Folder, signal: Signal) -> Result<(), Error> {
    let mut signalled = false;
    poll(folder, "stopping", |state| match state {
        State::Stopped => Ok(Some(())),
        State::Listening { pid, .. } if !signalled => {
            signalled = true;
            match kill_process(pid, signal) {
                Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(None),
                Err(error) => Err(io("stop the Postgres in", folder.path())(error.into())),
            }
        }
        _ => Ok(None),
    })
}

fn poll<T>(
    folder: &Folder,
    doing: &'static str,
    mut step: impl FnMut(State) -> Result<Option<T>, Error>,
) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(outcome) = step(state(folder))? {
            return Ok(outcome);
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    Err(Error::TimedOut { doing, seconds: PATIENCE.as_secs(), log: folder.log() })
}

fn state(folder: &Folder) -> State {
    // Asking the port first also finds a cluster that someone started by hand, without the lock.
    listening(folder).unwrap_or_else(|| if log_is_locked(folder) { State::Unsettled } else { State::Stopped })
}

fn listening(folder: &Folder) -> Option<State> {
    let text = fs::read_to_string(folder.data().join("postmaster.pid")).ok()?;
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let pid = Pid::from_raw(lines.first()?.parse().ok().filter(|pid| *pid > 1)?)?;
    let port = lines.get(3)?.parse().ok()?;
    test_kill_process(pid).ok()?;
    TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), Duration::from_secs(2)).ok()?;
    Some(State::Listening { pid, port, ready: lines.get(7) == Some(&"ready") })
}

fn log_is_locked(folder: &Folder) -> bool {
    File::open(folder.log()).is_ok_and(|log| matches!(log.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
