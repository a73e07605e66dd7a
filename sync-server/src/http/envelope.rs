//! The one shape of a failed response.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use recant_shared::api::ErrorEnvelope;
use recant_shared::problem::Code;

use crate::error::Error;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let correlation_id = hex::encode(rand::random::<[u8; 8]>());
        let status = status(self.problem.code);
        if status.is_server_error() {
            tracing::error!(correlation_id, error = ?self.to_string(), "request failed");
        } else {
            tracing::info!(correlation_id, error = ?self.to_string(), "request refused");
        }
        (status, Json(ErrorEnvelope::new(self.problem, correlation_id))).into_response()
    }
}

fn status(code: Code) -> StatusCode {
    match code {
        Code::Usage | Code::InvalidInput | Code::BadConnectionString => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound | Code::Expired => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::AlreadyExists
        | Code::Busy
        | Code::Stopped
        | Code::Conflict
        | Code::StalePlan
        | Code::Incomplete
        | Code::NothingToUndo => StatusCode::CONFLICT,
        Code::DatabaseUnreachable | Code::DatabaseLogin | Code::DatabaseNotReady | Code::DatabaseFailed => {
            StatusCode::FAILED_DEPENDENCY
        }
        Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        Code::StoreUnavailable | Code::ServerUnreachable => StatusCode::SERVICE_UNAVAILABLE,
        Code::VerificationFailed | Code::OutcomeUnknown | Code::Failed => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
