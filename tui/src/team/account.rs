//! `recant whoami` and `recant logout`.

use std::fmt;

use recant_shared::api::{Identity, Me};
use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use recant_shared::team::Standing;
use serde::Serialize;

use crate::context::Context;
use crate::home::Home;
use crate::remote::Remote;
use crate::sign_ins::Server;
use crate::watched_tree;

#[derive(clap::Args)]
pub struct LogoutArgs {
    /// End your sign-ins on every other machine too
    #[arg(long)]
    everywhere: bool,
    /// Only forget the secret here: for a server that is gone
    #[arg(long, conflicts_with = "everywhere")]
    forget: bool,
}

#[derive(Serialize)]
pub struct Account {
    server: String,
    certificate: Option<Digest>,
    #[serde(flatten)]
    identity: Identity,
    #[serde(flatten)]
    me: Me,
}

impl Account {
    pub fn of(home: &Home) -> Result<Self, Problem> {
        let remote = Remote::signed_in(home)?;
        let Server { url, certificate } = remote.server();
        Ok(Self { server: url, certificate, identity: remote.identity()?, me: remote.me()? })
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let standing = match self.me.standing {
            Standing::Person { role } => role.to_string(),
            Standing::AdminKey => "an admin key".to_owned(),
            Standing::AgentKey { scope, .. } => format!("an agent's key, {scope}"),
        };
        writeln!(f, "Signed in as  {} ({standing})", self.identity.name)?;
        writeln!(f, "Organisation  {} ({})", self.me.org_name, self.identity.org)?;
        writeln!(f, "Server        {}", self.server)?;
        self.certificate.iter().try_for_each(|certificate| writeln!(f, "Fingerprint   {certificate}"))?;
        writeln!(f, "Log key       {}", self.identity.log_key)
    }
}

pub fn whoami(context: &Context) -> Result<(), Problem> {
    let account = Account::of(&context.home)?;
    context.console.print(&account, &account)
}

pub fn logout(context: &Context, args: &LogoutArgs) -> Result<(), Problem> {
    watched_tree::refuse_inside()?;
    let sign_in = context.home.signed_in()?;
    if sign_in.is_local {
        return Err(Problem::new(Code::Usage, "The local server's owner cannot sign out.")
            .hint("To stop it: recant down"));
    }
    let ended = if args.forget { 0 } else { end_on_the_server(context, args.everywhere)? };
    context.home.change_sign_ins(|all| {
        all.orgs.retain(|known| known.org != sign_in.org);
        // Commands must not fall through to another organisation unasked.
        all.current.take_if(|org| *org == sign_in.org);
    })?;
    let text = format!("Signed out of {}. This machine keeps its copy of the log.", sign_in.org_name);
    context.console.print(&serde_json::json!({ "org": sign_in.org, "ended": ended }), text)
}

/// Gives how many sign-ins were ended.
fn end_on_the_server(context: &Context, everywhere: bool) -> Result<usize, Problem> {
    let remote = context.remote()?;
    let me = match remote.me() {
        Ok(me) => me,
        Err(problem) if problem.code == Code::Unauthenticated && !everywhere => return Ok(0),
        Err(problem) => {
            return Err(problem.hint("To forget the secret here all the same: recant logout --forget"));
        }
    };
    if !matches!(me.standing, Standing::Person { .. }) && !everywhere {
        context.console.note("The key still works elsewhere. To end it: recant key revoke NAME");
        return Ok(0);
    }
    if me.ssh_keys.is_empty() {
        context
            .console
            .confirm("You have no SSH key here, so signing in again takes a new code. Sign out?")?;
    }
    remote.sign_out(me.credential, everywhere).map(|ended| ended.len())
}
