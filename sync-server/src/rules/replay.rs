//! Streams an organisation's recorded calls through a draft of its rules, a pass at a time.

use std::cmp::Reverse;

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_rules::{Replayer, Rules, Subject};
use recant_shared::api::{Replay, ReplayedCall};
use recant_shared::chunk::StatementChunk;
use recant_shared::id::{Digest, OrgId, PassId, SessionId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::session::Writer;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::InForce;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Topic};
use crate::store::TextColumns;

/// Each keeps a connection to the store and a core busy, which live calls need more.
static TURNS: Semaphore = Semaphore::const_new(2);
const SAMPLE_BYTES: usize = 400;

/// Newest first, so that the samples are recent.
const PASSES: &str = "
    SELECT p.id, p.agent, d.name, array_agg(s.id ORDER BY s.number) AS sessions
    FROM pass p
    JOIN database d ON (d.org, d.id) = (p.org, p.database)
    JOIN session s ON (s.org, s.pass) = (p.org, p.id)
    WHERE p.org = $1 AND p.undoes IS NULL AND NOT p.standing AND s.state IN ('open', 'sealed')
      AND ($2::float8 IS NULL OR extract(epoch FROM now() - p.opened_at) <= $2)
    GROUP BY p.org, p.id, d.name ORDER BY p.opened_at DESC";

struct Reader<'a> {
    ledger: &'a Ledger,
    client: Client,
    org: OrgId,
}

pub async fn run(
    ledger: &Ledger,
    org: OrgId,
    in_force: &InForce,
    draft: &Rules,
    within_seconds: Option<u64>,
) -> Result<Replay> {
    let _turn = TURNS.acquire().await.map_err(Error::internal)?;
    let reader = Reader { ledger, client: ledger.store.client().await?, org };
    let mut report = Replay { against: in_force.version, ..Replay::default() };
    let within = within_seconds.map(|seconds| seconds as f64);
    for row in reader.client.query(PASSES, &[&org.to_string(), &within]).await? {
        let subject = Subject { agent: row.try_get("agent")?, database: row.try_get("name")? };
        let sessions = row.try_get::<_, Vec<&str>>("sessions")?.into_iter().map(str::parse);
        let sessions: Vec<SessionId> = sessions.collect::<Result<_, _>>().map_err(Error::internal)?;
        let mut replayer = Replayer::new(subject, &in_force.rules, draft);
        // A call's transaction may have committed after a cut, in a later session.
        for &session in &sessions {
            reader.transactions(session, row.parsed("id")?, &mut replayer).await?;
        }
        for &session in &sessions {
            reader.calls(session, subject, &mut replayer, &mut report).await?;
            report.sessions += 1;
        }
    }
    report.changes.sort_by_key(|change| Reverse(change.calls));
    Ok(report)
}

impl Reader<'_> {
    async fn transactions(
        &self,
        session: SessionId,
        pass: PassId,
        replayer: &mut Replayer<'_>,
    ) -> Result<()> {
        let mut records = Topic::Transactions.records(&self.client, self.org, session);
        while let Some(record) = records.try_next().await? {
            if let Event::Transaction(transaction) = record.event
                && transaction.writer(pass) == Writer::Agent
            {
                replayer.commit(&transaction);
            }
        }
        Ok(())
    }

    async fn calls(
        &self,
        session: SessionId,
        subject: Subject<'_>,
        replayer: &mut Replayer<'_>,
        report: &mut Replay,
    ) -> Result<()> {
        let mut records = Topic::Calls.records(&self.client, self.org, session);
        while let Some(record) = records.try_next().await? {
            let Event::Calls { calls, rulings, statements, .. } = record.event else { continue };
            let replayed: Vec<_> = block_in_place(|| {
                calls
                    .iter()
                    .map(|call| Some(replayer.call(call, &rulings.get(call.ruling?)?.facts)))
                    .collect()
            });
            for (index, (call, replayed)) in calls.iter().zip(replayed).enumerate() {
                let Some(replayed) = replayed else {
                    report.unrecorded += 1;
                    continue;
                };
                let rows = replayed.rows;
                if let Some(change) = replayed.count_in(report) {
                    let (agent, database) = (subject.agent.to_owned(), subject.database.to_owned());
                    let sql = self.sql(statements, index).await?;
                    change.samples.push(ReplayedCall { session, at: call.at, agent, database, rows, sql });
                }
            }
        }
        Ok(())
    }

    async fn sql(&self, chunk: Digest, index: usize) -> Result<Option<String>> {
        let chunk: StatementChunk = match self.ledger.open_chunk(&self.client, self.org, chunk).await {
            Err(error) if error.problem.code == Code::Expired => return Ok(None),
            opened => opened?,
        };
        let sql = chunk.statements.get(index).map(|statement| statement.sql.trim());
        Ok(sql.map(|sql| sql[..sql.floor_char_boundary(SAMPLE_BYTES)].to_owned()))
    }
}
