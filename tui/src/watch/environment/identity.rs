//! Whether two spellings name the same database.

use std::fmt;
use std::net::IpAddr;

use recant_shared::api::Database;

#[derive(Clone, Debug)]
pub struct Address {
    pub host: String,
    pub port: String,
    pub database: String,
    pub user: String,
}

#[derive(PartialEq)]
enum Server {
    ThisMachine {
        port: String,
    },
    Named {
        host: String,
        port: String,
    },
    /// A project, whichever of its hosts, ports and poolers is used.
    Supabase(String),
}

impl Address {
    /// Missing parts get libpq's defaults, but for the database.
    pub fn new(host: Option<&str>, port: Option<&str>, database: Option<&str>, user: Option<&str>) -> Self {
        Self {
            host: host.unwrap_or("localhost").to_owned(),
            port: port.unwrap_or("5432").to_owned(),
            database: database.unwrap_or_default().to_owned(),
            user: user.unwrap_or_default().to_owned(),
        }
    }

    fn server(&self) -> Server {
        let (host, port) = (self.host.trim_end_matches('.').to_ascii_lowercase(), self.port.clone());
        let direct = host.strip_prefix("db.").and_then(|rest| rest.strip_suffix(".supabase.co"));
        let pooled = self.user.rsplit_once('.').filter(|_| host.ends_with(".pooler.supabase.com"));
        if let Some(project) = direct.or(pooled.map(|(_role, project)| project)) {
            Server::Supabase(project.to_owned())
        } else if host.starts_with('/') || is_this_machine(&host) {
            Server::ThisMachine { port }
        } else if host.ends_with(".neon.tech") {
            Server::Named { host: host.replacen("-pooler.", ".", 1), port }
        } else {
            Server::Named { host, port }
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.host, self.port, self.database)
    }
}

fn is_this_machine(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| {
            address == IpAddr::from([127, 0, 0, 1]) || address == IpAddr::from(1u128.to_be_bytes())
        })
}

/// The watched database, as seen from this machine.
pub struct Watched<'a> {
    pub database: &'a Database,
    /// If Recant's server runs elsewhere, its `localhost` is not ours.
    pub server_is_here: bool,
}

impl Watched<'_> {
    pub fn address(&self) -> Address {
        let Database { host, port, database, role, .. } = self.database;
        Address::new(Some(host), Some(&port.to_string()), Some(database), Some(role))
    }

    pub fn shares_server_with(&self, address: &Address) -> bool {
        let server = self.address().server();
        server == address.server() && (self.server_is_here || !matches!(server, Server::ThisMachine { .. }))
    }

    pub fn is(&self, address: &Address) -> bool {
        self.shares_server_with(address) && address.database == self.database.database
    }

    /// Whether a password for `address` opens the watched database too.
    pub fn shares_login_with(&self, address: &Address) -> bool {
        let roles = [&self.database.role, &self.database.agent_role];
        self.is(address) || (self.shares_server_with(address) && roles.contains(&&address.user))
    }
}
