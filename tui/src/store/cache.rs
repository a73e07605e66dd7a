//! Chunks, encrypted under a key in the home folder. Losing the key only means fetching again.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use age::pq;
use age::secrecy::ExposeSecret;
use jiff::Timestamp;
use recant_shared::chunk::Chunk;
use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use rusqlite::params;

use super::columns::Columns;
use super::{Result, Store};
use crate::home::Home;

const KEY_FILE: &str = "cache.key";

/// What the store has of something made of chunks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cached<T> {
    Here(T),
    /// This chunk has to be fetched first.
    Missing(Digest),
    Expired,
}

/// The server's answer for one chunk.
pub enum Fetched {
    Packed(Vec<u8>),
    Expired,
    /// The server should have it, and does not.
    Lost,
}

pub(super) struct Cache {
    identity: pq::Identity,
    recipient: OnceCell<pq::Recipient>,
    /// The bundle last decrypted. Neighbouring chunks are usually read together.
    open_bundle: RefCell<Option<(i64, Rc<Vec<u8>>)>>,
}

impl Cache {
    pub fn open(home: &Home) -> Result<Self> {
        let held = home.read(KEY_FILE)?.and_then(|bytes| String::from_utf8(bytes).ok()?.trim().parse().ok());
        let identity = match held {
            Some(identity) => identity,
            None => {
                let identity = pq::Identity::generate();
                home.write_private(KEY_FILE, identity.to_string().expose_secret().as_bytes())?;
                identity
            }
        };
        Ok(Self { identity, recipient: OnceCell::new(), open_bundle: RefCell::default() })
    }

    pub fn key_id(&self) -> Digest {
        Digest::of(self.identity.to_string().expose_secret().as_bytes())
    }

    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>> {
        age::encrypt(self.recipient.get_or_init(|| self.identity.to_public()), plain).map_err(|error| {
            Problem::new(Code::Failed, format!("Rows could not be encrypted: {error}.")).into()
        })
    }
}

impl<T> Cached<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Cached<U> {
        match self {
            Self::Here(value) => Cached::Here(convert(value)),
            Self::Missing(digest) => Cached::Missing(digest),
            Self::Expired => Cached::Expired,
        }
    }
}

impl Store {
    /// The next chunks to fetch, oldest first: those of agents, or those of other writers.
    pub fn wanted(&self, agents: bool, limit: u32) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM wanted WHERE agents = ? ORDER BY serial LIMIT ?";
        self.all(sql, params![agents, limit], |row| row.get(0).map(Digest))
    }

    /// Keeps chunks as one bundle, since post-quantum encryption costs more than a small chunk.
    pub fn keep(&self, chunks: &[(Digest, Fetched)], now: Timestamp) -> Result<()> {
        let packed = chunks.iter().filter_map(|(_, fetched)| match fetched {
            Fetched::Packed(bytes) => Some(bytes.as_slice()),
            Fetched::Expired | Fetched::Lost => None,
        });
        let sealed = self.cache.seal(&packed.collect::<Vec<_>>().concat())?;
        self.write(|| {
            self.execute(
                "INSERT INTO bundles (fetched_at, sealed) VALUES (?, ?)",
                params![now.as_second(), sealed],
            )?;
            let (bundle, mut start) = (self.db.last_insert_rowid(), 0);
            for (digest, fetched) in chunks {
                self.execute("DELETE FROM wanted WHERE digest = ?", [digest.0])?;
                let (bundle, length) = match fetched {
                    Fetched::Packed(bytes) => (Some(bundle), bytes.len() as i64),
                    Fetched::Expired => (None, 0),
                    Fetched::Lost => continue,
                };
                self.execute(
                    "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)",
                    params![digest.0, bundle, start, length],
                )?;
                start += length;
            }
            Ok(())
        })
    }

    /// Marks chunks as expired, and blanks them in the bundles that they share with others.
    pub(super) fn erase(&self, digests: &[Digest]) -> Result<()> {
        let mut by_bundle: BTreeMap<i64, Vec<Range<usize>>> = BTreeMap::new();
        for &digest in digests {
            if let Some((Some(bundle), range)) = self.place(digest)? {
                by_bundle.entry(bundle).or_default().push(range);
            }
            self.execute("DELETE FROM wanted WHERE digest = ?", [digest.0])?;
            self.execute("INSERT OR REPLACE INTO chunks VALUES (?, NULL, 0, 0)", [digest.0])?;
        }
        for (id, ranges) in by_bundle {
            self.execute(
                "DELETE FROM bundles WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM chunks WHERE bundle = ?1)",
                [id],
            )?;
            self.cache.open_bundle.take();
            let Some(mut plain) = self.bundle(id)?.map(Rc::unwrap_or_clone) else { continue };
            for range in ranges {
                plain.get_mut(range).unwrap_or_default().fill(0);
            }
            self.execute(
                "UPDATE bundles SET sealed = ? WHERE id = ?",
                params![self.cache.seal(&plain)?, id],
            )?;
        }
        self.cache.open_bundle.take();
        Ok(())
    }

    /// A chunk's bundle, unless it has expired, and its bytes there.
    fn place(&self, digest: Digest) -> Result<Option<(Option<i64>, Range<usize>)>> {
        let sql = "SELECT bundle, start, start + length FROM chunks WHERE digest = ?";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.number(1)? as usize..row.number(2)? as usize));
        Ok(self.all(sql, [digest.0], read)?.pop())
    }

    pub fn chunk<T: Chunk>(&self, digest: Digest) -> Result<Cached<T>> {
        let (bundle, range) = match self.place(digest)? {
            None => return Ok(Cached::Missing(digest)),
            Some((None, _)) => return Ok(Cached::Expired),
            Some((Some(bundle), range)) => (self.bundle(bundle)?, range),
        };
        match bundle.as_ref().and_then(|bundle| bundle.get(range)) {
            Some(packed) => Ok(Cached::Here(T::unpack(digest, packed)?)),
            None => Ok(Cached::Missing(digest)),
        }
    }

    /// Nothing if it is gone or cannot be decrypted.
    fn bundle(&self, id: i64) -> Result<Option<Rc<Vec<u8>>>> {
        let mut open = self.cache.open_bundle.borrow_mut();
        if open.as_ref().is_none_or(|(held, _)| *held != id) {
            let sealed: Vec<Vec<u8>> =
                self.all("SELECT sealed FROM bundles WHERE id = ?", [id], |row| row.get(0))?;
            let plain = sealed.first().and_then(|sealed| age::decrypt(&self.cache.identity, sealed).ok());
            *open = plain.map(|plain| (id, Rc::new(plain)));
        }
        Ok(open.as_ref().map(|(_, plain)| plain.clone()))
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    fn store_holding(folder: &tempfile::TempDir, chunks: &[&str]) -> Store {
        let store = Store::open(&Home::at(folder.path().into())).unwrap();
        let fetched = |text: &&str| (Digest::of(text.as_bytes()), Fetched::Packed(text.as_bytes().into()));
        store.keep(&chunks.iter().map(fetched).collect::<Vec<_>>(), Timestamp::UNIX_EPOCH).unwrap();
        store
    }

    #[test]
    fn an_expired_chunk_is_blanked_in_the_bundle_that_it_shares() {
        let folder = tempfile::tempdir().unwrap();
        let store = store_holding(&folder, &["old", "new"]);
        store.erase(&[Digest::of(b"old")]).unwrap();
        assert_eq!(*store.bundle(1).unwrap().unwrap(), b"\0\0\0new");
        store.erase(&[Digest::of(b"new")]).unwrap();
        assert_eq!(store.bundle(1).unwrap(), None);
    }

    #[test]
    fn offline_a_chunk_is_kept_no_longer_than_the_retention() {
        let folder = tempfile::tempdir().unwrap();
        let store = store_holding(&folder, &["rows"]);
        let is_kept_after = |hours| {
            store.drop_old_chunks(Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours)).unwrap();
            store.place(Digest::of(b"rows")).unwrap().is_some()
        };
        assert!(is_kept_after(29 * 24));
        store.execute("INSERT INTO settings VALUES (0, 7200)", []).unwrap();
        assert!(is_kept_after(1) && !is_kept_after(3));
    }
}
