//! Reads a reply within its limits of size, pace and time.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use reqwest::{Response, StatusCode};
use tokio::time::{Instant, timeout_at};

use super::{Events, Failure, Terms};

/// A body or an event that has begun gets this long, and a second more for each `SLOWEST` bytes.
const GRACE: Duration = Duration::from_secs(5);
const SLOWEST: usize = 32 << 10;

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// A reply whose body is still to come. Dropping it hangs up.
pub struct Arriving {
    pub status: StatusCode,
    pub headers: HeaderMap,
    response: Response,
    terms: Terms,
    deadline: Instant,
}

/// How much of a body or an event has come, and since when.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    began: Option<Instant>,
    bytes: usize,
}

impl Arriving {
    pub(super) fn new(mut response: Response, terms: Terms, deadline: Instant) -> Result<Self, Failure> {
        let headers = std::mem::take(response.headers_mut());
        if headers
            .get_all(CONTENT_ENCODING)
            .iter()
            .any(|name| !name.as_bytes().eq_ignore_ascii_case(b"identity"))
        {
            return Err(Failure::Compressed);
        }
        Ok(Self { status: response.status(), headers, response, terms, deadline })
    }

    pub fn is_event_stream(&self) -> bool {
        let kind = self.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("text/event-stream"))
    }

    pub async fn whole(mut self) -> Result<Reply, Failure> {
        if self.response.content_length().is_some_and(|length| length > self.terms.most_bytes as u64) {
            return Err(Failure::TooLong(self.terms.most_bytes));
        }
        let (mut body, mut progress) = (Vec::new(), Progress::default());
        while let Some(chunk) = self.chunk(progress).await? {
            self.count(&mut progress, chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status: self.status, body })
    }

    pub fn events(self) -> Events {
        Events::new(self)
    }

    pub(super) async fn chunk(
        &mut self,
        Progress { began, bytes }: Progress,
    ) -> Result<Option<Bytes>, Failure> {
        let earned = GRACE + Duration::from_secs((bytes / SLOWEST) as u64);
        let (due, late) = match began.map(|began| began + earned).filter(|due| *due < self.deadline) {
            Some(due) => (due, Failure::TooSlow),
            None => (self.deadline, Failure::TimedOut(self.terms.patience)),
        };
        // A timeout looks at the clock only when it has to wait, which a flood never makes it do.
        if Instant::now() >= self.deadline {
            return Err(Failure::TimedOut(self.terms.patience));
        }
        Ok(timeout_at(due, self.response.chunk()).await.map_err(|_| late)??)
    }

    pub(super) fn count(&self, progress: &mut Progress, bytes: usize) -> Result<(), Failure> {
        progress.began.get_or_insert_with(Instant::now);
        progress.bytes += bytes;
        if progress.bytes > self.terms.most_bytes {
            Err(Failure::TooLong(self.terms.most_bytes))
        } else {
            Ok(())
        }
    }
}
