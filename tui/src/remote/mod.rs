//! The server's HTTP API, one method for each route.

mod approvals;
mod audit;
mod connectors;
mod guarded;
mod remotes;
mod rules;
mod signing;
mod suggestions;
mod teams;
mod tls;
mod tools;
mod transport;
mod vault;

use std::io::Read;

use recant_shared::api::{
    Database, Decisions, Health, Identity, Inspection, LogSize, Loss, NewDatabase, NewSession, NewUndo,
    OpenedSession, Receipt, RetainedWal, SessionProgress, Settings, SettingsChange, UndoOptions, UndoReport,
};
use recant_shared::id::{DatabaseId, Digest, SessionId, UndoId};
use recant_shared::ledger::Page;
use recant_shared::problem::Problem;
use recant_shared::session::Decision;
pub use tools::Pipe;
pub use transport::Remote;
use transport::Wait::{Briefly, Indefinitely};

use self::transport::harmless;
use crate::home::Home;
use crate::sign_ins::SignIn;

impl Remote {
    pub fn signed_in(home: &Home) -> Result<Self, Problem> {
        Self::of(home, &home.signed_in()?)
    }

    pub fn of(home: &Home, sign_in: &SignIn) -> Result<Self, Problem> {
        let mut remote = Self::at(&sign_in.server)?.holding(&sign_in.secret)?;
        (remote.home, remote.is_agent) = (Some(home.clone()), sign_in.is_agent);
        Ok(remote)
    }

    pub fn health(&self) -> Result<Health, Problem> {
        self.get("/v1/health", Briefly)?.json()
    }

    pub fn identity(&self) -> Result<Identity, Problem> {
        self.get("/v1/identity", Briefly)?.json()
    }

    pub fn settings(&self) -> Result<Settings, Problem> {
        self.get("/v1/settings", Briefly)?.json()
    }

    pub fn change_settings(&self, change: SettingsChange) -> Result<Settings, Problem> {
        self.post_guarded("/v1/settings", &change, Briefly)?.json()
    }

    pub fn log(&self, from: u64) -> Result<Page, Problem> {
        self.get(&format!("/v1/log?from={from}"), Briefly)?.json()
    }

    /// The server holds its answer back for a while if that is still `seen`.
    pub fn log_size(&self, seen: Option<u64>) -> Result<u64, Problem> {
        let query = seen.map(|size| format!("?seen={size}")).unwrap_or_default();
        Ok(self.get(&format!("/v1/log/size{query}"), Briefly)?.json::<LogSize>()?.size)
    }

    pub fn note_loss(&self, loss: &Loss) -> Result<(), Problem> {
        self.post("/v1/log/losses", loss, Briefly).map(drop)
    }

    /// Packed, and not yet verified.
    pub fn chunk(&self, digest: Digest) -> Result<Vec<u8>, Problem> {
        self.get(&format!("/v1/chunks/{digest}"), Briefly)?.bytes()
    }

    pub fn decide(&self, decisions: Vec<Decision>) -> Result<Vec<Receipt>, Problem> {
        self.post("/v1/decisions", &Decisions { decisions }, Briefly)?.json()
    }

    pub fn inspect(&self, database: &NewDatabase) -> Result<Inspection, Problem> {
        self.post("/v1/inspections", database, Indefinitely)?.json()
    }

    pub fn add_database(&self, database: &NewDatabase) -> Result<Database, Problem> {
        self.post_guarded("/v1/databases", database, Indefinitely)?.json()
    }

    pub fn databases(&self) -> Result<Vec<Database>, Problem> {
        self.get("/v1/databases", Briefly)?.json()
    }

    pub fn remove_database(&self, id: DatabaseId, forget: bool) -> Result<Database, Problem> {
        let query = if forget { "?forget=true" } else { "" };
        self.delete_guarded(&format!("/v1/databases/{id}{query}"), Indefinitely)?.json()
    }

    pub fn inspection(&self, id: DatabaseId) -> Result<Inspection, Problem> {
        self.get(&format!("/v1/databases/{id}/inspection"), Indefinitely)?.json()
    }

    pub fn retained_wal(&self) -> Result<Vec<RetainedWal>, Problem> {
        self.get("/v1/wal", Briefly)?.json()
    }

    pub fn open_session(&self, session: &NewSession) -> Result<OpenedSession, Problem> {
        self.post("/v1/sessions", session, Indefinitely)?.json()
    }

    pub fn unsealed_sessions(&self) -> Result<Vec<SessionProgress>, Problem> {
        self.get("/v1/sessions", Briefly)?.json()
    }

    pub fn session_progress(&self, id: SessionId) -> Result<SessionProgress, Problem> {
        self.get(&format!("/v1/sessions/{id}"), Briefly)?.json()
    }

    pub fn stop_session(&self, id: SessionId) -> Result<SessionProgress, Problem> {
        self.post_empty(&format!("/v1/sessions/{id}/stop"), Indefinitely)?.json()
    }

    pub fn cut_session(&self, id: SessionId) -> Result<SessionProgress, Problem> {
        self.post_empty(&format!("/v1/sessions/{id}/cut"), Indefinitely)?.json()
    }

    pub fn preview_undo(&self, id: SessionId, options: UndoOptions) -> Result<UndoReport, Problem> {
        self.post(&format!("/v1/sessions/{id}/undo-preview"), &options, Indefinitely)
            .and_then(|answer| answer.json())
            .map_err(harmless)
    }

    pub fn undo_script(&self, id: SessionId, options: UndoOptions) -> Result<impl Read + use<>, Problem> {
        Ok(self
            .post(&format!("/v1/sessions/{id}/undo-script"), &options, Indefinitely)
            .map_err(harmless)?
            .reader())
    }

    pub fn apply_undo(&self, id: SessionId, undo: &NewUndo) -> Result<UndoReport, Problem> {
        self.post_guarded(&format!("/v1/sessions/{id}/undos"), undo, Indefinitely)?.json()
    }

    pub fn undo_status(&self, id: UndoId) -> Result<UndoReport, Problem> {
        self.get(&format!("/v1/undos/{id}"), Briefly)?.json()
    }
}
