//! Signs with `ssh-keygen`, so that passphrases, `ssh-agent` and hardware keys work as they do for SSH.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use recant_shared::problem::{Code, Problem};
use recant_shared::team::Statement;

use crate::home::io_problem;
use crate::terminal_loan::with_terminal;

const USUAL_KEYS: [&str; 5] = ["id_ed25519_sk", "id_ecdsa_sk", "id_ed25519", "id_ecdsa", "id_rsa"];

/// The file that was given, or else `RECANT_SSH_KEY`, the one remembered, or a usual one in `~/.ssh`.
pub fn key_file(given: Option<&Path>, remembered: Option<&Path>) -> Result<PathBuf, Problem> {
    let usual = || {
        let folder = env::home_dir()?.join(".ssh");
        USUAL_KEYS.iter().map(|name| folder.join(name)).find(|path| path.exists())
    };
    let named = env::var_os("RECANT_SSH_KEY").filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = given.map(Path::to_owned).or(named).or(remembered.map(Path::to_owned)).or_else(usual);
    let path = path.ok_or_else(|| {
        Problem::new(Code::NotFound, "No SSH key was found in ~/.ssh.")
            .hint("Name its file in RECANT_SSH_KEY, or make one: ssh-keygen -t ed25519")
    })?;
    let found = path.metadata().and_then(|_| std::path::absolute(&path));
    found.map_err(|error| io_problem(&format!("read the SSH key {}", path.display()), &error))
}

/// `key` may be a public key whose private half is in `ssh-agent`. `purpose` follows "Signing to".
pub fn sign(key: &Path, statement: &Statement, purpose: &str) -> Result<String, Problem> {
    match with_terminal(|| run_ssh_keygen(key, statement, purpose))
        .unwrap_or(Err(ErrorKind::BrokenPipe.into()))
    {
        Ok(Some(signature)) => Ok(signature),
        Ok(None) => Err(Problem::new(
            Code::Failed,
            format!("ssh-keygen did not sign with {}. Nothing was changed.", key.display()),
        )
        .hint("Check the passphrase, or name another key's file in RECANT_SSH_KEY.")),
        Err(error) => Err(io_problem("run ssh-keygen", &error).hint("It comes with OpenSSH 8.2 or newer.")),
    }
}

fn run_ssh_keygen(key: &Path, statement: &Statement, purpose: &str) -> io::Result<Option<String>> {
    // In a file, because with the text on its stdin it would not ask for a passphrase on the terminal.
    let folder = tempfile::tempdir()?;
    let text = folder.path().join("statement");
    fs::write(&text, &statement.text)?;
    let has_terminal = io::stdin().is_terminal();
    if has_terminal {
        let _only_a_courtesy = writeln!(io::stderr(), "Signing to {purpose}.");
    }
    let status = Command::new("ssh-keygen")
        .args(["-q", "-Y", "sign", "-n", statement.namespace, "-f"])
        .args([key, &text])
        .stdin(if has_terminal { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::null())
        .status()?;
    status.success().then(|| fs::read_to_string(text.with_extension("sig"))).transpose()
}
