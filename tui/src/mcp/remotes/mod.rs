//! `recant mcp remote`: MCP servers that are reached over HTTP.

mod login;

use recant_shared::api::{RemoteInfo, RemoteServer, server_name};
use recant_shared::problem::Problem;
use recant_shared::text::Shown;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a server, or replace the one of that name
    Add(AddArgs),
    /// Sign in to a server with OAuth; its tokens go in the vault
    Login(login::Args),
    /// List the servers
    List,
    /// Remove a server and its OAuth tokens; its pins stay
    Remove {
        #[arg(value_parser = server_name)]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The name under which rules, pins and the log know it
    #[arg(value_parser = server_name)]
    name: String,
    /// Its streamable HTTP endpoint
    url: String,
    /// Send this secret of the vault's as a bearer token
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// Send the secret in this header instead
    #[arg(long, value_name = "NAME", requires = "secret")]
    header: Option<String>,
    /// It has a private or loopback address
    #[arg(long)]
    private: bool,
    /// Hide a new tool too, until a person accepts it
    #[arg(long)]
    strict: bool,
    /// Judge its sampling and elicitation like calls, instead of refusing them
    #[arg(long)]
    allow_server_requests: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, context.remote()?);
        match self {
            Self::Add(AddArgs { name, url, secret, header, private, strict, allow_server_requests }) => {
                if remote.remote_servers()?.iter().any(|known| known.server.name.eq_ignore_ascii_case(&name))
                {
                    console.confirm(&format!("There is a remote server named {name}. Replace it?"))?;
                }
                let server =
                    RemoteServer { name, url, secret, header, private, strict, allow_server_requests };
                let added = remote.add_remote_server(&server)?;
                let name = &added.server.name;
                let mut text = format!(
                    "Added {name}. An MCP client reaches it in either way:\n  recant mcp connect {name}\n  \
                     {}/v1/mcp/remotes/{name}/mcp, with an agent's key",
                    remote.url()
                );
                if added.server.secret.is_none() && added.issuer.is_none() {
                    text += &format!("\nIf it wants a sign-in: recant mcp remote login {name}");
                }
                console.print(&added, text)
            }
            Self::Login(args) => login::run(console, &remote, args),
            Self::List => {
                let servers = remote.remote_servers()?;
                console.print(&servers, list(&servers))
            }
            Self::Remove { name } => {
                console.confirm(&format!("Remove {name}, and forget any sign-in to it?"))?;
                remote.remove_remote_server(&name)?;
                console.print(&serde_json::json!({"name": name}), format!("Removed {name}."))
            }
        }
    }
}

fn list(servers: &[RemoteInfo]) -> String {
    let Some(width) = servers.iter().map(|info| info.server.name.len()).max() else {
        return "There are no remote servers. Add one: recant mcp remote add NAME URL".to_owned();
    };
    let line = |RemoteInfo { server, issuer }: &RemoteInfo| {
        let credential = match (&server.secret, issuer) {
            (Some(secret), _) => format!("with the secret {secret}"),
            (None, Some(issuer)) => format!("signed in at {}", Shown::line(issuer)),
            (None, None) => "no credential".to_owned(),
        };
        let strict = if server.strict { ", strict" } else { "" };
        let asks = if server.allow_server_requests { ", may make requests" } else { "" };
        format!("{:width$}  {}\n{:width$}  {credential}{strict}{asks}\n", server.name, server.url, "")
    };
    servers.iter().map(line).collect()
}
