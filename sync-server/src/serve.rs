//! Wires the features together and runs them until told to stop.

use axum::{Extension, middleware};
use futures_util::future::join_all;
use recant_gateway::{Certificate, Door, Gateway};
use tokio::time::{sleep, timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::approvals::{self, Approvals};
use crate::budgets::{self, Budgets};
use crate::connectors::{self, Connectors};
use crate::databases::Database;
use crate::egress::Egress;
use crate::gate::Gates;
use crate::ledger::{self, Ledger};
use crate::listeners::Listeners;
use crate::mail::{self, MailArgs, Post};
use crate::mcp::{self, Governors};
use crate::own_tools::{self, OwnTools};
use crate::pins::{self, Pins};
use crate::remotes::{self, Remotes};
use crate::rules::{self, Book};
use crate::sessions::routes::GatewayAddress;
use crate::sessions::{self, Sessions};
use crate::shutdown::{self, Signals};
use crate::stops::{self, Stops};
use crate::suggestions::{self, Suggestions};
use crate::teams::{self, ServerNames};
use crate::tools::Tools;
use crate::undo::{self, Undos};
use crate::vault::{self, Vault};
use crate::webhook::{self, Webhooks};
use crate::wording::{self, Wordings};
use crate::{audit, http, metrics, onboarding, orgs, settings, upkeep};

/// `ready` is called once requests are being answered.
pub async fn serve(
    ledger: Ledger,
    mut listeners: Listeners,
    egress: Egress,
    mail: MailArgs,
    ready: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    ledger.store.require_whole().await?;
    let in_hand = TaskTracker::new();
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
    let tools = Tools::start(gates.clone(), vault.clone(), in_hand.clone()).await?;
    let pins = Pins::new(ledger.clone());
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
    for database in Database::all(&ledger.store).await? {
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

    let bound = listeners.gateway.address()?;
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
    let router = http::router(ledger.store.clone(), features)?
        .layer(middleware::from_fn_with_state(in_hand.clone(), shutdown::count_request));
    tracing::info!(api = %listeners.api.address()?, gateway = %bound, fingerprint, "serving");
    ready()?;
    // These compute for long, and on this task would keep it from taking connections.
    let suggesting = AbortOnDropHandle::new(tokio::spawn(upkeep::run_for_suggestions(suggestions)));
    let auditing = AbortOnDropHandle::new(tokio::spawn(upkeep::run_for_audits(ledger.clone(), post)));
    tokio::select! {
        () = http::serve(&mut listeners.api, router, tls) => {}
        () = admit_agents(&gateway, listeners.gateway, &mut listeners.signals, &in_hand) => {}
        () = upkeep::run(&sessions, &undos) => {}
        () = upkeep::run_for_gate(&ledger, &approvals, &budgets) => {}
        ended = suggesting => ended?,
        ended = auditing => ended?,
        () = metrics::serve(listeners.metrics.as_mut(), Some(sessions.clone())) => {}
        () = webhooks.deliver() => {}
        () = sessions.follow_holders() => {}
    }
    let wind_down = async {
        let databases = Database::all(&ledger.store).await.unwrap_or_default();
        join_all(databases.iter().map(|database| sessions.wind_down(database))).await
    };
    let _or_the_next_start_says_what_was_lost = timeout(shutdown::PATIENCE_TO_STORE, wind_down).await;
    tools.close().await;
    Ok(())
}

/// Until a signal, and then until the work in hand is done. The API still answers meanwhile, so Stop works.
async fn admit_agents(gateway: &Gateway, door: Door, signals: &mut Signals, in_hand: &TaskTracker) {
    tokio::select! {
        () = gateway.serve(door) => {}
        () = signals.next() => {}
    }
    tracing::info!("stopping after the work in hand; a second signal cuts that short");
    in_hand.close();
    tokio::select! {
        () = async { gateway.drain().await; in_hand.wait().await } => {}
        () = sleep(shutdown::PATIENCE) => {}
        () = signals.next() => {}
    }
}
