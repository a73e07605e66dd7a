//! `rules edit`. Whatever goes wrong, what was typed stays in a file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use recant_shared::api::{NewRules, RulesText};
use recant_shared::gate::RulesState;
use recant_shared::problem::{Code, Problem};

use super::draft::Draft;
use super::words;
use crate::console::Console;
use crate::context::Context;
use crate::home::{Home, io_problem};
use crate::remote::Remote;
use crate::terminal_loan::with_terminal;

/// Those that open a file at `+LINE`.
const KNOW_LINES: [&str; 8] = ["emacs", "emacsclient", "kak", "micro", "nano", "nvim", "vi", "vim"];

pub fn edit(context: &Context, remote: &Remote, shadow: bool) -> Result<RulesState, Problem> {
    let console = context.console;
    if !console.can_ask() && !console.yes {
        return Err(Problem::new(Code::Usage, "An editor needs a terminal.")
            .hint("Use a file instead: recant rules show > FILE, then recant rules apply FILE"));
    }
    let state = remote.rules_state()?;
    let base = remote.rules_text(state.shadow.filter(|_| shadow).unwrap_or(state.version))?;
    let path = keep_copy(&context.home, &base.text)?;
    let saved = revise(console, remote, &base, &path).and_then(|text| match text {
        Some(text) => remote.save_rules(&NewRules { text, shadow, based_on: Some(base.version) }),
        None => {
            console.note("Nothing was changed.");
            Ok(state)
        }
    });
    if saved.is_ok() || std::fs::read(&path).is_ok_and(|bytes| bytes == base.text.as_bytes()) {
        let _only_litter = std::fs::remove_file(&path);
        return saved;
    }
    saved.map_err(|problem| {
        let flag = if shadow { " --shadow" } else { "" };
        let kept =
            format!("Your text is kept. When it is ready: recant rules apply{flag} {}", path.display());
        problem.then(&kept)
    })
}

/// Has a person edit `text`, from `line` on, and gives the result to `keep`. It needs no server.
pub fn edit_offline<T>(
    home: &Home,
    text: &str,
    line: usize,
    keep: impl FnOnce(String) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let path = keep_copy(home, text)?;
    let edited = with_terminal(|| open(&path, Some(line)))
        .unwrap_or_else(|| Err(Problem::new(Code::Failed, "The terminal is gone.")));
    let kept = edited.and_then(|()| keep(Draft::read(&path)?.text));
    if kept.is_ok() || std::fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        let _only_litter = std::fs::remove_file(&path);
        return kept;
    }
    kept.map_err(|problem| problem.hint(format!("Your text is kept in {}", path.display())))
}

/// Nothing, if the text was left as it was.
fn revise(
    console: Console,
    remote: &Remote,
    base: &RulesText,
    path: &Path,
) -> Result<Option<String>, Problem> {
    let mut line = None;
    loop {
        open(path, line)?;
        let draft = Draft { name: "rules".to_owned(), ..Draft::read(path)? };
        if draft.text == base.text {
            return Ok(None);
        }
        let faults = draft.faults(remote)?;
        let Some(first) = faults.first() else {
            console.note(words::diff(base, "yours", &draft.text));
            return console.confirm("Save this?").map(|()| Some(draft.text));
        };
        let problem = draft.report(console, &faults);
        if !console.can_ask() || console.ask("Edit again? [Y/n]")?.to_lowercase().starts_with('n') {
            return Err(problem);
        }
        line = Some(first.line);
    }
}

/// In the home, which outlasts a restart.
pub fn keep_copy(home: &Home, text: &str) -> Result<PathBuf, Problem> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix("rules-").suffix(".cedar").tempfile_in(home.path())?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    };
    write().map_err(|error: io::Error| io_problem("write a file to edit", &error))
}

/// As with git, the variable is a shell command, and may hold arguments. The path is never part of it.
fn open(path: &Path, line: Option<usize>) -> Result<(), Problem> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor =
        chosen.into_iter().find(|editor| !editor.trim().is_empty()).unwrap_or_else(|| "vi".to_owned());
    let program =
        editor.split_whitespace().next().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(line.filter(|_| KNOW_LINES.contains(&program)).map(|line| format!("+{line}")))
        .arg(path)
        .stdout(io::stderr())
        .status()
        .map_err(|error| io_problem("start the editor", &error))?;
    if status.success() {
        return Ok(());
    }
    Err(Problem::new(Code::Failed, format!("The editor, {program}, failed ({status}). Nothing was changed."))
        .hint("To choose another, set VISUAL or EDITOR."))
}
