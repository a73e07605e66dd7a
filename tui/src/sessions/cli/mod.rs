//! The `recant session` commands that read and review. All of them work offline.

mod calls;
mod decide;
mod rows;
mod show;

use recant_shared::problem::Problem;
use recant_shared::session::Action;

use super::Detail;
use super::targets::{self, Parts};
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List sessions and undos, newest first
    List,
    /// Show a session's verdict and transactions
    Show {
        #[command(flatten)]
        session: Named,
        /// List other writers' transactions one by one
        #[arg(long)]
        all: bool,
    },
    /// Show changed rows, before and after
    Rows {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        args: rows::Args,
    },
    /// Show everything the agent sent, reads and failures included
    Calls {
        #[command(flatten)]
        session: Named,
    },
    /// Keep transactions, tables or rows out of an undo
    #[command(override_usage = "recant session leave-out <SESSION> [TX]... [OPTIONS]")]
    LeaveOut {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        parts: Parts,
    },
    /// Have an undo cover transactions, tables or rows
    #[command(override_usage = "recant session put-back <SESSION> [TX]... [OPTIONS]")]
    PutBack {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        parts: Parts,
    },
    /// Add a note for other reviewers
    Note {
        #[command(flatten)]
        session: Named,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Mark a session as reviewed
    Reviewed {
        #[command(flatten)]
        session: Named,
        /// Take the mark off
        #[arg(long)]
        unset: bool,
    },
    /// Stop side effects in a table from raising alarms, in every session on the database
    Expect {
        #[command(flatten)]
        session: Named,
        /// A table that changed in the session
        table: String,
        /// Have them raise alarms again
        #[arg(long)]
        unset: bool,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// The start of a session's id, or `last`
    session: String,
}

pub fn run(context: &Context, command: Command) -> Result<(), Problem> {
    let store = &context.refreshed()?;
    let load = |named: Named| Detail::load(store, store.find_session(&named.session)?);
    let resolve = |detail: &Detail, parts: Parts| {
        parts.resolve(store, detail, |member, row| rows::table_of(context, store, detail, member, row))
    };
    let (detail, action) = match command {
        Command::List => return show::list(context, store),
        Command::Show { session, all } => return show::show(context, store, &load(session)?, all),
        Command::Rows { session, args } => return rows::rows(context, store, &load(session)?, &args),
        Command::Calls { session } => {
            return calls::calls(context, store, store.find_session(&session.session)?);
        }
        Command::LeaveOut { session, parts } => {
            let detail = load(session)?;
            let targets = resolve(&detail, parts)?;
            (detail, Action::LeaveOut { targets })
        }
        Command::PutBack { session, parts } => {
            let detail = load(session)?;
            let targets = resolve(&detail, parts)?;
            (detail, Action::PutBack { targets })
        }
        Command::Note { session, text } => (load(session)?, Action::Note { text: text.join(" ") }),
        Command::Reviewed { session, unset } => (load(session)?, Action::Reviewed { reviewed: !unset }),
        Command::Expect { session, table, unset } => {
            let detail = load(session)?;
            let relation = targets::table(&detail, &table)?;
            (detail, Action::Expect { relation, expected: !unset })
        }
    };
    decide::decide(context, store, detail, action)
}

/// Carries a store's failure through code that writes, to where [`crate::console`] unwraps it.
fn carried(error: crate::store::Error) -> std::io::Error {
    std::io::Error::other(Problem::from(error))
}
