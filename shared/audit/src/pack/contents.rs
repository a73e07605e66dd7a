//! The files of a sealed folder.

use jiff::Timestamp;
use recant_shared::ledger::Checkpoint;
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};

use crate::names::Glossary;
use crate::readiness::Readiness;
use crate::{Books, Period};

pub const FORMAT: u16 = 1;

pub const SUMS: &str = "SHA256SUMS";
pub const SIGNATURE: &str = "SHA256SUMS.sig";
pub const MANIFEST: &str = "manifest.json";
pub const RECORDS: &str = "records.jsonl";
pub const NAMES: &str = "names.jsonl";
pub const ANSWERS: &str = "answers.json";

pub const MOST_FILES: usize = 16;
/// For each but the records.
pub const MOST_FILE_BYTES: u64 = 16 << 20;

pub type Files = Vec<(&'static str, Vec<u8>)>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u16,
    #[serde(flatten)]
    pub contents: Contents,
    /// For a pack, the time of its last record.
    pub as_of: Timestamp,
    pub checkpoint: Checkpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Contents {
    Pack { from: Timestamp, aliases: bool },
    Report,
}

/// Every file of a pack but its records and its seal. The builder writes them, and the verifier compares them.
pub fn derived(
    books: &Books,
    from: Timestamp,
    aliases: bool,
    checkpoint: &Checkpoint,
) -> Result<(Readiness, Files), Problem> {
    let (names, as_of) = (Glossary::new(&books.names, aliases), books.last_record_at());
    let readiness = Readiness::spelt(books, Period { from, to: as_of }, &names)?;
    let manifest = Manifest {
        format: FORMAT,
        contents: Contents::Pack { from, aliases },
        as_of,
        checkpoint: checkpoint.clone(),
    };
    let document = readiness.document();
    let mut files = vec![
        (ANSWERS, json(&readiness)?),
        ("answers.md", document.markdown().into()),
        ("index.html", document.html().into()),
        ("README.txt", include_str!("README.txt").replace("{org}", &checkpoint.org.to_string()).into()),
        (MANIFEST, json(&manifest)?),
    ];
    let lines = names
        .disclosures()
        .into_iter()
        .map(|name| Ok(serde_json::to_string(name).map_err(unwritable)? + "\n"));
    let lines = lines.collect::<Result<String, Problem>>()?;
    files.extend((!lines.is_empty()).then(|| (NAMES, lines.into())));
    Ok((readiness, files))
}

pub fn json(value: &impl Serialize) -> Result<Vec<u8>, Problem> {
    Ok((serde_json::to_string_pretty(value).map_err(unwritable)? + "\n").into())
}

pub fn unwritable(error: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Failed, format!("A file could not be written: {error}."))
}

/// One that cannot lead out of a folder, or hide in it.
pub fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
