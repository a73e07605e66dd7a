//! Figures for Prometheus, on a port of their own. They hold counts and ids, and no name that a user chose.

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use recant_gateway::Door;
use recant_shared::api::RetainedWal;

use crate::error::Result;
use crate::sessions::Sessions;
use crate::{http, orgs};

/// Each with what it means, and the query that gives it.
const GAUGES: [(&str, &str, &str); 6] = [
    ("databases", "Watched databases.", "count(*) FROM database WHERE sealed_logins IS NOT NULL"),
    ("sessions_open", "Sessions that are not sealed yet.", "count(*) FROM session WHERE state = 'open'"),
    (
        "approvals_waiting",
        "Holds that nobody has decided.",
        "count(*) FROM approval WHERE is_open AND NOT is_approved AND expires_at > now()",
    ),
    ("stops", "Stops in force, of one agent or of all.", "count(*) FROM stop"),
    ("log_bytes", "The size of all logs.", "coalesce(sum(log_bytes), 0)::bigint FROM org"),
    ("store_bytes", "The size of the store's database.", "pg_database_size(current_database())"),
];

/// Runs until it is dropped. An instance that stands by has no sessions.
pub async fn serve(door: Option<&mut Door>, sessions: Option<Sessions>) {
    let Some(door) = door else { return std::future::pending().await };
    let scrape = async |State(sessions): State<Option<Sessions>>| {
        let flag = |name, help, is_so: bool| gauge(name, help, [(String::new(), is_so.into())]);
        let mut text = flag("leading", "Whether this instance does the work.", sessions.is_some());
        if let Some(sessions) = sessions {
            let figures = figures(&sessions).await;
            text += &flag("store_up", "Whether the store answers.", figures.is_ok());
            text += &figures.unwrap_or_default();
        }
        ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text)
    };
    http::serve(door, Router::new().route("/metrics", get(scrape)).with_state(sessions), None).await;
}

async fn figures(sessions: &Sessions) -> Result<String> {
    let (ledger, mut text, mut slots) = (&sessions.ledger, String::new(), Vec::new());
    for (name, help, query) in GAUGES {
        let value: i64 =
            ledger.store.client().await?.query_one(&format!("SELECT {query}"), &[]).await?.try_get(0)?;
        text += &gauge(name, help, [(String::new(), value.cast_unsigned())]);
    }
    for org in orgs::selected(ledger, "SELECT DISTINCT org FROM session WHERE state = 'open'").await? {
        let labelled = |wal: RetainedWal| (format!(r#"{{org="{org}",database="{}"}}"#, wal.database), wal);
        slots.extend(sessions.retained_wal(org).await?.into_iter().map(labelled));
    }
    let held = slots.iter().filter_map(|(labels, wal)| Some((labels.clone(), wal.bytes?)));
    let limits = slots.iter().map(|(labels, wal)| (labels.clone(), wal.limit));
    Ok(text
        + &gauge(
            "wal_retained_bytes",
            "The WAL that a database keeps for Recant. Absent if it did not answer.",
            held,
        )
        + &gauge("wal_limit_bytes", "Past this, its slot is dropped.", limits))
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, u64)>) -> String {
    let samples = String::from_iter(
        samples.into_iter().map(|(labels, value)| format!("recant_{name}{labels} {value}\n")),
    );
    format!("# HELP recant_{name} {help}\n# TYPE recant_{name} gauge\n{samples}")
}
