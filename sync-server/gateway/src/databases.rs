//! Which of the server's databases a pass may enter, and which it may remove.

use std::collections::HashSet;
use std::sync::Mutex;

use recant_connect::explain;
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::Problem;

use crate::effect::Effect;
use crate::lock;
use crate::protocol::message::{Fatal, Refusal};

/// Where tools connect in order to create and drop other databases.
const MAINTENANCE: &str = "postgres";

#[derive(Clone, Copy)]
pub enum Place {
    Watched,
    Scratch,
    Maintenance,
}

pub struct Databases {
    pub watched: ConnInfo,
    /// Those that the pass created and has not dropped.
    scratch: Mutex<HashSet<String>>,
}

impl Databases {
    pub fn new(watched: ConnInfo, scratch: Vec<String>) -> Self {
        Self { watched, scratch: Mutex::new(scratch.into_iter().collect()) }
    }

    /// The login for the database of exactly that name.
    pub fn enter(&self, name: &str) -> Result<ConnInfo, Fatal> {
        let watched = &self.watched.database;
        if name == watched || name == MAINTENANCE || self.is_scratch(name) {
            return Ok(ConnInfo { database: name.to_owned(), ..self.watched.clone() });
        }
        // The code is Postgres's for a missing database, on which tools go on to create it.
        Err(Fatal::new(
            "3D000",
            format!("database \"{name}\" does not exist in this Recant session, which is for \"{watched}\""),
            "A session reaches its own database and those that it creates.",
        ))
    }

    /// For a database that has been entered.
    pub fn place(&self, unwatched: Option<&str>) -> Place {
        match unwatched {
            None => Place::Watched,
            Some(MAINTENANCE) => Place::Maintenance,
            Some(_) => Place::Scratch,
        }
    }

    /// Whether `name` may be dropped or renamed.
    pub async fn check_removal(&self, name: &str) -> Result<(), Refusal> {
        if name == self.watched.database {
            return Err(Refusal::new(
                "42501",
                format!("Recant does not let a session drop or rename \"{name}\", the database it watches"),
                "No undo could bring it back. To start afresh, drop and create its schemas instead.",
            ));
        }
        // Tools begin with DROP DATABASE IF EXISTS, so a name that leads nowhere is Postgres's to answer.
        if self.is_scratch(name) || !self.may_exist(name).await? {
            return Ok(());
        }
        Err(Refusal::new(
            "42501",
            format!("Recant does not let a session drop or rename \"{name}\", which it did not create"),
            "No undo could bring it back. Use another name, or ask a person to remove it.",
        ))
    }

    /// Follows what a call did, and leaves out of `effects` what only altered a scratch database.
    pub fn follow(&self, effects: &mut Vec<Effect>) {
        let mut scratch = lock(&self.scratch);
        effects.retain(|effect| {
            match effect {
                // A rename can be rolled back, so the old name stays the session's as well.
                Effect::CreatedDatabase(name) | Effect::RenamedDatabase { to: name, .. } => {
                    scratch.insert(name.clone());
                }
                Effect::DroppedDatabase(name) => drop(scratch.remove(name)),
                Effect::AlteredDatabase { name, .. } => return !scratch.contains(name),
                Effect::ServerCommand { .. } | Effect::Notified | Effect::Refreshed(_) => {}
            }
            true
        });
    }

    fn is_scratch(&self, name: &str) -> bool {
        lock(&self.scratch).contains(name)
    }

    async fn may_exist(&self, name: &str) -> Result<bool, Problem> {
        // In a client encoding other than UTF-8, the name that Postgres reads is not this one.
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(true);
        }
        let client =
            recant_connect::client(&self.watched, "recant", &[("search_path", "pg_catalog")]).await?;
        let found = client.query_opt("SELECT FROM pg_database WHERE datname = $1", &[&name]).await;
        Ok(found.map_err(|error| explain(&error))?.is_some())
    }
}
