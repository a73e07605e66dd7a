//! Packs, reports and the view across organisations. What they say is `recant_audit`'s business; here are
//! the store, the solver and the key that seals them.

pub mod books;
mod clients;
mod examination;
mod sealing;
mod writers;

use utoipa_axum::router::OpenApiRouter;

use crate::ledger::Ledger;

pub fn router(ledger: Ledger) -> OpenApiRouter {
    let parts = [clients::routes(), examination::routes(), sealing::routes(), writers::routes()];
    parts.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge).with_state(ledger)
}
