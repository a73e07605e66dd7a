//! Who belongs to an organisation, what each may do, and how they prove who they are.

mod access;
mod change;
mod proof;

pub use access::{Permission, Role, Safeguards, Scope, Standing};
pub use change::TeamChange;
pub use proof::{Claim, Confirmation, GuardedRequest, SignInCode, SshProof, Statement};
