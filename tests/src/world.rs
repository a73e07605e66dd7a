use crate::{Database, Postgres, Recant};

/// A Postgres to watch, and a user with a local server.
///
/// Tests never share one: opening a session waits for every open write in the cluster.
pub struct World {
    pub recant: Recant,
    pub postgres: Postgres,
}

impl World {
    pub fn start() -> Self {
        Self::with_settings(&[])
    }

    pub fn with_settings(settings: &[(&str, &str)]) -> Self {
        Self { postgres: Postgres::start(settings), recant: Recant::up() }
    }

    /// Creates a database and adds it to Recant under the same name.
    #[track_caller]
    pub fn add(&self, name: &str, setup: &str) -> Database {
        // Shown only if the test fails, where it tells which of its cases did.
        println!("case: {name}");
        let database = self.postgres.create(name, setup);
        self.recant.add(&database);
        database
    }
}
