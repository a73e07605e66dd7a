//! Organisations, their people, and every way of getting or losing a credential.
//!
//! Each change is made under the log's lock, which also keeps two of them from passing a check at once.

mod credentials;
mod founding;
mod invitations;
mod keys;
mod people;
mod safeguards;
mod sign_in;
mod ssh_keys;

use std::sync::Arc;

pub use credentials::new_secret;
pub use founding::found;
pub use invitations::operator_code;
use recant_shared::ledger::Event;
use recant_shared::team::TeamChange;
pub use ssh_keys::ServerNames;
use utoipa_axum::router::OpenApiRouter;

use crate::error::Result;
use crate::ledger::{Appender, Ledger};
use crate::sessions::Sessions;

#[derive(Clone)]
struct Teams {
    ledger: Ledger,
    sessions: Sessions,
    names: Arc<ServerNames>,
}

pub fn router(sessions: Sessions, names: ServerNames) -> OpenApiRouter {
    let parts = [
        founding::routes(),
        invitations::routes(),
        keys::routes(),
        people::routes(),
        safeguards::routes(),
        sign_in::routes(),
        ssh_keys::routes(),
    ];
    let teams = Teams { ledger: sessions.ledger.clone(), sessions, names: names.into() };
    parts.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge).with_state(teams)
}

async fn record(log: &mut Appender<'_>, by: &str, change: TeamChange) -> Result<()> {
    log.append(Event::TeamChanged { change, by: by.to_owned() }).await.map(drop)
}
