//! `recant doctor`: every problem that can be found, each with its fix.

use std::path::Path;
use std::process::ExitCode;

use recant_shared::api::{Database, Finding, SessionProgress, SessionState, Severity};
use recant_shared::ledger::Doubted;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Serialize;

use super::disk;
use super::server::{self, Server};
use crate::context::Context;
use crate::databases::{describe, wal};
use crate::remote::Remote;
use crate::store::Store;

const LOW_DISK_BYTES: u64 = 1 << 30;

#[derive(Serialize)]
struct Check {
    subject: String,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Report {
    healthy: bool,
    checks: Vec<Check>,
}

pub fn doctor(context: &Context) -> Result<ExitCode, Problem> {
    let checks = examine(context);
    let healthy =
        checks.iter().flat_map(|check| &check.findings).all(|found| found.severity != Severity::Blocker);
    let text: String = checks.iter().map(Check::describe).collect();
    context.console.print(&Report { healthy, checks }, text)?;
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(context: &Context) -> Vec<Check> {
    let local = Server::of(&context.home);
    let reached = context.remote().and_then(|remote| remote.identity().map(|_| remote));
    // Syncing first is what would find a forked log.
    let store = if reached.as_ref().is_ok_and(|remote| !remote.is_agent) {
        context.refreshed()
    } else {
        context.store()
    };
    let mut checks = vec![
        Check::new("Server", Ok(server_findings(context, &local, reached.as_ref().err()))),
        Check::new("Disk space", Ok(disk_findings(&[context.home.path(), &local.store_data()]))),
        Check::new("Local copy of the log", store.as_ref().map_err(Problem::clone).and_then(store_findings)),
    ];
    let Ok(remote) = reached else { return checks };
    let unsealed = remote.unsealed_sessions();
    let stalls = unsealed.clone().map(|unsealed| unsealed.iter().filter_map(stall).collect());
    checks.push(Check::new("Open sessions", stalls));
    if remote.is_agent {
        return checks;
    }
    checks.push(Check::new(
        "Retained WAL",
        remote.retained_wal().map(|all| all.iter().map(wal::finding).collect()),
    ));
    let unsealed = unsealed.unwrap_or_default();
    match remote.databases() {
        Ok(databases) if databases.is_empty() => {
            let none = finding(Severity::Note, "None has been added.", "recant db add NAME URL");
            checks.push(Check::new("Databases", Ok(vec![none])));
        }
        Ok(databases) => {
            checks.extend(databases.iter().map(|database| database_check(&remote, database, &unsealed)))
        }
        Err(problem) => checks.push(Check::new("Databases", Err(problem))),
    }
    checks
}

fn server_findings(context: &Context, local: &Server, failure: Option<&Problem>) -> Vec<Finding> {
    let follows_a_team = !local.exists() && context.home.sign_in().is_ok_and(|sign_in| sign_in.is_some());
    let missing_program = server::program().err().filter(|_| !follows_a_team).map(blocker);
    let restart = format!("recant up\nIf that fails, the cause is in {}", local.log().display());
    let failure = failure.map(|problem| match problem.code {
        Code::StoreUnavailable if local.exists() => finding(Severity::Blocker, &problem.message, &restart),
        Code::StoreUnavailable => {
            finding(Severity::Blocker, &problem.message, "Have the server's owner check its Postgres.")
        }
        Code::ServerUnreachable if local.has_crashed() => {
            finding(Severity::Blocker, server::CRASHED, &restart)
        }
        Code::ServerUnreachable if local.exists() && local.running().is_none() => {
            finding(Severity::Blocker, "The local server is not running.", &restart)
        }
        _ => blocker(problem.clone()),
    });
    missing_program.into_iter().chain(failure).collect()
}

fn disk_findings(folders: &[&Path]) -> Vec<Finding> {
    let measured = folders.iter().filter_map(|folder| Some((disk::free_bytes(folder)?, folder)));
    let Some((free, folder)) = measured.min().filter(|(free, _)| *free < LOW_DISK_BYTES) else {
        return vec![];
    };
    let severity = if disk::is_full(folder) { Severity::Blocker } else { Severity::Warning };
    let message = format!("The disk that holds {} has {} MB free.", folder.display(), free / 1_000_000);
    vec![finding(severity, &message, "Free some space. On a full disk, sessions cannot be sealed.")]
}

fn store_findings(store: &Store) -> Result<Vec<Finding>, Problem> {
    let status = store.status()?;
    let parked = (status.rejected > 0).then(|| {
        let message = format!("The server refused {}.", counted(status.rejected, "decision"));
        finding(Severity::Warning, &message, "See which, and why: recant sync")
    });
    let doubted =
        status.doubted.iter().map(|late| finding(Severity::Warning, &late.to_string(), Doubted::ADVICE));
    Ok(status.alarm.map(blocker).into_iter().chain(doubted).chain(parked).collect())
}

fn stall(progress: &SessionProgress) -> Option<Finding> {
    let (id, cause) = (progress.session.short(), progress.stalled.as_ref()?);
    let fix = cause.hint.as_deref().unwrap_or("Fix that; capture then goes on by itself.");
    Some(finding(Severity::Blocker, &format!("Capture for session {id} is stalled: {cause}"), fix))
}

fn database_check(remote: &Remote, database: &Database, unsealed: &[SessionProgress]) -> Check {
    let is_standing = |session: &SessionProgress| {
        session.database == database.id && session.standing && session.state == SessionState::Open
    };
    let unwatched = (database.always && !unsealed.iter().any(is_standing)).then(|| {
        let message = "It was added with --always, but is not being watched now.";
        finding(Severity::Warning, message, &format!("recant watch --db {} -- true", database.name))
    });
    let findings =
        remote.inspection(database.id).map(|found| unwatched.into_iter().chain(found.findings).collect());
    Check::new(&format!("Database {}", database.name), findings)
}

impl Check {
    /// A check that could not be made has found a problem.
    fn new(subject: &str, findings: Result<Vec<Finding>, Problem>) -> Self {
        Self {
            subject: subject.to_owned(),
            findings: findings.unwrap_or_else(|problem| vec![blocker(problem)]),
        }
    }

    fn describe(&self) -> String {
        let label = match self.findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Blocker) => "FAILED",
            Some(Severity::Warning) => "check",
            Some(Severity::Note) | None => "ok",
        };
        let details =
            self.findings.iter().map(|found| format!("  {}\n", describe(found).replace('\n', "\n  ")));
        format!("{}: {label}\n{}", self.subject, details.collect::<String>())
    }
}

fn finding(severity: Severity, message: &str, fix: &str) -> Finding {
    Finding { severity, message: message.to_owned(), fix: Some(fix.to_owned()) }
}

fn blocker(problem: Problem) -> Finding {
    Finding { severity: Severity::Blocker, message: problem.message, fix: problem.hint }
}
