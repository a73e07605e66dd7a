//! HTTP APIs that an agent may call, each declared in a file.

mod call;
mod definition;
mod exchange;
mod expect;
mod parameter;
mod parse;
mod request;
mod retries;
pub mod routes;
mod span;
mod template;
#[cfg(test)]
mod tests;

use recant_shared::api::{Connector, ConnectorChecked, ConnectorOperation};
use recant_shared::gate::Diagnostic;
use recant_shared::id::{Digest, OrgId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::text::{Shown, plain_lines};
use tokio::task::block_in_place;

use self::definition::Definition;
use self::retries::Retries;
use self::span::Spans;
use crate::egress::{Egress, Failure};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::tools::Tools;
use crate::vault::{Contents, Vault};

/// The argument that every write takes, if its API has idempotency keys.
const IDEMPOTENCY_KEY: &str = "idempotency_key";
const MOST_CONNECTORS: i64 = 100;

#[derive(Clone)]
pub struct Connectors {
    ledger: Ledger,
    vault: Vault,
    egress: Egress,
    tools: Tools,
    retries: Retries,
    spans: Spans,
}

impl Connectors {
    pub fn new(ledger: Ledger, vault: Vault, egress: Egress, tools: Tools) -> Self {
        Self { spans: Spans::new(ledger.clone()), retries: Retries::default(), ledger, vault, egress, tools }
    }

    /// In the order of their names. [`Connector::tools`] gives each one's operations as MCP tools.
    pub async fn list(&self, org: OrgId) -> Result<Vec<Connector>> {
        let select = "SELECT definition FROM connector WHERE org = $1 ORDER BY name";
        let rows = self.ledger.store.client().await?.query(select, &[&org.to_string()]).await?;
        rows.iter().map(|row| Ok(valid(row.try_get(0)?)?.describe())).collect()
    }

    async fn text(&self, org: OrgId, name: &str) -> Result<String> {
        let select = "SELECT definition FROM connector WHERE org = $1 AND name = $2";
        let client = self.ledger.store.client().await?;
        let row = client.query_opt(select, &[&org.to_string(), &compared(name)?]).await?;
        Ok(row.ok_or_else(no_connector)?.try_get(0)?)
    }

    /// Says what a file would add, and what would keep its calls from working.
    async fn check(&self, org: OrgId, text: &str) -> Result<ConnectorChecked> {
        let vault = self.vault.open(org).await?;
        // First, since a fault may quote the file.
        block_in_place(|| vault.refuse_credentials("The connector's file", text))?;
        Ok(match block_in_place(|| parse::parse(text)) {
            Err(fault) => ConnectorChecked { connector: None, fault: Some(fault), warnings: vec![] },
            Ok(definition) => {
                let warnings = self.warnings(&definition, &vault).await?;
                ConnectorChecked { connector: Some(definition.describe()), fault: None, warnings }
            }
        })
    }

    async fn warnings(&self, definition: &Definition, vault: &Contents) -> Result<Vec<String>> {
        let mut warnings = Vec::from_iter(definition.secret(vault).err().map(|error| error.to_string()));
        match self.egress.check(&definition.base_url, definition.terms()).await {
            // A name may be unknown only for the moment, and every call checks it again.
            Ok(()) | Err(Failure::Unresolved(_)) => {}
            Err(failure) => {
                let message = format!("The base_url cannot be used: {failure}.");
                return Err(Error::new(Code::InvalidInput, message).hint(definition.hint(&failure)));
            }
        }
        for tool in definition.describe().tools() {
            let findings = block_in_place(|| recant_scan::scan_definition(&tool));
            warnings.extend(findings.first().map(|finding| {
                let (name, excerpt) = (template::plain(&tool["name"]), Shown::line(&finding.excerpt));
                format!("In {name}, \"{excerpt}\" is flagged. {}", finding.reason.sentence())
            }));
        }
        Ok(warnings)
    }

    /// Replaces any connector of the same name.
    async fn add(&self, org: OrgId, text: &str, by: &str) -> Result<ConnectorChecked> {
        let text = plain_lines(text);
        let checked = self.check(org, &text).await?;
        let Some(Connector { name, .. }) = &checked.connector else {
            return Err(checked.fault.map_or_else(no_connector, faulty));
        };
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let upsert = "
            INSERT INTO connector SELECT $1, $2, $3 WHERE (SELECT count(*) FROM connector WHERE org = $1 AND name <> $2) < $4
            ON CONFLICT (org, name) DO UPDATE SET definition = $3";
        if log.store.execute(upsert, &[&org.to_string(), name, &text, &MOST_CONNECTORS]).await? == 0 {
            return Err(Error::new(
                Code::TooLarge,
                format!("There can be at most {MOST_CONNECTORS} connectors."),
            ));
        }
        let definition = Some(Digest::of(text.as_bytes()));
        log.append(Event::ConnectorChanged { name: name.clone(), definition, by: by.to_owned() }).await?;
        log.commit().await?;
        Ok(checked)
    }

    async fn remove(&self, org: OrgId, name: &str, by: &str) -> Result<()> {
        let (name, mut client) = (compared(name)?, self.ledger.store.client().await?);
        let mut log = self.ledger.begin(&mut client, org).await?;
        let delete = "DELETE FROM connector WHERE org = $1 AND name = $2";
        if log.store.execute(delete, &[&org.to_string(), &name]).await? == 0 {
            return Err(no_connector());
        }
        log.append(Event::ConnectorChanged { name, definition: None, by: by.to_owned() }).await?;
        log.commit().await
    }
}

impl Definition {
    fn describe(&self) -> Connector {
        let operations = self.operations.iter().map(|(name, operation)| ConnectorOperation {
            name: name.get_ref().clone(),
            description: operation.description.clone(),
            method: operation.method.to_string(),
            path: operation.path.get_ref().text.clone(),
            writes: operation.writes,
            moves_money: operation.money.is_some(),
            reads_back: operation.read_back.is_some(),
            parameters: self.schema(operation),
        });
        Connector {
            name: self.name.get_ref().clone(),
            description: self.description.clone(),
            base_url: self.base_url.to_string(),
            secret: self.credential.as_ref().map(|credential| credential.get_ref().secret.clone()),
            operations: operations.collect(),
        }
    }
}

fn valid(text: &str) -> Result<Definition> {
    parse::parse(text).map_err(faulty)
}

fn faulty(fault: Diagnostic) -> Error {
    Error::new(Code::InvalidInput, format!("The connector is not valid. At {fault}"))
}

fn compared(name: &str) -> Result<String> {
    let name = Some(name.to_ascii_lowercase())
        .filter(|name| parse::is_name(name, b'-', parse::CONNECTOR_NAME_BYTES));
    name.ok_or_else(|| Error::new(Code::InvalidInput, "That cannot be the name of a connector."))
}

fn no_connector() -> Error {
    Error::new(Code::NotFound, "No connector has that name.").hint("See them: recant connector list")
}
