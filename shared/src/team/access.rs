//! Roles, scopes, and the one table of what each may do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::DatabaseId;
use crate::problem::{Code, Problem};

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Reviewer,
    Admin,
    Owner,
}

/// What a key is for, and which version of that contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Scope {
    #[serde(rename = "sql.read@1")]
    SqlRead,
    #[serde(rename = "sql.write@1")]
    SqlWrite,
    #[serde(rename = "admin@1")]
    Admin,
}

/// In what capacity a caller acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Standing {
    Person { role: Role },
    AdminKey,
    AgentKey { scope: Scope, database: Option<DatabaseId> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Ask who one is, and about the databases and sessions that one reaches.
    Identify,
    /// Read the log, rows, rules, budgets and the list of people.
    View,
    /// Change what an undo covers, preview it, and deny an approval.
    Review,
    /// Open, cut and stop sessions. An agent's key reaches only its own.
    Watch,
    Approve,
    Undo,
    Stop,
    Resume,
    ChangeRules,
    /// Change budgets, settings and webhooks.
    Configure,
    /// What an admin does that widens nothing: inspect, list and revoke.
    Administer,
    ManageDatabases,
    ManagePeople,
    ManageKeys,
    RotateSigningKeys,
    /// Add and remove one's own SSH keys, and sign in on another machine.
    ManageOwnAccess,
    /// Change the safeguards, make organisations, and let any member back in.
    Own,
}

impl Permission {
    pub fn least_role(self) -> Role {
        match self {
            Self::Identify | Self::View | Self::ManageOwnAccess => Role::Viewer,
            Self::Review | Self::Watch | Self::Approve | Self::Undo | Self::Stop | Self::Resume => {
                Role::Reviewer
            }
            Self::ChangeRules
            | Self::Configure
            | Self::Administer
            | Self::ManageDatabases
            | Self::ManagePeople
            | Self::ManageKeys => Role::Admin,
            Self::RotateSigningKeys | Self::Own => Role::Owner,
        }
    }

    /// Whether it lets through what the gate would stop, or leads to something that does.
    pub fn is_guarded(self) -> bool {
        !matches!(
            self,
            Self::Identify | Self::View | Self::Review | Self::Watch | Self::Stop | Self::Administer
        )
    }
}

impl Standing {
    pub fn role(self) -> Option<Role> {
        match self {
            Self::Person { role } => Some(role),
            Self::AdminKey => Some(Role::Admin),
            Self::AgentKey { .. } => None,
        }
    }

    pub fn reaches(self, database: DatabaseId) -> bool {
        !matches!(self, Self::AgentKey { database: Some(bound), .. } if bound != database)
    }

    pub fn check(self, permission: Permission) -> Result<(), Problem> {
        let needed = permission.least_role();
        // A key could otherwise make itself a person, and so outlive its revocation.
        let makes_people = matches!(permission, Permission::ManagePeople | Permission::ManageOwnAccess);
        match self.role() {
            Some(_) if makes_people && self == Self::AdminKey => {
                Err(Problem::new(Code::Forbidden, "Only a person can do this, not a key.")
                    .hint("Sign in as one: recant login URL"))
            }
            Some(role) if role >= needed => Ok(()),
            Some(role) => Err(Problem::new(
                Code::Forbidden,
                format!("This needs the role {needed}, and yours is {role}."),
            )
            .hint("Ask someone who has that role: recant people list")),
            None if matches!(permission, Permission::Identify | Permission::Watch) => Ok(()),
            None => Err(Self::beyond_an_agent()),
        }
    }

    pub fn beyond_an_agent() -> Problem {
        Problem::new(Code::Forbidden, "An agent's key reaches only its own sessions.")
            .hint("Ask a person to do this.")
    }
}

impl Role {
    const ALL: [Self; 4] = [Self::Viewer, Self::Reviewer, Self::Admin, Self::Owner];
}

impl Scope {
    const ALL: [Self; 3] = [Self::SqlRead, Self::SqlWrite, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Role {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        exactly(text, "role", &Self::ALL)
    }
}

impl FromStr for Scope {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        exactly(text, "scope", &Self::ALL)
    }
}

/// Nothing is trimmed, folded or split, so no near miss can name more than was meant.
fn exactly<T: Copy + fmt::Display>(text: &str, what: &str, all: &[T]) -> Result<T, Problem> {
    all.iter().copied().find(|one| one.to_string() == text).ok_or_else(|| {
        let names: Vec<String> = all.iter().map(T::to_string).collect();
        Problem::new(
            Code::InvalidInput,
            format!("That {what} is unknown. The {what}s are: {}.", names.join(", ")),
        )
    })
}

/// From and for `/v1/safeguards`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Safeguards {
    /// Each guarded request must be signed with an SSH key of the person who answers for it.
    pub ssh_confirmation: bool,
    /// An undo runs only when two people have asked for the same plan.
    pub undo_second_person: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_matches_exactly_as_a_flag_and_in_a_body() {
        let read =
            |text: &str| (text.parse::<Scope>().ok(), serde_json::from_value::<Scope>(text.into()).ok());
        assert_eq!(read("sql.read@1"), (Some(Scope::SqlRead), Some(Scope::SqlRead)));
        let near_misses = [
            "SQL.READ@1",
            "Admin@1",
            " sql.read@1",
            "sql.read@1 ",
            "sql.read@1\n",
            "sql.read @1",
            "sql.read@1 admin@1",
            "sql.read@1,sql.write@1",
            "sql.\u{200b}read@1",
            "\u{feff}admin@1",
            "\u{430}dmin@1",
            "sql.read@2",
            "sql.read@10",
            "sql.read@01",
            "sql.read",
            "sql.*@1",
            "",
        ];
        for text in near_misses {
            assert_eq!(read(text), (None, None), "{text:?}");
        }
    }
}
