//! Recant's server: the gateway, the decoding, the signed log and the undo.
//!
//! Each module uses only those declared above it.

mod error;
mod mutex;

mod egress;
mod libpq;
mod root_key;
mod shutdown;

mod listeners;
mod store;

mod http;
mod tls;

mod ledger;
mod watched;

mod databases;
mod orgs;
mod settings;
mod vault;

mod schema;
mod webhook;

mod passes;

mod approvals;
mod budgets;

mod rules;
mod stops;

mod gate;
mod wording;

mod audit;
mod suggestions;

mod mail;

mod retention;

mod capture;
mod tools;

mod pins;
mod remotes;

mod mcp;

mod connectors;
mod sessions;

mod onboarding;
mod own_tools;
mod teams;
mod undo;

mod metrics;
mod upkeep;

mod peers;
mod rekey;
mod serve;

mod local;

mod backup;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use futures_util::future::OptionFuture;
use recant_gateway::Certificate;
use recant_shared::problem::Problem;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::egress::EgressArgs;
use crate::error::Error;
use crate::ledger::Ledger;
use crate::listeners::{Listeners, allow_more_sockets, listen};
use crate::mail::MailArgs;
use crate::peers::PeerArgs;
use crate::root_key::RootKey;
use crate::serve::serve;
use crate::shutdown::Signals;
use crate::store::Store;

#[derive(Parser)]
#[command(name = "recant-server", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How the log on stderr is written
    #[arg(long, global = true, env = "RECANT_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    /// One object a line
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Set up an empty store and a root key, and print the owner's secret
    Init {
        #[command(flatten)]
        store: StoreArgs,
        /// The organisation's name
        #[arg(long, default_value = "team")]
        org: String,
        /// The name that the log records for its owner
        #[arg(long, default_value = "owner", value_name = "NAME")]
        owner: String,
    },
    /// Print the fingerprint of the API's self-signed certificate
    Fingerprint(StoreArgs),
    /// Print a one-time code that signs in a person who is locked out
    Code {
        #[command(flatten)]
        store: StoreArgs,
        /// The person's name
        person: String,
        /// The organisation's name or id; needed only if there are several
        #[arg(long)]
        org: Option<String>,
    },
    /// Encrypt the store to a new root key; the server has to be stopped
    Rekey {
        #[command(flatten)]
        store: StoreArgs,
        /// Where the new key is, or is to be made
        #[arg(long, value_name = "FILE")]
        new_key_file: PathBuf,
    },
    /// Make, verify and restore encrypted backups of the store and its keys
    Backup(backup::Args),
    /// Serve the API and the gateway
    Serve(Box<ServeArgs>),
    /// Write a man page for each command into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
    /// Serve one user, with a private Postgres as the store (this is what `recant up` runs)
    Local {
        /// Where the store, the keys and the ports are kept
        #[arg(long)]
        folder: PathBuf,
        /// Only stop a store that a killed server left running
        #[arg(long)]
        stop_store: bool,
        #[command(flatten)]
        egress: EgressArgs,
        #[command(flatten)]
        mail: MailArgs,
    },
}

#[derive(Args)]
struct StoreArgs {
    /// The connection string of the server's own Postgres database
    #[arg(long = "store", env = "RECANT_STORE", hide_env_values = true, value_name = "URL")]
    url: String,
    /// The root key. Without it the store cannot be read, so back it up
    #[arg(long, env = "RECANT_KEY_FILE", value_name = "FILE")]
    key_file: PathBuf,
}

#[derive(Args)]
struct ServeArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// Where the API listens
    #[arg(long, default_value = "127.0.0.1:7431", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// A name by which people reach the API, for signing in by SSH key [default: the gateway's]
    #[arg(long, value_name = "HOST")]
    api_host: Vec<String>,
    #[command(flatten)]
    tls: tls::TlsArgs,
    /// Where the Postgres gateway listens
    #[arg(long, default_value = "127.0.0.1:7432", value_name = "ADDRESS")]
    gateway_listen: SocketAddr,
    /// The name by which agents reach the gateway [default: the address it listens on]
    #[arg(long, value_name = "HOST")]
    gateway_host: Option<String>,
    /// The gateway's certificate chain, as PEM [default: a self-signed one]
    #[arg(long, requires = "gateway_key", value_name = "FILE")]
    gateway_cert: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[arg(long, requires = "gateway_cert", value_name = "FILE")]
    gateway_key: Option<PathBuf>,
    /// Where Prometheus may read /metrics, with no credential and no TLS [default: nowhere]
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    #[command(flatten)]
    peers: PeerArgs,
    #[command(flatten)]
    egress: EgressArgs,
    #[command(flatten)]
    mail: MailArgs,
}

/// Capture and undo make and free a string for every value of every row.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Reading the deepest SQL or rule that is accepted takes 1.5 MB in an unoptimised build.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let Cli { command, log_format } = Cli::parse();
    // Libraries pass on every notice from Postgres at the level below.
    let levels = Targets::new().with_target("recant", Level::INFO).with_default(Level::WARN);
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).with_target(false);
    match (log_format, log.log_internal_errors(false)) {
        (LogFormat::Text, log) => log.finish().with(levels).init(),
        (LogFormat::Json, log) => log.json().flatten_event(true).finish().with(levels).init(),
    }
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run(command)));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match error.downcast::<Problem>() {
        Ok(problem) => eprintln!("{}", Error::from(problem)),
        Err(error) => eprintln!("{error:#}"),
    }
    ExitCode::FAILURE
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Init { store, org, owner } => {
            let ledger = Ledger::new(
                Store::open(&store.url.parse()?, RootKey::read_or_create(&store.key_file)?).await?,
            );
            ensure!(
                orgs::all(&ledger).await?.is_empty(),
                "this store is set up already; run `recant-server serve`"
            );
            let secret = teams::new_secret();
            teams::found(&ledger, &org, &owner, &secret, &[]).await?;
            println!("{secret}");
            Ok(())
        }
        Command::Fingerprint(store) => {
            let certificate = tls::self_signed(&store.open().await?.store).await?;
            println!("{}", certificate.fingerprint().context("the stored certificate is empty")?);
            Ok(())
        }
        Command::Code { store, person, org } => {
            println!("{}", teams::operator_code(&store.open().await?, org.as_deref(), &person).await?);
            Ok(())
        }
        Command::Rekey { store, new_key_file } => {
            let store = Store::open(&store.url.parse()?, RootKey::read(&store.key_file)?).await?;
            let count = rekey::rekey(&store, &RootKey::read_or_create(&new_key_file)?).await?;
            println!(
                "Encrypted {count} values to {}. Serve with that file from now on.",
                new_key_file.display()
            );
            Ok(())
        }
        Command::Man { folder } => Ok(clap_mangen::generate_to(Cli::command(), folder)?),
        Command::Backup(arguments) => arguments.run().await,
        Command::Serve(arguments) => serve_team(*arguments).await,
        Command::Local { folder, stop_store: true, .. } => local::stop_abandoned_store(&folder),
        Command::Local { folder, stop_store: false, egress, mail } => {
            allow_more_sockets();
            local::run(&folder, egress.into(), mail).await
        }
    }
}

impl StoreArgs {
    async fn open(&self) -> anyhow::Result<Ledger> {
        self.open_checked("").await
    }

    async fn open_checked(&self, check: &str) -> anyhow::Result<Ledger> {
        let key = RootKey::read(&self.key_file)?;
        let ledger = Ledger::new(Store::open_checked(&self.url.parse()?, key, check).await?);
        let first =
            orgs::all(&ledger).await?.pop().context("this store is empty; run `recant-server init` first")?;
        // Shows a wrong root key now, not at the first request.
        ledger.signing_key(first).await?;
        Ok(ledger)
    }
}

async fn serve_team(arguments: ServeArgs) -> anyhow::Result<()> {
    allow_more_sockets();
    let store = arguments.store.open().await?.store;
    let certificate = match arguments.gateway_cert.zip(arguments.gateway_key) {
        Some((chain, key)) => tls::read(&chain, &key)?,
        None => Certificate::self_signed()?,
    };
    let mut api_hosts = arguments.api_host;
    if api_hosts.is_empty() {
        api_hosts.extend(arguments.gateway_host.clone());
    }
    let listeners = Listeners {
        api_certificate: arguments.tls.certificate(&store, arguments.listen).await?,
        api: listen(arguments.listen).await?,
        api_hosts,
        gateway: listen(arguments.gateway_listen).await?,
        gateway_host: arguments.gateway_host,
        metrics: OptionFuture::from(arguments.metrics_listen.map(listen)).await.transpose()?,
        certificate,
        signals: Signals::catch()?,
    };
    let (egress, mail) = (arguments.egress.into(), arguments.mail);
    let open = async |check: &str| arguments.store.open_checked(check).await;
    let lead = async |ledger, listeners| serve(ledger, listeners, egress, mail, || Ok(())).await;
    arguments.peers.take_turn(&store, listeners, open, lead).await
}
