//! The remote MCP servers that an organisation has named, and the credentials that are sent to them.

mod oauth;
pub mod routes;
mod sending;

use recant_shared::api::{RemoteInfo, RemoteServer, server_name};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use reqwest::header::HeaderName;
use tokio::sync::watch;
use tokio_postgres::Row;
use url::Url;

use self::oauth::{Grant, Logins, Token};
pub use self::sending::Trouble;
use crate::egress::{Egress, Failure, Terms};
use crate::error::{Error, Result, invalid};
use crate::ledger::Ledger;
use crate::store::TextColumns;
use crate::vault::{Vault, secret_name};

const MOST_REMOTES: i64 = 100;
/// It has to fit in the names of its tokens.
const MOST_NAME_BYTES: usize = 48;
const MOST_URL_BYTES: usize = 2048;

#[derive(Clone)]
pub struct Remotes {
    ledger: Ledger,
    vault: Vault,
    egress: Egress,
    logins: Logins,
    /// Told whenever any server is replaced or removed.
    changes: watch::Sender<()>,
}

struct Stored {
    server: RemoteServer,
    grant: Option<Grant>,
}

impl Remotes {
    pub fn new(ledger: Ledger, vault: Vault, egress: Egress) -> Self {
        Self { ledger, vault, egress, logins: Logins::default(), changes: watch::Sender::default() }
    }

    /// Resolves once `server` is no longer as it was when this was called.
    pub fn retirement(&self, org: OrgId, server: RemoteServer) -> impl Future<Output = ()> + use<> {
        let (remotes, mut changes) = (self.clone(), self.changes.subscribe());
        async move {
            while changes.changed().await.is_ok()
                && remotes.named(org, &server.name).await.is_ok_and(|now| now == server)
            {}
        }
    }

    pub async fn named(&self, org: OrgId, name: &str) -> Result<RemoteServer> {
        Ok(self.load(org, name).await?.server)
    }

    pub async fn has(&self, org: OrgId, name: &str) -> Result<bool> {
        Ok(self.list(org).await?.iter().any(|known| known.server.name.eq_ignore_ascii_case(name)))
    }

    async fn load(&self, org: OrgId, name: &str) -> Result<Stored> {
        let (name, client) = (compared(name)?, self.ledger.store.client().await?);
        let select =
            client.prepare_cached("SELECT * FROM remote_server WHERE org = $1 AND name = $2").await?;
        Stored::of(&client.query_opt(&select, &[&org.to_string(), &name]).await?.ok_or_else(no_remote)?)
    }

    async fn list(&self, org: OrgId) -> Result<Vec<RemoteInfo>> {
        let select = "SELECT * FROM remote_server WHERE org = $1 ORDER BY name";
        let rows = self.ledger.store.client().await?.query(select, &[&org.to_string()]).await?;
        rows.iter().map(|row| Ok(Stored::of(row)?.info())).collect()
    }

    /// Replaces any of the same name. A sign-in lasts for as long as the URL stays the same.
    async fn add(&self, org: OrgId, typed: RemoteServer, by: &str) -> Result<RemoteInfo> {
        let (server, url) = self.admit(org, typed).await?;
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let upsert = "
            INSERT INTO remote_server AS old SELECT $1, $2, $3
            WHERE (SELECT count(*) FROM remote_server WHERE org = $1 AND name <> $2) < $5
            ON CONFLICT (org, name) DO UPDATE
            SET definition = $3, oauth = CASE WHEN old.definition::json ->> 'url' = $4 THEN old.oauth END
            RETURNING *";
        let (name, definition) = (server.name.clone(), serde_json::to_string(&server)?);
        let row = log
            .store
            .query_opt(upsert, &[&org.to_string(), &name, &definition, &server.url, &MOST_REMOTES])
            .await?;
        let full =
            || Error::new(Code::TooLarge, format!("There can be at most {MOST_REMOTES} remote servers."));
        let stored = Stored::of(&row.ok_or_else(full)?)?;
        let origin = Some(url.origin().ascii_serialization());
        log.append(Event::RemoteServerChanged { name, origin, by: by.to_owned() }).await?;
        log.commit().await?;
        self.changes.send_replace(());
        Ok(stored.info())
    }

    async fn admit(&self, org: OrgId, typed: RemoteServer) -> Result<(RemoteServer, Url)> {
        let (name, vault) = (compared(&typed.name)?, self.vault.open(org).await?);
        let url = Url::parse(typed.url.trim()).ok();
        let url = url.filter(|url| url.fragment().is_none() && url.as_str().len() <= MOST_URL_BYTES);
        let url =
            url.ok_or_else(|| invalid("That is not a URL.").hint("It looks like https://example.com/mcp"))?;
        vault.refuse_credentials("The URL", url.as_str())?;
        match self.egress.check(&url, terms(&typed)).await {
            // A name may be unknown only for the moment, and every request checks it again.
            Ok(()) | Err(Failure::Unresolved(_)) => {}
            Err(failure) => return Err(unusable("The URL", &failure, &typed)),
        }
        let secret = typed.secret.as_deref().map(secret_name).transpose()?;
        if let Some(secret) = &secret {
            vault.value_for(secret, &url)?;
        }
        if let Some(header) = &typed.header
            && (secret.is_none() || !is_for_credentials(header))
        {
            return Err(invalid("A header needs a secret, and is one such as X-Api-Key."));
        }
        Ok((RemoteServer { name, url: url.to_string(), secret, ..typed }, url))
    }

    /// Its OAuth tokens go with it. A secret that a person set stays.
    async fn remove(&self, org: OrgId, name: &str, by: &str) -> Result<()> {
        let (name, mut client) = (compared(name)?, self.ledger.store.client().await?);
        let mut log = self.ledger.begin(&mut client, org).await?;
        let delete = "DELETE FROM remote_server WHERE org = $1 AND name = $2";
        if log.store.execute(delete, &[&org.to_string(), &name]).await? == 0 {
            return Err(no_remote());
        }
        log.append(Event::RemoteServerChanged { name: name.clone(), origin: None, by: by.to_owned() })
            .await?;
        log.commit().await?;
        self.changes.send_replace(());
        drop(client);
        for token in Token::ALL {
            self.forget(org, &name, token, by).await?;
        }
        Ok(())
    }
}

impl Stored {
    fn of(row: &Row) -> Result<Self> {
        let grant = row.try_get::<_, Option<&str>>("oauth")?.map(serde_json::from_str).transpose()?;
        Ok(Self { server: row.json("definition")?, grant })
    }

    fn info(self) -> RemoteInfo {
        RemoteInfo { server: self.server, issuer: self.grant.map(|grant| grant.issuer) }
    }
}

fn url_of(server: &RemoteServer) -> Result<Url> {
    Url::parse(&server.url).map_err(Error::internal)
}

fn terms(server: &RemoteServer) -> Terms {
    Terms { private: server.private, follows_redirects: true, ..Terms::default() }
}

/// Not one that HTTP or MCP acts on.
fn is_for_credentials(header: &str) -> bool {
    const RESERVED: [&str; 8] =
        ["mcp-", "content-", "accept", "host", "connection", "transfer-", "upgrade", "last-"];
    HeaderName::try_from(header).is_ok_and(|name| {
        name.as_str().len() <= 64 && !RESERVED.iter().any(|reserved| name.as_str().starts_with(reserved))
    })
}

fn compared(name: &str) -> Result<String> {
    let name = server_name(name)?.to_ascii_lowercase();
    let is_short = name.len() <= MOST_NAME_BYTES;
    Some(name).filter(|name| is_short && name.starts_with(char::is_alphanumeric)).ok_or_else(|| {
        invalid(format!("The name starts with a letter or a digit, and has at most {MOST_NAME_BYTES}."))
    })
}

fn unusable(what: &str, failure: &Failure, server: &RemoteServer) -> Error {
    let hint = match failure {
        Failure::NotAllowed(_) if !server.private => {
            format!("On a server from `recant up`, add it with --private. {}", failure.hint())
        }
        _ => failure.hint(),
    };
    invalid(format!("{what} cannot be used: {failure}.")).hint(hint)
}

fn no_remote() -> Error {
    Error::new(Code::NotFound, "No remote server has that name.").hint("See them: recant mcp remote list")
}
