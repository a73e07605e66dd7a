//! Stopping when asked, after the work in hand. Whatever is cut short is picked up as after a crash.

use std::io;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::task::TaskTracker;

/// For transactions, undos and tools' calls to end by themselves.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// For what the gateway saw to be stored after that.
pub const PATIENCE_TO_STORE: Duration = Duration::from_secs(5);

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// A read may wait for as long as nothing happens, and is safe to send again, so only the others count.
pub async fn count_request(State(in_hand): State<TaskTracker>, request: Request, next: Next) -> Response {
    let _counted = (!request.method().is_safe()).then(|| in_hand.token());
    next.run(request).await
}
