//! `recant undo`.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::process::ExitCode;

use recant_shared::api::{NewUndo, UndoOptions, UndoReport, UndoState};
use recant_shared::id::{Digest, SessionId, UndoId};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use serde::Serialize;

use super::{ops, words};
use crate::console::Console;
use crate::context::Context;
use crate::remote::Remote;
use crate::store::Store;
use crate::sync::{self, Fetch};
use crate::watched_tree;

#[derive(clap::Args)]
pub struct Args {
    /// The start of a session's id, or `last`
    #[arg(required_unless_present = "status")]
    session: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the undo as a script for psql, and change nothing
    #[arg(long)]
    sql: bool,
    /// Leave rows in conflict as they are, and undo the rest
    #[arg(long)]
    skip_conflicts: bool,
    /// Go on despite gaps such as an uncovered table; what they name stays as it is
    #[arg(long)]
    accept_gaps: bool,
    /// Go on although a restored server cannot tell whether this session was undone already
    #[arg(long)]
    accept_restore: bool,
    /// Lose what others have put in tables and columns that the undo takes away
    #[arg(long)]
    discard: bool,
    /// Refuse unless the plan is still this one, from --dry-run
    #[arg(long, value_name = "DIGEST", conflicts_with_all = ["dry_run", "sql"])]
    plan: Option<Digest>,
    /// Ask what became of an undo whose answer was lost
    #[arg(long, value_name = "UNDO", conflicts_with_all = ["session", "dry_run", "sql", "skip_conflicts", "accept_gaps", "accept_restore", "discard", "plan"])]
    status: Option<UndoId>,
}

struct Undoing<'a> {
    console: Console,
    store: &'a Store,
    remote: &'a Remote,
    session: SessionId,
    options: UndoOptions,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode, Problem> {
    let (store, remote, console) = (&context.store()?, &context.remote()?, context.console);
    let options = UndoOptions {
        skip_conflicts: args.skip_conflicts,
        accept_gaps: args.accept_gaps,
        discard: args.discard,
        accept_restore: args.accept_restore,
    };
    let undoing = |session| Undoing { console, store, remote, session, options };
    if let Some(id) = args.status {
        let report = ops::outcome(remote, id)?;
        return undoing(report.session).finish(report);
    }

    if !args.dry_run && !args.sql {
        watched_tree::refuse_inside()?;
    }
    sync::run(store, remote, Fetch::Agents)?;
    let seen = store.status()?.entries;
    let mut undoing = undoing(store.find_session(args.session.as_deref().unwrap_or_default())?);
    let report = match ops::check_choices(store, undoing.session) {
        Err(problem) => ops::refusal(undoing.session, problem)?,
        Ok(()) if args.sql => match undoing.print_script()? {
            Some(refused) => refused,
            None => return Ok(ExitCode::SUCCESS),
        },
        Ok(()) if args.dry_run => undoing.preview()?,
        Ok(()) if console.yes => undoing.apply(args.plan, seen)?,
        Ok(()) => undoing.ask_then_apply(args.plan, seen)?,
    };
    undoing.finish(report)
}

impl Undoing<'_> {
    fn preview(&self) -> Result<UndoReport, Problem> {
        ops::preview(self.remote, self.session, self.options)
    }

    fn apply(&self, plan: Option<Digest>, seen: u64) -> Result<UndoReport, Problem> {
        let id = UndoId::random();
        self.console.note(format!("Undoing. If this is cut short, ask with: recant undo --status {id}"));
        ops::apply(self.remote, self.session, &NewUndo { id, options: self.options, plan, seen })
    }

    fn ask_then_apply(&mut self, plan: Option<Digest>, seen: u64) -> Result<UndoReport, Problem> {
        if !self.console.can_ask() {
            return Err(Problem::new(
                Code::Usage,
                "An undo needs a confirmation, and there is no terminal to ask on.",
            )
            .hint("Preview it with --dry-run, and apply it with --yes."));
        }
        let mut preview = self.preview()?;
        if ops::can_discard(&preview, self.options) {
            self.console.note(text(&preview));
            self.console.confirm("Give up these values, and preview the undo without them?")?;
            self.options.discard = true;
            preview = self.preview()?;
        }
        if ops::can_skip(&preview, self.options) {
            self.console.note(text(&preview));
            self.console.confirm("Skip these rows, and preview undoing the rest?")?;
            self.options.skip_conflicts = true;
            preview = self.preview()?;
        }
        if preview.state != UndoState::Planned {
            return Ok(preview);
        }
        self.console.note(text(&preview));
        let database = self.store.summary(self.session)?.database;
        self.console.confirm(&format!("Change {} in {database}?", words::extent(&preview)))?;
        self.apply(plan.or(Some(preview.plan)), seen)
    }

    /// Gives the report instead if the undo would be refused.
    fn print_script(&self) -> Result<Option<UndoReport>, Problem> {
        #[derive(Serialize)]
        struct Scripted {
            #[serde(flatten)]
            report: UndoReport,
            sql: String,
        }

        let mut script = match self.remote.undo_script(self.session, self.options) {
            Ok(script) => BufReader::new(script),
            Err(problem) => {
                // Only a preview lists the rows in conflict.
                let refused = ops::refusal(self.session, problem)?;
                return Ok(Some(
                    self.preview().ok().filter(|report| report.refusal.is_some()).unwrap_or(refused),
                ));
            }
        };
        let cut_short = |error: io::Error| {
            Problem::new(Code::ServerUnreachable, format!("The script was cut short: {error}."))
                .hint("Do not run what was printed. Ask for it again.")
        };
        if self.console.json {
            let mut sql = String::new();
            script.read_to_string(&mut sql).map_err(cut_short)?;
            return self.console.print_json(&Scripted { report: self.preview()?, sql }).map(|()| None);
        }
        let escape = io::stdout().is_terminal();
        let mut line = String::new();
        self.console.stream(|out| {
            while script.read_line(&mut line).map_err(|error| io::Error::other(cut_short(error)))? > 0 {
                if escape { write!(out, "{}", Shown::block(&line)) } else { out.write_all(line.as_bytes()) }?;
                line.clear();
            }
            Ok(())
        })?;
        Ok(None)
    }

    fn finish(&self, mut report: UndoReport) -> Result<ExitCode, Problem> {
        if report.state == UndoState::Applied
            && let Err(problem) = sync::run(self.store, self.remote, Fetch::Agents)
        {
            self.console.warn(format!("The undo was applied, but its record was not fetched. {problem}"));
        }
        let way_on = self.way_on(&report);
        if let Some(refusal) = &mut report.refusal {
            refusal.hint = way_on.or(refusal.hint.take());
        }
        let mut text = text(&report);
        match (report.state, report.undo_session) {
            (UndoState::Planned, _) => text += &format!("\nPlan {}", report.plan),
            (UndoState::Applied, Some(undo)) => {
                text += &format!("\nTo take this back: recant undo {}", undo.short())
            }
            _ => {}
        }
        self.console.print(&report, text)?;
        if let Some(refusal) = &report.refusal {
            self.console.explain(refusal);
        }
        let code = report.refusal.map_or(Code::Conflict, |refusal| refusal.code).exit_code();
        Ok(if report.state == UndoState::Refused { code.into() } else { ExitCode::SUCCESS })
    }

    fn way_on(&self, report: &UndoReport) -> Option<String> {
        let id = self.session.short();
        if ops::can_skip(report, self.options) {
            return Some(format!(
                "To leave those rows as they are and undo the rest: recant undo {id} --skip-conflicts"
            ));
        }
        if report.refusal.as_ref()?.code == Code::NeedsSecondPerson {
            let UndoOptions { skip_conflicts, accept_gaps, discard, accept_restore } = self.options;
            let flags = [
                (skip_conflicts, " --skip-conflicts"),
                (accept_gaps, " --accept-gaps"),
                (discard, " --discard"),
                (accept_restore, " --accept-restore"),
            ];
            let flags: String = flags.iter().filter_map(|(is_set, flag)| is_set.then_some(*flag)).collect();
            return Some(format!("Have them run: recant undo {id}{flags} --plan {}", report.plan));
        }
        let gaps = self.store.summary(self.session).ok()?.gaps;
        ops::can_accept(report, self.options, &gaps).then(|| {
            format!("To leave what the gaps name as it is and undo the rest: recant undo {id} --accept-gaps")
        })
    }
}

fn text(report: &UndoReport) -> String {
    let lines = [words::headline(report)].into_iter().chain(words::details(report));
    lines.map(|line| Shown::line(&line).into()).collect::<Vec<String>>().join("\n")
}
