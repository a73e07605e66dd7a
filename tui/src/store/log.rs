//! The verified log, and the witness that remembers its end.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use jiff::Timestamp;
use recant_shared::api::Identity;
use recant_shared::id::{DeviceId, Digest};
use recant_shared::ledger::{Chain, Doubted, Entry, Event, Flaw, Keyring, Page, Record, Witness};
use recant_shared::problem::{Code, Problem};
use rusqlite::{Connection, params};

use super::books::damaged;
use super::columns::{Columns, Json};
use super::derive::{self, Deriver};
use super::{Result, Store};
use crate::home::io_problem;

const REBUILD_BATCH: i64 = 500;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub entries: u64,
    /// Entries of a kind that only a newer Recant understands.
    pub unknown: u64,
    /// Decisions that the log does not hold yet.
    pub pending: u64,
    /// Decisions that the server will never log.
    pub rejected: u64,
    /// Changes whenever chunks arrive.
    pub newest_bundle: Option<u64>,
    pub synced_at: Option<Timestamp>,
    /// A failed verification. It stays until a sync succeeds.
    pub alarm: Option<Problem>,
    /// What revoked keys signed too late.
    pub doubted: Vec<Doubted>,
}

impl Store {
    /// Follows this identity's log from now on, unless another was pinned before.
    pub fn pin(&self, identity: &Identity) -> Result<()> {
        self.write(|| {
            let witness = self.witness()?.unwrap_or_else(|| Witness::new(identity.org, identity.log_key));
            if (witness.org, witness.keys.first()) != (identity.org, identity.log_key) {
                let message = format!(
                    "This is NOT the log that was pinned here. The server has organisation {} with key {}; \
                     this machine follows organisation {} with key {}.",
                    identity.org,
                    identity.log_key.short(),
                    witness.org,
                    witness.keys.first().short(),
                );
                let hint = "To use a second server, set RECANT_HOME to another folder. If this should be the same \
                            server, it was replaced: tell whoever runs it.";
                return Err(Problem::new(Code::VerificationFailed, message).hint(hint).into());
            }
            self.execute("UPDATE state SET witness = ?, name = ?", params![Json(witness), identity.name])
        })
    }

    pub fn witness(&self) -> Result<Option<Witness>> {
        self.one("SELECT witness FROM state", [], |row| row.maybe_json(0))
    }

    pub fn device(&self) -> Result<DeviceId> {
        self.one("SELECT device FROM state", [], |row| row.get(0).map(DeviceId))
    }

    pub fn status(&self) -> Result<Status> {
        let sql =
            "SELECT (SELECT coalesce(max(position) + 1, 0) FROM entries), (SELECT count(*) FROM unknown),
                          queued - refused, refused,
                          synced_at, alarm, (SELECT max(id) FROM bundles), doubted
                   FROM state, (SELECT count(*) AS queued, count(rejected) AS refused FROM (
                       SELECT rejected FROM outbox UNION ALL SELECT rejected FROM suggestion_outbox))";
        self.one(sql, [], |row| {
            Ok(Status {
                entries: row.number(0)?,
                unknown: row.number(1)?,
                pending: row.number(2)?,
                rejected: row.number(3)?,
                synced_at: row.maybe_json(4)?,
                alarm: row.maybe_json(5)?,
                newest_bundle: row.maybe_number(6)?,
                doubted: row.json(7)?,
            })
        })
    }

    /// Verifies a page that was asked for `from` a position, and stores its entries, what follows
    /// from them and the witness together. Does nothing if another process got there first.
    pub fn take(&self, from: u64, page: &Page) -> Result<()> {
        self.write(|| {
            let Some(mut witness) = self.witness()?.filter(|witness| witness.size() == from) else {
                return Ok(());
            };
            let keys_before = witness.keys.clone();
            let records = witness.accept(page)?;
            let mut deriver = Deriver::new(self);
            for (entry, record) in page.entries.iter().zip(records) {
                let values = params![record.position.cast_signed(), entry.body, Json(&entry.names)];
                self.execute("INSERT INTO entries VALUES (?, ?, ?)", values)?;
                deriver.add(record)?;
            }
            deriver.finish()?;
            if witness.keys != keys_before {
                self.execute("UPDATE state SET doubted = ?", [Json(self.doubted(&witness.keys)?)])?;
            }
            self.execute("UPDATE state SET witness = ?1 WHERE witness <> ?1", [Json(witness)])
        })
    }

    fn doubted(&self, keys: &Keyring) -> Result<Vec<Doubted>> {
        let mut doubted = Vec::new();
        for key in keys.retired().iter().filter(|key| key.revoked_from.is_some()) {
            let sql = "SELECT body -> 'at' FROM entries WHERE position BETWEEN ? AND ? ORDER BY position";
            let times = self.all(sql, [key.first, key.last].map(u64::cast_signed), |row| row.json(0))?;
            doubted.extend(key.doubted(times));
        }
        Ok(doubted)
    }

    pub fn mark_synced(&self, at: Timestamp) -> Result<()> {
        self.execute("UPDATE state SET synced_at = ?, alarm = NULL", [Json(at)])
    }

    pub fn raise_alarm(&self, problem: &Problem) -> Result<()> {
        self.execute("UPDATE state SET alarm = ?", [Json(problem)])
    }

    pub fn is_restore(&self, position: u64) -> Result<bool> {
        Ok(self.records(position, 1)?.iter().any(|record| matches!(record.event, Event::Restored { .. })))
    }

    /// Writes a private copy of the store, in place of any there. It has no chunks, which nothing would expire.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let emptied = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
        emptied.map_err(|error| io_problem(&format!("write {}", path.display()), &error))?;
        self.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
        let forget =
            "PRAGMA secure_delete = ON; DELETE FROM chunks WHERE bundle IS NOT NULL; DELETE FROM bundles";
        Ok(Connection::open(path)?.execute_batch(forget)?)
    }

    /// Forgets every entry from `size` on. The server's log must still extend the rest.
    pub fn cut_back_to(&self, size: u64) -> Result<()> {
        self.write(|| {
            let Some(before) = self.witness()? else { return Ok(()) };
            self.execute("DELETE FROM entries WHERE position >= ?", [size.cast_signed()])?;
            let mut witness = Witness::new(before.org, before.keys.first());
            for from in (0..size).step_by(REBUILD_BATCH as usize) {
                for Entry { body, .. } in self.entries(from, REBUILD_BATCH)? {
                    let record = Record::parse(&body).map_err(|_| Flaw::Unreadable(witness.size()));
                    record.and_then(|record| witness.follow(Chain::leaf(&body), &record)).map_err(damaged)?;
                }
            }
            self.execute(
                "UPDATE state SET witness = ?, doubted = ?",
                params![Json(&witness), Json(self.doubted(&witness.keys)?)],
            )?;
            self.derive_all()
        })
    }

    /// Derives every table afresh from the entries. The outbox and the cache are kept.
    pub fn rebuild(&self) -> Result<()> {
        self.write(|| self.derive_all())
    }

    /// After an upgrade, entries may mean more than they did. After the cache's key was lost, its
    /// chunks are wanted again.
    pub(super) fn renew_if_outdated(&self) -> Result<()> {
        let key = self.cache.key_id();
        let (derivation, held_key) = self.one("SELECT derivation, cache_key FROM state", [], |row| {
            Ok((row.get::<_, Option<u32>>(0)?, row.get::<_, Option<_>>(1)?.map(Digest)))
        })?;
        if (derivation, held_key) == (Some(derive::VERSION), Some(key)) {
            return Ok(());
        }
        self.write(|| {
            if held_key != Some(key) {
                self.execute("DELETE FROM bundles", [])?;
            }
            self.derive_all()?;
            self.execute("UPDATE state SET derivation = ?, cache_key = ?", params![derive::VERSION, key.0])
        })
    }

    fn derive_all(&self) -> Result<()> {
        for table in derive::TABLES {
            self.execute(&format!("DELETE FROM {table}"), [])?;
        }
        for from in (0..self.status()?.entries).step_by(REBUILD_BATCH as usize) {
            let mut deriver = Deriver::new(self);
            self.records(from, REBUILD_BATCH)?.into_iter().try_for_each(|record| deriver.add(record))?;
            deriver.finish()?;
        }
        Ok(())
    }

    pub(super) fn records(&self, from: u64, limit: i64) -> Result<Vec<Record>> {
        let sql = "SELECT body, names FROM entries WHERE position >= ? ORDER BY position LIMIT ?";
        self.all(sql, [from.cast_signed(), limit], |row| {
            let entry = Entry { body: row.get(0)?, names: row.json(1)? };
            entry.open().map_err(|error| rusqlite::types::FromSqlError::other(error).into())
        })
    }
}
