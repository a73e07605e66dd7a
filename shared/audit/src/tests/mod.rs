mod archives;
mod log;
mod packs;
mod readiness;
mod reports;
mod verdicts;
