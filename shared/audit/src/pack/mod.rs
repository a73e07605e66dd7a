//! Sealed folders: packs, which hold a log and the answers that follow from it, and reports.
//! `docs/pack-format.md` specifies them.

pub mod archive;
mod build;
mod contents;
mod records;
mod seal;
mod trust;
mod verify;

#[cfg(test)]
pub(crate) use build::write as write_sealed;
pub use build::{Builder, seal_report};
pub use contents::{Contents, Manifest};
pub use seal::fingerprint;
pub use trust::{Signers, Trust};
pub use verify::{Sealed, Verified};

use recant_shared::problem::{Code, Problem};

fn failed(message: impl Into<String>) -> Problem {
    Problem::new(Code::VerificationFailed, message)
}
