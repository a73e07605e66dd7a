//! A record as it is stored and sent: the exact bytes that are hashed, and its names beside them.

use std::collections::{BTreeMap, HashMap};

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use utoipa::ToSchema;

use super::Event;
use super::common::Common;
use crate::id::Digest;

const VERSION: u16 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record<E = Event> {
    pub version: u16,
    /// From 0.
    pub position: u64,
    /// The hash of the entry before.
    pub previous: Digest,
    pub at: Timestamp,
    pub event: E,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    /// The record's JSON. It is hashed as it stands and never written again from its parts.
    pub body: String,
    pub names: Vec<Disclosure>,
}

/// Opens one commitment. Leaving it out hides the name and breaks no proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Disclosure {
    pub salt: Digest,
    pub text: String,
}

/// Gives each name one salt throughout a log, so that an alias can stand for it everywhere.
#[derive(Clone)]
pub struct NameKey(Hmac<Sha256>);

impl NameKey {
    pub fn new(secret: &[u8; 64]) -> Self {
        Self(Hmac::new(secret.into()))
    }

    fn disclose(&self, text: String) -> Disclosure {
        let salt = Digest(self.0.clone().chain_update(&text).finalize().into_bytes().into());
        Disclosure { salt, text }
    }
}

impl Disclosure {
    pub fn commitment(&self) -> String {
        Digest::of(&[&self.salt.0, self.text.as_bytes()].concat()).to_string()
    }
}

impl Entry {
    pub(super) fn new(
        position: u64,
        previous: Digest,
        at: Timestamp,
        mut event: Event,
        key: &NameKey,
    ) -> serde_json::Result<Self> {
        let mut names = BTreeMap::new();
        for name in event.names() {
            let disclosure = key.disclose(std::mem::take(name));
            *name = disclosure.commitment();
            names.insert(name.clone(), disclosure);
        }
        let body = serde_json::to_string(&Record { version: VERSION, position, previous, at, event })?;
        Ok(Self { body, names: names.into_values().collect() })
    }

    /// The record with its names filled in. A name that is not disclosed stays a commitment.
    pub fn open(&self) -> serde_json::Result<Record> {
        let mut record = Record::parse(&self.body)?;
        let disclosed: HashMap<String, &String> =
            self.names.iter().map(|name| (name.commitment(), &name.text)).collect();
        for name in record.event.names() {
            if let Some(text) = disclosed.get(name) {
                name.clone_from(text);
            }
        }
        Ok(record)
    }
}

impl Record {
    /// With commitments in the place of names.
    pub fn parse(body: &str) -> serde_json::Result<Self> {
        let common =
            serde_json::from_str::<Record<Common>>(body).map(|record| record.with(|common| common.0));
        match common.or_else(|_| serde_json::from_str::<Self>(body)) {
            Ok(record) if record.version == VERSION => Ok(record),
            Ok(_) => Self::envelope(body),
            Err(error) => Self::envelope(body).ok().filter(|record| record.version > VERSION).ok_or(error),
        }
    }

    /// The part of a record that every version keeps.
    fn envelope(body: &str) -> serde_json::Result<Self> {
        Ok(serde_json::from_str::<Record<IgnoredAny>>(body)?.with(|_| Event::Unknown))
    }
}

impl<E> Record<E> {
    fn with(self, event: impl FnOnce(E) -> Event) -> Record {
        let Self { version, position, previous, at, .. } = self;
        Record { version, position, previous, at, event: event(self.event) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::DatabaseId;

    fn added() -> (Event, Entry) {
        let event =
            Event::DatabaseAdded { database: DatabaseId([1; 8]), name: "payroll".into(), by: "owner".into() };
        let entry =
            Entry::new(0, Digest::ZERO, Timestamp::UNIX_EPOCH, event.clone(), &NameKey::new(&[7; 64]));
        (event, entry.unwrap())
    }

    #[test]
    fn names_are_beside_the_hashed_bytes_and_not_in_them() {
        let (event, entry) = added();
        assert!(!entry.body.contains("payroll") && !entry.body.contains("owner"));
        assert_eq!(entry.open().unwrap().event, event);
    }

    #[test]
    fn a_name_cannot_be_swapped() {
        let (_, mut entry) = added();
        entry.names.iter_mut().for_each(|name| name.text = "scratch".into());
        assert!(!format!("{:?}", entry.open().unwrap()).contains("scratch"));
    }

    #[test]
    fn a_newer_kind_or_version_is_unknown_but_a_broken_record_is_an_error() {
        let edited = |edits: &[(&str, &str)]| {
            let body = edits.iter().fold(added().1.body, |body, (from, to)| body.replace(from, to));
            Entry { body, names: vec![] }.open().map(|record| record.event)
        };
        let newer = (r#""version":1"#, r#""version":2"#);
        let reshaped = (r#""by""#, r#""who""#);
        assert_eq!(edited(&[("database_added", "from_the_future")]).unwrap(), Event::Unknown);
        assert_eq!(edited(&[newer]).unwrap(), Event::Unknown);
        assert_eq!(edited(&[newer, reshaped]).unwrap(), Event::Unknown);
        assert!(edited(&[reshaped]).is_err());
    }
}
