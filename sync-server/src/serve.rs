//! Wires the features together and runs them until told to stop.

use std::net::SocketAddr;

use anyhow::Context;
use axum::Extension;
use recant_gateway::{Certificate, Gateway};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::approvals::{self, Approvals};
use crate::budgets::{self, Budgets};
use crate::connectors::{self, Connectors};
use crate::egress::Egress;
use crate::gate::Gates;
use crate::ledger::{self, Ledger};
use crate::mail::{self, MailArgs, Post};
use crate::mcp::{self, Governors};
use crate::own_tools::{self, OwnTools};
use crate::pins::{self, Pins};
use crate::remotes::{self, Remotes};
use crate::rules::{self, Book};
use crate::sessions::routes::GatewayAddress;
use crate::sessions::{self, Sessions};
use crate::stops::{self, Stops};
use crate::suggestions::{self, Suggestions};
use crate::teams::{self, ServerNames};
use crate::tools::Tools;
use crate::undo::{self, Undos};
use crate::vault::{self, Vault};
use crate::webhook::{self, Webhooks};
use crate::wording::{self, Wordings};
use crate::{audit, http, metrics, onboarding, orgs, settings, upkeep};

pub struct Listeners {
    pub api: TcpListener,
    /// Without one, the API is plain HTTP.
    pub api_certificate: Option<Certificate>,
    /// The names by which people reach the API.
    pub api_hosts: Vec<String>,
    pub gateway: TcpListener,
    /// The name by which agents reach the gateway, if not by its address.
    pub gateway_host: Option<String>,
    pub certificate: Certificate,
    pub metrics: Option<TcpListener>,
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// `ready` is called once requests are being answered.
pub async fn serve(
    ledger: Ledger,
    listeners: Listeners,
    egress: Egress,
    mail: MailArgs,
    ready: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    allow_more_sockets();
    let claim = ledger.store.claim().await?;
    let post = Post { ledger: ledger.clone(), mailer: mail.mailer(&egress)? };
    let vault = Vault::new(ledger.clone());
    let book = Book::new(ledger.clone());
    let gateway = Gateway::new(listeners.certificate)?;
    let webhooks = Webhooks::new(ledger.clone(), egress.clone());
    let approvals = Approvals::new(ledger.clone(), webhooks.clone());
    let budgets = Budgets::new(ledger.clone());
    let stops = Stops::new(ledger.clone(), approvals.clone());
    let gates = Gates {
        ledger: ledger.clone(),
        book: book.clone(),
        approvals: approvals.clone(),
        budgets: budgets.clone(),
        stops: stops.clone(),
    };
    let (tools, pins) = (Tools::start(gates.clone(), vault.clone()).await?, Pins::new(ledger.clone()));
    let sessions = Sessions::new(ledger.clone(), gateway.clone(), gates.clone(), tools.clone());
    let connectors = Connectors::new(ledger.clone(), vault.clone(), egress.clone(), tools.clone());
    let wordings = Wordings { ledger: ledger.clone(), vault: vault.clone(), egress: egress.clone() };
    let suggestions = Suggestions {
        ledger: ledger.clone(),
        book: book.clone(),
        budgets: budgets.clone(),
        vault: vault.clone(),
        wordings: wordings.clone(),
    };
    let remotes = Remotes::new(ledger.clone(), vault.clone(), egress);
    let governors = Governors::new(tools.clone(), pins.clone(), remotes.clone());
    let undos = Undos::new(sessions.clone());
    for database in upkeep::all_databases(&ledger).await? {
        sessions.resume(&database).await?;
    }

    // A key may have expired while no server ran.
    sessions.recheck_holders().await?;
    let names = ServerNames {
        hosts: listeners.api_hosts,
        certificate: listeners.api_certificate.as_ref().and_then(Certificate::fingerprint),
    };
    let fingerprint = names.certificate.map(tracing::field::display);
    let tls = listeners.api_certificate.map(|certificate| certificate.acceptor("http/1.1")).transpose()?;

    let bound = listeners.gateway.local_addr()?;
    let address = GatewayAddress {
        host: listeners.gateway_host.unwrap_or_else(|| bound.ip().to_string()),
        port: bound.port(),
    };
    let features = [
        orgs::router(ledger.clone()),
        teams::router(sessions.clone(), names),
        settings::router(ledger.clone()),
        rules::routes::router(book.clone()).layer(Extension(vault.clone())).layer(Extension(budgets.clone())),
        suggestions::routes::router(suggestions.clone()),
        wording::routes::router(wordings),
        audit::router(ledger.clone()),
        mail::routes::router(post.clone()),
        connectors::routes::router(connectors.clone()),
        vault::routes::router(vault.clone()),
        ledger::routes::router(ledger.clone()),
        approvals::routes::router(approvals.clone()),
        budgets::routes::router(budgets.clone()),
        stops::routes::router(stops.clone()),
        webhook::routes::router(webhooks.clone()),
        onboarding::router(sessions.clone(), vault.clone()),
        sessions::routes::router(sessions.clone(), address),
        undo::routes::router(undos.clone()),
        pins::routes::router(pins.clone()),
        remotes::routes::router(remotes.clone()),
        mcp::pipe::router(governors.clone()),
        mcp::remote::endpoint::router(governors),
        own_tools::router(OwnTools { sessions: sessions.clone(), tools: tools.clone(), gateway: bound }),
    ];
    let router = http::router(ledger.store.clone(), features)?;
    tracing::info!(api = %listeners.api.local_addr()?, gateway = %bound, fingerprint, "serving");
    ready()?;
    // Whatever is cut short here is picked up as after a crash.
    tokio::select! {
        () = http::serve(listeners.api, router, tls) => {}
        () = gateway.serve(listeners.gateway) => {}
        () = upkeep::run(&sessions, &undos) => {}
        () = upkeep::run_for_gate(&ledger, &approvals, &budgets) => {}
        () = upkeep::run_for_suggestions(&suggestions) => {}
        () = upkeep::run_for_audits(&ledger, &post) => {}
        () = metrics::serve(listeners.metrics, sessions.clone()) => {}
        () = webhooks.deliver() => {}
        () = sessions.follow_holders() => {}
        lost = ledger.store.hold(claim) => return Err(lost),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tools.close().await;
    Ok(())
}

/// The usual soft limit of 1,024 is below the server's own limits, and a flood would reach it first.
fn allow_more_sockets() {
    const WANTED: u64 = 16_384;
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(WANTED, |hard| hard.min(WANTED));
    let is_raised = limit.current.is_none_or(|soft| soft >= allowed)
        || setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit }).is_ok();
    if !is_raised || allowed < WANTED {
        tracing::warn!(
            ?limit,
            "the limit on open files is under {WANTED}, so a flood of connections could use it up"
        );
    }
}
