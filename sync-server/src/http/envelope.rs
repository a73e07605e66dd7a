//! The one shape of a failed response.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use recant_shared::api::ErrorEnvelope;
use recant_shared::problem::Code;

use recant_shared::text::Shown;

use crate::error::Error;

/// A message may quote a name, or what a watched database said.
const MAX_MESSAGE_BYTES: usize = 1_500;

impl IntoResponse for Error {
    fn into_response(mut self) -> Response {
        let correlation_id = hex::encode(rand::random::<[u8; 8]>());
        let status = status(self.problem.code);
        if status.is_server_error() {
            tracing::error!(correlation_id, error = ?self.to_string(), "request failed");
        } else if status != StatusCode::TOO_MANY_REQUESTS {
            tracing::info!(correlation_id, error = ?self.to_string(), "request refused");
        }
        let advice = match status {
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "1")),
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        // Not even an example of a connection string is sent. The client has one of its own.
        self.problem.hint.take_if(|hint| hint.contains("postgres://"));
        let envelope = ErrorEnvelope::new(self.problem, correlation_id);
        let envelope = ErrorEnvelope { message: bounded(&envelope.message), ..envelope };
        (status, AppendHeaders(advice), Json(envelope)).into_response()
    }
}

fn bounded(message: &str) -> String {
    let mut shown = String::from(Shown::block(message));
    if shown.len() > MAX_MESSAGE_BYTES {
        shown.truncate(shown.floor_char_boundary(MAX_MESSAGE_BYTES));
        shown.push('…');
    }
    shown
}

fn status(code: Code) -> StatusCode {
    match code {
        Code::Usage | Code::InvalidInput | Code::BadConnectionString => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden | Code::NeedsConfirmation => StatusCode::FORBIDDEN,
        Code::NotFound | Code::Expired => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::AlreadyExists
        | Code::Busy
        | Code::Stopped
        | Code::Conflict
        | Code::NeedsSecondPerson
        | Code::StalePlan
        | Code::Incomplete
        | Code::MayRepeat
        | Code::NothingToUndo => StatusCode::CONFLICT,
        Code::DatabaseUnreachable | Code::DatabaseLogin | Code::DatabaseNotReady | Code::DatabaseFailed => {
            StatusCode::FAILED_DEPENDENCY
        }
        Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        Code::StoreUnavailable | Code::ServerUnreachable => StatusCode::SERVICE_UNAVAILABLE,
        Code::VerificationFailed | Code::OutcomeUnknown | Code::Failed => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
