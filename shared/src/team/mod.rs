//! Who belongs to an organisation, and what each may do.

mod access;

pub use access::{Permission, Role, Scope, Standing};
