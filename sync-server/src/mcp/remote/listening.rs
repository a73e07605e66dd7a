//! The remote server's streams of events: one for a request, and one for what it says unasked.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use recant_shared::tool::{Outline, Side};
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::posting::LONGEST_STREAM;
use super::{Conversation, ToClient};
use crate::egress::{self, Events};
use crate::mcp::Outlet;
use crate::mcp::message::Failure;

const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// While this many of the server's requests are open on one stream, no more of it is read.
const MOST_ASKED: usize = 64;

impl Conversation {
    /// Passes on what the server says unasked, until that stream ends. False if it offers none.
    pub async fn listen(&self, to: &ToClient) -> bool {
        match self.stream(None).await {
            Ok(Some(events)) => {
                let follow = |out| async move {
                    drop(self.follow(events, LONGEST_STREAM, &CancellationToken::new(), &out).await)
                };
                self.carry(follow, to).await;
                sleep(USUAL_PAUSE).await;
            }
            Ok(None) => return false,
            Err(_the_next_request_will_show) => sleep(LONGEST_PAUSE).await,
        }
        // Its tools may have changed while nobody listened.
        self.governor.open.generation.fetch_add(1, Ordering::Relaxed);
        true
    }

    /// For a client that cannot ask for that stream. It never returns.
    pub async fn keep_listening(&self, to: &ToClient) {
        self.greeted.notified().await;
        loop {
            tokio::select! {
                () = self.greeted.notified() => {}
                is_offered = self.listen(to) => if !is_offered {
                    self.greeted.notified().await;
                },
            }
        }
    }

    /// Gives the governor each message until `over`. A request of the server's lasts until it is answered,
    /// so those run beside the rest.
    pub(super) async fn follow(
        &self,
        events: Events,
        patience: Duration,
        over: &CancellationToken,
        out: &Outlet,
    ) -> Result<(), Failure> {
        let (asks, mut asked) = mpsc::channel(1);
        let reading = async move {
            let late = |_| Err(self.broken(&egress::Failure::TimedOut(patience)));
            let read = over.run_until_cancelled(timeout(patience, self.read(events, &asks, out))).await;
            read.map_or(Ok(()), |read| read.unwrap_or_else(late))
        };
        let answering = stream::poll_fn(|context| asked.poll_recv(context))
            .for_each_concurrent(MOST_ASKED, |text: String| async move {
                self.governor.hear(Side::Server, &text, out).await
            })
            .boxed();
        tokio::try_join!(reading, answering.map(Ok)).map(drop)
    }

    /// Ends only by failing. A server may hang up in the middle of a stream, and expect to be asked for the rest.
    async fn read(
        &self,
        mut events: Events,
        asks: &mpsc::Sender<String>,
        out: &Outlet,
    ) -> Result<(), Failure> {
        let (mut last_id, mut pause) = (None, USUAL_PAUSE);
        loop {
            let event = match events.next().await {
                Ok(Some(event)) => event,
                Ok(None) | Err(egress::Failure::Broken(_)) => {
                    let cut_off = || self.failed("it hung up before it answered", true);
                    let from = last_id.clone().ok_or_else(cut_off)?;
                    sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                    events = self.stream(Some(from)).await.ok().flatten().ok_or_else(cut_off)?;
                    continue;
                }
                Err(failure) => return Err(self.broken(&failure)),
            };
            last_id = event.id.and_then(|id| HeaderValue::try_from(id).ok()).or(last_id);
            pause = event.retry_millis.map_or(pause, Duration::from_millis);
            let is_message = event.name.is_none_or(|name| name == "message");
            let Some(text) = event.data.filter(|text| is_message && !text.trim().is_empty()) else {
                continue;
            };
            match Outline::of(text.as_bytes()).heading() {
                Some(heading) if heading.has_method && heading.id.is_some() => drop(asks.send(text).await),
                _ => self.governor.hear(Side::Server, &text, out).await,
            }
        }
    }

    async fn stream(&self, after: Option<HeaderValue>) -> Result<Option<Events>, Failure> {
        let mut headers = self.session_headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = after {
            headers.insert("last-event-id", id);
        }
        let reply = self.send((Method::GET, headers, None), LONGEST_STREAM).await?;
        if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(self.failed(&format!("it answered {}", reply.status), false));
        }
        Ok((reply.status.is_success() && reply.is_event_stream()).then(|| reply.events()))
    }
}
