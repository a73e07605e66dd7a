//! Approvals, budgets, Stop and the webhook. All of it is asked of the server, and nothing is queued.

pub mod budgets;
pub mod cli;
pub mod stop;
pub mod webhook;
pub mod words;
