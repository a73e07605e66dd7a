//! Follows a lone statement, so that it can be sent again if its commit is held. It does no I/O.
//!
//! A statement is alone if it is its whole transaction and the client has sent nothing after it.
//! Its replies are kept from the client until it has committed, as they come before the error.

use std::mem;

use crate::judge::Hold;
use crate::protocol::frame::Frame;
use crate::protocol::message::message;
use crate::protocol::reader::Reader;

/// The bytes are what would be sent again: a Query, or a Bind, an Execute and a Sync. A prepared
/// statement outlives the rollback, and the client has had its description.
#[derive(Default)]
pub enum Attempt {
    #[default]
    None,
    Bound {
        portal: Vec<u8>,
        bytes: Vec<u8>,
    },
    Executing(Vec<u8>),
    Whole(Vec<u8>),
    Held(Vec<u8>, Hold),
}

/// What to do with a reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    /// It is true whether or not the statement commits.
    Pass,
    Withhold,
    /// There will be no second try, so it goes out after whatever was withheld.
    Release,
}

impl Attempt {
    /// Another request has come, so the statement before it is no longer alone.
    pub fn crowd(&mut self) {
        if matches!(self, Self::Whole(_)) {
            *self = Self::None;
        }
    }

    /// What `frame` makes of this. It `may_begin` outside any transaction, and `may_repeat` if it
    /// runs a statement that could write and that is safe to run twice.
    pub fn then(self, frame: Frame, may_begin: bool, may_repeat: bool) -> Self {
        let whole = || message(frame.tag, &[frame.body]);
        let portal = || Reader(frame.body).string();
        match (self, frame.tag) {
            (_, b'Q') if may_begin && may_repeat => Self::Whole(whole()),
            (_, b'B') if may_begin => Self::Bound { portal: portal().to_vec(), bytes: whole() },
            (begun @ (Self::Bound { .. } | Self::Executing(_)), b'D' | b'H') => begun,
            (Self::Bound { portal: bound, bytes }, b'E') if may_repeat && bound == portal() => {
                Self::Executing([bytes, whole()].concat())
            }
            (Self::Executing(mut bytes), b'S') => {
                bytes.extend(whole());
                Self::Whole(bytes)
            }
            _ => Self::None,
        }
    }

    pub fn replied(&mut self, tag: u8) -> Reply {
        match (&*self, tag) {
            (Self::None | Self::Held(..), _) => Reply::Release,
            (Self::Whole(bytes), b'T') if bytes.starts_with(b"Q") => Reply::Withhold,
            (Self::Whole(_), b'D' | b'C' | b'N') => Reply::Withhold,
            (_, b'1' | b'2' | b'3' | b't' | b'T' | b'n' | b'S' | b'A') => Reply::Pass,
            _ => {
                *self = Self::None;
                Reply::Release
            }
        }
    }

    /// Says whether the statement will be tried again.
    pub fn hold(&mut self, hold: Hold) -> bool {
        if let Self::Whole(bytes) = mem::take(self) {
            *self = Self::Held(bytes, hold);
        }
        matches!(self, Self::Held(..))
    }

    pub fn take_held(&mut self) -> Option<(Vec<u8>, Hold)> {
        match mem::take(self) {
            Self::Held(bytes, hold) => return Some((bytes, hold)),
            other => *self = other,
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each message is a tag and a body.
    fn after(messages: &[&str]) -> Attempt {
        messages.iter().enumerate().fold(Attempt::None, |attempt, (place, text)| {
            let may_begin = !messages[..place].iter().any(|earlier| earlier.starts_with(['Q', 'E']));
            attempt.then(Frame { tag: text.as_bytes()[0], body: &text.as_bytes()[1..] }, may_begin, true)
        })
    }

    #[test]
    fn only_a_statement_that_is_alone_can_be_sent_again() {
        assert!(matches!(after(&["Qa"]), Attempt::Whole(_)));
        let Attempt::Whole(bytes) = after(&["Ps", "Bp", "DP", "Ep", "S"]) else { panic!() };
        assert_eq!(bytes, [message(b'B', &[b"p"]), message(b'E', &[b"p"]), message(b'S', &[])].concat());
        for crowded in [&["Qa", "Qb"][..], &["Bp", "Ep", "Bp", "Ep", "S"], &["Bp", "Eq", "S"], &["Qa", "X"]] {
            assert!(matches!(after(crowded), Attempt::None), "{crowded:?}");
        }
    }

    #[test]
    fn a_row_that_the_client_has_seen_rules_out_a_second_try() {
        let mut attempt = after(&["Bp", "Ep", "H"]);
        assert_eq!(attempt.replied(b'2'), Reply::Pass);
        assert_eq!(attempt.replied(b'D'), Reply::Release);
        assert!(matches!(attempt.then(Frame { tag: b'S', body: b"" }, false, false), Attempt::None));
    }
}
