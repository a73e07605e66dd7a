//! What Recant's triggers say to the gateway, as notices and errors with codes of their own.

use recant_shared::session::Write;

use super::reader::Report;

pub enum Signal<'a> {
    /// A statement is about to write.
    Stamp(Write),
    /// It has written these rows.
    Tally(&'a [u8]),
    /// May the transaction commit?
    Question(&'a [u8]),
    /// The answer was no.
    Refused,
}

impl<'a> Signal<'a> {
    pub fn of(report: &Report<'a>) -> Option<Self> {
        Some(match (report.severity, report.sqlstate) {
            (b"INFO", b"RC001") => {
                let (xid, stamp) = str::from_utf8(report.message).ok()?.split_once(' ')?;
                Self::Stamp(Write { xid: xid.parse().ok()?, stamp: stamp.parse().ok()? })
            }
            (b"INFO", b"RC002") => Self::Tally(report.message),
            (b"INFO", b"RC003") => Self::Question(report.message),
            (b"ERROR", b"RC004") => Self::Refused,
            _ => return None,
        })
    }
}
