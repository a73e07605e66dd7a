//! Recant from the outside: the real binaries, against a real Postgres.

#![cfg(test)]

mod acceptance;
mod always;
mod api;
mod approvals;
mod attack;
mod audit;
mod backup;
mod connectors;
mod failures;
mod faults;
mod formats;
mod gate;
mod limits;
mod mcp;
mod mcp_scan;
mod migrations;
mod operations;
mod overlap;
mod peers;
mod property;
mod routes;
mod rules;
mod schema;
mod scratch;
mod service;
mod sessions;
mod shop;
mod signing;
mod stories;
mod suggestions;
mod sync;
mod teams;
mod terminal;
mod undo;
mod watched;
