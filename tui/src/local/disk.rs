//! Free disk space.

use std::path::Path;

/// Postgres writes its log in files of this size, and stops when it cannot make the next.
const FULL_BELOW: u64 = 16 << 20;

pub fn free_bytes(path: &Path) -> Option<u64> {
    rustix::fs::statvfs(path).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

pub fn is_full(path: &Path) -> bool {
    free_bytes(path).is_some_and(|free| free < FULL_BELOW)
}
