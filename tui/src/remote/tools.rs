//! Pins, the long request over which a wrapper is governed, and calls that end when they are dropped.

use std::io;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use recant_shared::api::{
    AgentChanges, Called, ErrorEnvelope, McpTerms, NewCall, NewQuery, PinReview, PinReviews, QueryAnswer,
};
use recant_shared::problem::Problem;
use recant_shared::tool::{Frame, MAX_FRAME_BYTES, PIPE_PATIENCE, PIPE_TYPE, Pin, Told};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;

use super::transport::Wait::{Briefly, Indefinitely};
use super::transport::{Change, explained};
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

    pub fn agent_changes(&self) -> Result<AgentChanges, Problem> {
        self.get("/v1/session-changes", Indefinitely)?.json()
    }

    pub async fn query(&self, query: &NewQuery) -> Result<QueryAnswer, Problem> {
        self.post_until_dropped("/v1/session-queries", query).await
    }

    pub async fn call_connector_until_dropped(&self, call: &NewCall) -> Result<Called, Problem> {
        self.post_until_dropped("/v1/connector-calls", call).await
    }

    async fn post_until_dropped<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Problem> {
        let body = Change::post(path, body, Indefinitely)?.body;
        let response = self.open(path, "application/json", body.into(), true).await?;
        let bytes = response.bytes().await.map_err(|error| self.cut_off(&error, true))?;
        serde_json::from_slice(&bytes).map_err(|error| self.lost(&error, true))
    }

    /// It has a client of its own, since the usual one can neither send and receive at once nor hang up.
    #[expect(
        clippy::disallowed_methods,
        clippy::disallowed_types,
        reason = "it calls only the user's own server"
    )]
    async fn open(
        &self,
        path: &str,
        kind: &str,
        body: reqwest::Body,
        changes: bool,
    ) -> Result<reqwest::Response, Problem> {
        let broken = |error: reqwest::Error| {
            self.cut_off(&error, changes && !error.is_connect() && !error.is_builder())
        };
        let is_encrypted = self.url().to_ascii_lowercase().starts_with("https:");
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(is_encrypted, self.certificate)?)
            .connect_timeout(OPENING_PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        let client = if self.is_loopback() { client.no_proxy() } else { client };
        let request = (client.build().map_err(broken)?.post(format!("{}{path}", self.url())))
            .header(AUTHORIZATION, self.authorization.clone().unwrap_or_default())
            .header(CONTENT_TYPE, kind);
        let response = request.body(body).send().await.map_err(broken)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let envelope = serde_json::from_slice::<ErrorEnvelope>(&response.bytes().await.map_err(broken)?);
        Err(envelope.map_or_else(|_| self.lost(&status, changes), explained))
    }

    fn cut_off(&self, error: &reqwest::Error, may_have_acted: bool) -> Problem {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |&cause| cause.source());
        self.lost(&causes.last().unwrap_or(error), may_have_acted)
    }

    pub async fn pipe(&self, terms: &McpTerms) -> Result<Pipe, Problem> {
        let McpTerms { server, agent, strict, allow_server_requests, remote } = terms;
        let mut path = format!(
            "/v1/mcp/pipe?server={server}&strict={strict}&allow_server_requests={allow_server_requests}&remote={remote}"
        );
        path.extend(
            agent.iter().map(|agent| format!("&agent={}", utf8_percent_encode(agent, NON_ALPHANUMERIC))),
        );
        let (heard, mut frames) = mpsc::channel(1);
        let frames = stream::poll_fn(move |context| frames.poll_recv(context)).map(Ok::<Vec<u8>, io::Error>);
        let open = self.open(&path, PIPE_TYPE, reqwest::Body::wrap_stream(frames), false);
        let response =
            timeout(OPENING_PATIENCE, open).await.map_err(|_| self.lost(&"it does not answer", false))??;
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
