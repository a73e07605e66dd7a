//! Postgres's framing, in both directions.

use crate::stand_ins::protocol::frame::{Framer, HEADER_BYTES, Need, client_need, server_need};
use crate::stand_ins::protocol::reader::{Reader, Report};
use crate::stand_ins::protocol::signal::Signal;

pub fn check(stream: &[u8]) {
    for need in [client_need, server_need] {
        let at_once = messages(stream, need, stream.len().max(1));
        for step in [1, 7] {
            assert_eq!(messages(stream, need, step), at_once, "how it arrives changes what it says");
        }
    }
}

/// Where each message begins, and how far the stream was passed on.
fn messages(stream: &[u8], need: fn(u8) -> Need, step: usize) -> (Vec<usize>, usize) {
    let (mut framer, mut starts, mut passed, mut arrived) = (Framer::new(need), Vec::new(), 0, 0);
    while arrived < stream.len() {
        arrived = stream.len().min(arrived + step);
        while let Ok(Some(piece)) = framer.next(&stream[passed..arrived]) {
            assert!(!piece.bytes.is_empty() && stream[passed..].starts_with(piece.bytes));
            if let Some(frame) = piece.frame {
                assert_eq!((frame.tag, frame.body), (piece.bytes[0], &piece.bytes[HEADER_BYTES..]));
                Signal::of(&Report::read(frame.body));
                let mut reader = Reader(frame.body);
                let _fields = (reader.string(), reader.u16(), reader.value(), reader.u32(), reader.value());
                starts.push(passed);
            }
            passed += piece.bytes.len();
        }
    }
    (starts, passed)
}
