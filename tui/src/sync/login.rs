//! Signing in: proves the key, and pins the log that this home will follow.

use std::io::{self, BufRead, IsTerminal, Read};

use recant_shared::api::Identity;
use recant_shared::problem::{Code, Problem};
use rustix::termios::{self, LocalModes, OptionalActions};
use serde::Serialize;

use crate::context::Context;
use crate::home::{Home, SignIn, io_problem};
use crate::remote::Remote;
use crate::store::Store;

const MAX_KEY_BYTES: u64 = 4096;
const ASK_FOR_A_KEY: &str = "Have the server's owner run: recant key create NAME --scope admin@1\n\
    Then give its secret on stdin, or in RECANT_KEY.";

#[derive(clap::Args)]
pub struct LoginArgs {
    /// Such as https://recant.example.com
    url: String,
}

/// A server may move, but one home follows one log: another organisation or key is refused.
pub fn sign_in(home: &Home, url: &str, secret: &str) -> Result<Identity, Problem> {
    let remote = Remote::new(url, secret)?;
    let identity = remote.identity()?;
    Store::open(home)?.pin(&identity)?;
    home.save_sign_in(&SignIn { url: remote.url().to_owned(), secret: secret.to_owned() })?;
    Ok(identity)
}

pub fn login(context: &Context, args: &LoginArgs) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct SignedIn<'a> {
        server: &'a str,
        #[serde(flatten)]
        identity: &'a Identity,
    }

    let secret = match std::env::var("RECANT_KEY") {
        Ok(secret) if !secret.is_empty() => secret,
        _ => read_key(context).map_err(|error| io_problem("read the key", &error))?,
    };
    let secret = secret.trim_start_matches('\u{feff}').trim();
    if secret.is_empty() {
        return Err(Problem::new(Code::Usage, "No key was given.").hint(ASK_FOR_A_KEY));
    }
    let remote = Remote::new(&args.url, secret)?;
    if remote.is_exposed() {
        context.console.warn("Over http, the key and row values cross the network unencrypted.");
    }
    let server = remote.url();
    let identity = &sign_in(&context.home, server, secret).map_err(|problem| match problem.code {
        Code::Unauthenticated => {
            Problem::new(problem.code, format!("{server} does not know this key.")).hint(ASK_FOR_A_KEY)
        }
        _ => problem,
    })?;
    let text =
        format!("Signed in to {server} as {}.\nPinned its log key: {}", identity.name, identity.log_key);
    context.console.print(&SignedIn { server, identity }, text)
}

fn read_key(context: &Context) -> io::Result<String> {
    let (stdin, mut key) = (io::stdin(), String::new());
    if !stdin.is_terminal() {
        return stdin.lock().take(MAX_KEY_BYTES).read_line(&mut key).map(|_| key);
    }
    let echoing = termios::tcgetattr(&stdin)?;
    let mut silent = echoing.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(&stdin, OptionalActions::Flush, &silent)?;
    context.console.note("Paste the key, then press Enter. It is not shown.");
    let read = stdin.read_line(&mut key);
    termios::tcsetattr(&stdin, OptionalActions::Now, &echoing)?;
    read.map(|_| key)
}
