//! How the database stood at a session's end. What differs from its start is held until the seal,
//! when the stream has been read and can account for it.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use recant_shared::id::{Digest, OrgId, SessionId};
use recant_shared::ledger::Event;
use recant_shared::session::{Gap, Notifier, ObjectId, WatchVersion};
use serde::{Deserialize, Serialize};

use super::{add_gaps, baseline};
use crate::error::Result;
use crate::ledger::{Appender, Ledger, Topic};
use crate::schema::{Claims, Kin, Snapshot};
use crate::store::TextColumns;
use crate::watched::Baseline;

#[derive(Serialize, Deserialize)]
pub struct Ending {
    schema: Digest,
    /// Each object that differs, by its label.
    differences: Vec<(String, Kin)>,
    has_rewound_sequences: bool,
    rewatched: Vec<WatchVersion>,
    notifiers: BTreeSet<Notifier>,
}

impl Ending {
    /// Stores the ending of `session`, with the gaps that need no accounting for.
    pub async fn note(
        ledger: &Ledger,
        org: OrgId,
        session: SessionId,
        end: &Snapshot,
        watch: &Baseline,
    ) -> Result<()> {
        let began = baseline(&ledger.store, org, session).await?;
        let (client, key) = (ledger.store.client().await?, [org.to_string(), session.to_string()]);
        let row = client
            .query_one("SELECT start_schema FROM session WHERE org = $1 AND id = $2", &[&key[0], &key[1]])
            .await?;
        let start: Snapshot = ledger.open_chunk(&client, org, row.parsed("start_schema")?).await?;
        let catalogs @ [then, now] = [&start.catalog, &end.catalog];
        let described = |id| Some((then.get(id).or(now.get(id))?.label(), Kin::of(id, catalogs)));
        let mut changed = then.differences(now);
        changed.extend(began.recomputed_in(watch).into_iter().map(ObjectId::of_relation));
        let ending = Self {
            schema: ledger.put_chunk(&client, org, end).await?,
            differences: changed.into_iter().filter_map(described).collect(),
            has_rewound_sequences: !then.rewound_in(now).is_empty(),
            rewatched: began.rewatched_in(watch),
            notifiers: began.notifiers.iter().chain(&watch.notifiers).cloned().collect(),
        };
        let update = "UPDATE session SET ending = $3 WHERE org = $1 AND id = $2";
        client.execute(update, &[&key[0], &key[1], &serde_json::to_string(&ending)?]).await?;
        add_gaps(
            &client,
            org,
            &began.gaps_until(watch).into_iter().map(|gap| (session, gap)).collect::<Vec<_>>(),
        )
        .await
    }
}

/// Turns what no transaction accounts for into gaps, and keeps the two schemas only if they are needed.
pub(super) async fn settle(log: &mut Appender<'_>, session: SessionId) -> Result<()> {
    let (org, key) = (log.org, [log.org.to_string(), session.to_string()]);
    let row = log
        .store
        .query_one("SELECT start_schema, ending FROM session WHERE org = $1 AND id = $2", &[&key[0], &key[1]])
        .await?;
    let start: Digest = row.parsed("start_schema")?;
    let Some(ending) = row.json::<Option<Ending>>("ending")? else {
        let cause = "the database was not compared with how it began".to_owned();
        return add_gaps(&log.store, org, &[(session, Gap::CaptureLost { cause })]).await;
    };

    log.sign().await?;
    let (mut claims, mut vouched, mut has_work) = (Claims::default(), BTreeSet::new(), false);
    let mut records = Topic::Schema.records(&log.store, org, session);
    while let Some(record) = records.try_next().await? {
        if let Event::Transaction(transaction) = record.event {
            claims.add(&transaction);
            vouched.extend(transaction.schema.into_iter().flat_map(|work| work.watch));
            has_work = true;
        }
    }
    drop(records);

    let unclaimed = ending.differences.iter().filter(|(_, kin)| claims.distance(kin).is_none());
    let mut gaps: Vec<_> =
        unclaimed.map(|(object, _)| (session, Gap::SchemaChanged { object: object.clone() })).collect();
    if ending.rewatched.iter().any(|version| !vouched.contains(version)) {
        gaps.push((session, Gap::WatchChanged));
    }
    add_gaps(&log.store, org, &gaps).await?;
    if !ending.notifiers.is_empty() {
        log.append(Event::NotifiersFound { session, notifiers: ending.notifiers.into_iter().collect() })
            .await?;
    }
    if has_work || ending.has_rewound_sequences || !ending.differences.is_empty() {
        log.append(Event::SchemaSaved { session, start, end: ending.schema }).await?;
    } else {
        let unneeded = [start, ending.schema].map(|digest| digest.to_string());
        log.store
            .execute(
                "DELETE FROM chunk WHERE org = $1 AND digest = ANY ($2)",
                &[&key[0], &unneeded.as_slice()],
            )
            .await?;
    }
    Ok(())
}
