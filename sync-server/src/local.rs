//! One user's server, with a private Postgres for its store. `recant up` runs this.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use recant_cluster::{Cluster, Programs};
use recant_gateway::{Certificate, Door};
use recant_shared::api::LocalServer;
use recant_shared::conninfo::ConnInfo;
use serde::{Deserialize, Serialize};

use crate::egress::Egress;
use crate::ledger::Ledger;
use crate::listeners::{Listeners, listen};
use crate::mail::MailArgs;
use crate::root_key::{RootKey, write_private};
use crate::serve::serve;
use crate::shutdown::Signals;
use crate::store::{Claim, Store};
use crate::{orgs, teams};

const FORMAT: u16 = 1;
const STORE_DATABASE: &str = "recant";
const OWNER_SECRET: &str = "owner.key";
const STORE_SETTINGS: &[(&str, &str)] = &[("shared_buffers", "32MB"), ("max_connections", "30")];

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Ports {
    version: u16,
    api: u16,
    gateway: u16,
}

pub async fn run(folder: &Path, egress: Egress, mail: MailArgs) -> anyhow::Result<()> {
    let _lock = lock(folder)?;
    let cluster = start(folder)?;
    let served = serve_on(&cluster, folder, egress.personal(), mail).await;
    stop_store(folder).and(served)
}

/// A local server's store, for a command that runs beside the server or in its absence.
pub struct LocalStore {
    cluster: Cluster,
    folder: PathBuf,
    /// Held if no server is running. The store is then stopped again afterwards.
    lock: Option<File>,
}

impl LocalStore {
    pub fn attach(folder: &Path) -> anyhow::Result<Self> {
        // Others may pass through: under root, Postgres runs inside it as another user.
        fs::DirBuilder::new().recursive(true).mode(0o711).create(folder)?;
        let lock = lock(folder).ok();
        Ok(Self { cluster: start(folder)?, folder: folder.to_owned(), lock })
    }

    pub fn key_file(folder: &Path) -> PathBuf {
        folder.join("root.key")
    }

    pub fn url(&self) -> anyhow::Result<ConnInfo> {
        Ok(self.cluster.url(STORE_DATABASE).parse()?)
    }

    /// Makes its database, unless there is one.
    pub async fn create(&self) -> anyhow::Result<ConnInfo> {
        let admin = admin(&self.cluster).await?;
        if !exists(&admin).await? {
            admin.batch_execute(&format!("CREATE DATABASE {STORE_DATABASE}")).await?;
        }
        self.url()
    }

    pub fn owner_secret(&self) -> anyhow::Result<String> {
        Ok(fs::read_to_string(self.folder.join(OWNER_SECRET))?.trim().to_owned())
    }

    pub fn keep_owner_secret(&self, secret: &str) -> anyhow::Result<()> {
        write_private(&self.folder.join(OWNER_SECRET), secret)
    }
}

impl Drop for LocalStore {
    fn drop(&mut self) {
        if self.lock.is_some() {
            let _next_start_takes_it_over = self.cluster.stop();
        }
    }
}

fn start(folder: &Path) -> anyhow::Result<Cluster> {
    Ok(Cluster::start(&Programs::find()?, &folder.join("store"), STORE_SETTINGS)?)
}

async fn admin(cluster: &Cluster) -> anyhow::Result<tokio_postgres::Client> {
    Ok(recant_connect::client(&cluster.url("postgres").parse()?, "recant-server", &[]).await?)
}

async fn exists(admin: &tokio_postgres::Client) -> anyhow::Result<bool> {
    Ok(admin.query_opt("SELECT FROM pg_database WHERE datname = $1", &[&STORE_DATABASE]).await?.is_some())
}

/// For a store that a killed server left running.
pub fn stop_abandoned_store(folder: &Path) -> anyhow::Result<()> {
    let _lock = lock(folder)?;
    stop_store(folder)
}

fn stop_store(folder: &Path) -> anyhow::Result<()> {
    let _never_ready = fs::remove_file(folder.join("ready.json"));
    Ok(Cluster::stop_in(&folder.join("store"))?)
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    let file =
        File::create(folder.join("lock")).with_context(|| format!("cannot write in {}", folder.display()))?;
    // A client that looks whether a server is running holds the lock for an instant.
    for _ in 0..50 {
        if file.try_lock().is_ok() {
            return Ok(file);
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    anyhow::bail!("another server is running in {}", folder.display())
}

async fn serve_on(cluster: &Cluster, folder: &Path, egress: Egress, mail: MailArgs) -> anyhow::Result<()> {
    let ledger = open_store(cluster, folder).await?;
    let ports_file = folder.join("ports.json");
    let remembered: Ports =
        fs::read(&ports_file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    let (api, gateway) = (listen_near(remembered.api).await?, listen_near(remembered.gateway).await?);
    let ports = Ports { version: FORMAT, api: api.address()?.port(), gateway: gateway.address()?.port() };
    if ports != remembered {
        write_private(&ports_file, &serde_json::to_string(&ports)?)?;
    }
    let ready =
        LocalServer { version: FORMAT, pid: std::process::id(), url: format!("http://{}", api.address()?) };
    let listeners = Listeners {
        api,
        api_certificate: None,
        api_hosts: vec![],
        gateway,
        gateway_host: None,
        metrics: None,
        certificate: Certificate::self_signed()?,
        signals: Signals::catch()?,
    };
    let announce = || write_private(&folder.join("ready.json"), &serde_json::to_string(&ready)?);
    ledger.store.claimed_for(Claim::Alone, serve(ledger.clone(), listeners, egress, mail, announce)).await
}

async fn open_store(cluster: &Cluster, folder: &Path) -> anyhow::Result<Ledger> {
    let admin = admin(cluster).await?;
    let key_file = LocalStore::key_file(folder);
    let key = if exists(&admin).await? {
        RootKey::read(&key_file)?
    } else {
        let key = RootKey::read_or_create(&key_file)?;
        admin.batch_execute(&format!("CREATE DATABASE {STORE_DATABASE}")).await?;
        key
    };
    let ledger = Ledger::new(Store::open(&cluster.url(STORE_DATABASE).parse::<ConnInfo>()?, key).await?);
    if orgs::all(&ledger).await?.is_empty() {
        // The file comes first: an organisation whose secret was lost could never be entered.
        let secret = teams::new_secret();
        write_private(&folder.join(OWNER_SECRET), &secret)?;
        teams::found(&ledger, "local", "owner", &secret, &[]).await?;
    }
    Ok(ledger)
}

/// On the remembered port, or on any if something else has taken it.
async fn listen_near(port: u16) -> anyhow::Result<Door> {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    match listen(loopback(port)).await {
        Err(_) => listen(loopback(0)).await,
        listener => listener,
    }
}
