//! `recant settings`: the organisation's limits.

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use recant_shared::api::SettingsChange;
use recant_shared::problem::Problem;
use recant_shared::text::counted;

use crate::context::Context;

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
}

pub fn run(context: &Context, args: &Args) -> Result<(), Problem> {
    let remote = context.remote()?;
    let change = SettingsChange {
        session_limit_seconds: args.session_limit,
        retention_seconds: args.retention,
        max_wal_bytes: args.max_wal.map(|size| size.0),
    };
    let before = remote.settings()?;
    let mut settings = before.with(change)?;
    if settings.retention_seconds < before.retention_seconds {
        let age = in_words(settings.retention_seconds);
        context
            .console
            .confirm(&format!("Sessions older than {age} will lose their rows for good. Go on?"))?;
    }
    if settings != before {
        settings = remote.change_settings(change)?;
    }
    let text = format!(
        "Session limit  {}\nRetention      {}\nMax WAL        {}",
        in_words(settings.session_limit_seconds),
        in_words(settings.retention_seconds),
        ByteSize(settings.max_wal_bytes),
    );
    context.console.print(&settings, text)
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let duration =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let seconds = duration.ok().and_then(|duration| duration.as_secs().try_into().ok());
    seconds.ok_or("give a time such as 90m, 12h or 30d")
}

/// In the largest unit that divides it.
fn in_words(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, "second"));
    counted(seconds / size, unit)
}
