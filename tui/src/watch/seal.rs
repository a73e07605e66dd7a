//! Closing a session, and waiting until the decoder has read it to its end.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use recant_shared::api::{SessionProgress, SessionState};
use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;

use super::signals::Signals;
use crate::console::{Console, columns};
use crate::remote::Remote;

/// How long capture may be stalled, or the server silent, before waiting is given up.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a request that opens or closes a session may still take after Ctrl-C.
pub const GRACE: Duration = Duration::from_secs(3);

pub struct Sealer<'a> {
    pub console: Console,
    pub remote: &'a Remote,
    pub signals: &'a mut Signals,
    /// Without one, a decoder that is slow but working is waited for as long as it takes.
    pub deadline: Option<Instant>,
}

impl Sealer<'_> {
    /// Ends the pass that `first` is on. Returns `first` and the sessions cut from it, once all are sealed.
    pub fn stop(&mut self, first: SessionId) -> Result<Vec<SessionId>, Problem> {
        self.request_stop(first)?;
        let mut sessions = vec![first];
        let mut last = first;
        while let Some(next) = self.wait(last)?.continued_by.filter(|next| !sessions.contains(next)) {
            sessions.push(next);
            last = next;
        }
        Ok(sessions)
    }

    fn request_stop(&mut self, session: SessionId) -> Result<(), Problem> {
        let started = Instant::now();
        loop {
            let remote = self.remote.clone();
            let Err(problem) = self.signals.attend(PATIENCE, GRACE, move || remote.stop_session(session))
            else {
                return Ok(());
            };
            if !may_pass(&problem) || started.elapsed() >= PATIENCE || self.signals.interruption().is_some() {
                let id = session.short();
                let next = format!("Session {id} may still be open. To close it: recant session stop {id}");
                return Err(problem.then(&next));
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    pub fn wait(&mut self, session: SessionId) -> Result<SessionProgress, Problem> {
        let later = format!(
            "Session {0} seals by itself; see it then with: recant session show {0}",
            session.short()
        );
        let mut line = ProgressLine::new(self.console);
        let (mut last_healthy, mut pause) = (Instant::now(), Duration::from_millis(10));
        loop {
            let remote = self.remote.clone();
            let answer =
                self.signals.attend(PATIENCE, Duration::ZERO, move || remote.session_progress(session));
            let trouble = match answer {
                Ok(progress) if progress.state == SessionState::Sealed => return Ok(progress),
                Ok(progress) => {
                    line.show(&describe(&progress));
                    progress.stalled.map(stalled)
                }
                Err(problem) if may_pass(&problem) => Some(problem),
                Err(problem) => return Err(problem),
            };
            if self.signals.interruption().is_some() || self.deadline.is_some_and(|end| Instant::now() > end)
            {
                return Err(
                    Problem::new(Code::Busy, "Stopped waiting for the seal. Nothing is lost.").hint(later)
                );
            }
            match trouble {
                None => last_healthy = Instant::now(),
                Some(problem) if last_healthy.elapsed() >= PATIENCE => {
                    return Err(problem.then(&format!("Once that is fixed: {later}")));
                }
                Some(_) => {}
            }
            std::thread::sleep(pause);
            pause = (pause * 3 / 2).min(Duration::from_millis(200));
        }
    }
}

fn may_pass(problem: &Problem) -> bool {
    matches!(
        problem.code,
        Code::ServerUnreachable | Code::StoreUnavailable | Code::OutcomeUnknown | Code::Busy
    )
}

fn stalled(cause: Problem) -> Problem {
    let hint = cause.hint.unwrap_or_else(|| "For the fix: recant doctor".to_owned());
    Problem::new(cause.code, format!("Capture is stalled: {}", cause.message)).hint(hint)
}

fn describe(progress: &SessionProgress) -> String {
    let mut facts = Vec::new();
    facts.extend(progress.stalled.as_ref().map(|_| "stalled".to_owned()));
    facts.extend(progress.lag_bytes.map(|lag| format!("{:.1} MB behind", lag as f64 / 1e6)));
    if progress.rows_decoded > 0 {
        facts.push(format!("{} read", counted(progress.rows_decoded, "row")));
    }
    let facts = if facts.is_empty() { "waiting".to_owned() } else { facts.join(", ") };
    format!("Sealing {}: {facts}. Ctrl-C stops waiting.", progress.session.short())
}

/// One line that is rewritten on a terminal, and repeated now and then in a log. A quick seal shows nothing.
struct ProgressLine {
    console: Console,
    due: Instant,
    on_screen: bool,
}

impl ProgressLine {
    fn new(console: Console) -> Self {
        Self { console, due: Instant::now() + Duration::from_millis(750), on_screen: false }
    }

    fn show(&mut self, text: &str) {
        if Instant::now() < self.due {
            return;
        }
        if io::stderr().is_terminal() {
            let width = columns().map_or(text.len(), |columns| columns - 1);
            self.on_screen = write!(io::stderr(), "\r{text:.width$}\x1b[K").is_ok();
        } else {
            self.console.note(text);
            self.due = Instant::now() + Duration::from_secs(10);
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.on_screen {
            // The terminal may have gone.
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
