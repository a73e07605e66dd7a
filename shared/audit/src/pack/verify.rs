//! Checks a sealed folder, trusting nothing in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use recant_shared::id::{Digest, OrgId, PublicKey};
use recant_shared::ledger::{Checkpoint, Disclosure, Flaw, Keyring};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use serde::Deserialize;

use super::contents::{
    self, ANSWERS, Contents, FORMAT, MANIFEST, MOST_FILE_BYTES, MOST_FILES, Manifest, NAMES, RECORDS,
    SIGNATURE, SUMS,
};
use super::seal::{self, Sums};
use super::{failed, records};
use crate::Books;
use crate::readiness::Readiness;

/// Of the records that answers cite, and of each one's text.
const MOST_CITED: usize = 512;
const MOST_CITED_BYTES: usize = 32 << 10;

/// A folder whose seal is a sound signature, by whomever. Its files are still to be checked.
pub struct Sealed {
    folder: PathBuf,
    pub key: PublicKey,
    sums: Sums,
    present: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified {
    pub manifest: Manifest,
    /// They end with the one that sealed it. For a report, that is the only one.
    pub keys: Keyring,
    pub files: usize,
    /// As computed here. A report has no records to compute anything from.
    pub readiness: Option<Readiness>,
    /// The text of the records that the answers cite, by position. Long ones are cut.
    pub cited: BTreeMap<u64, String>,
    /// The text behind each commitment that the pack opens.
    pub names: BTreeMap<String, String>,
    /// For each of the checkpoints that were asked about, whether the log begins with what that one signed.
    pub extends: Vec<bool>,
    /// The hash of the last record.
    pub last: Option<Digest>,
}

#[derive(Deserialize)]
struct Versioned {
    format: u16,
}

impl Sealed {
    pub fn open(folder: &Path) -> Result<Self, Problem> {
        let unreadable = |error: io::Error| {
            Problem::new(Code::NotFound, format!("Could not read {}: {error}.", folder.display()))
        };
        let mut present = BTreeSet::new();
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = String::from(Shown::line(&entry.file_name().to_string_lossy()));
            if !entry.file_type().map_err(unreadable)?.is_file() {
                return Err(failed(format!(
                    "{name} is a link, a folder or a device. A pack has only plain files."
                )));
            }
            if present.len() == MOST_FILES {
                return Err(failed(format!(
                    "There are over {MOST_FILES} files here, such as {name}. No pack has so many."
                )));
            }
            present.insert(name);
        }
        let (key, sums) = seal::open(&read(folder, SUMS)?, &read(folder, SIGNATURE)?)?;
        Ok(Self { folder: folder.to_owned(), key, sums, present })
    }

    /// Whose it says it is, before anything is checked.
    pub fn claimed_org(&self) -> Option<OrgId> {
        Some(manifest(&read(&self.folder, MANIFEST).ok()?).ok()?.checkpoint.org)
    }

    /// `earlier` are checkpoints that the log is expected to extend.
    pub fn verify(&self, earlier: &[&Checkpoint]) -> Result<Verified, Problem> {
        let files = self.files()?;
        let manifest = manifest(files.get(MANIFEST).map(Vec::as_slice).unwrap_or_default())?;
        let (keys, extends) = (Keyring::new(self.key), vec![false; earlier.len()]);
        let (files_count, (readiness, cited, names, last)) = (self.present.len(), Default::default());
        let mut verified =
            Verified { manifest, keys, files: files_count, readiness, cited, names, extends, last };
        match verified.manifest.contents {
            Contents::Pack { from, aliases } => {
                let mut books = Books::since(from);
                self.read_records(&mut books, &files, earlier, &mut verified)?;
                let lines = files
                    .get(NAMES)
                    .into_iter()
                    .flat_map(|lines| serde_json::Deserializer::from_slice(lines).into_iter());
                for name in lines.map_while(Result::<Disclosure, _>::ok) {
                    books.names.disclose(&name);
                    verified.names.insert(name.commitment(), name.text);
                }
                let (readiness, expected) =
                    contents::derived(&books, from, aliases, &verified.manifest.checkpoint)?;
                compare(&files, &BTreeMap::from_iter(expected), &readiness)?;
                verified.readiness = Some(readiness);
            }
            Contents::Report
                if self.sums.contains_key(RECORDS)
                    || self.sums.keys().any(|name| name != MANIFEST && !name.starts_with("report.")) =>
            {
                return Err(failed(format!(
                    "{MANIFEST} calls this a report, and it has files that no report has."
                )));
            }
            Contents::Report => {}
        }
        if !verified.manifest.checkpoint.is_signed_by(self.key) {
            return Err(failed(format!(
                "{SIGNATURE} was made with another key than the one that signs the log."
            )));
        }
        Ok(verified)
    }

    /// Every sealed file but the records. Each fault is named, and not only the first.
    fn files(&self) -> Result<BTreeMap<&str, Vec<u8>>, Problem> {
        let extra = self
            .present
            .iter()
            .filter(|name| !self.sums.contains_key(*name) && ![SUMS, SIGNATURE].contains(&name.as_str()));
        let (mut files, mut faults) = (
            BTreeMap::new(),
            Vec::from_iter(extra.map(|name| format!("{name} was added after the sealing."))),
        );
        for (name, digest) in
            self.sums.iter().filter(|(name, _)| *name != RECORDS || !self.present.contains(RECORDS))
        {
            match read(&self.folder, name) {
                Ok(bytes) if Digest::of(&bytes) == *digest => drop(files.insert(name.as_str(), bytes)),
                Ok(_) => faults.push(changed(name).message),
                Err(problem) => faults.push(problem.message),
            }
        }
        if faults.is_empty() { Ok(files) } else { Err(failed(faults.join(" "))) }
    }

    fn read_records(
        &self,
        books: &mut Books,
        files: &BTreeMap<&str, Vec<u8>>,
        earlier: &[&Checkpoint],
        verified: &mut Verified,
    ) -> Result<(), Problem> {
        let claimed =
            claimed(files).into_iter().flat_map(|claimed| claimed.answers).flat_map(|answer| answer.records);
        let wanted = BTreeSet::from_iter(claimed.take(MOST_CITED));
        let sealed = self.sums.get(RECORDS).ok_or_else(|| failed(format!("{RECORDS} is missing.")))?;
        let file = File::open(self.folder.join(RECORDS))
            .map_err(|error| failed(format!("{RECORDS} cannot be read: {error}.")))?;
        let digest = records::read(file, |leaf, record, body| {
            if wanted.contains(&record.position) {
                verified
                    .cited
                    .insert(record.position, body[..body.floor_char_boundary(MOST_CITED_BYTES)].to_owned());
            }
            books.add_record(leaf, record).map_err(broken)?;
            for (checkpoint, extends) in
                earlier.iter().zip(&mut verified.extends).filter(|(one, _)| one.size == books.size())
            {
                *extends = books.witness().is_some_and(|log| {
                    log.org == checkpoint.org && log.chain().root() == Ok(checkpoint.root)
                });
            }
            verified.last = Some(leaf);
            Ok(())
        })?;
        if digest != *sealed {
            return Err(changed(RECORDS));
        }
        books.confirm(&verified.manifest.checkpoint).map_err(broken)?;
        books.witness().into_iter().for_each(|log| verified.keys = log.keys.clone());
        Ok(())
    }
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    match File::open(folder.join(name))
        .and_then(|file| file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes))
    {
        Ok(length) if length as u64 > MOST_FILE_BYTES => {
            Err(failed(format!("{name} is larger than {} MiB.", MOST_FILE_BYTES >> 20)))
        }
        Ok(_) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(failed(format!("{name} is missing."))),
        Err(error) => Err(Problem::new(Code::Failed, format!("{name} cannot be read: {error}."))),
    }
}

fn manifest(json: &[u8]) -> Result<Manifest, Problem> {
    if serde_json::from_slice(json).is_ok_and(|Versioned { format }| format > FORMAT) {
        return Err(Problem::new(Code::Failed, "This pack is of a newer format, so it was not checked.")
            .hint("Upgrade Recant."));
    }
    let manifest = serde_json::from_slice::<Manifest>(json).ok().filter(|manifest| manifest.format == FORMAT);
    manifest.ok_or_else(|| failed(format!("{MANIFEST} is missing or cannot be understood.")))
}

fn claimed(files: &BTreeMap<&str, Vec<u8>>) -> Option<Readiness> {
    serde_json::from_slice(files.get(ANSWERS)?).ok()
}

fn compare(
    files: &BTreeMap<&str, Vec<u8>>,
    expected: &BTreeMap<&str, Vec<u8>>,
    computed: &Readiness,
) -> Result<(), Problem> {
    let names = BTreeSet::from_iter(files.keys().chain(expected.keys()).copied());
    let untrue = Vec::from_iter(names.into_iter().filter(|name| files.get(name) != expected.get(name)));
    if untrue.is_empty() {
        return Ok(());
    }
    let mut pairs = claimed(files).into_iter().flat_map(|claimed| claimed.answers).zip(&computed.answers);
    let example = pairs.find(|(claimed, computed)| claimed != *computed).map(|(claimed, computed)| {
        match claimed.status == computed.status {
            true => format!(" The evidence differs for \"{}\"", computed.question),
            false => format!(
                " To \"{}\" it says {}, and the records say {}.",
                computed.question, claimed.status, computed.status
            ),
        }
    });
    Err(failed(format!(
        "Sealed, and not what follows from the records: {}.{}",
        untrue.join(", "),
        example.unwrap_or_default()
    )))
}

fn changed(name: &str) -> Problem {
    failed(format!("{name} was changed after the sealing."))
}

fn broken(flaw: Flaw) -> Problem {
    failed(match flaw {
        Flaw::Forked(size) => format!(
            "The chain in {RECORDS} breaks after {size} records: some were changed, dropped or reordered."
        ),
        Flaw::Shortened { has, seen } => {
            format!("{RECORDS} has {seen} records, and its checkpoint signs {has}.")
        }
        Flaw::Unsigned | Flaw::Foreign => {
            format!("The checkpoint in {MANIFEST} is not signed by the key of the log in {RECORDS}.")
        }
        other => format!("The log in {RECORDS} {other}."),
    })
}
