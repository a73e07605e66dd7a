//! Tells whether this process descends from `recant watch`.
//!
//! The mark is a soft resource limit at which nothing is limited. The kernel hands it down through
//! every fork and exec, so it outlasts `env -i`, `setsid`, a double fork and the end of `watch`.

use recant_shared::problem::{Code, Problem};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux has not enforced this one since 2.4.25, so zero will do where the hard limit is low.
#[cfg(target_os = "linux")]
const LIMIT: (Resource, Option<u64>) = (Resource::Locks, Some(0));
#[cfg(not(target_os = "linux"))]
const LIMIT: (Resource, Option<u64>) = (Resource::Fsize, None);
/// The limit's upper half, which makes it more than 4 EiB.
const TAG: u64 = u64::from_be_bytes(*b"@rec\0\0\0\0");

/// The lower half, which tells one tree from another.
pub type Mark = u32;

/// Marks this process, and so all that it starts from now on.
pub fn enter(mark: Mark) -> std::io::Result<()> {
    let (resource, fallback) = LIMIT;
    let set = |limit| setrlimit(resource, Rlimit { current: Some(limit), ..getrlimit(resource) });
    Ok(set(TAG | u64::from(mark)).or_else(|error| set(fallback.ok_or(error)?))?)
}

pub fn mark() -> Option<Mark> {
    let (resource, fallback) = LIMIT;
    let limit = getrlimit(resource).current?;
    (limit >> 32 == TAG >> 32 || Some(limit) == fallback).then_some(limit as Mark)
}

pub fn refuse_inside() -> Result<(), Problem> {
    if mark().is_none() {
        return Ok(());
    }
    Err(Problem::new(Code::Forbidden, "This cannot be done from inside `recant watch`. Nothing was changed.")
        .hint("Ask a person to do it, in a terminal that the watched command did not start."))
}
