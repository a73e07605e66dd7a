//! Tells whether this process descends from `recant watch`.
//!
//! The mark is a soft resource limit at which nothing is limited. The kernel hands it down through
//! every fork and exec, so it outlasts `env -i`, `setsid`, a double fork and the end of `watch`.

use recant_shared::problem::{Code, Problem};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux has not enforced this one since 2.4.25.
#[cfg(target_os = "linux")]
const MARK: (Resource, u64) = (Resource::Locks, 0);
/// Files of more than 4 EiB.
#[cfg(not(target_os = "linux"))]
const MARK: (Resource, u64) = (Resource::Fsize, u64::from_be_bytes(*b"@@recant"));

/// Marks this process, and so all that it starts from now on.
pub fn enter() -> std::io::Result<()> {
    let (resource, mark) = MARK;
    Ok(setrlimit(resource, Rlimit { current: Some(mark), ..getrlimit(resource) })?)
}

pub fn refuse_inside() -> Result<(), Problem> {
    let (resource, mark) = MARK;
    if getrlimit(resource).current != Some(mark) {
        return Ok(());
    }
    Err(Problem::new(Code::Forbidden, "This cannot be done from inside `recant watch`. Nothing was changed.")
        .hint("Ask a person to do it, in a terminal that the watched command did not start."))
}
