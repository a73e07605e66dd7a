//! Server-sent events, as the HTML standard frames them. Each is held to the limits of a whole
//! reply, and between two the stream may be silent until its time is up.

use bytes::{Buf, Bytes};

use super::reply::Progress;
use super::{Arriving, Failure};

/// One with no field is a comment, which keeps the connection alive.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub name: Option<String>,
    pub id: Option<String>,
    pub retry_millis: Option<u64>,
    pub data: Option<String>,
}

pub struct Events {
    source: Arriving,
    unread: Bytes,
    line: Vec<u8>,
    /// The last line ended in CR, so an LF that follows is part of that ending.
    after_return: bool,
    event: Option<Event>,
    progress: Progress,
}

impl Events {
    pub(super) fn new(source: Arriving) -> Self {
        Self {
            source,
            unread: Bytes::new(),
            line: Vec::new(),
            after_return: false,
            event: None,
            progress: Progress::default(),
        }
    }

    /// `None` at the stream's end, where an unfinished event is dropped. Cancelling loses nothing.
    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        loop {
            if self.unread.is_empty() {
                let Some(chunk) = self.source.chunk(self.progress).await? else { return Ok(None) };
                self.unread = chunk;
            } else if std::mem::take(&mut self.after_return) && self.unread.starts_with(b"\n") {
                self.unread.advance(1);
            } else if let Some(event) = self.read_line()? {
                return Ok(Some(event));
            }
        }
    }

    fn read_line(&mut self) -> Result<Option<Event>, Failure> {
        let end = self.unread.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
        let part = self.unread.split_to(end.unwrap_or(self.unread.len()));
        self.source.count(&mut self.progress, part.len())?;
        self.line.extend_from_slice(&part);
        if end.is_none() {
            return Ok(None);
        }
        self.after_return = self.unread.get_u8() == b'\r';
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        if !line.is_empty() && !line.starts_with(':') {
            self.event.get_or_insert_default().take_in(line.trim_start_matches('\u{feff}'));
            return Ok(None);
        }
        // A comment need not be followed by a blank line, and so must not start the clock.
        if line.is_empty() || self.event.is_none() {
            self.progress = Progress::default();
            return Ok(if line.is_empty() { self.event.take() } else { Some(Event::default()) });
        }
        Ok(None)
    }
}

impl Event {
    fn take_in(&mut self, line: &str) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match (field, &mut self.data) {
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", None) => self.data = Some(value.to_owned()),
            ("event", _) => self.name = Some(value.to_owned()),
            ("id", _) if !value.contains('\0') => self.id = Some(value.to_owned()),
            ("retry", _) => self.retry_millis = value.parse().ok().or(self.retry_millis),
            _ => {}
        }
    }
}
