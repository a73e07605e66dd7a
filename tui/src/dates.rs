//! Dates and lengths of time, as people type and read them.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

/// None has the day and the month both as numbers before the year, which countries read differently.
const DAYS: [&str; 5] = ["%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const TIMES: [&str; 3] = ["", " %H:%M", " %H:%M:%S"];

/// Without a zone it is in that of `now`, and a day begins at midnight.
pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let text = text.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    if let Ok(exact) = text.replace(" utc", "z").parse() {
        return Ok(exact);
    }
    let moment = match text.as_str() {
        "now" => Some(now.clone()),
        "today" => now.start_of_day().ok(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()).ok(),
        _ if text.ends_with(" ago") => text.parse::<Span>().and_then(|span| now.checked_add(span)).ok(),
        _ => civil(&text).and_then(|civil| civil.to_zoned_datetime(now.time_zone().clone()).ok()),
    };
    moment
        .map(|moment| moment.timestamp())
        .ok_or("give a date such as 2026-03-09, \"9 Mar 2026 14:00\" or \"3 days ago\"")
}

fn civil(text: &str) -> Option<DateTime> {
    let mut formats = DAYS.iter().flat_map(|day| TIMES.map(|time| format!("{day}{time}")));
    let spelt = || formats.find_map(|format| strtime::parse(format, text).ok()?.to_datetime().ok());
    text.parse().ok().or_else(spelt).filter(|civil: &DateTime| civil.year() >= 1970)
}

pub fn time(at: Timestamp, zone: &TimeZone, format: &str) -> String {
    zone.to_datetime(at).strftime(format).to_string()
}

pub fn seconds(text: &str) -> Result<u64, &'static str> {
    let duration =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let seconds = duration.ok().and_then(|duration| duration.as_secs().try_into().ok());
    seconds.ok_or("give a time such as 90m, 12h or 30d")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_however_it_is_usually_written_and_never_guessed_at() {
        let now: ZonedDateTime = "2026-03-10T15:00+01:00[+01:00]".parse().unwrap();
        let (midnight, afternoon) = ("2026-03-08T23:00:00Z", "2026-03-09T14:00:00Z");
        let days = ["2026-03-09", " 9 Mar 2026\r\n", "March 9, 2026", "2026/3/9", "Yesterday"];
        let moments = [
            "2026-03-09 15:00",
            "9 march 2026 15:00",
            "2026-03-09 14:00:00 UTC",
            afternoon,
            "1 day ago",
            "24h ago",
        ];
        for (texts, expected) in [(&days[..], midnight), (&moments, afternoon)] {
            texts
                .iter()
                .for_each(|text| assert_eq!(parse(text, &now), Ok(expected.parse().unwrap()), "{text}"));
        }
        for text in ["03/09/2026", "03/09/26", "9 Mar 26", "2026-02-30", "3 days", "99999 years ago", ""] {
            assert!(parse(text, &now).is_err(), "{text}");
        }
    }
}
