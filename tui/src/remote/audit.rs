//! Packs, reports, the weekly mail and clients.

use std::io::Read;

use recant_shared::api::{
    Client, ClientSecrets, Declaration, Mailing, NewPack, NewReport, NewTimeZone, RecipientChange,
};
use recant_shared::id::DatabaseId;
use recant_shared::problem::Problem;

use super::transport::Remote;
use super::transport::Wait::{Briefly, Indefinitely};
use super::transport::harmless;

impl Remote {
    pub fn examine_rules(&self) -> Result<(), Problem> {
        self.post_empty("/v1/rules/examination", Indefinitely).map(drop).map_err(harmless)
    }

    pub fn build_pack(&self, pack: NewPack) -> Result<impl Read + use<>, Problem> {
        Ok(self.post("/v1/packs", &pack, Indefinitely).map_err(harmless)?.reader())
    }

    pub fn build_report(&self, report: &NewReport) -> Result<impl Read + use<>, Problem> {
        Ok(self.post("/v1/reports", report, Indefinitely).map_err(harmless)?.reader())
    }

    pub fn clients(&self, secrets: Vec<String>) -> Result<Vec<Client>, Problem> {
        self.post("/v1/clients", &ClientSecrets { secrets }, Briefly)
            .and_then(|answer| answer.json())
            .map_err(harmless)
    }

    pub fn declare_writer(&self, database: DatabaseId, declaration: &Declaration) -> Result<(), Problem> {
        self.post_guarded(&format!("/v1/databases/{database}/writers"), declaration, Briefly).map(drop)
    }

    pub fn mailing(&self) -> Result<Mailing, Problem> {
        self.get("/v1/mail", Briefly)?.json()
    }

    pub fn change_recipient(&self, change: &RecipientChange) -> Result<Mailing, Problem> {
        self.post_guarded("/v1/mail/recipients", change, Indefinitely)?.json()
    }

    pub fn test_mail(&self) -> Result<Mailing, Problem> {
        self.post_empty("/v1/mail/test", Indefinitely)?.json()
    }

    pub fn change_time_zone(&self, zone: String) -> Result<Mailing, Problem> {
        self.post_guarded("/v1/time-zone", &NewTimeZone { zone }, Indefinitely)?.json()
    }
}
