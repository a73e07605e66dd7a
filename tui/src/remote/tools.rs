//! Pins, and the long request over which a wrapper is governed.

use std::io;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use recant_shared::api::{ErrorEnvelope, McpTerms, PinReview, PinReviews};
use recant_shared::problem::Problem;
use recant_shared::tool::{Frame, MAX_FRAME_BYTES, PIPE_PATIENCE, PIPE_TYPE, Pin, Told};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;

use super::transport::Wait::Briefly;
use super::transport::explained;
use super::{Remote, tls};

const OPENING_PATIENCE: Duration = Duration::from_secs(10);

pub struct Pipe {
    /// Takes encoded frames.
    pub heard: mpsc::Sender<Vec<u8>>,
    /// Its last item says why there are no more.
    pub told: stream::BoxStream<'static, Result<Told, Problem>>,
}

impl Remote {
    pub fn pins(&self) -> Result<Vec<Pin>, Problem> {
        self.get("/v1/pins", Briefly)?.json()
    }

    pub fn review_pins(&self, reviews: Vec<PinReview>) -> Result<Vec<Pin>, Problem> {
        self.post_guarded("/v1/pins/reviews", &PinReviews { reviews }, Briefly)?.json()
    }

    /// It has a client of its own, since the usual one cannot send and receive at once.
    pub async fn pipe(&self, terms: &McpTerms) -> Result<Pipe, Problem> {
        let lost = |cause: &dyn std::fmt::Display| self.lost(cause, false);
        let broken = |error: reqwest::Error| {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| cause.source());
            lost(&causes.last().unwrap_or(&error))
        };
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(
                self.url().to_ascii_lowercase().starts_with("https:"),
                self.certificate,
            )?)
            .redirect(reqwest::redirect::Policy::none());
        let client = if self.is_loopback() { client.no_proxy() } else { client };

        let McpTerms { server, agent, strict, allow_server_requests } = terms;
        let (strict, allow) = (strict.to_string(), allow_server_requests.to_string());
        let query = [("server", server), ("strict", &strict), ("allow_server_requests", &allow)];
        let query = query.into_iter().chain(agent.iter().map(|agent| ("agent", agent)));
        let url = reqwest::Url::parse_with_params(&format!("{}/v1/mcp/pipe", self.url()), query);
        let (heard, mut frames) = mpsc::channel(1);
        let frames = stream::poll_fn(move |context| frames.poll_recv(context)).map(Ok::<Vec<u8>, io::Error>);
        let request = (client.build().map_err(broken)?.post(url.map_err(|error| lost(&error))?))
            .header(AUTHORIZATION, self.authorization.clone().unwrap_or_default())
            .header(CONTENT_TYPE, PIPE_TYPE)
            .body(reqwest::Body::wrap_stream(frames));

        let open = async {
            let response = request.send().await.map_err(broken)?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let envelope = serde_json::from_slice::<ErrorEnvelope>(&response.bytes().await.map_err(broken)?);
            Err(envelope.map_or_else(|_| lost(&status), explained))
        };
        let response = timeout(OPENING_PATIENCE, open).await.map_err(|_| lost(&"it does not answer"))??;
        let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let frames = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_read(bytes);
        let told = stream::unfold((frames, self.clone()), |(mut frames, remote)| async move {
            let told = match timeout(PIPE_PATIENCE, frames.next()).await {
                Ok(Some(Ok(frame))) => Told::decode(&frame).ok_or("it is of another version"),
                Ok(_) => Err("the connection was closed"),
                Err(_) => Err("it has gone silent"),
            };
            Some((told.map_err(|cause| remote.lost(&cause, false)), (frames, remote)))
        });
        Ok(Pipe { heard, told: told.boxed() })
    }
}
