//! `recant login`: gets a secret, and pins the certificate and the log that this home will follow.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::{Path, PathBuf};

use recant_shared::api::{NewSignIn, SignedIn};
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::{Code, Problem};
use recant_shared::team::{Claim, SignInCode};

use super::account::Account;
use crate::context::Context;
use crate::home::{Home, io_problem};
use crate::remote::Remote;
use crate::sign_ins::{Server, SignIn};
use crate::store::Store;
use crate::{ssh, watched_tree};

const MAX_KEY_BYTES: u64 = 4096;
const WAYS_IN: &str = "Ask an admin for a code (`recant people invite NAME`), or use --ssh-key.";

#[derive(clap::Args)]
pub struct Args {
    /// Such as https://recant.example.com
    url: String,
    /// The one-time code that you were given
    #[arg(long)]
    code: Option<String>,
    /// Sign in with this SSH key; with --code, register it [default: the usual one in ~/.ssh]
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<Option<PathBuf>>,
    /// Trust only the certificate with this SHA-256, as `recant whoami` shows it
    #[arg(long, value_name = "HEX", value_parser = fingerprint)]
    fingerprint: Option<Digest>,
}

pub fn run(context: &Context, args: Args) -> Result<(), Problem> {
    watched_tree::refuse_inside()?;
    let home = &context.home;
    let ssh_key = args.ssh_key.map(|given| ssh::key_file(given.as_deref(), None)).transpose()?;
    let (code, secret) = match args.code {
        Some(code) => (Some(code.trim().parse::<SignInCode>()?), None),
        None if ssh_key.is_some() => (None, None),
        None => match read_secret(context)? {
            code if code.starts_with(SignInCode::PREFIX) => (Some(code.parse()?), None),
            secret => (None, Some(secret)),
        },
    };
    let url = Remote::at(&Server::plain(&args.url))?.url().to_owned();
    let earlier = home.sign_ins().unwrap_or_default().orgs.into_iter().find(|known| known.server.url == url);
    let pinned = earlier.and_then(|known| known.server.certificate);
    let carried = code.as_ref().and_then(|code| code.certificate);
    // Only the flag replaces a pin: a code is no proof of who sent it.
    let remote = Remote::at(&Server { url, certificate: args.fingerprint.or(pinned).or(carried) })?;

    let unknown = match (&code, &secret) {
        (Some(_), _) => "That code is wrong, used or expired.",
        (_, Some(_)) => "The server does not know this key.",
        _ => "The server does not know this SSH key.",
    };
    let secrets = match secret {
        Some(secret) => Ok(vec![secret]),
        None => trade(home, &remote, code, ssh_key.as_deref()),
    };
    let keep_all = |secrets: Vec<String>| {
        secrets.iter().map(|secret| keep(home, &remote.server(), secret, false)).collect()
    };
    let orgs: Vec<OrgId> = secrets.and_then(keep_all).map_err(|problem| match problem.code {
        Code::Unauthenticated => Problem::new(problem.code, unknown).hint(WAYS_IN),
        _ => problem,
    })?;
    let current = home.current_org().filter(|org| orgs.contains(org)).or(orgs.first().copied());
    home.change_sign_ins(|all| all.current = current)?;
    if orgs.len() > 1 {
        context.console.note(format!("Signed in to {} organisations. See: recant org list", orgs.len()));
    }
    let account = Account::of(&Home::at(home.path().to_owned()))?;
    context.console.print(&account, &account)
}

/// Trades a code or a signature for a secret in each organisation.
fn trade(
    home: &Home,
    remote: &Remote,
    code: Option<SignInCode>,
    ssh_key: Option<&Path>,
) -> Result<Vec<String>, Problem> {
    let claim = if code.is_some() { Claim::AddKey } else { Claim::SignIn };
    let ssh = ssh_key.map(|key| remote.prove(claim, key)).transpose()?;
    let sign_ins = remote.sign_in(&NewSignIn { code: code.map(|code| code.secret), ssh })?;
    let used = sign_ins.first().and_then(|first| first.ssh_key.clone()).zip(ssh_key.map(Path::to_owned));
    home.change_sign_ins(|all| all.ssh_keys.extend(used))?;
    Ok(sign_ins.into_iter().map(|SignedIn { secret, .. }| secret).collect())
}

/// Proves a secret, pins its organisation's log, and saves it. A server may move, but not be replaced.
pub fn keep(home: &Home, server: &Server, secret: &str, is_local: bool) -> Result<OrgId, Problem> {
    let remote = Remote::at(server)?.holding(secret)?;
    let (identity, me) = (remote.identity()?, remote.me()?);
    let org = identity.org;
    let known = home.sign_ins().unwrap_or_default().orgs;
    // A new organisation under a known one's name, which itself is gone.
    let namesake = known.iter().find(|known| known.server.url == server.url && known.org_name == me.org_name);
    let is_gone =
        |namesake: &&SignIn| Remote::of(home, namesake).and_then(|remote| remote.identity()).is_err();
    if let Some(namesake) = namesake.filter(|_| known.iter().all(|known| known.org != org)).filter(is_gone) {
        let message = format!(
            "This is NOT the organisation {} that was pinned here: {} has become {org}.",
            me.org_name, namesake.org
        );
        return Err(Problem::new(Code::VerificationFailed, message).hint(
            "The server was replaced: tell whoever runs it. To go on all the same, set RECANT_HOME to \
             another folder.",
        ));
    }
    Store::open(&home.of(org))?.pin(&identity)?;
    let (org_name, is_agent) = (me.org_name, me.standing.role().is_none());
    let sign_in =
        SignIn { org, org_name, server: remote.server(), secret: secret.to_owned(), is_agent, is_local };
    home.change_sign_ins(|all| {
        all.orgs.retain(|known| known.org != org);
        all.orgs.push(sign_in);
        all.current.get_or_insert(org);
    })?;
    Ok(org)
}

/// For `recant up`. Every organisation on the local server follows it to its new port.
pub fn sign_in_locally(home: &Home, url: &str, secret: &str) -> Result<(), Problem> {
    let server = Server::plain(url);
    home.change_sign_ins(|all| {
        all.orgs.iter_mut().filter(|known| known.is_local).for_each(|known| known.server = server.clone());
    })?;
    keep(home, &server, secret, true).map(drop)
}

/// Also as `openssl x509 -fingerprint -sha256` prints it.
fn fingerprint(text: &str) -> Result<Digest, recant_shared::id::MalformedId> {
    text.replace(':', "").parse()
}

fn read_secret(context: &Context) -> Result<String, Problem> {
    let secret = match std::env::var("RECANT_KEY") {
        Ok(secret) if !secret.is_empty() => secret,
        _ => read_hidden(context).map_err(|error| io_problem("read the key", &error))?,
    };
    match secret.trim_start_matches('\u{feff}').trim() {
        "" => Err(Problem::new(Code::Usage, "No code or key was given.").hint(WAYS_IN)),
        secret => Ok(secret.to_owned()),
    }
}

fn read_hidden(context: &Context) -> io::Result<String> {
    let (stdin, mut key) = (io::stdin(), String::new());
    if !stdin.is_terminal() {
        return stdin.lock().take(MAX_KEY_BYTES).read_line(&mut key).map(|_| key);
    }
    context.console.ask_hidden("Paste the code or the key, then press Enter. It is not shown.")
}
