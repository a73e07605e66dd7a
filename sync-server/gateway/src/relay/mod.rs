//! Carries one connection's bytes both ways. Each direction waits only on its own destination, so
//! neither can block the other.

mod attempt;
mod clearance;
mod replies;
mod requests;
mod sifter;
mod understanding;

use std::sync::{Arc, Mutex, OnceLock};

use recant_connect::{Canceller, Stream};
use tokio::sync::Notify;
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;

use self::attempt::Attempt;
use self::clearance::Bracket;
use self::replies::Replies;
use crate::judge::Judge;
use crate::lock;
use crate::pass::Admitted;
use crate::protocol::message::{Fatal, Refusal, notice};
use crate::tracker::{Recorded, Tracker};

const READ_BYTES: usize = 32 << 10;

/// What the two directions, and anyone cancelling, share.
pub struct Relay {
    pid: i32,
    pub pass: Arc<Admitted>,
    judge: Box<dyn Judge>,
    /// The database, unless it is the watched one.
    unwatched: Option<String>,
    tracker: Mutex<Tracker>,
    bracket: Mutex<Bracket>,
    /// To be given in place of the backend's next error.
    refusal: Mutex<Option<Refusal>>,
    attempt: Mutex<Attempt>,
    held: Notify,
    /// The next BindComplete is a second try's, and the client has had its own.
    is_bound_again: Mutex<bool>,
    notices: Mutex<Vec<u8>>,
    has_notices: Notify,
    canceller: Canceller,
    /// Held while a cancel is on its way, so that it cannot hit a call sent after it.
    gate: tokio::sync::Mutex<()>,
    cancel_asked: Notify,
    answered: Notify,
    /// Nothing more is taken from the client or given to it. The backend is still heard out.
    dismissed: CancellationToken,
    reason: OnceLock<Fatal>,
    abandoned: CancellationToken,
    /// Nothing more will come from the client.
    deserted: CancellationToken,
}

/// Whether a backend can still commit after its connection has been closed.
#[derive(PartialEq, Eq)]
pub enum Left {
    Idle,
    Busy,
}

impl Relay {
    pub fn new(
        pid: i32,
        greeting: &[u8],
        canceller: Canceller,
        pass: Arc<Admitted>,
        unwatched: Option<String>,
    ) -> Self {
        Self {
            pid,
            tracker: Mutex::new(Tracker::new(pid.cast_unsigned(), unwatched.clone(), greeting)),
            judge: pass.gate.clone().judge(),
            unwatched,
            bracket: Mutex::default(),
            refusal: Mutex::default(),
            attempt: Mutex::default(),
            held: Notify::new(),
            is_bound_again: Mutex::default(),
            notices: Mutex::default(),
            has_notices: Notify::new(),
            canceller,
            gate: tokio::sync::Mutex::default(),
            cancel_asked: Notify::new(),
            answered: Notify::new(),
            dismissed: pass.revoked.child_token(),
            reason: OnceLock::new(),
            abandoned: pass.abandoned.child_token(),
            deserted: CancellationToken::new(),
            pass,
        }
    }

    /// `unread` came from `server` already.
    pub async fn run(
        &self,
        client: Box<dyn Stream>,
        server: Box<dyn Stream>,
        unread: Vec<u8>,
        calls: &Sender<Recorded>,
        draining: &CancellationToken,
    ) -> Left {
        let (from_client, to_client) = tokio::io::split(client);
        let (from_server, to_server) = tokio::io::split(server);
        let mut replies = Replies::new(self, to_client, calls);
        let requests = async {
            requests::carry(self, from_client, to_server).await;
            std::future::pending().await
        };
        tokio::select! {
            () = replies.carry(from_server, unread, draining) => {}
            () = requests => {}
        }
        let left = if lock(&self.tracker).is_busy() { Left::Busy } else { Left::Idle };
        lock(&self.tracker).disconnect();
        replies.finish().await;
        self.close_bracket().await;
        left
    }

    pub async fn cancel(&self) {
        self.cancel_asked.notify_waiters();
        let _gate = self.gate.lock().await;
        let is_busy = lock(&self.tracker).is_busy();
        if is_busy && !self.canceller.cancel().await {
            let message = "Recant could not pass the cancel request on to Postgres";
            self.dismiss(Fatal::new("08006", message, "The statement may still be running."));
        }
    }

    /// Sends the client away, and cancels what it was running.
    pub async fn interrupt(&self, reason: Fatal) {
        self.dismiss(reason);
        self.cancel().await;
    }

    fn dismiss_if_between_transactions(&self) {
        let tracker = lock(&self.tracker);
        if tracker.is_at_rest() && !tracker.is_busy() {
            let hint = "Connect again in a moment, with the same password. The session goes on.";
            self.dismiss(Fatal::new("57P01", "Recant's server is stopping", hint));
        }
    }

    fn tell(&self, text: &str) {
        lock(&self.notices).extend(notice(text));
        self.has_notices.notify_one();
    }

    fn dismiss(&self, reason: Fatal) {
        self.reason.get_or_init(|| reason);
        self.dismissed.cancel();
    }
}

/// Drops the `used` bytes of `buffer`, and makes room to read into.
fn recycle(buffer: &mut Vec<u8>, used: usize) {
    buffer.drain(..used);
    if used > 0 {
        buffer.shrink_to(4 * READ_BYTES);
    }
    buffer.reserve(READ_BYTES);
}
