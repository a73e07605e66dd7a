//! `recant settings`: the organisation's limits.

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use recant_shared::api::SettingsChange;
use recant_shared::problem::Problem;
use recant_shared::text::duration;

use crate::context::Context;
use crate::dates::seconds;

#[derive(clap::Args)]
pub struct Args {
    /// Close a session that nobody has stopped after this long, such as 12h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    session_limit: Option<u64>,
    /// Keep a session's row values and statement text for this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    retention: Option<u64>,
    /// Drop a replication slot that holds more write-ahead log than this, such as 10GiB
    #[arg(long, value_name = "SIZE")]
    max_wal: Option<ByteSize>,
    /// Let a held statement wait this long for its approval, such as 60s, or 0s not to wait
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    hold: Option<u64>,
    /// Give people this long to decide on an approval, and the agent as long again to use it
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    approval_expiry: Option<u64>,
    /// How many people must approve
    #[arg(long, value_name = "PEOPLE")]
    quorum: Option<u32>,
    /// Whether whoever opened a session is barred from approving for it
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    second_person: Option<bool>,
}

pub fn run(context: &Context, args: &Args) -> Result<(), Problem> {
    let remote = context.remote()?;
    let change = SettingsChange {
        session_limit_seconds: args.session_limit,
        retention_seconds: args.retention,
        max_wal_bytes: args.max_wal.map(|size| size.0),
        hold_seconds: args.hold,
        approval_seconds: args.approval_expiry,
        quorum: args.quorum,
        second_person: args.second_person,
    };
    let before = remote.settings()?;
    let mut settings = before.with(change)?;
    if settings.retention_seconds < before.retention_seconds {
        let age = duration(settings.retention_seconds);
        context
            .console
            .confirm(&format!("Sessions older than {age} will lose their rows for good. Go on?"))?;
    }
    if settings != before {
        settings = remote.change_settings(change)?;
    }
    let lines = [
        ("Session limit", duration(settings.session_limit_seconds)),
        ("Retention", duration(settings.retention_seconds)),
        ("Max WAL", ByteSize(settings.max_wal_bytes).to_string()),
        ("Hold", duration(settings.hold_seconds)),
        ("Approval expiry", duration(settings.approval_seconds)),
        ("Quorum", settings.quorum.to_string()),
        ("Second person", if settings.second_person { "on" } else { "off" }.to_owned()),
    ];
    let text = lines.map(|(name, value)| format!("{name:16} {value}")).join("\n");
    context.console.print(&settings, text)
}
