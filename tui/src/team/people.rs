//! `recant people`.

use recant_shared::api::{CreatedInvitation, Invitation, KeyState, NewInvitation, Person};
use recant_shared::problem::{Code, Problem};
use recant_shared::team::{Role, SignInCode};

use super::{local_time, pick, table};
use crate::console::Console;
use crate::context::Context;
use crate::dates::seconds;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the people and their roles
    List,
    /// Make a one-time code with which a person joins
    Invite {
        /// The name that the log records for them
        name: String,
        /// viewer, reviewer, admin or owner
        #[arg(long, default_value = "reviewer")]
        role: Role,
        /// How long the code lasts [default: 3d]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires: Option<u64>,
    },
    /// Make a one-time code that signs you in on another machine; an owner may name someone else
    Code { name: Option<String> },
    /// List the codes that can still be used
    Invitations,
    /// Make a person's unused codes void
    Uninvite { name: String },
    /// Give a person another role
    Role {
        name: String,
        /// viewer, reviewer, admin or owner
        role: Role,
    },
    /// End a person's sign-ins, keys and open sessions
    Remove { name: String },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, &context.remote()?);
        let named = |name: &str| {
            pick(remote.people()?, name, |one| (&one.name, one.id.to_string()), "recant people list")
        };
        match self {
            Self::List => {
                let people = remote.people()?;
                let row = |one: &Person| [one.name.clone(), one.role.to_string(), one.ssh_keys.to_string()];
                console.print(&people, table(["name", "role", "SSH keys"], people.iter().map(row)))
            }
            Self::Invite { name, role, expires } => hand_over(
                console,
                remote,
                remote.invite(&NewInvitation { name, role, lifetime_seconds: expires })?,
            ),
            Self::Code { name } => {
                let person = match name {
                    Some(name) => named(&name)?.id,
                    None => remote.me()?.person,
                };
                hand_over(console, remote, remote.sign_in_code(person)?)
            }
            Self::Invitations => {
                let open = remote.invitations()?;
                let row =
                    |one: &Invitation| [one.name.clone(), one.role.to_string(), local_time(one.expires_at)];
                console.print(&open, table(["name", "role", "expires"], open.iter().map(row)))
            }
            Self::Uninvite { name } => {
                let theirs = remote.invitations()?.into_iter().filter(|one| one.name == name);
                let cancelled =
                    theirs.map(|one| remote.cancel_invitation(one.id)).collect::<Result<Vec<_>, _>>()?;
                if cancelled.is_empty() {
                    return Err(Problem::new(Code::NotFound, "No code is open under that name.")
                        .hint("See: recant people invitations"));
                }
                console.print(&cancelled, format!("No code for {name} works now."))
            }
            Self::Role { name, role } => {
                let person = named(&name)?;
                if role < Role::Admin && warn_of_keys(console, remote, &person)? {
                    console.confirm(&format!("Make {} a {role}?", person.name))?;
                }
                console.print(
                    &remote.change_role(person.id, role)?,
                    format!("{} now has the role {role}.", person.name),
                )
            }
            Self::Remove { name } => {
                let person = named(&name)?;
                warn_of_keys(console, remote, &person)?;
                console.confirm(&format!("Remove {}, and end their open sessions?", person.name))?;
                console.print(&remote.remove_person(person.id)?, format!("Removed {}.", person.name))
            }
        }
    }
}

fn hand_over(console: Console, remote: &Remote, mut created: CreatedInvitation) -> Result<(), Problem> {
    created.code = SignInCode { secret: created.code, certificate: remote.server().certificate }.to_string();
    let Invitation { name, role, expires_at, .. } = &created.invitation;
    console.note(format!(
        "This signs {name} in as {role}, once, until {}. With --ssh-key, it also registers their SSH key.",
        local_time(*expires_at)
    ));
    console.print(&created, format!("recant login {} --code {}", remote.url(), created.code))
}

/// Says whether there are keys that would be revoked.
fn warn_of_keys(console: Console, remote: &Remote, person: &Person) -> Result<bool, Problem> {
    let theirs =
        remote.keys()?.into_iter().filter(|key| key.maker == person.id && key.state == KeyState::Active);
    let names: Vec<_> = theirs.map(|key| key.name).collect();
    if !names.is_empty() {
        console.warn(format!(
            "The keys that {} made will be revoked: {}.\nTo take one over first: recant key rotate NAME",
            person.name,
            names.join(", ")
        ));
    }
    Ok(!names.is_empty())
}
