//! The local SQLite store: the verified log, tables derived from it, the outbox and a chunk cache.
//! Several processes may use it at once.

mod books;
mod bypasses;
mod cache;
mod candidates;
mod columns;
mod derive;
mod error;
mod expiry;
mod findings;
mod listing;
mod log;
mod mishaps;
mod outbox;
mod reviews;
mod rulings;
mod suggestions;
mod summary;
mod tools;
mod transactions;

use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

pub use bypasses::Bypass;
pub use cache::{Cached, Fetched};
pub use error::{Error, Result};
pub use findings::Found;
pub use listing::Counts;
pub use log::Status;
pub use reviews::{Review, Reviews, Standing};
pub use rulings::{Objection, Objections};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
pub use suggestions::{Offered, Refusal};
pub use summary::{State, Summary, Undone};
pub use tools::ToolEntry;
pub use transactions::{Member, StatementRef};

use crate::home::{Home, io_problem};

/// Never edit one that has been released; add another.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("migrations/01-first.sql")),
    M::up(include_str!("migrations/02-books.sql")),
    M::up(include_str!("migrations/03-listing.sql")),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Store {
    db: Connection,
    cache: cache::Cache,
}

impl Store {
    pub fn path(home: &Home) -> PathBuf {
        home.path()
            .join(home.current_org().map_or("store.sqlite".to_owned(), |org| format!("store-{org}.sqlite")))
    }

    pub fn open(home: &Home) -> Result<Self> {
        home.create()?;
        let _opening = prepare_files(home)
            .map_err(|error| io_problem(&format!("open {}", Self::path(home).display()), &error))?;
        let mut db = Connection::open(Self::path(home))?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(128);
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        // Expired rows must not linger in free pages, beside the key that opens them.
        db.execute_batch("PRAGMA secure_delete = ON")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut db)?;
        let store = Self { db, cache: cache::Cache::open(home)? };
        store.renew_if_outdated()?;
        if !store.unsettled()?.is_empty() {
            store.write(|| Ok(()))?;
        }
        Ok(store)
    }

    /// Runs several reads against one moment's contents.
    pub fn snapshot<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _transaction = self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose()?;
        read()
    }

    /// Takes the write lock first, so that what `change` reads still holds when it commits.
    fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let value = change()?;
        self.settle_attention()?;
        transaction.commit()?;
        Ok(value)
    }
}

/// Makes the store private before SQLite would make it readable, and gives a lock that keeps two
/// processes from migrating it, or making its key, at once.
fn prepare_files(home: &Home) -> std::io::Result<File> {
    let mut private = OpenOptions::new();
    private.write(true).mode(0o600);
    let lock = private.clone().create(true).open(home.path().join("store.lock"))?;
    lock.lock()?;
    // An existing store must not be opened here: closing it would drop this process's SQLite locks.
    match private.create_new(true).open(Store::path(home)) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(lock),
    }
}
