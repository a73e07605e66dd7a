//! What has to hold of a store that has just been restored.

use anyhow::{Context, ensure};
use recant_shared::id::OrgId;
use recant_shared::ledger::{Record, Witness};
use recant_shared::text::counted;

use crate::ledger::Ledger;
use crate::vault::Vault;
use crate::{orgs, rekey};

pub struct Checked {
    pub summary: String,
    /// Named by sessions that have not expired. Those sessions refuse an undo, and the rest are sound.
    pub missing_chunks: u64,
}

pub async fn check(ledger: &Ledger) -> anyhow::Result<Checked> {
    let (secrets, orgs) = (rekey::open_all(&ledger.store).await?, orgs::all(ledger).await?);
    let (mut records, mut missing_chunks) = (0, 0);
    for &org in &orgs {
        let (size, missing) = (verify_log(ledger, org).await)
            .with_context(|| format!("the log of organisation {org} does not verify"))?;
        (records, missing_chunks) = (records + size, missing_chunks + missing);
        let vault = Vault::new(ledger.clone()).open(org).await;
        vault.ok().with_context(|| format!("the vault of organisation {org} does not open"))?;
    }
    let (logs, records, secrets) =
        (counted(orgs.len() as u64, "log"), counted(records, "record"), counted(secrets, "encrypted value"));
    Ok(Checked { summary: format!("verified {logs} of {records}, and opened {secrets}"), missing_chunks })
}

/// Gives its size, and how many of its chunks are missing.
async fn verify_log(ledger: &Ledger, org: OrgId) -> anyhow::Result<(u64, u64)> {
    let (mut witness, mut missing) = (Witness::new(org, ledger.public_key(org).await?), 0);
    loop {
        let page = ledger.page(org, witness.size()).await?;
        // A reviewer's advice would not fit here.
        let records = witness.accept(&page).ok().context("its records are not the ones that were signed")?;
        ensure!(
            ledger.indexes(org, &records).await?,
            "its index by session lacks a record, so an undo would be partial"
        );
        missing += missing_chunks(ledger, org, &records).await?;
        if !page.more {
            ensure!(
                ledger.signing_key(org).await?.verifying_key().to_bytes() == witness.keys.current().0,
                "its signing key is not in the store"
            );
            return Ok((witness.size(), missing));
        }
    }
}

async fn missing_chunks(ledger: &Ledger, org: OrgId, records: &[Record]) -> anyhow::Result<u64> {
    let (mut sessions, mut digests) = (Vec::new(), Vec::new());
    for Record { event, .. } in records {
        for digest in event.chunks() {
            sessions.extend(event.sessions().iter().map(ToString::to_string));
            digests.resize(sessions.len(), digest.to_string());
        }
    }
    let count = "
        SELECT count(DISTINCT named.digest) FROM unnest($2::text[], $3::text[]) named (session, digest)
        JOIN session s ON (s.org, s.id) = ($1, named.session) AND (s.state = 'open' OR s.kept_since IS NOT NULL)
        WHERE NOT EXISTS (SELECT FROM chunk c WHERE (c.org, c.digest) = ($1, named.digest))";
    let row = ledger.store.client().await?.query_one(count, &[&org.to_string(), &sessions, &digests]).await?;
    Ok(row.try_get::<_, i64>(0)?.cast_unsigned())
}
