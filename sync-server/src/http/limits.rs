//! What one caller may ask of the API. `docs/server.md` states the same figures.

use std::time::Duration;

/// Connections that have shown no valid credential yet.
pub const STRANGERS: usize = 512;
pub const STRANGERS_PER_ADDRESS: usize = 128;
/// For people, and as many again for agents. Any more stay among the strangers.
pub const SEATS: usize = 512;
/// Of a body that is read before its sender is known, and how many larger ones are read at once.
pub const STRANGERS_BODY_BYTES: usize = 64 << 10;
pub const LARGE_SIGNED_BODIES: usize = 16;
/// The request line and the headers.
pub const HEAD_BYTES: usize = 16 << 10;
/// Past this a head is not read to its end.
pub const UNREAD_HEAD_BYTES: usize = 128 << 10;
/// For a TLS handshake, the next request's head, a whole body, and each write of an answer. The
/// work in between takes as long as it takes.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const NESTING: usize = 32;
/// For each credential, and for each address while it shows none that is known.
pub const REQUESTS: Rate = Rate { per_second: 2_000, burst: 4_000 };
/// For each address.
pub const FAILED_CREDENTIALS: Rate = Rate { per_second: 20, burst: 1_000 };

#[derive(Clone, Copy)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}
