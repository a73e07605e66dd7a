//! The gateway between real clients and a real Postgres.

#![cfg(test)]

mod cancel;
mod drivers;
mod login;
mod raw;
mod recording;
mod revoke;
mod rig;
mod upstream;
