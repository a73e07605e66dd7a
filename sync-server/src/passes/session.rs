//! A session's way from its opening fence to its seal.

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_shared::id::{Digest, Lsn, OrgId, PassId, SessionId};
use recant_shared::ledger::{Event, SessionOpened};
use recant_shared::session::Gap;
use tokio_postgres::Row;

use super::Pass;
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Appender;
use crate::store::{Store, TextColumns};
use crate::watched::Baseline;

const GAPS_LISTED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionStage {
    /// The decoder has not reached its opening fence.
    Pending,
    Open,
    /// Or void: closed without ever having opened.
    Sealed,
}

#[derive(Clone, Copy, Debug)]
pub struct StoredSession {
    pub id: SessionId,
    pub pass: PassId,
    pub stage: SessionStage,
    pub continued_by: Option<SessionId>,
}

impl SessionStage {
    fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Open => "open",
            Self::Sealed => "sealed",
        }
    }
}

impl StoredSession {
    fn from_row(row: &Row) -> Result<Self> {
        let state: &str = row.try_get("state")?;
        let stage =
            [SessionStage::Pending, SessionStage::Open].into_iter().find(|stage| stage.name() == state);
        Ok(Self {
            id: row.parsed("id")?,
            pass: row.parsed("pass")?,
            stage: stage.unwrap_or(SessionStage::Sealed),
            continued_by: row.parsed_option("continued_by")?,
        })
    }
}

pub async fn session(store: &Store, org: OrgId, id: SessionId) -> Result<Option<StoredSession>> {
    let select = "SELECT id, pass, state, continued_by FROM session WHERE org = $1 AND id = $2";
    let row = store.client().await?.query_opt(select, &[&org.to_string(), &id.to_string()]).await?;
    row.as_ref().map(StoredSession::from_row).transpose()
}

/// A database's unsealed sessions at one stage, oldest first.
pub async fn sessions_at(
    store: &Store,
    database: &Database,
    stage: SessionStage,
) -> Result<Vec<(SessionId, Pass)>> {
    let [org, id] = database.key();
    let select = "SELECT s.id AS session, p.* FROM session s JOIN pass p ON (p.org, p.id) = (s.org, s.pass)
                  WHERE p.org = $1 AND p.database = $2 AND p.state <> 'done' AND s.state = $3 ORDER BY s.number";
    let rows = store.client().await?.query(select, &[&org, &id, &stage.name()]).await?;
    rows.iter().map(|row| Ok((row.parsed("session")?, Pass::from_row(store, row)?))).collect()
}

/// A session and the next few on its database.
pub async fn sessions_from(
    client: &impl GenericClient,
    database: &Database,
    first: SessionId,
    limit: i64,
) -> Result<Vec<SessionId>> {
    let [org, id] = database.key();
    let select = "SELECT s.id FROM session s JOIN pass p ON (p.org, p.id) = (s.org, s.pass)
                  WHERE p.org = $1 AND p.database = $2 AND s.number >= (SELECT number FROM session WHERE org = $1 AND id = $3)
                  ORDER BY s.number LIMIT $4";
    client
        .query(select, &[&org, &id, &first.to_string(), &limit])
        .await?
        .iter()
        .map(|row| row.parsed("id"))
        .collect()
}

/// Empty once the session is sealed.
pub async fn baseline(store: &Store, org: OrgId, id: SessionId) -> Result<Baseline> {
    let select = "SELECT baseline FROM session WHERE org = $1 AND id = $2";
    let row = store.client().await?.query_one(select, &[&org.to_string(), &id.to_string()]).await?;
    Ok(row.json::<Option<Baseline>>("baseline")?.unwrap_or_default())
}

pub async fn add_gaps(client: &impl GenericClient, org: OrgId, gaps: &[(SessionId, Gap)]) -> Result<()> {
    if gaps.is_empty() {
        return Ok(());
    }
    let sessions: Vec<String> = gaps.iter().map(|(session, _)| session.to_string()).collect();
    let gaps = gaps.iter().map(|(_, gap)| serde_json::to_string(gap)).collect::<Result<Vec<_>, _>>()?;
    let insert =
        "INSERT INTO session_gap SELECT $1, * FROM unnest($2::text[], $3::text[]) ON CONFLICT DO NOTHING";
    client.execute(insert, &[&org.to_string(), &sessions, &gaps]).await?;
    Ok(())
}

/// Of those that are known so far. More are looked for at its end.
pub async fn has_gap(client: &impl GenericClient, org: OrgId, id: SessionId) -> Result<bool> {
    let select = "SELECT FROM session_gap WHERE org = $1 AND session = $2 LIMIT 1";
    Ok(client.query_opt(select, &[&org.to_string(), &id.to_string()]).await?.is_some())
}

impl Pass {
    /// Oldest first.
    pub async fn sessions(&self, client: &impl GenericClient) -> Result<Vec<StoredSession>> {
        let [org, pass] = self.key();
        let select =
            "SELECT id, pass, state, continued_by FROM session WHERE org = $1 AND pass = $2 ORDER BY number";
        client
            .query(&client.prepare_cached(select).await?, &[&org, &pass])
            .await?
            .iter()
            .map(StoredSession::from_row)
            .collect()
    }

    pub async fn open_session(&self, client: &impl GenericClient) -> Result<Option<SessionId>> {
        let sessions = self.sessions(client).await?;
        Ok(sessions.iter().find(|session| session.stage == SessionStage::Open).map(|session| session.id))
    }

    pub async fn add_session(
        &self,
        client: &impl GenericClient,
        baseline: &Baseline,
        schema: Digest,
    ) -> Result<SessionId> {
        let ([org, pass], id) = (self.key(), SessionId::random());
        let insert =
            "INSERT INTO session (org, id, pass, baseline, start_schema) VALUES ($1, $2, $3, $4, $5)";
        client
            .execute(
                insert,
                &[&org, &id.to_string(), &pass, &serde_json::to_string(baseline)?, &schema.to_string()],
            )
            .await?;
        Ok(id)
    }

    /// The sessions that stand for the pass, oldest first. A cut that was interrupted before its
    /// fence leaves one more, which never opens.
    pub async fn fenced_sessions(&self, client: &impl GenericClient) -> Result<Vec<StoredSession>> {
        let all = self.sessions(client).await?;
        let next = |session: &&StoredSession| all.iter().find(|next| Some(next.id) == session.continued_by);
        Ok(std::iter::successors(all.first(), next).copied().collect())
    }

    /// The decoder says the same when it reaches the fence, and has the last word.
    pub async fn mark_cut(&self, client: &impl GenericClient, cut: SessionId, next: SessionId) -> Result<()> {
        let update =
            "UPDATE session SET continued_by = $3 WHERE org = $1 AND id = $2 AND continued_by IS NULL";
        client.execute(update, &[&self.org.to_string(), &cut.to_string(), &next.to_string()]).await?;
        Ok(())
    }

    /// Seals the open session and opens `opens`. Sessions whose fences never came are void.
    pub async fn cross_fence(
        &self,
        log: &mut Appender<'_>,
        opens: Option<SessionId>,
        at: Timestamp,
        lsn: Lsn,
    ) -> Result<()> {
        for session in self.sessions(&log.store).await? {
            let state = match session.stage {
                SessionStage::Sealed => continue,
                SessionStage::Open => {
                    super::ending::settle(log, session.id).await?;
                    append_gaps(log, session.id).await?;
                    log.append(Event::SessionSealed { session: session.id, at, lsn }).await?;
                    "sealed"
                }
                SessionStage::Pending if Some(session.id) == opens => {
                    let Self { database, id: pass, agent, opened_by: by, undoes, standing, .. } =
                        self.clone();
                    let opened = SessionOpened {
                        session: session.id,
                        database,
                        pass,
                        agent,
                        by,
                        undoes,
                        standing,
                        at,
                        lsn,
                    };
                    log.append(Event::SessionOpened(opened)).await?;
                    "open"
                }
                SessionStage::Pending => "void",
            };
            let update = "UPDATE session SET state = $3, baseline = CASE WHEN $3 = 'open' THEN baseline END, ending = NULL,
                              continued_by = CASE WHEN $3 = 'sealed' THEN $4 ELSE continued_by END,
                              kept_since = CASE WHEN $3 = 'sealed' THEN now() END
                          WHERE org = $1 AND id = $2";
            let (id, next) = (session.id.to_string(), opens.map(|next| next.to_string()));
            log.store.execute(update, &[&self.org.to_string(), &id, &state, &next]).await?;
            if Some(session.id) == opens {
                break;
            }
        }
        Ok(())
    }
}

async fn append_gaps(log: &mut Appender<'_>, session: SessionId) -> Result<()> {
    let take = "DELETE FROM session_gap WHERE org = $1 AND session = $2 RETURNING gap";
    let rows = log.store.query(take, &[&log.org.to_string(), &session.to_string()]).await?;
    for gap in listed(rows.iter().map(|row| row.json("gap")).collect::<Result<_>>()?) {
        log.append(Event::GapFound { session, gap }).await?;
    }
    Ok(())
}

/// Gaps that a person may accept are all listed, so that they know what they accept. The exception is
/// a migration by an unknown writer, of which the first few objects tell the story.
fn listed(mut gaps: Vec<Gap>) -> Vec<Gap> {
    gaps.sort();
    let (mut objects, gaps): (Vec<Gap>, Vec<Gap>) =
        gaps.into_iter().partition(|gap| matches!(gap, Gap::SchemaChanged { .. }));
    if objects.len() > GAPS_LISTED {
        let more = objects.split_off(GAPS_LISTED - 1).len();
        objects.push(Gap::SchemaChanged { object: format!("each of {more} more objects") });
    }
    let (acceptable, mut others): (Vec<Gap>, Vec<Gap>) = gaps.into_iter().partition(Gap::can_be_accepted);
    if others.len() > GAPS_LISTED {
        others.truncate(GAPS_LISTED);
        others.push(Gap::More);
    }
    [others, acceptable, objects].concat()
}
