//! `recant mcp install`: an MCP client's configuration, with Recant in front of its servers.

mod merge;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use serde::Serialize;

use self::merge::{Merged, Step, Wanted};
use crate::context::Context;
use crate::home::io_problem;

#[derive(clap::Args)]
pub struct Args {
    client: Client,
    /// Change the file; without this, the entries are only printed
    #[arg(long)]
    write: bool,
    /// The file for all your projects, rather than this folder's
    #[arg(long)]
    user: bool,
    /// Another file than the client's usual one
    #[arg(long, value_name = "PATH", conflicts_with = "user")]
    file: Option<PathBuf>,
    /// Leave this server as it is; can be repeated
    #[arg(long = "except", value_name = "NAME")]
    exceptions: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
}

#[derive(Serialize)]
struct Installed<'a> {
    file: &'a Path,
    written: bool,
    #[serde(flatten)]
    merged: &'a Merged,
}

pub fn run(context: &Context, args: Args) -> Result<(), Problem> {
    let (console, Args { client, write, user, file, exceptions }) = (context.console, args);
    let file = file.map_or_else(|| client.file(user), Ok)?;
    let failed = |doing: &str, error| io_problem(&format!("{doing} {}", file.display()), &error);
    let before = match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        read => Some(read.map_err(|error| failed("read", error))?),
    };
    let remotes = context.remote().and_then(|remote| remote.remote_servers()).unwrap_or_else(|problem| {
        console.note(format!("Remote servers are left out. {problem}"));
        Vec::new()
    });
    let wanted = Wanted {
        section: if client == Client::VsCode { "servers" } else { "mcpServers" },
        names_type: client != Client::ClaudeDesktop,
        // A desktop program has none of the shell's PATH.
        program: env::current_exe()
            .map_err(|error| io_problem("find this program", &error))?
            .display()
            .to_string(),
        home: env::var_os("RECANT_HOME").map(|_| context.home.path().display().to_string()),
        remotes: remotes.into_iter().map(|info| info.server).collect(),
        exceptions,
    };
    let merged = merge::merge(before.as_deref().unwrap_or_default(), &wanted).map_err(|fault| {
        Problem::new(Code::InvalidInput, format!("{}: {fault}. Nothing was changed.", file.display()))
            .hint("Mend the file, then run this again.")
    })?;

    let differs = before.as_ref() != Some(&merged.text);
    if write && differs {
        replace(&file, &merged.text, before.as_deref()).map_err(|error| failed("write", error))?;
    }
    for (name, step) in &merged.steps {
        console.note(format!("{}: {}", Shown::line(name), step.words()));
    }
    let installed = Installed { file: &file, written: write && differs, merged: &merged };
    match (differs, write, file.display()) {
        (false, _, file) => console.print(&installed, format!("{file} needs no change.")),
        (true, true, file) if before.is_none() => {
            console.print(&installed, format!("Wrote {file}. Restart the client."))
        }
        (true, true, file) => console.print(
            &installed,
            format!("Wrote {file}. Restart the client.\nThe file as it was: {file}.before-recant"),
        ),
        (true, false, file) => {
            console
                .print(&installed, format!("{:#}", serde_json::json!({wanted.section: merged.entries})))?;
            console.note(format!("To merge this into {file}, add --write."));
            Ok(())
        }
    }
}

impl Client {
    fn file(self, for_user: bool) -> Result<PathBuf, Problem> {
        let folders = etcetera::base_strategy::choose_native_strategy();
        let folders = folders
            .map_err(|_| Problem::new(Code::Failed, "This user has no home folder.").hint("Give --file."))?;
        let settings = if cfg!(target_os = "macos") { folders.data_dir() } else { folders.config_dir() };
        Ok(match (self, for_user) {
            (Self::ClaudeCode, false) => ".mcp.json".into(),
            (Self::ClaudeCode, true) => folders.home_dir().join(".claude.json"),
            (Self::ClaudeDesktop, _) => settings.join("Claude/claude_desktop_config.json"),
            (Self::Cursor, false) => ".cursor/mcp.json".into(),
            (Self::Cursor, true) => folders.home_dir().join(".cursor/mcp.json"),
            (Self::VsCode, false) => ".vscode/mcp.json".into(),
            (Self::VsCode, true) => settings.join("Code/User/mcp.json"),
        })
    }
}

impl Step {
    fn words(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Wrapped => "put behind the gate",
            Self::Governed => "behind the gate already",
            Self::Excepted => "NOT governed, as asked",
            Self::Ungoverned => "NOT governed. For one with a URL, first: recant mcp remote add NAME URL",
        }
    }
}

/// Whole or not at all, through a link, and with the same permissions: such files hold tokens.
fn replace(file: &Path, text: &str, before: Option<&str>) -> io::Result<()> {
    let target = if before.is_some() { fs::canonicalize(file)? } else { std::path::absolute(file)? };
    let put = |path: &Path, text: &str| {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if before.is_some() {
            draft.as_file().set_permissions(fs::metadata(&target)?.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    if let Some(before) = before {
        put(&std::path::absolute(file)?.with_added_extension("before-recant"), before)?;
    }
    put(&target, text)
}
