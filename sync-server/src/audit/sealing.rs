//! Packs and reports are made here and not by the caller, so that the key seals only what the log bears out.

use std::io::{BufWriter, Seek};
use std::path::Path;

use anyhow::anyhow;
use axum::extract::State;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use recant_audit::document::Logo;
use recant_audit::pack::{Builder, archive, seal_report};
use recant_audit::report::Report;
use recant_audit::{Period, Stretch};
use recant_shared::api::{NewPack, NewReport};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use tempfile::TempDir;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{books, examination};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, can, checked_name, download};
use crate::ledger::Ledger;
use crate::orgs;

/// A pack takes a core, and the log's size in temporary files.
static BUILDERS: Semaphore = Semaphore::const_new(1);
/// A pack is as of its last record. Within this time, building it again gives the same bytes.
const STALEST: SignedDuration = SignedDuration::from_hours(1);

pub fn routes() -> OpenApiRouter<Ledger> {
    OpenApiRouter::new().routes(routes!(build_pack)).routes(routes!(build_report))
}

/// The log and the answers that follow from it, sealed, as tar compressed with zstd.
#[utoipa::path(
    post, path = "/v1/packs", request_body = NewPack,
    responses((status = OK, body = Vec<u8>, content_type = "application/zstd"))
)]
async fn build_pack(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Body(new): Body<NewPack>,
) -> Result<Response> {
    let (org, _turn) = (caller.org, BUILDERS.acquire().await);
    let zone = orgs::time_zone(&ledger.store.client().await?, org).await?;
    Period::of_days(new.days, Timestamp::now(), &zone)?;
    if new.records.is_none() {
        examination::examine(&ledger, org).await?;
        note_the_time(&ledger, org).await?;
    }
    let (checkpoint, as_of) = ledger.checkpoint(org, new.records).await?.ok_or_else(|| {
        Error::new(Code::NotFound, "The log was never signed at that size.")
            .hint("Give the size in an earlier pack's manifest.json.")
    })?;
    let folder = TempDir::new()?;
    let (mut builder, mut size) =
        (Builder::new(folder.path(), Period::of_days(new.days, as_of, &zone)?.from)?, 0);
    while size < checkpoint.size {
        let mut entries = ledger.page(org, size).await?.entries;
        entries.truncate((checkpoint.size - size) as usize);
        block_in_place(|| entries.iter().try_for_each(|entry| builder.add(entry)))?;
        // If records are missing, the builder says so.
        size = if entries.is_empty() { checkpoint.size } else { size + entries.len() as u64 };
    }
    let key = ledger.signing_key(org).await?;
    block_in_place(|| builder.seal(&checkpoint, new.aliases, &key))?;
    archived(folder.path())
}

/// A week's or a month's report in each format, sealed, as tar compressed with zstd.
#[utoipa::path(
    post, path = "/v1/reports", request_body = NewReport,
    responses((status = OK, body = Vec<u8>, content_type = "application/zstd"))
)]
async fn build_report(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Body(new): Body<NewReport>,
) -> Result<Response> {
    let agency =
        new.agency.as_deref().map(|name| checked_name("agency", name)).transpose()?.map(str::to_owned);
    let logo =
        new.logo.map(|logo| Logo::new(&BASE64_STANDARD.decode(logo).unwrap_or_default())).transpose()?;
    let (books, now) = (books::current(&ledger, caller.org).await?, Timestamp::now());
    let report = Report {
        agency,
        ..Report::of(&books, Stretch::chosen(new.unit, new.which, now, &books.zone()?)?, now)?
    };
    let checkpoint = books.witness().and_then(|witness| witness.checkpoint.clone());
    let checkpoint = checkpoint.ok_or_else(|| Error::internal(anyhow!("the books have no checkpoint")))?;
    let folder = TempDir::new()?;
    seal_report(folder.path(), &report, logo, (checkpoint, now), &ledger.signing_key(caller.org).await?)?;
    archived(folder.path())
}

async fn note_the_time(ledger: &Ledger, org: OrgId) -> Result<()> {
    if ledger
        .checkpoint(org, None)
        .await?
        .is_some_and(|(_, at)| Timestamp::now().duration_since(at) < STALEST)
    {
        return Ok(());
    }
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, org).await?;
    log.append(Event::TimeNoted).await?;
    log.commit().await
}

fn archived(folder: &Path) -> Result<Response> {
    let mut file = block_in_place(|| {
        archive::pack(folder, BufWriter::new(tempfile::tempfile()?))?
            .into_inner()
            .map_err(|error| error.into_error())
    })?;
    file.rewind()?;
    download(file, "application/zstd")
}
