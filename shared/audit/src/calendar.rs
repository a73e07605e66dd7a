//! Days, weeks and months, in an organisation's time zone.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use recant_shared::api::{Unit, Which};
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};

const MAIL_TIME: Time = Time::constant(8, 0, 0, 0);
const MOST_DAYS: u16 = 3660;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// One week or month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub unit: Unit,
    pub first_day: Date,
}

impl Period {
    pub const USUAL_DAYS: u16 = 90;

    /// From the midnight that is `days` before the day of `now`.
    pub fn of_days(days: u16, now: Timestamp, zone: &TimeZone) -> Result<Self, Problem> {
        if !(1..=MOST_DAYS).contains(&days) {
            return Err(Problem::new(Code::InvalidInput, format!("A period is from 1 to {MOST_DAYS} days.")));
        }
        Ok(Self {
            from: midnight(zone.to_datetime(now).date().saturating_sub(i32::from(days).days()), zone),
            to: now,
        })
    }

    /// The whole local day that holds `at`.
    pub(crate) fn day_of(at: Timestamp, zone: &TimeZone) -> Self {
        let day = zone.to_datetime(at).date();
        Self { from: midnight(day, zone), to: midnight(day.saturating_add(1.day()), zone) }
    }

    pub fn contains(self, at: Timestamp) -> bool {
        (self.from..self.to).contains(&at)
    }

    /// It may be empty.
    pub(crate) fn within(self, other: Self) -> Self {
        let from = self.from.max(other.from);
        Self { from, to: self.to.min(other.to).max(from) }
    }

    pub(crate) fn milliseconds(self) -> u64 {
        self.to.duration_since(self.from).as_millis().try_into().unwrap_or(0)
    }
}

impl Stretch {
    pub fn holding(unit: Unit, day: Date) -> Self {
        let first_day = match unit {
            Unit::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Unit::Month => day.first_of_month(),
        };
        Self { unit, first_day }
    }

    pub fn chosen(unit: Unit, which: Which, now: Timestamp, zone: &TimeZone) -> Result<Self, Problem> {
        let running = Self::holding(unit, zone.to_datetime(now).date());
        let chosen = match which {
            Which::Ago(count) => running.later(-i32::from(count)),
            Which::Holding(day) => Self::holding(unit, day),
        };
        if chosen.first_day > running.first_day || chosen.first_day.year() < 1970 {
            return Err(Problem::new(
                Code::InvalidInput,
                "A report is of a time that has begun, and after 1970.",
            ));
        }
        Ok(chosen)
    }

    #[must_use]
    pub fn later(self, count: i32) -> Self {
        let step = match self.unit {
            Unit::Week => Span::new().try_weeks(count),
            Unit::Month => Span::new().try_months(count),
        };
        Self { first_day: self.first_day.saturating_add(step.unwrap_or_default()), ..self }
    }

    pub fn period(self, zone: &TimeZone) -> Period {
        Period { from: midnight(self.first_day, zone), to: midnight(self.later(1).first_day, zone) }
    }

    /// At eight on the morning after it ends.
    pub fn mail_time(self, zone: &TimeZone) -> Timestamp {
        zone.to_timestamp(self.later(1).first_day.to_datetime(MAIL_TIME)).unwrap_or(Timestamp::MAX)
    }

    /// `2026-W11` or `2026-03`.
    pub fn label(self) -> String {
        self.first_day.strftime(if self.unit == Unit::Week { "%G-W%V" } else { "%Y-%m" }).to_string()
    }

    /// `the week of 9 March 2026` or `March 2026`.
    pub fn words(self) -> String {
        let format = if self.unit == Unit::Week { "the week of %-d %B %Y" } else { "%B %Y" };
        self.first_day.strftime(format).to_string()
    }
}

/// Where the clocks skip midnight, the first moment of the day.
fn midnight(day: Date, zone: &TimeZone) -> Timestamp {
    let beyond = if day.year() < 0 { Timestamp::MIN } else { Timestamp::MAX };
    zone.to_timestamp(day.to_datetime(Time::midnight())).unwrap_or(beyond)
}
