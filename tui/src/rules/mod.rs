//! `recant rules`. The server parses and judges; this side edits and explains.

mod draft;
mod editor;
pub mod replayed;
mod trial;
mod words;

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use recant_shared::api::{NewRules, RulesText};
use recant_shared::gate::{Mode, RulesState};
use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use self::draft::Draft;
pub use self::editor::{edit_offline, keep_copy};
use crate::console::Console;
use crate::context::Context;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the rules in force
    Show {
        /// Print this version instead
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// Print the shadow instead
        #[arg(long, conflicts_with = "version")]
        shadow: bool,
    },
    /// Change the rules in $VISUAL or $EDITOR
    Edit(Placement),
    /// Replace the rules with those in a file
    Apply {
        /// Or - for stdin
        file: PathBuf,
        #[command(flatten)]
        placement: Placement,
    },
    /// Find the faults in the rules, or ask what they would make of a call
    Check(Box<trial::CheckArgs>),
    /// Decide the recorded calls again under a draft or a version, and list what would change
    Replay(trial::ReplayArgs),
    /// Hold and deny calls as the rules say
    Enforce,
    /// Only record what the rules would have done
    Observe,
    /// List who changed what
    History,
    /// Show how two versions differ
    Diff {
        from: u32,
        /// The one in force, if left out
        to: Option<u32>,
    },
    /// Put the shadow in force
    Promote,
    /// End the shadow's trial
    DropShadow,
    /// Put an earlier version in force again
    Rollback { version: u32 },
}

#[derive(Clone, Copy, clap::Args)]
pub struct Placement {
    /// Put them on trial: they judge every call beside the rules in force, and stop none
    #[arg(long)]
    shadow: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode, Problem> {
        let (remote, console) = (&context.remote()?, context.console);
        let changed = |state: RulesState| console.print(&state, words::state(state));
        match self {
            Self::Show { version, shadow } => show(console, remote, version, shadow)?,
            Self::Edit(placement) => changed(editor::edit(context, remote, placement.shadow)?)?,
            Self::Apply { file, placement: Placement { shadow } } => {
                let text = Draft::read(&file)?.valid(console, remote)?.text;
                changed(remote.save_rules(&NewRules { text, shadow, based_on: None })?)?;
            }
            Self::Check(args) => return trial::check(console, remote, *args),
            Self::Replay(args) => trial::replay(console, remote, &args)?,
            Self::Enforce => changed(switch(console, remote, Mode::Enforce)?)?,
            Self::Observe => changed(switch(console, remote, Mode::Observe)?)?,
            Self::History => {
                let history = remote.rules_history()?;
                console.print(&history, words::history(&history, &TimeZone::system()))?;
            }
            Self::Diff { from, to } => {
                let diff = diff(
                    remote,
                    from,
                    to.map_or_else(|| Ok(remote.rules_state()?.version), Ok::<_, Problem>)?,
                )?;
                console.print(&serde_json::json!({ "diff": diff }), &diff)?;
            }
            Self::Promote => {
                let version = shadow_of(remote.rules_state()?)?;
                confirm_version(console, remote, version)?;
                changed(remote.promote_shadow(version)?)?;
            }
            Self::DropShadow => changed(remote.drop_shadow()?)?,
            Self::Rollback { version } => {
                confirm_version(console, remote, version)?;
                changed(remote.roll_rules_back(version)?)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Only the text goes to stdout, so that it can be saved, edited and applied.
fn show(console: Console, remote: &Remote, version: Option<u32>, shadow: bool) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        rules: &'a RulesText,
        mode: Mode,
        in_force: u32,
        shadow: Option<u32>,
    }
    let state = remote.rules_state()?;
    let rules =
        remote.rules_text(if shadow { shadow_of(state)? } else { version.unwrap_or(state.version) })?;
    let report = Report { rules: &rules, mode: state.mode, in_force: state.version, shadow: state.shadow };
    console.print(&report, &rules.text)?;
    if !console.json {
        let other = (rules.version != state.version).then(|| format!("That is version {}.\n", rules.version));
        console.note(format!("\n{}{}", other.unwrap_or_default(), words::state(state)));
    }
    Ok(())
}

fn switch(console: Console, remote: &Remote, mode: Mode) -> Result<RulesState, Problem> {
    let state = remote.rules_state()?;
    if state.mode != mode {
        console.confirm(&match mode {
            Mode::Enforce => {
                format!("Version {} will hold and deny calls, in open sessions too. Go on?", state.version)
            }
            Mode::Observe => "The rules will stop nothing, in open sessions too. Go on?".to_owned(),
        })?;
    }
    remote.set_rules_mode(mode)
}

fn confirm_version(console: Console, remote: &Remote, version: u32) -> Result<(), Problem> {
    let diff = diff(remote, remote.rules_state()?.version, version)?;
    if !console.yes {
        console.note(diff);
    }
    console.confirm(&format!("Put version {version} in force?"))
}

fn diff(remote: &Remote, from: u32, to: u32) -> Result<String, Problem> {
    let (from, to) = (remote.rules_text(from)?, remote.rules_text(to)?);
    Ok(words::diff(&from, &format!("version {}", to.version), &to.text))
}

fn shadow_of(state: RulesState) -> Result<u32, Problem> {
    state.shadow.ok_or_else(|| {
        Problem::new(Code::NotFound, "No version of the rules is on trial.")
            .hint("Start one: recant rules edit --shadow")
    })
}
