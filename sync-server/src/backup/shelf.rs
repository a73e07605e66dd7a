//! The folder of backups, what may be in it, and the mark that only a verification leaves.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use recant_shared::id::Digest;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;
use tempfile::TempDir;

use crate::root_key::{RootKey, write_private};

pub const MANIFEST: &str = "manifest.json";
pub const KEYS: &str = "keys.age";
pub const DUMP: &str = "store.age";
const MARK: &str = "verified.json";
const FORMAT: u16 = 1;

/// It becomes a folder's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name(String);

pub struct Shelf(PathBuf);

pub struct Backup {
    name: Name,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u16,
    taken_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Mark {
    at: Timestamp,
    /// By the root key, over the time and every byte of the backup.
    tag: Digest,
}

#[derive(Serialize)]
pub struct Listed {
    name: Name,
    /// Null if it cannot be read.
    taken_at: Option<Timestamp>,
    restorable: bool,
    verified_at: Option<Timestamp>,
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.len() <= 64
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        is_plain
            .then(|| Self(text.to_owned()))
            .ok_or("a name has up to 64 letters, digits, - and _, and begins with a letter or a digit")
    }
}

impl Manifest {
    pub fn new(taken_at: Timestamp) -> Self {
        Self { format: FORMAT, taken_at }
    }
}

impl Shelf {
    pub fn at(root: &Path) -> anyhow::Result<Self> {
        root.canonicalize()
            .map(Self)
            .with_context(|| format!("cannot use {} for backups; it must exist", root.display()))
    }

    /// Private, and no backup until it is [`Self::put`].
    pub fn stage(&self, name: &Name) -> anyhow::Result<TempDir> {
        ensure!(
            fs::symlink_metadata(self.0.join(&name.0)).is_err(),
            "there is a backup named {name} already"
        );
        TempDir::with_prefix_in(".unfinished-", &self.0)
            .with_context(|| format!("cannot write in {}", self.0.display()))
    }

    pub fn put(&self, mut staged: TempDir, name: &Name) -> io::Result<()> {
        File::open(&staged)?.sync_all()?;
        fs::rename(&staged, self.0.join(&name.0))?;
        staged.disable_cleanup(true);
        File::open(&self.0)?.sync_all()
    }

    /// No link may lead out of the root.
    pub fn find(&self, name: &Name) -> anyhow::Result<Backup> {
        let folder = self.0.join(&name.0);
        ensure!(folder.is_dir(), "there is no backup named {name}; see: recant-server backup list");
        for file in [MANIFEST, KEYS, DUMP] {
            let real =
                folder.join(file).canonicalize().with_context(|| format!("backup {name} lacks {file}"))?;
            ensure!(
                real.starts_with(&self.0) && real.is_file(),
                "{name}/{file} is not a file inside {}",
                self.0.display()
            );
        }
        ensure!(folder.canonicalize()?.starts_with(&self.0), "{name} leads out of {}", self.0.display());
        Ok(Backup { name: name.clone(), folder })
    }

    /// It reads every byte, so that a backup which has rotted since is not called restorable.
    pub fn list(&self, key: &RootKey) -> anyhow::Result<Vec<Listed>> {
        let entries = fs::read_dir(&self.0)?.collect::<io::Result<Vec<_>>>()?;
        let names = entries
            .iter()
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut listed = Vec::from_iter(names.map(|name| {
            let backup = self.find(&name).ok();
            let verified_at = backup.as_ref().and_then(|backup| backup.verified_at(key));
            let taken_at = backup.and_then(|backup| Some(backup.manifest().ok()?.taken_at));
            Listed { name, taken_at, restorable: verified_at.is_some(), verified_at }
        }));
        listed.sort_by(|a, b| (a.taken_at, &a.name).cmp(&(b.taken_at, &b.name)));
        Ok(listed)
    }
}

impl Backup {
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    pub fn manifest(&self) -> anyhow::Result<Manifest> {
        let manifest: Manifest = small_json(&self.path(MANIFEST))
            .with_context(|| format!("{}/{MANIFEST} is damaged", self.name))?;
        ensure!(manifest.format <= FORMAT, "a newer Recant made {}; upgrade this one", self.name);
        Ok(manifest)
    }

    /// Of all that a restore reads.
    pub fn digests(&self) -> io::Result<[Digest; 3]> {
        Ok([digest(&self.path(MANIFEST))?, digest(&self.path(KEYS))?, digest(&self.path(DUMP))?])
    }

    pub fn unmark(&self) -> io::Result<()> {
        fs::remove_file(self.path(MARK))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// `digests` are those of what was restored.
    pub fn mark(&self, key: &RootKey, digests: [Digest; 3]) -> anyhow::Result<()> {
        let at = Timestamp::now();
        write_private(&self.path(MARK), &serde_json::to_string(&Mark { at, tag: tag(key, at, digests) })?)
    }

    fn verified_at(&self, key: &RootKey) -> Option<Timestamp> {
        let mark: Mark = small_json(&self.path(MARK)).ok()?;
        bool::from(tag(key, mark.at, self.digests().ok()?).0.ct_eq(&mark.tag.0)).then_some(mark.at)
    }
}

fn tag(key: &RootKey, at: Timestamp, [manifest, keys, dump]: [Digest; 3]) -> Digest {
    key.tag(format!("recant-backup-verified/1\n{at}\n{manifest}\n{keys}\n{dump}\n").as_bytes())
}

fn small_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    Ok(serde_json::from_reader(io::BufReader::new(File::open(path)?.take(4096)))?)
}

pub fn digest(path: &Path) -> io::Result<Digest> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(Digest(hash.finalize().into())),
            length => hash.update(&buffer[..length]),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.taken_at, self.verified_at) {
            (None, _) => write!(f, "{:20}  DAMAGED", self.name),
            (Some(at), None) => write!(f, "{:20}  {at:.0}  NOT VERIFIED", self.name),
            (Some(at), Some(verified)) => write!(f, "{:20}  {at:.0}  restorable on {verified:.0}", self.name),
        }
    }
}
