//! A log summed up. It is read once, in order, and its chain is checked on the way, so the books can be
//! saved and taken up again where they stopped.

mod figures;
mod gate;
mod pairing;
mod sessions;
mod setup;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::api::Concerns;
use recant_shared::id::Digest;
use recant_shared::ledger::{Chain, Checkpoint, Entry, Event, Flaw, Record, Witness};
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};

pub(crate) use self::figures::{Count, Decided, Figure, Figures, Outsider};
use self::figures::{Diary, Grain, Pen};
use self::gate::Gate;
use self::sessions::Sessions;
pub(crate) use self::setup::{Cited, Key, Pinned, Safe, Setup};
use crate::Period;
use crate::names::Name;
use crate::names::Names;

/// Of saved books. Those of any other version are made again from the log.
const VERSION: u16 = 1;
const UTC: &str = "UTC";
const RECENT_DAYS: u16 = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Books {
    version: u16,
    witness: Option<Witness>,
    /// The times of the first record and the last.
    pub(crate) span: Period,
    pub(crate) names: Names,
    pub(crate) setup: Setup,
    pub(crate) sessions: Sessions,
    gate: Gate,
    diary: Diary,
}

impl Default for Books {
    fn default() -> Self {
        Self::new(Grain::Days(UTC.to_owned()))
    }
}

impl Books {
    fn new(grain: Grain) -> Self {
        let (names, setup, sessions, gate, at) = Default::default();
        let (span, diary) = (Period { from: at, to: at }, Diary::new(grain));
        Self { version: VERSION, witness: None, span, names, setup, sessions, gate, diary }
    }

    /// Books for one period, which ends with the log.
    pub(crate) fn since(from: Timestamp) -> Self {
        Self::new(Grain::Since(from))
    }

    /// Empty ones, if these cannot be used.
    pub fn saved(json: &str) -> Self {
        serde_json::from_str::<Self>(json).ok().filter(|books| books.version == VERSION).unwrap_or_default()
    }

    /// How many records they hold, and so the position of the next.
    pub fn size(&self) -> u64 {
        self.witness.as_ref().map_or(0, Witness::size)
    }

    pub(crate) fn begun(&self) -> Result<(&Witness, Name), Problem> {
        let empty =
            || Problem::new(Code::NotFound, "This machine holds no log yet.").hint("Fetch it: recant sync");
        self.witness().zip(self.setup.name).ok_or_else(empty)
    }

    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    pub fn last_record_at(&self) -> Timestamp {
        self.span.to
    }

    pub fn zone_name(&self) -> &str {
        self.setup.zone.as_deref().unwrap_or(UTC)
    }

    pub fn zone(&self) -> Result<TimeZone, Problem> {
        TimeZone::get(self.zone_name()).map_err(|_| {
            Problem::new(Code::Failed, "The organisation's time zone is not known here.")
                .hint("Upgrade Recant.")
        })
    }

    pub fn add(&mut self, entry: &Entry) -> Result<(), Flaw> {
        let (record, known) =
            (Record::parse(&entry.body).map_err(|_| Flaw::Unreadable(self.size()))?, self.names.count());
        self.add_record(Chain::leaf(&entry.body), record)?;
        if self.names.count() > known {
            entry.names.iter().for_each(|name| self.names.disclose(name));
        }
        Ok(())
    }

    pub(crate) fn add_record(&mut self, leaf: Digest, record: Record) -> Result<(), Flaw> {
        let witness = match (&mut self.witness, &record.event) {
            (Some(_), Event::LogStarted { .. }) => return Err(Flaw::Usurped(self.size())),
            (Some(witness), _) => witness,
            (None, &Event::LogStarted { org, key, .. }) => {
                self.span.from = record.at;
                self.witness.insert(Witness::new(org, key))
            }
            (None, _) => return Err(Flaw::Unreadable(0)),
        };
        witness.follow(leaf, &record)?;
        let (Record { position, at, event, .. }, names) = (record, &mut self.names);
        let pen = &mut Pen { diary: &mut self.diary, position, at };
        self.span.to = at;
        self.setup.add(&event, names, pen);
        self.gate.add(&event, &self.sessions, names, pen);
        self.sessions.add(event, names, pen);
        Ok(())
    }

    /// Checks that the records so far are the ones that were signed.
    pub fn confirm(&mut self, checkpoint: &Checkpoint) -> Result<(), Flaw> {
        self.witness.as_mut().ok_or(Flaw::Unreadable(0))?.confirm(checkpoint)
    }

    /// For the end of the log. If the time zone has changed, the days begin elsewhere, and the books are
    /// emptied to be filled again.
    pub fn start_over_if_misdated(&mut self) -> bool {
        let is_misdated = matches!(&self.diary.grain, Grain::Days(zone) if zone != self.zone_name());
        if is_misdated {
            *self = Self::new(Grain::Days(self.zone_name().to_owned()));
        }
        is_misdated
    }

    /// Of the days that begin in `period`.
    pub(crate) fn figures(&self, period: Period) -> Figures {
        self.diary.sum(period)
    }

    /// Whether a key signed some of the log after the time from which it is revoked.
    pub(crate) fn is_doubted(&self) -> bool {
        let mut retired = self.witness.iter().flat_map(|witness| witness.keys.retired());
        retired.any(|key| key.revoked_from.is_some_and(|from| from <= key.retired_at))
    }

    pub fn concerns(&self, now: Timestamp) -> Result<Concerns, Problem> {
        let outsiders =
            self.figures(Period::of_days(RECENT_DAYS, now, &self.zone()?)?).by(|figure| match figure {
                Figure::Bypasses(outsider) if self.setup.declaration(outsider).is_none() => Some(outsider),
                _ => None,
            });
        let unhandled: Vec<_> = self.sessions.unhandled().map(|(_, sealed)| sealed).collect();
        Ok(Concerns {
            mode: self.setup.rules.map(|rules| rules.it.mode).unwrap_or_default(),
            mismatches: unhandled.iter().filter(|sealed| sealed.is_mismatch).count() as u64,
            incomplete: unhandled.iter().filter(|sealed| sealed.is_incomplete).count() as u64,
            undeclared_writers: outsiders.len() as u64,
            log_is_broken: false,
            last_session_at: self.sessions.last_opened_at,
        })
    }
}
