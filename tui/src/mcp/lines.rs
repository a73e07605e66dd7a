//! Cuts a stream into messages, and keeps no more of one than the limit.

use std::time::{Duration, Instant};

use recant_shared::tool::{Fault, Heard, MAX_MESSAGE_BYTES, MAX_MESSAGE_SECONDS, Outline, Side};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::mpsc;
use tokio::time::timeout;

const BUFFER_BYTES: usize = 64 << 10;
/// A message that is too large is read on for its id, and so that the next can be found, but only this far.
const MOST_SKIPPED_BYTES: usize = 16 * MAX_MESSAGE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Closed,
    /// A message did not end, so there is no telling where the next begins.
    Stuck,
}

pub async fn read(source: impl AsyncRead + Unpin, from: Side, heard: mpsc::Sender<Heard>) -> Ending {
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    loop {
        let (message, ending) = next(&mut source, from).await;
        for frame in message.into_iter().chain(ending.map(|_| Heard::Ended(from))) {
            let _relay_gone = heard.send(frame).await;
        }
        if let Some(ending) = ending {
            return ending;
        }
    }
}

async fn next(source: &mut (impl AsyncBufRead + Unpin), from: Side) -> (Option<Heard>, Option<Ending>) {
    let (mut line, mut outline, mut length) = (Vec::new(), Outline::default(), 0);
    // Only the time spent waiting for the other side counts against it.
    let mut patience = Duration::from_secs(MAX_MESSAGE_SECONDS);
    let ending = loop {
        let (since, has_begun) = (Instant::now(), length > 0);
        let buffer = match timeout(if has_begun { patience } else { Duration::MAX }, source.fill_buf()).await
        {
            Ok(Ok([]) | Err(_)) => break Some(Ending::Closed),
            Ok(Ok(buffer)) if length <= MOST_SKIPPED_BYTES => buffer,
            _ => {
                let fault = outline.check().err().unwrap_or(Fault::TooSlow);
                return (Some(Heard::Unreadable(from, fault, None)), Some(Ending::Stuck));
            }
        };
        if has_begun {
            patience = patience.saturating_sub(since.elapsed());
        }
        let end = memchr::memchr(b'\n', buffer);
        let (piece, taken) =
            (&buffer[..end.unwrap_or(buffer.len())], end.map_or(buffer.len(), |end| end + 1));
        let piece = if has_begun { piece } else { piece.trim_ascii_start() };
        outline.feed(piece);
        length += piece.len();
        match outline.check() {
            Ok(()) => line.extend_from_slice(piece),
            Err(_) => line = Vec::new(),
        }
        source.consume(taken);
        if end.is_some() && length > 0 {
            break None;
        }
    };
    let message = match outline.check().and_then(|()| String::from_utf8(line).map_err(|_| Fault::NotJson)) {
        Ok(text) => Heard::Message(from, text),
        Err(fault) => Heard::Unreadable(from, fault, outline.heading()),
    };
    ((length > 0).then_some(message), ending)
}

#[cfg(test)]
mod tests {
    use recant_shared::tool::Heading;

    use super::*;

    #[tokio::test]
    async fn a_message_past_the_limit_is_skipped_and_the_next_is_read() {
        let large = format!(r#"{{"result":"{}"}},"id":7}}"#, "a".repeat(MAX_MESSAGE_BYTES))
            .replacen(':', ":{\"a\":", 1);
        let input = format!("\r\n {{}}\r\n\n{large}\n[1]");
        let (heard, mut hearing) = mpsc::channel(8);
        assert_eq!(read(input.as_bytes(), Side::Server, heard).await, Ending::Closed);
        let heading = Heading { id: Some("7".into()), has_method: false };
        let expected = [
            Heard::Message(Side::Server, "{}\r".into()),
            Heard::Unreadable(Side::Server, Fault::TooLarge, Some(heading)),
            Heard::Message(Side::Server, "[1]".into()),
            Heard::Ended(Side::Server),
        ];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| hearing.try_recv().ok())), expected);
    }
}
