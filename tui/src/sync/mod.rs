//! Keeps the local store in step with the server.

mod login;

pub use login::{LoginArgs, login, sign_in};
