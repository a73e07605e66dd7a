//! `recant pack`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use recant_audit::Period;
use recant_audit::document::lines;
use recant_audit::pack::{Signers, archive};
use recant_audit::readiness::{Readiness, Status};
use recant_shared::api::NewPack;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Serialize;

use super::check::{Checked, Checker, Outcome};
use super::folders::{self, Opened};
use super::wrapped;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Answer a security reviewer's questions from the record, as things stand now
    Readiness {
        /// Show this answer in full, by its id, or `all`
        question: Option<String>,
        /// How far to look back
        #[arg(long, default_value_t = Period::USUAL_DAYS)]
        days: u16,
    },
    /// Write the answers and the signed record to a sealed folder
    Build(BuildArgs),
    /// Print the organisation's public keys, as an OpenSSH allowed_signers file
    Keys,
    /// Check a pack, with no server, account or network
    Verify(VerifyArgs),
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// A new or empty folder; with --archive or --recipient, a new file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// How far the answers look back
    #[arg(long, default_value_t = Period::USUAL_DAYS)]
    days: u16,
    /// Show every name as an alias, such as agent-3fa2c1d0
    #[arg(long)]
    aliases: bool,
    /// Write one file, as tar compressed with zstd
    #[arg(long)]
    archive: bool,
    /// Write that file encrypted with age to this key; may be repeated
    #[arg(long, value_name = "AGE_KEY")]
    recipient: Vec<String>,
    /// Build an earlier pack again, from this many records
    #[arg(long, value_name = "N")]
    records: Option<u64>,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A folder, or the one file
    pack: PathBuf,
    /// Trust the keys in this allowed_signers file [default: those pinned by signing in]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Also check that history was only extended since this pack
    #[arg(long, value_name = "OLDER_PACK")]
    since: Option<PathBuf>,
    /// The age key that opens an encrypted pack
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Put the files of an intact one-file pack in this folder
    #[arg(long, value_name = "FOLDER")]
    unpack: Option<PathBuf>,
    /// Then walk from its answers to its records, in the terminal UI
    #[arg(long)]
    browse: bool,
}

impl Command {
    /// `browse` shows a pack that was verified.
    pub fn run(
        self,
        context: &Context,
        browse: fn(&Context, Checked) -> Result<(), Problem>,
    ) -> Result<ExitCode, Problem> {
        match self {
            Self::Readiness { question, days } => readiness(context, question.as_deref(), days)?,
            Self::Build(args) => build(context, &args)?,
            Self::Keys => keys(context)?,
            Self::Verify(args) => {
                let checked = verify(context, &args)?;
                if args.browse {
                    browse(context, checked.clone())?;
                }
                return checked.print(context.console);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn readiness(context: &Context, question: Option<&str>, days: u16) -> Result<(), Problem> {
    // Offline, the answer about the rules says that they have not been examined.
    context.remote().and_then(|remote| remote.examine_rules()).ok();
    let (books, as_of) = super::books(&context.refreshed()?)?;
    let readiness = super::readiness(&books, as_of, days)?;
    let Some(question) = question.map(str::to_lowercase) else {
        return context.console.print(&readiness, overview(&readiness));
    };
    let in_full = |blocks: &[_]| wrapped(lines(blocks).into_iter().map(|(line, _)| line));
    match readiness.answers.iter().find(|answer| answer.id == question) {
        Some(answer) => context.console.print(answer, in_full(&[answer.block()])),
        None if question == "all" => {
            let answers = readiness.answers.iter().map(|answer| in_full(&[answer.block()]));
            context.console.print(&readiness, Vec::from_iter(answers).join("\n\n"))
        }
        None => Err(Problem::new(Code::NotFound, "No question has that id.")
            .hint("See them all: recant pack readiness")),
    }
}

fn overview(readiness: &Readiness) -> String {
    let mut lines = vec![format!("{}.", readiness.scope()), format!("{}.", readiness.tally())];
    for answers in readiness.answers.chunk_by(|one, next| one.topic == next.topic) {
        lines.extend(answers.first().map(|first| format!("\n{}", first.topic)));
        for answer in answers {
            let step = answer.next_step.as_ref().filter(|_| answer.status != Status::InPlace);
            let step = step.map(|step| step.command.as_ref().unwrap_or(&step.text));
            lines.push(
                format!("  {:14}  {:18}  {}", answer.status, answer.id, step.map_or("", String::as_str))
                    .trim_end()
                    .to_owned(),
            );
        }
    }
    lines.push("\nFor a question and its evidence: recant pack readiness ID".to_owned());
    lines.join("\n")
}

fn build(context: &Context, args: &BuildArgs) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct Built<'a> {
        path: &'a Path,
        #[serde(flatten)]
        outcome: Outcome<'a>,
    }
    let recipients =
        args.recipient.iter().map(|text| folders::recipient(text)).collect::<Result<Vec<_>, _>>()?;
    let (is_file, staged) = (args.archive || !recipients.is_empty(), folders::staging(&args.out)?);
    let stream = context.remote()?.build_pack(NewPack {
        days: args.days,
        aliases: args.aliases,
        records: args.records,
    })?;
    archive::unpack(stream, staged.path())?;
    let checked = Checker::new(&context.home, None)?.own(staged.path())?;
    if is_file {
        folders::publish_as_file(staged.path(), &args.out, &recipients)
    } else {
        folders::publish(staged, &args.out)
    }?;
    let tally = checked.verified.readiness.as_ref().map(Readiness::tally).unwrap_or_default();
    let text = format!(
        "Sealed {} in {}, and verified that.\n{tally}.\nSend the keys by another way than the pack: recant pack keys",
        counted(checked.verified.manifest.checkpoint.size, "record"),
        args.out.display()
    );
    context.console.print(&Built { path: &args.out, outcome: checked.outcome() }, text)
}

fn keys(context: &Context) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct Keys<'a> {
        allowed_signers: &'a str,
    }
    context.home.signed_in()?;
    let witness = context.refreshed()?.witness()?;
    let file = witness.map(|witness| Signers::file_of(witness.org, &witness.keys)).unwrap_or_default();
    context.console.print(&Keys { allowed_signers: &file }, &file)
}

fn verify(context: &Context, args: &VerifyArgs) -> Result<Checked, Problem> {
    let (checker, identity) = (Checker::new(&context.home, args.keys.as_deref())?, args.identity.as_deref());
    let older = args
        .since
        .as_deref()
        .map(|path| checker.check(Opened::new(path, identity)?.path(), None)?.being(true))
        .transpose();
    let older =
        older.map_err(|problem| Problem { message: format!("In the older pack: {problem}"), ..problem })?;
    let pack = match &args.unpack {
        Some(_) if args.pack.is_dir() => {
            return Err(Problem::new(Code::Usage, "That pack is a folder already."));
        }
        Some(out) => Opened::within(folders::staging(out)?, &args.pack, identity)?,
        None => Opened::new(&args.pack, identity)?,
    };
    let checked = checker
        .check(pack.path(), older.as_ref().map(|older| &older.verified.manifest.checkpoint))?
        .being(true)?;
    if let (Opened::Unpacked(staged), Some(out)) = (pack, &args.unpack) {
        folders::publish(staged, out)?;
    }
    Ok(checked)
}
