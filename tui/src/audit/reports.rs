//! `recant report`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use jiff::civil::{Date, ISOWeekDate, Weekday};
use jiff::tz::TimeZone;
use recant_audit::Stretch;
use recant_audit::document::{Document, Logo};
use recant_audit::pack::archive;
use recant_audit::report::Report;
use recant_shared::api::{NewReport, Unit, Which};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted};
use serde::Serialize;

use super::check::Checker;
use super::{folders, mail, wrapped};
use crate::context::Context;
use crate::dates;
use crate::home::{Home, io_problem};
use crate::remote::Remote;
use crate::sign_ins::SignIn;
use crate::store::Store;
use crate::sync;

const FOLDER_LETTERS: usize = 40;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Summarise a week, from Monday to Sunday
    Weekly {
        /// `last`, `this`, such as 2026-W11, or any day in it
        #[arg(long, default_value = "last", value_parser = which)]
        week: Which,
        #[command(flatten)]
        output: Output,
    },
    /// Summarise a month
    Monthly {
        /// `last`, `this`, such as 2026-03, or any day in it
        #[arg(long, default_value = "last", value_parser = which)]
        month: Which,
        #[command(flatten)]
        output: Output,
    },
    /// Check the seal on a report's folder, with no server, account or network
    Verify {
        folder: PathBuf,
        /// Trust the keys in this allowed_signers file [default: those pinned by signing in]
        #[arg(long, value_name = "FILE")]
        keys: Option<PathBuf>,
    },
    /// Show or change who gets the summary each Monday
    Mail {
        #[command(subcommand)]
        command: Option<mail::Command>,
    },
    /// Show or set the time zone in which the organisation's weeks begin
    Zone {
        /// Such as Europe/Berlin
        zone: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Output {
    /// Print it in this format, unsealed
    #[arg(long, default_value = "text", ignore_case = true, conflicts_with_all = ["out", "json"])]
    format: Format,
    /// Write it in every format to this new folder, sealed
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Write one for each organisation that you look after, each in a folder of its own
    #[arg(long, requires = "out")]
    all_clients: bool,
    /// Say who prepared it
    #[arg(long, value_name = "NAME")]
    agency: Option<String>,
    /// Put this PNG, JPEG or SVG image at the top of the HTML
    #[arg(long, value_name = "FILE")]
    logo: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Html,
    Csv,
}

#[derive(Serialize)]
struct Written {
    organisation: String,
    path: Option<PathBuf>,
    error: Option<Problem>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode, Problem> {
        match self {
            Self::Weekly { week, output } => output.give(context, Unit::Week, week)?,
            Self::Monthly { month, output } => output.give(context, Unit::Month, month)?,
            Self::Mail { command } => mail::run(context, command)?,
            Self::Zone { zone } => mail::zone(context, zone)?,
            Self::Verify { folder, keys } => {
                return Checker::new(&context.home, keys.as_deref())?
                    .check(&folder, None)?
                    .being(false)?
                    .print(context.console);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Output {
    fn give(self, context: &Context, unit: Unit, which: Which) -> Result<(), Problem> {
        let image = self.logo.as_deref().map(image).transpose()?;
        let logo = image.as_deref().map(Logo::new).transpose()?;
        let wanted = NewReport {
            unit,
            which,
            agency: self.agency,
            logo: image.map(|image| BASE64_STANDARD.encode(image)),
        };
        match self.out {
            None => print(context, &wanted, logo, self.format),
            Some(out) if self.all_clients => write_all(context, &wanted, &out),
            Some(out) => {
                let sign_in = context.home.signed_in()?;
                write(&context.home, &sign_in, &wanted, &out)?;
                let text =
                    format!("Sealed the report in {0}. To check it: recant report verify {0}", out.display());
                context
                    .console
                    .print(&Written { organisation: sign_in.org_name, path: Some(out), error: None }, text)
            }
        }
    }
}

fn print(context: &Context, wanted: &NewReport, logo: Option<Logo>, format: Format) -> Result<(), Problem> {
    let ((books, as_of), console) = (super::books(&context.refreshed()?)?, context.console);
    let stretch = Stretch::chosen(wanted.unit, wanted.which, Timestamp::now(), &books.zone()?)?;
    let report = Report {
        agency: wanted.agency.as_deref().map(|name| Shown::line(name).into()),
        ..Report::of(&books, stretch, as_of)?
    };
    let document = Document { logo, ..report.document() };
    match format {
        Format::Text => console.print(&report, wrapped(document.lines().into_iter().map(|(line, _)| line))),
        Format::Markdown => console.print_text(document.markdown()),
        Format::Html => console.print_text(document.html()),
        Format::Csv => console.stream(|out| out.write_all(&report.csv()?)),
    }
}

fn write(home: &Home, sign_in: &SignIn, wanted: &NewReport, out: &Path) -> Result<(), Problem> {
    let (remote, staged) = (Remote::of(home, sign_in)?, folders::staging(out)?);
    archive::unpack(remote.build_report(wanted)?, staged.path())?;
    let checker = Checker::new(home, None)?;
    // A report has no log in which to follow a change of keys, so this machine may have to catch up.
    if checker.own(staged.path()).is_err() {
        sync::pull(&Store::open(&home.of(sign_in.org))?, &remote)?;
        checker.own(staged.path())?;
    }
    folders::publish(staged, out)
}

/// One that fails does not stop the rest.
fn write_all(context: &Context, wanted: &NewReport, out: &Path) -> Result<(), Problem> {
    let mut all = Vec::new();
    for sign_in in context.home.sign_ins()?.orgs.into_iter().filter(|sign_in| !sign_in.is_agent) {
        let letters =
            sign_in.org_name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(FOLDER_LETTERS);
        let path = out
            .join(format!("{}-{}", String::from_iter(letters), sign_in.org.short()).trim_start_matches('-'));
        let error = write(&context.home, &sign_in, wanted, &path).err();
        error.iter().for_each(|problem| {
            context.console.warn(format!("No report for {}. {problem}", sign_in.org_name))
        });
        all.push(Written { organisation: sign_in.org_name, path: error.is_none().then_some(path), error });
    }
    let failures = Vec::from_iter(all.iter().filter_map(|written| written.error.as_ref()));
    let text =
        format!("Sealed {} in {}.", counted((all.len() - failures.len()) as u64, "report"), out.display());
    match failures.first() {
        None => context.console.print(&all, text),
        Some(first) => Err(Problem::new(
            if failures.len() == all.len() { first.code } else { Code::Failed },
            format!("{text} {} failed.", failures.len()),
        )),
    }
}

fn image(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(Logo::MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| io_problem(&format!("read {}", path.display()), &error))
}

fn which(text: &str) -> Result<Which, &'static str> {
    let text = text.trim().to_lowercase();
    let week = || {
        let (year, week) = text.split_once('w')?;
        Some(
            ISOWeekDate::new(year.trim_end_matches('-').parse().ok()?, week.parse().ok()?, Weekday::Monday)
                .ok()?
                .date(),
        )
    };
    let month = || {
        ["%Y-%m %d", "%b %Y %d", "%B %Y %d"]
            .iter()
            .find_map(|format| Date::strptime(format, format!("{text} 1")).ok())
    };
    let zone = TimeZone::system();
    let day = || {
        Some(
            zone.to_datetime(dates::parse(&text, &Timestamp::now().to_zoned_datetime(zone.clone())).ok()?)
                .date(),
        )
    };
    match text.as_str() {
        "this" => Ok(Which::Ago(0)),
        "last" => Ok(Which::Ago(1)),
        _ => week()
            .or_else(month)
            .or_else(day)
            .map(Which::Holding)
            .ok_or("give this, last, 2026-W11, 2026-03, or a day such as 2026-03-09"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_named_as_people_write_it() {
        let day = |month, day| Ok(Which::Holding(Date::constant(2026, month, day)));
        assert_eq!(["2026-W11", "2026w11", "2026-03-09", "9 Mar 2026"].map(which), [day(3, 9); 4]);
        assert_eq!(["2026-03", "March 2026", " mar 2026"].map(which), [day(3, 1); 3]);
        assert_eq!(which("This"), Ok(Which::Ago(0)));
        assert!(["03/09/2026", "2026-W54", "", "next"].map(which).iter().all(Result::is_err));
    }
}
