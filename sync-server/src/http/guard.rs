//! What is asked of every request, whatever its route: its rate, its size, and that it brings
//! nothing that the route's description does not name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::anyhow;
use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use recant_gateway::Origin;
use recant_shared::api::MAX_BODY_BYTES;
use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};

use super::description::Route;
use super::limits;
use super::rates::{Asker, Rates};
use super::strict::{self, invalid, quoted};
use crate::error::{Error, Result};
use crate::mutex::lock;

pub struct Guard {
    routes: HashMap<(Method, String), Route>,
    rates: Mutex<Rates>,
}

/// What is wrong with a request's form. The caller hears of it once they are known to be allowed.
#[derive(Clone)]
struct Malformed(Problem);

pub fn well_formed(parts: &Parts) -> Result<()> {
    parts.extensions.get().map_or(Ok(()), |Malformed(problem)| Err(problem.clone().into()))
}

impl Guard {
    pub fn new(routes: HashMap<(Method, String), Route>) -> Arc<Self> {
        Arc::new(Self { routes, rates: Mutex::new(Rates::new()) })
    }

    fn rates(&self) -> MutexGuard<'_, Rates> {
        lock(&self.rates)
    }

    fn route(&self, parts: &Parts) -> Option<&Route> {
        let method = if parts.method == Method::HEAD { Method::GET } else { parts.method.clone() };
        self.routes.get(&(method, parts.extensions.get::<MatchedPath>()?.as_str().to_owned()))
    }
}

pub async fn guard(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, mut body) = request.into_parts();
    let (asker, route) = (asker(&parts)?, guard.route(&parts));
    let needs_credential = route.is_some_and(|route| !route.is_public);
    // A public route that takes a body is one for signing in.
    let may_be_a_guess = needs_credential || route.is_some_and(|route| route.takes_body);
    if !guard.rates().admit(asker, may_be_a_guess, Instant::now()) {
        return Err(Error::new(Code::RateLimited, "There were too many requests, or too many wrong keys.")
            .hint("Wait a second, then try again."));
    }
    if head_bytes(&parts) > limits::HEAD_BYTES {
        let message = format!("A request's URL and headers hold at most {} bytes.", limits::HEAD_BYTES);
        return Err(Error::new(Code::TooLarge, message));
    }
    if let Some(route) = route
        && let Err(problem) = check_form(route, &mut parts, &mut body).await
    {
        parts.extensions.insert(Malformed(problem));
    }
    if !needs_credential {
        well_formed(&parts)?;
    }

    let mut response = next.run(Request::from_parts(parts, body)).await;
    match (response.status(), asker.credential) {
        (StatusCode::UNAUTHORIZED, _) => guard.rates().failed(asker, Instant::now()),
        (status, Some(credential)) if needs_credential && status.is_success() => {
            guard.rates().accepted(credential, Instant::now());
        }
        _ => {}
    }
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn asker(parts: &Parts) -> Result<Asker> {
    let origin: &Origin =
        parts.extensions.get().ok_or_else(|| Error::internal(anyhow!("a request has no origin")))?;
    let secret = parts
        .headers
        .get(AUTHORIZATION)
        .and_then(|header| header.as_bytes().rsplit(|byte| *byte == b' ').next());
    Ok(Asker { origin: *origin, credential: secret.map(Digest::of) })
}

fn head_bytes(parts: &Parts) -> usize {
    let target = parts.uri.path_and_query().map_or(0, |target| target.as_str().len());
    target + parts.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
}

async fn check_form(route: &Route, parts: &mut Parts, body: &mut Body) -> Result<(), Problem> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(strict::too_large(MAX_BODY_BYTES));
    }
    if parts.uri.path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        return Err(invalid("A URL cannot hold a NUL character."));
    }
    let mut parameters = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    if let Some((name, _)) = parameters.find(|(name, _)| !route.query.iter().any(|known| known == name)) {
        return Err(invalid(format!("This route has no parameter {}.", quoted(&name))));
    }
    super::confirmation::note_body(parts, body).await?;
    if route.is_public || !route.takes_body {
        let bytes = strict::read_at_most(std::mem::take(body), limits::STRANGERS_BODY_BYTES).await?;
        if !route.takes_body && !matches!(bytes.trim_ascii(), b"" | b"{}") {
            return Err(invalid("This route takes no body."));
        }
        *body = bytes.into();
    }
    Ok(())
}
