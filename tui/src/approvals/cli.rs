//! `recant approval`.

use jiff::Timestamp;
use recant_shared::api::ApprovalDetail;
use recant_shared::gate::{Approval, ApprovalState};
use recant_shared::id::ApprovalId;
use recant_shared::problem::Problem;
use recant_shared::text::Shown;

use super::words;
use crate::context::Context;
use crate::prefix::only;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the approvals that are waiting, oldest first
    List {
        /// List decided and expired ones too, newest first
        #[arg(long)]
        all: bool,
    },
    /// Show what it would change, its statements, sample rows and votes
    Show {
        /// The start of an approval's id
        id: String,
    },
    /// Let it run once
    Approve {
        /// The start of an approval's id
        id: String,
        /// For the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Refuse it
    Deny {
        /// The start of an approval's id
        id: String,
        /// For the agent and the log
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, context.remote()?);
        let voted = match self {
            Self::List { all } => {
                let approvals =
                    if all { remote.approvals_starting("")? } else { remote.waiting_approvals()? };
                return console.print(&approvals, table(&approvals, Timestamp::now()));
            }
            Self::Show { id } => {
                let detail = remote.approval(find(&remote, &id)?)?;
                return console.print(&detail, describe(&detail));
            }
            Self::Approve { id, reason } => {
                let id = find(&remote, &id)?;
                if !console.yes {
                    confirm(context, &remote.approval(id)?)?;
                }
                remote.approve(id, reason)?
            }
            Self::Deny { id, reason } => remote.deny(find(&remote, &id)?, reason)?,
        };
        console.print(&voted, words::voted(&voted, Timestamp::now()))
    }
}

fn find(remote: &Remote, prefix: &str) -> Result<ApprovalId, Problem> {
    let prefix = prefix.trim().to_lowercase();
    Ok(only(remote.approvals_starting(&prefix)?, "approval", &prefix, "approval list --all")?.id)
}

/// One that no longer waits needs no question: the server refuses it, and says why.
fn confirm(context: &Context, detail: &ApprovalDetail) -> Result<(), Problem> {
    if detail.approval.state != ApprovalState::Waiting {
        return Ok(());
    }
    if context.console.can_ask() {
        context.console.note(describe(detail));
    }
    context.console.confirm(&format!("\nApprove {}?", words::extent(&detail.approval)))
}

/// Each line fits in 80 columns.
fn table(approvals: &[Approval], now: Timestamp) -> String {
    if approvals.is_empty() {
        return words::NONE_WAITING.to_owned();
    }
    let columns = |id: &str, state: &str, left: &str, asker: &str, rows: &str, what: &str| {
        let (asker, what) = (Shown::line(asker).fit(18), Shown::line(what).fit(29));
        format!("{id:6}  {state:8} {left:>4}  {asker:18} {rows:>7}  {what}\n")
    };
    let lines = approvals.iter().map(|approval| {
        let left =
            if approval.state.is_open() { words::until(approval.expires_at, now) } else { String::new() };
        let (id, what) = (approval.id.short(), approval.summary.as_deref().unwrap_or_default());
        columns(&id, approval.state.word(), &left, &words::asker(approval), &words::rows(approval), what)
    });
    [columns("id", "state", "left", "agent", "rows", "what")].into_iter().chain(lines).collect()
}

fn describe(detail @ ApprovalDetail { approval, held }: &ApprovalDetail) -> String {
    let standing = words::standing(approval, Timestamp::now());
    let mut lines = vec![
        format!("Approval {} for {}: {standing}", approval.id.short(), words::asker(approval)),
        words::why(approval, held.as_ref().and_then(|held| held.allowance)),
    ];
    for section in words::sections(detail) {
        lines.push(format!("\n{}", section.heading));
        lines.extend(section.lines.iter().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}
