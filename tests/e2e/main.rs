//! Recant from the outside: the real binaries, against a real Postgres.

#![cfg(test)]

mod acceptance;
mod api;
mod failures;
mod property;
mod scratch;
mod sessions;
mod shop;
mod sync;
mod terminal;
mod undo;
mod watched;
