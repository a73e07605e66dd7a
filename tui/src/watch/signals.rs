//! Keeps signals from ending Recant while it has a session to close.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use recant_shared::problem::{Code, Problem};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::home::io_problem;

pub struct Signals {
    caught: signal_hook::iterator::Signals,
    interruption: Option<i32>,
}

impl Signals {
    pub fn catch() -> Result<Self, Problem> {
        // A handler would undo `nohup` for the command: an ignored signal is inherited, a caught one is reset.
        let ignored = ignored_signals();
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP].into_iter();
        let wanted = wanted.filter(|signal| ignored >> (signal - 1) & 1 == 0).chain([SIGCHLD]);
        let caught = signal_hook::iterator::Signals::new(wanted)
            .map_err(|error| io_problem("catch signals", &error))?;
        Ok(Self { caught, interruption: None })
    }

    /// Blocks until there are signals, and leaves them to the caller.
    pub fn wait(&mut self) -> impl Iterator<Item = i32> + use<> {
        self.caught.wait()
    }

    /// Forgets what came so far: it was meant for the command.
    pub fn clear(&mut self) {
        self.caught.pending().for_each(drop);
        self.interruption = None;
    }

    /// The signal with which the person asked to stop waiting, if they have.
    pub fn interruption(&mut self) -> Option<i32> {
        for signal in self.caught.pending() {
            match signal {
                SIGCHLD => {}
                SIGTSTP => suspend(),
                _ => self.interruption = Some(signal),
            }
        }
        self.interruption
    }

    /// Runs a request that may never be answered. It is abandoned after `limit`, or `grace` after an interruption.
    pub fn attend<T: Send + 'static>(
        &mut self,
        limit: Duration,
        grace: Duration,
        request: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (answer, answered) = mpsc::channel();
        std::thread::spawn(move || answer.send(request()));
        let (started, mut interrupted) = (Instant::now(), None);
        loop {
            match answered.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if started.elapsed() < limit => {}
                Err(_) => {
                    let problem = Problem::new(Code::OutcomeUnknown, "The server does not answer.");
                    return Err(problem.hint("For the cause: recant doctor"));
                }
            }
            if self.interruption().is_some()
                && interrupted.get_or_insert_with(Instant::now).elapsed() >= grace
            {
                let problem = Problem::new(Code::OutcomeUnknown, "Interrupted before the server answered.");
                return Err(problem.hint("See whether a session is open: recant session list"));
            }
        }
    }
}

/// Stops this process until the shell continues it.
pub fn suspend() {
    // It fails only for a signal that it does not know.
    let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
}

/// A bit for each signal. Only Linux tells this without `unsafe`.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
