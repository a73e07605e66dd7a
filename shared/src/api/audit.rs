//! Packs, reports, the weekly mail, and the view across organisations.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::Mode;
use crate::id::OrgId;

/// For `POST /v1/packs`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPack {
    /// How many days the answers look back.
    pub days: u16,
    /// Discloses no name.
    #[serde(default)]
    pub aliases: bool,
    /// The size of the log in an earlier pack, to build that one again.
    pub records: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// From a Monday.
    Week,
    Month,
}

/// Which week or month. Its days are those of the organisation's time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Which {
    /// 0 is the running one.
    Ago(u16),
    #[schema(value_type = String)]
    Holding(Date),
}

/// For `POST /v1/reports`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReport {
    pub unit: Unit,
    pub which: Which,
    /// Who made it for the organisation.
    pub agency: Option<String>,
    /// A PNG, JPEG or SVG image, in base64.
    pub logo: Option<String>,
}

/// For `POST /v1/databases/{id}/writers`: a writer that is meant to go round the gateway, or no longer is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub role: String,
    /// Without one, any.
    pub application: Option<String>,
    pub declared: bool,
}

/// For `POST /v1/time-zone`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTimeZone {
    /// As in the IANA database: `Europe/Berlin`.
    pub zone: String,
}

/// For `POST /v1/mail/recipients`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecipientChange {
    pub address: String,
    pub receives: bool,
    /// It is the caller's own, and gets the mail for as long as they are an owner.
    #[serde(default)]
    pub own: bool,
}

/// From `GET /v1/mail`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Mailing {
    pub has_mailer: bool,
    pub time_zone: String,
    pub recipients: Vec<Recipient>,
    pub owners_without_address: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Recipient {
    pub address: String,
    /// The owner whose address it is.
    pub owner: Option<String>,
    /// When its next summary is, or was, due.
    #[schema(value_type = String)]
    pub due_at: Timestamp,
    /// Why that one has not been sent yet.
    pub fault: Option<String>,
}

/// For `POST /v1/clients`, which answers with a [`Client`] for each secret that may view an organisation.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientSecrets {
    pub secrets: Vec<String>,
}

impl ClientSecrets {
    /// As many as a body has room for. A client sends more in several.
    pub const MOST: usize = 20_000;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Client {
    pub org: OrgId,
    pub waiting_approvals: u64,
    pub stopped: bool,
    /// Absent until the server has first read the log through.
    pub concerns: Option<Concerns>,
}

/// What an organisation's log says needs a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Concerns {
    pub mode: Mode,
    /// Sessions that are neither reviewed nor undone.
    pub mismatches: u64,
    pub incomplete: u64,
    /// In the last 30 days.
    pub undeclared_writers: u64,
    /// The server's own copy of the log does not verify.
    pub log_is_broken: bool,
    #[schema(value_type = Option<String>)]
    pub last_session_at: Option<Timestamp>,
}
