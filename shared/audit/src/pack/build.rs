//! Writing a sealed folder. Nothing in it depends on the clock or on chance, so it can be made again.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use recant_shared::id::Digest;
use recant_shared::ledger::{Checkpoint, Entry, Flaw};
use recant_shared::problem::{Code, Problem};
use sha2::{Digest as _, Sha256};

use super::contents::{self, Contents, FORMAT, Files, MANIFEST, Manifest, RECORDS, json, unwritable};
use super::failed;
use super::seal::{self, Sums};
use crate::Books;
use crate::document::{Document, Logo};
use crate::report::Report;

pub struct Builder {
    folder: PathBuf,
    from: Timestamp,
    books: Books,
    records: BufWriter<File>,
    digest: Sha256,
}

impl Builder {
    /// `folder` is empty. The answers look back to `from`.
    pub fn new(folder: &Path, from: Timestamp) -> Result<Self, Problem> {
        let records =
            BufWriter::with_capacity(1 << 20, File::create_new(folder.join(RECORDS)).map_err(unwritable)?);
        Ok(Self {
            folder: folder.to_owned(),
            from,
            books: Books::since(from),
            records,
            digest: Sha256::new(),
        })
    }

    pub fn add(&mut self, entry: &Entry) -> Result<(), Problem> {
        self.books.add(entry).map_err(broken)?;
        [entry.body.as_bytes(), b"\n"].into_iter().try_for_each(|bytes| {
            self.digest.update(bytes);
            self.records.write_all(bytes).map_err(unwritable)
        })
    }

    pub fn seal(mut self, checkpoint: &Checkpoint, aliases: bool, key: &SigningKey) -> Result<(), Problem> {
        self.books.confirm(checkpoint).map_err(broken)?;
        if !checkpoint.is_signed_by(recant_shared::id::PublicKey(key.verifying_key().to_bytes())) {
            return Err(Problem::new(
                Code::Conflict,
                "The key that signed the log at that size has been retired.",
            )
            .hint("Build a pack of the log as it is now."));
        }
        self.records.flush().map_err(unwritable)?;
        let (_, files) = contents::derived(&self.books, self.from, aliases, checkpoint)?;
        write(
            &self.folder,
            files,
            Sums::from([(RECORDS.to_owned(), Digest(self.digest.finalize().into()))]),
            key,
        )
    }
}

/// Writes a report in each of its formats. `checkpoint` is that of the books that it was drawn from.
pub fn seal_report(
    folder: &Path,
    report: &Report,
    logo: Option<Logo>,
    (checkpoint, as_of): (Checkpoint, Timestamp),
    key: &SigningKey,
) -> Result<(), Problem> {
    let document = Document { logo, ..report.document() };
    let files = vec![
        ("report.html", document.html().into()),
        ("report.md", document.markdown().into()),
        ("report.json", json(report)?),
        ("report.csv", report.csv().map_err(unwritable)?),
        (MANIFEST, json(&Manifest { format: FORMAT, contents: Contents::Report, as_of, checkpoint })?),
    ];
    write(folder, files, Sums::new(), key)
}

/// `sums` are those of the files that are there already.
pub(crate) fn write(folder: &Path, files: Files, mut sums: Sums, key: &SigningKey) -> Result<(), Problem> {
    sums.extend(files.iter().map(|(name, bytes)| ((*name).to_owned(), Digest::of(bytes))));
    let seal = seal::sign(&sums, key)?;
    files
        .into_iter()
        .chain(seal)
        .try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes).map_err(unwritable))
}

fn broken(flaw: Flaw) -> Problem {
    failed(format!("The server's own log {flaw}, so it was not sealed."))
}
