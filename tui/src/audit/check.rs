//! Verifying a sealed folder, and saying who sealed it and whether they are trusted.

use std::path::Path;
use std::process::ExitCode;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_audit::pack::{Contents, Sealed, Signers, Trust, Verified, fingerprint};
use recant_shared::id::{Digest, OrgId};
use recant_shared::ledger::{Chain, Checkpoint, Keyring};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted, grouped};
use serde::Serialize;

use super::wrapped;
use crate::console::Console;
use crate::home::{Home, io_problem};
use crate::store::Store;

/// The exit code for a folder that is intact, and whose key is not trusted.
const UNTRUSTED: u8 = 7;

pub struct Checker {
    /// From `--keys`. With them, what this user has pinned does not count.
    keys: Option<Signers>,
    home: Home,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub verified: Verified,
    pub trust: Trust,
    has_keys: bool,
    /// How many records of an older pack it begins with.
    pub extends: Option<u64>,
    /// Whether the log is the one that this machine follows, if it follows that organisation.
    agrees: Option<bool>,
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    intact: bool,
    trusted: bool,
    /// The name under which its key is listed.
    trusted_as: Option<&'a str>,
    kind: &'static str,
    org: OrgId,
    organisation: Option<&'a str>,
    /// The key's fingerprint, as `ssh-keygen` shows it.
    key: String,
    as_of: Timestamp,
    records: u64,
    root: Digest,
    answers_recomputed: usize,
    extends: Option<u64>,
}

impl Checker {
    pub fn new(home: &Home, keys: Option<&Path>) -> Result<Self, Problem> {
        let read = |path: &Path| {
            std::fs::read_to_string(path)
                .map_err(|error| io_problem(&format!("read {}", path.display()), &error))
        };
        let keys = keys.map(|path| Signers::parse(&read(path)?, &TimeZone::system())).transpose()?;
        Ok(Self { keys, home: home.clone() })
    }

    /// `older` is the checkpoint of a pack that this one must extend.
    pub fn check(&self, folder: &Path, older: Option<&Checkpoint>) -> Result<Checked, Problem> {
        let sealed = Sealed::open(folder)?;
        let store = sealed.claimed_org().map(|org| self.store_of(org)).transpose()?.flatten();
        let witness = store.as_ref().map(Store::witness).transpose()?.flatten();
        let pinned =
            witness.as_ref().map(|witness| Signers::file_of(witness.org, &witness.keys)).unwrap_or_default();
        let signers = self.keys.clone().map_or_else(|| Signers::parse(&pinned, &TimeZone::UTC), Ok)?;
        let seen = witness.as_ref().and_then(|witness| witness.checkpoint.as_ref());
        let told = |problem: Problem| {
            let is_trusted = sealed.claimed_org().is_some_and(|org| {
                signers.trust(org, &Keyring::new(sealed.key), Timestamp::now()).is_trusted()
            });
            let signer = format!(
                "Its seal is by key {}, which is {}trusted.",
                fingerprint(sealed.key),
                if is_trusted { "" } else { "NOT " }
            );
            let hint = Vec::from_iter([signer].into_iter().chain(problem.hint.clone())).join("\n");
            problem.hint(hint)
        };
        let failed = |message: &str| Err(told(Problem::new(Code::VerificationFailed, message)));
        let verified = sealed.verify(&Vec::from_iter(older.into_iter().chain(seen))).map_err(told)?;
        let size = verified.manifest.checkpoint.size;
        if older.is_some() && verified.extends.first() != Some(&true) {
            return failed(
                "This pack is intact, but does NOT extend the older one: its log is shorter, or another, or was rewritten.",
            );
        }
        let agrees = match (&store, seen, verified.last) {
            (_, Some(seen), Some(_)) if seen.size <= size => verified.extends.last().copied(),
            (Some(store), Some(_), last @ Some(_)) => {
                Some(store.entries(size - 1, 1)?.first().map(|entry| Chain::leaf(&entry.body)) == last)
            }
            _ => None,
        };
        // After a restore from backup, a true pack may hold records that the log has lost.
        if agrees == Some(false) && seen.is_some_and(|seen| seen.epoch == verified.manifest.checkpoint.epoch)
        {
            return failed(
                "The log in records.jsonl has FORKED from the one that this machine has verified.",
            );
        }
        let trust = signers.trust(verified.manifest.checkpoint.org, &verified.keys, verified.manifest.as_of);
        Ok(Checked {
            verified,
            trust,
            has_keys: self.keys.is_some(),
            extends: older.map(|older| older.size),
            agrees,
        })
    }

    /// For a folder that this user's own server has just sealed.
    pub fn own(&self, folder: &Path) -> Result<Checked, Problem> {
        let checked = self.check(folder, None)?;
        match checked.trust.is_trusted() {
            true => Ok(checked),
            false => Err(Problem::new(
                Code::VerificationFailed,
                "The server sealed it with a key that this machine has not pinned.",
            )
            .hint("Nothing was written. See what has changed: recant sync")),
        }
    }

    /// Nothing is made in a home that does not follow this organisation.
    fn store_of(&self, org: OrgId) -> Result<Option<Store>, Problem> {
        let home = self.home.of(org);
        Ok(Store::path(&home).exists().then(|| Store::open(&home)).transpose()?)
    }
}

impl Checked {
    /// A report has no answers to compute again, so it must never pass for a pack.
    pub fn being(self, is_pack: bool) -> Result<Self, Problem> {
        let (is, command) = match self.verified.readiness {
            Some(_) if !is_pack => ("a pack, and not a report", "pack"),
            None if is_pack => ("a report, which has no records and proves no answer", "report"),
            _ => return Ok(self),
        };
        Err(Problem::new(Code::VerificationFailed, format!("By its manifest.json this is {is}."))
            .hint(format!("If you expected that: recant {command} verify")))
    }

    pub fn print(&self, console: Console) -> Result<ExitCode, Problem> {
        console.print(&self.outcome(), wrapped(self.lines()))?;
        Ok(ExitCode::from(if self.trust.is_trusted() { 0 } else { UNTRUSTED }))
    }

    pub fn outcome(&self) -> Outcome<'_> {
        let (manifest, readiness) = (&self.verified.manifest, self.verified.readiness.as_ref());
        Outcome {
            intact: true,
            trusted: self.trust.is_trusted(),
            trusted_as: if let Trust::Listed(name) | Trust::Succeeds(name) = &self.trust {
                Some(name)
            } else {
                None
            },
            kind: if manifest.contents == Contents::Report { "report" } else { "pack" },
            org: manifest.checkpoint.org,
            organisation: readiness.map(|readiness| readiness.organisation.as_str()),
            key: fingerprint(self.verified.keys.current()),
            as_of: manifest.as_of,
            records: manifest.checkpoint.size,
            root: manifest.checkpoint.root,
            answers_recomputed: readiness.map_or(0, |readiness| readiness.answers.len()),
            extends: self.extends,
        }
    }

    /// The last says whether the key is trusted.
    pub fn lines(&self) -> Vec<String> {
        let Outcome { org, organisation, key, as_of, records, answers_recomputed, .. } = self.outcome();
        let (files, as_of) = (counted(self.verified.files as u64, "file"), as_of.strftime("%F %H:%M UTC"));
        let mut lines = match &self.verified.readiness {
            Some(readiness) => vec![
                format!("Intact: {files}, and {} in one signed chain.", counted(records, "record")),
                format!(
                    "All {answers_recomputed} answers were computed again from the records, and agree. Proofs about the rules are the server's word: attested, not recomputed."
                ),
                format!("{}: {}.", readiness.scope(), readiness.tally()),
            ],
            None => vec![format!(
                "Intact: a report of {files}, made {as_of}. It holds no records, so its figures are attested, not recomputed."
            )],
        };
        lines.extend(self.extends.map(|older| {
            format!("It extends the older pack: the first {} records are the same.", grouped(older))
        }));
        lines.extend(self.agrees.map(|agrees| match agrees {
            true => "It agrees with the log that this machine has verified.".to_owned(),
            false => {
                "It DIFFERS from this machine's log: a restore from backup lies between the two.".to_owned()
            }
        }));
        let name = organisation.map(|name| format!(", which calls itself {name},")).unwrap_or_default();
        lines.push(format!("Sealed by organisation {org}{name} with key {key}."));
        let source =
            if self.has_keys { "the keys that you gave" } else { "those that this machine has pinned" };
        lines.push(match &self.trust {
            Trust::Listed(name) if self.has_keys && *name != org.to_string() && !name.is_empty() => format!("Trusted: it is among {source}, as {}.", Shown::line(name)),
            Trust::Listed(_) => format!("Trusted: it is among {source}."),
            Trust::Succeeds(_) => format!("Trusted: one of {source} handed over to it."),
            Trust::OutOfItsTime => format!("NOT TRUSTED: it is among {source}, but not for {as_of}."),
            Trust::Unknown => format!("NOT TRUSTED: it is not among {source}, so anyone could have made this. Get the organisation's keys by another way, and give them with --keys."),
        });
        lines
    }
}
