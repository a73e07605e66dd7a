//! Finds the messages in a stream, holding back only as much of each as has to be looked at.

use super::message::Fatal;

pub const HEADER_BYTES: usize = 5;
/// For one statement's text, or one set of bound values.
const MAX_WHOLE_BYTES: usize = 256 << 20;
/// More than is ever kept of a name or an error.
const START_BYTES: usize = 128 << 10;

/// How much of a message must have arrived before any of it is passed on.
#[derive(Clone, Copy)]
pub enum Need {
    Tag,
    Start,
    Whole,
}

pub fn client_need(tag: u8) -> Need {
    match tag {
        b'Q' | b'P' | b'B' | b'E' => Need::Whole,
        b'd' => Need::Tag,
        _ => Need::Start,
    }
}

pub fn server_need(tag: u8) -> Need {
    match tag {
        b'N' => Need::Whole,
        b'C' | b'E' | b'S' | b'Z' | b't' => Need::Start,
        _ => Need::Tag,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub tag: u8,
    /// At least as much as its [`Need`] asks for.
    pub body: &'a [u8],
}

/// A run of bytes within one message.
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    /// Present in a message's first piece.
    pub frame: Option<Frame<'a>>,
}

pub struct Framer {
    need: fn(u8) -> Need,
    /// Bytes still to come of the message last begun.
    owed: usize,
}

impl Framer {
    pub fn new(need: fn(u8) -> Need) -> Self {
        Self { need, owed: 0 }
    }

    pub fn is_between_messages(&self) -> bool {
        self.owed == 0
    }

    /// The piece at the start of `input`, which the caller must then step over.
    pub fn next<'a>(&mut self, input: &'a [u8]) -> Result<Option<Piece<'a>>, Fatal> {
        if self.owed > 0 {
            let bytes = &input[..self.owed.min(input.len())];
            self.owed -= bytes.len();
            return Ok((!bytes.is_empty()).then_some(Piece { bytes, frame: None }));
        }
        let Some((&[tag, length @ ..], rest)) = input.split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let size = (usize::try_from(i32::from_be_bytes(length)).ok())
            .and_then(|length| length.checked_sub(4))
            .ok_or_else(|| Fatal::violation("invalid message length"))?;
        let needed = match (self.need)(tag) {
            Need::Tag => 0,
            Need::Start => size.min(START_BYTES),
            Need::Whole if size <= MAX_WHOLE_BYTES => size,
            Need::Whole => {
                let message = format!("Recant passes on no statement over {} MB", MAX_WHOLE_BYTES >> 20);
                return Err(Fatal::new("54000", message, "Split the statement, or use COPY."));
            }
        };
        if rest.len() < needed {
            return Ok(None);
        }
        let body = &rest[..size.min(rest.len())];
        self.owed = size - body.len();
        Ok(Some(Piece { bytes: &input[..HEADER_BYTES + body.len()], frame: Some(Frame { tag, body }) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::message::message;

    #[test]
    fn messages_are_found_wherever_the_stream_is_cut() {
        let stream =
            [message(b'd', &[b"a,b\n"]), message(b'Q', &[b"select 1\0"]), message(b'S', &[])].concat();
        for step in 1..=stream.len() {
            let (mut framer, mut passed, mut tags) = (Framer::new(client_need), 0, Vec::new());
            for arrived in (step..stream.len()).step_by(step).chain([stream.len()]) {
                while let Some(piece) = framer.next(&stream[passed..arrived]).unwrap() {
                    passed += piece.bytes.len();
                    tags.extend(piece.frame.map(|frame| frame.tag));
                    assert!(piece.frame.is_none_or(|frame| frame.tag != b'Q' || frame.body == b"select 1\0"));
                }
            }
            assert_eq!((passed, &tags[..]), (stream.len(), &b"dQS"[..]));
        }
    }

    #[test]
    fn a_huge_row_streams_and_a_huge_statement_is_refused_at_its_header() {
        assert_eq!(Framer::new(server_need).next(b"D\x30\0\0\0abc").unwrap().unwrap().bytes.len(), 8);
        assert_eq!(Framer::new(client_need).next(b"Q\x30\0\0\0").err().unwrap().sqlstate, "54000");
    }

    #[test]
    fn an_impossible_length_is_refused() {
        for header in [b"S\0\0\0\x03", b"d\xff\xff\xff\xff"] {
            assert_eq!(Framer::new(client_need).next(header).err().unwrap().sqlstate, "08P01");
        }
    }
}
