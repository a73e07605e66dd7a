//! What the server does unasked, every few seconds. Every chore is safe to repeat.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::approvals::Approvals;
use crate::audit::books;
use crate::budgets::Budgets;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::mail::Post;
use crate::sessions::Sessions;
use crate::suggestions::Suggestions;
use crate::undo::Undos;
use crate::{orgs, retention};

const EVERY: Duration = Duration::from_secs(5);

/// Runs until it is dropped. A long expiry must not hold up the databases, so the two go side by side.
pub async fn run(sessions: &Sessions, undos: &Undos) {
    let ledger = &sessions.ledger;
    let tend_all = || async {
        let databases = Database::all(&ledger.store).await?;
        let failures = join_all(databases.iter().map(|database| tend(sessions, undos, database))).await;
        Ok(failures.concat())
    };
    let expire_all = || async {
        let mut failures = Vec::new();
        let keeping = "SELECT org FROM org o WHERE EXISTS (SELECT FROM chunk WHERE org = o.org)
                       UNION SELECT org FROM session WHERE kept_since IS NOT NULL";
        for org in orgs::selected(ledger, keeping).await? {
            failures
                .extend(retention::expire(ledger, org).await.err().map(|error| format!("expiry: {error}")));
        }
        Ok(failures)
    };
    tokio::join!(repeat(tend_all), repeat(expire_all));
}

/// Runs until it is dropped. Approvals and budgets end by the clock, so this only logs and tidies.
pub async fn run_for_gate(ledger: &Ledger, approvals: &Approvals, budgets: &Budgets) {
    repeat(|| async {
        let mut outcomes = vec![budgets.tidy().await];
        let asking = "SELECT DISTINCT org FROM approval WHERE is_open OR sealed_held IS NOT NULL";
        for org in orgs::selected(ledger, asking).await? {
            outcomes.push(approvals.expire(org).await);
        }
        Ok(outcomes.into_iter().filter_map(Result::err).map(|error| format!("gate: {error}")).collect())
    })
    .await;
}

/// Runs until it is dropped.
pub async fn run_for_suggestions(suggestions: Suggestions) {
    repeat(|| async {
        let mut failures = Vec::new();
        for due in suggestions.due().await? {
            failures.extend(suggestions.tend(due).await.err().map(|error| format!("suggestions: {error}")));
        }
        Ok(failures)
    })
    .await;
}

/// Runs until it is dropped. A slow mail server must not hold up the books.
pub async fn run_for_audits(ledger: Ledger, post: Post) {
    let keep_books = || async {
        let mut failures = Vec::new();
        for org in books::behind(&ledger).await? {
            failures.extend(
                books::current(&ledger, org).await.err().map(|error| format!("books of {org}: {error}")),
            );
        }
        Ok(failures)
    };
    tokio::join!(repeat(keep_books), repeat(|| post.send_due()));
}

/// Gives what failed.
async fn tend(sessions: &Sessions, undos: &Undos, database: &Database) -> Vec<String> {
    let outcomes = [
        undos.settle_interrupted(database).await,
        sessions.tidy(database).await,
        sessions.check_capture(database).await,
        sessions.keep_standing(database).await,
    ];
    outcomes
        .into_iter()
        .filter_map(Result::err)
        .map(|error| format!("database {}: {error}", database.id))
        .collect()
}

/// A failure is logged when it begins, and not at every round.
async fn repeat<Round: Future<Output = Result<Vec<String>>>>(round: impl Fn() -> Round) {
    let mut known = BTreeSet::new();
    loop {
        let failures =
            BTreeSet::from_iter(round().await.unwrap_or_else(|error: Error| vec![error.to_string()]));
        for failure in failures.difference(&known) {
            tracing::warn!(?failure, "upkeep");
        }
        known = failures;
        tokio::time::sleep(EVERY).await;
    }
}
