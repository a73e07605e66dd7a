//! The gateway between real clients and a real Postgres.

#![cfg(test)]

mod cancel;
mod drivers;
mod hooks;
mod judge;
mod login;
mod raw;
mod recording;
mod refusing;
mod revoke;
mod rig;
mod upstream;
