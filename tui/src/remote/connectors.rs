//! The routes of connectors.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use recant_shared::api::{Called, Connector, ConnectorChecked, ConnectorText, NewCall};
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::{Briefly, Indefinitely};

impl Remote {
    pub fn connectors(&self) -> Result<Vec<Connector>, Problem> {
        self.get("/v1/connectors", Briefly)?.json()
    }

    pub fn offered_connectors(&self) -> Result<Vec<Connector>, Problem> {
        self.get("/v1/connector-calls", Briefly)?.json()
    }

    pub fn connector_text(&self, name: &str) -> Result<ConnectorText, Problem> {
        self.get(&path(name), Briefly)?.json()
    }

    pub fn add_connector(&self, file: &ConnectorText) -> Result<ConnectorChecked, Problem> {
        self.post_guarded("/v1/connectors", file, Briefly)?.json()
    }

    pub fn check_connector(&self, file: &ConnectorText) -> Result<ConnectorChecked, Problem> {
        self.post("/v1/connector-checks", file, Briefly)?.json()
    }

    pub fn remove_connector(&self, name: &str) -> Result<(), Problem> {
        self.delete_guarded(&path(name), Briefly).map(drop)
    }

    pub fn call_connector(&self, call: &NewCall) -> Result<Called, Problem> {
        self.post("/v1/connector-calls", call, Indefinitely)?.json()
    }
}

fn path(name: &str) -> String {
    format!("/v1/connectors/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}
