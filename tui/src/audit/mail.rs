//! `recant report mail` and `recant report zone`.

use jiff::tz::TimeZone;
use recant_shared::api::{Mailing, RecipientChange};
use recant_shared::problem::Problem;
use recant_shared::text::Shown;

use super::wrapped;
use crate::context::Context;
use crate::dates::time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give your own address, which gets it for as long as you are an owner
    Me { address: String },
    /// Send it to another address too
    Add { address: String },
    /// Stop sending it to an address
    Remove { address: String },
    /// Send the running week to every recipient now
    Test,
}

pub fn run(context: &Context, command: Option<Command>) -> Result<(), Problem> {
    let remote = context.remote()?;
    let change =
        |address, receives, own| remote.change_recipient(&RecipientChange { address, receives, own });
    let mailing = match command {
        None => remote.mailing(),
        Some(Command::Me { address }) => change(address, true, true),
        Some(Command::Add { address }) => change(address, true, false),
        Some(Command::Remove { address }) => change(address, false, false),
        Some(Command::Test) => {
            remote.test_mail().inspect(|_| context.console.note("The mail server took it."))
        }
    }?;
    context.console.print(&mailing, wrapped(lines(&mailing)))
}

pub fn zone(context: &Context, zone: Option<String>) -> Result<(), Problem> {
    let remote = context.remote()?;
    let mailing = zone.map_or_else(|| remote.mailing(), |zone| remote.change_time_zone(zone))?;
    context
        .console
        .print(&mailing, format!("Days, weeks and months begin at midnight in {}.", mailing.time_zone))
}

pub fn lines(mailing: &Mailing) -> Vec<String> {
    let mut lines = vec![match (mailing.has_mailer, mailing.recipients.is_empty()) {
        (false, _) => "No mail is sent: the server has no mailer. Whoever runs it can set RECANT_SMTP and RECANT_MAIL_FROM.".to_owned(),
        (true, true) => "No mail is sent: it has no recipient.".to_owned(),
        (true, false) => format!("The summary is mailed each Monday from 08:00 in {}.", mailing.time_zone),
    }];
    let zone = TimeZone::get(&mailing.time_zone).unwrap_or(TimeZone::UTC);
    for recipient in &mailing.recipients {
        let owner = recipient
            .owner
            .as_ref()
            .map(|name| format!(" (owner {})", Shown::line(name)))
            .unwrap_or_default();
        lines.push(format!(
            "  {}{owner}: due {}",
            Shown::line(&recipient.address),
            time(recipient.due_at, &zone, "%a %d %b %H:%M")
        ));
        lines.extend(
            recipient
                .fault
                .as_ref()
                .map(|fault| format!("    {} It is tried again every 5 minutes.", Shown::line(fault))),
        );
    }
    let unreached = mailing.owners_without_address.iter().map(|name| {
        format!("  Owner {} has given no address: recant report mail me ADDRESS", Shown::line(name))
    });
    lines.into_iter().chain(unreached).collect()
}
