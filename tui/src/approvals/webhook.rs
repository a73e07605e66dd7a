//! `recant webhook`.

use jiff::tz::TimeZone;
use recant_shared::api::{Attempt, Webhook};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted};

use crate::context::Context;
use crate::dates::time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Announce approvals to this address, and print the secret that signs them
    Set { url: String },
    /// Show where they go, and how the last attempt went
    Show,
    /// Send a test message now
    Test,
    /// End the announcements
    Remove,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, context.remote()?);
        match self {
            Self::Set { url } => {
                if let Some(old) = remote.webhook()? {
                    console.confirm(&format!("Replace the webhook to {}, and its secret?", old.origin))?;
                }
                let created = remote.set_webhook(url)?;
                console.note(format!(
                    "Approvals will be announced to {}.\nThe secret that signs them is shown only now. Try it: recant webhook test",
                    created.origin
                ));
                console.print(&created, &created.secret)
            }
            Self::Show => {
                let webhook = remote.webhook()?;
                let none = || "There is no webhook. Set one: recant webhook set URL".to_owned();
                console.print(&webhook, webhook.as_ref().map_or_else(none, describe))
            }
            Self::Test => match remote.test_webhook()? {
                Attempt { failure: Some(failure), .. } => Err(Problem::new(
                    Code::Failed,
                    format!("The test was not delivered: {}.", Shown::line(&failure)),
                )
                .hint("The receiver must answer with a 2xx status. A redirect is not followed.")),
                delivered => console.print(&delivered, "The test was delivered."),
            },
            Self::Remove => {
                console.confirm("Remove the webhook, so that approvals are no longer announced?")?;
                remote.remove_webhook()?;
                console.print(&None::<Webhook>, "Removed the webhook.")
            }
        }
    }
}

fn describe(Webhook { origin, queued, last_attempt }: &Webhook) -> String {
    let last = last_attempt.as_ref().map_or("none".to_owned(), |Attempt { at, failure }| {
        let outcome =
            failure.as_ref().map_or("delivered".to_owned(), |why| format!("failed: {}", Shown::line(why)));
        format!("{}, {outcome}", time(*at, &TimeZone::system(), "%F %T"))
    });
    format!("Address       {origin}\nQueued        {}\nLast attempt  {last}", counted(*queued, "message"))
}
