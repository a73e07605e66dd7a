//! The Monday mail. Each recipient has the oldest week that they have not been sent, so none is skipped.

pub mod routes;
mod smtp;

use jiff::{SignedDuration, Timestamp};
use lettre::Message;
use lettre::message::{Mailbox, MultiPart};
use recant_audit::Stretch;
use recant_audit::report::Report;
use recant_shared::api::Unit;
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::Code;
use recant_shared::text::Shown;
use tokio_postgres::Row;

pub use self::smtp::{MailArgs, Mailer};
use crate::audit::books;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::orgs;
use crate::store::TextColumns;

const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(5);
const FAULT_COLUMNS: usize = 300;

#[derive(Clone)]
pub struct Post {
    pub ledger: Ledger,
    pub mailer: Option<Mailer>,
}

impl Post {
    /// Gives what failed. A row stays locked while its mail goes out, so no other instance sends it too.
    pub async fn send_due(&self) -> Result<Vec<String>> {
        let (Some(mailer), mut failures) = (&self.mailer, Vec::new()) else { return Ok(vec![]) };
        loop {
            let (mut client, now) = (self.ledger.store.client().await?, Timestamp::now());
            let store = client.transaction().await?;
            let select = "
                SELECT org, address, next_week, (org, address) IN (SELECT org, address FROM live_recipient) AS is_live
                FROM recipient WHERE look_at <= $1::text::timestamptz ORDER BY look_at LIMIT 1 FOR UPDATE SKIP LOCKED";
            let Some(row) = store.query_opt(select, &[&now.to_string()]).await? else { return Ok(failures) };
            let (org, address, week): (OrgId, &str, _) =
                (row.parsed("org")?, row.try_get("address")?, next_week(&row)?);
            let due_at = week.mail_time(&orgs::time_zone(&store, org).await?);
            let (next, look_at, fault) = match row.try_get("is_live")? {
                _ if due_at > now => (week, due_at, None),
                false => (week.later(1), now, None),
                true => match self.send(mailer, org, week, address, false).await {
                    Ok(()) => (week.later(1), now, None),
                    Err(error) => (
                        week,
                        Timestamp::now().saturating_add(RETRY_AFTER).unwrap_or(now),
                        Some(error.problem.message),
                    ),
                },
            };
            let update = "UPDATE recipient SET next_week = $3, look_at = $4::text::timestamptz, fault = $5 WHERE org = $1 AND address = $2";
            store
                .execute(
                    update,
                    &[&org.to_string(), &address, &next.first_day.to_string(), &look_at.to_string(), &fault],
                )
                .await?;
            store.commit().await?;
            failures.extend(fault.map(|fault| format!("mail of {org}: {fault}")));
        }
    }

    async fn send(
        &self,
        mailer: &Mailer,
        org: OrgId,
        week: Stretch,
        address: &str,
        is_test: bool,
    ) -> Result<()> {
        let report = Report::of(&books::current(&self.ledger, org).await?, week, Timestamp::now())?;
        let (document, prefix) = (report.document(), if is_test { "Test: " } else { "" });
        // If a crash makes the server send a week twice, a mail reader can tell that it is the same.
        let id = if is_test {
            Digest::random()
        } else {
            Digest::of(format!("{org} {} {address}", week.label()).as_bytes())
        };
        let message = Message::builder()
            .from(mailer.from.clone())
            .to(Mailbox::new(None, address.parse().map_err(Error::internal)?))
            .subject(format!(
                "{prefix}Agents at {}, {}: {}",
                report.organisation,
                week.label(),
                report.headline()
            ))
            .message_id(Some(format!("<{:.32}@{}>", id.to_string(), mailer.from.email.domain())))
            .multipart(MultiPart::alternative_plain_html(document.plain(), document.html()));
        mailer.send(message.map_err(Error::internal)?).await.map_err(|error| {
            let cause = Shown::line(&error.to_string()).fit(FAULT_COLUMNS);
            Error::new(Code::Conflict, format!("The mail server did not take it: {cause}."))
                .hint("Ask whoever runs the server to check RECANT_SMTP.")
        })
    }
}

fn next_week(row: &Row) -> Result<Stretch> {
    Ok(Stretch::holding(Unit::Week, row.parsed("next_week")?))
}
