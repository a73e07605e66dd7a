//! `recant org`.

use recant_shared::id::OrgId;
use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use super::{login, pick, table};
use crate::context::Context;
use crate::sign_ins::SignIn;
use crate::watched_tree;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make another organisation on this server, with you as its owner
    Create { name: String },
    /// List the organisations that this machine is signed in to
    List,
    /// Switch to another of them
    Use {
        /// Its name, or the start of its id
        name: String,
    },
}

#[derive(Serialize)]
struct Listed {
    id: OrgId,
    name: String,
    server: String,
    in_use: bool,
}

impl Listed {
    fn of(sign_in: SignIn, current: Option<OrgId>) -> Self {
        let SignIn { org, org_name, server, .. } = sign_in;
        Self { id: org, name: org_name, server: server.url, in_use: current == Some(org) }
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (home, console, all) = (&context.home, context.console, context.home.sign_ins()?);
        match self {
            Self::Create { name } => {
                let SignIn { server, is_local, .. } = home.signed_in()?;
                if all.orgs.iter().any(|known| known.org_name == name && known.server.url == server.url) {
                    return Err(Problem::new(
                        Code::AlreadyExists,
                        format!("You have an organisation named {name} already."),
                    )
                    .hint("Choose another name."));
                }
                let created = context.remote()?.create_org(name.clone())?;
                let id = login::keep(home, &server, &created.secret, is_local)?;
                let text = format!("Made {name}. To work in it: recant org use {}", id.short());
                console.print(&Listed { id, name, server: server.url, in_use: false }, text)
            }
            Self::List => {
                let mut listed: Vec<_> =
                    all.orgs.into_iter().map(|known| Listed::of(known, all.current)).collect();
                listed.sort_by(|a, b| a.name.cmp(&b.name));
                let row = |org: &Listed| {
                    [
                        if org.in_use { "*" } else { "" }.to_owned(),
                        org.name.clone(),
                        org.id.short(),
                        org.server.clone(),
                    ]
                };
                console.print(&listed, table(["", "name", "id", "server"], listed.iter().map(row)))
            }
            Self::Use { name } => {
                watched_tree::refuse_inside()?;
                let chosen = pick(
                    all.orgs,
                    &name,
                    |known| (&known.org_name, known.org.to_string()),
                    "recant org list",
                )?;
                let (current, text) = (Some(chosen.org), format!("Now using {}.", chosen.org_name));
                home.change_sign_ins(|all| all.current = current)?;
                console.print(&Listed::of(chosen, current), text)
            }
        }
    }
}
