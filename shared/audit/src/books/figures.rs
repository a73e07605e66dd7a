//! What happened, counted by the day on which it did.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::id::DatabaseId;
use recant_shared::session::{Evidence, Verdict};
use serde::{Deserialize, Serialize};

use crate::Period;
use crate::names::Name;

/// What the rules made of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Decided {
    Allowed,
    Held,
    Denied,
    WouldHold,
    WouldDeny,
    /// It was refused, or was empty, before the rules were asked.
    Unruled,
}

/// Someone who wrote without the gateway. Without a role and an application, there was no stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Outsider {
    pub database: DatabaseId,
    pub role_and_application: Option<(Name, Name)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Figure {
    /// Those that this agent opened.
    Sessions(Name),
    SessionsOnAgentKeys,
    /// Sessions that opened, and undos that ran, while that safeguard was off.
    SessionsUnconfirmed,
    UndosAlone,
    Sealed(Name, Verdict),
    Incomplete,
    /// The database changed, and the agent sent nothing through the gateway.
    Bypassed,
    Calls(Name, Decided),
    ObservedCalls,
    CallsLost,
    /// How often this rule held or denied something, or would have.
    Objections(Name),
    CommitsHeld,
    CommitsDenied,
    /// They went through, as the rules only observed.
    CommitsOverLimit,
    /// An agent and a table that it named.
    Tables(Name, Name),
    /// An agent and a server whose tool it called.
    Servers(Name, Name),
    /// Statements that ran, and whose text does not say what they read.
    Opaque,
    ToolWrites(Evidence),
    Contradicted {
        in_session: bool,
    },
    Requested,
    Approved {
        second_person: bool,
    },
    Denied,
    Expired,
    /// Approvals that were decided after this many seconds.
    DecidedAfter(u64),
    BudgetsExhausted,
    Stops,
    Undos,
    UndoneRows,
    Bypasses(Outsider),
    BypassedRows(Outsider),
    /// Sessions that could not see some table of this database.
    Uncovered(DatabaseId),
    /// This person put a version in force, with a trial first or without.
    RulesChanged {
        by: Name,
        was_tried: bool,
    },
    ValuesRead(Name),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub number: u64,
    /// The newest record that added to it.
    pub position: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures(#[serde(with = "indexmap::map::serde_seq")] IndexMap<Figure, Count>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Grain {
    /// Each day of this zone by itself.
    Days(String),
    /// One sum of all from then on. It needs no time zone, and does not grow with the days.
    Since(Timestamp),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diary {
    pub grain: Grain,
    /// By their first moments.
    pages: BTreeMap<Timestamp, Figures>,
    #[serde(skip)]
    today: Option<Period>,
}

/// The diary, open at one record.
pub struct Pen<'a> {
    pub diary: &'a mut Diary,
    pub position: u64,
    pub at: Timestamp,
}

impl Count {
    fn add(&mut self, other: Self) {
        self.number = self.number.saturating_add(other.number);
        self.position = self.position.max(other.position);
    }
}

impl Figures {
    pub fn of(&self, figure: Figure) -> Count {
        self.0.get(&figure).copied().unwrap_or_default()
    }

    pub fn total(&self, counts: impl Fn(Figure) -> bool) -> Count {
        self.by(|figure| counts(figure).then_some(())).pop().unwrap_or_default().1
    }

    /// Sums the figures that have the same key. The greatest comes first.
    pub fn by<K: Ord>(&self, key: impl Fn(Figure) -> Option<K>) -> Vec<(K, Count)> {
        let mut sums = BTreeMap::<K, Count>::new();
        for (&figure, &count) in &self.0 {
            if let Some(key) = key(figure) {
                sums.entry(key).or_default().add(count);
            }
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(_, count)| Reverse(count.number));
        sums
    }
}

impl Diary {
    pub fn new(grain: Grain) -> Self {
        Self { grain, pages: BTreeMap::new(), today: None }
    }

    /// Of the pages that begin in `period`, or with `Since`, of all.
    pub fn sum(&self, period: Period) -> Figures {
        let mut sum = Figures::default();
        let is_whole = matches!(self.grain, Grain::Since(_));
        for (_, page) in self.pages.iter().filter(|(start, _)| is_whole || period.contains(**start)) {
            page.0.iter().for_each(|(&figure, &count)| sum.0.entry(figure).or_default().add(count));
        }
        sum
    }

    fn page(&mut self, at: Timestamp) -> Option<&mut Figures> {
        let start = match (&self.grain, self.today) {
            (Grain::Since(from), _) => Some(*from).filter(|from| at >= *from)?,
            (_, Some(today)) if today.contains(at) => today.from,
            (Grain::Days(zone), _) => {
                self.today.insert(Period::day_of(at, &TimeZone::get(zone).unwrap_or(TimeZone::UTC))).from
            }
        };
        Some(self.pages.entry(start).or_default())
    }
}

impl Pen<'_> {
    pub fn count(&mut self, figure: Figure) {
        self.add(self.at, figure, 1);
    }

    /// For what happened at another time than it was logged.
    pub fn add(&mut self, at: Timestamp, figure: Figure, number: u64) {
        if let Some(page) = self.diary.page(at) {
            page.0.entry(figure).or_default().add(Count { number, position: Some(self.position) });
        }
    }
}
