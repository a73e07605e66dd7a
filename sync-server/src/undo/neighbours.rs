//! Another writer's work inside a session is kept, unless the undo of an overlapping session has
//! taken it back since. Then it is in the stream but no longer in the way.

use std::collections::{HashMap, HashSet};

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_shared::id::{OrgId, RelationId, SessionId, Xid};
use recant_shared::session::Writer;

use super::changes::transactions;
use super::lineage::Fate;
use super::scope::Scope;
use crate::error::Result;
use crate::store::TextColumns;

/// Other sessions that opened before this one's last transaction, and were undone after it opened.
const UNDONE_SINCE: &str = "
    WITH own AS (
        SELECT min(position) AS opened, max(position) FILTER (WHERE topic = 'transactions') AS last_write
        FROM session_entry WHERE org = $1 AND session = $2
    )
    SELECT session FROM own, session_entry undone
    WHERE org = $1 AND topic = 'undos' AND session <> $2 AND position > opened
        AND (SELECT min(position) FROM session_entry WHERE (org, session, topic) = ($1, undone.session, 'lifecycle')) < last_write
    GROUP BY session";

#[derive(Default)]
pub struct Neighbours {
    scopes: Vec<Scope>,
    /// For each shared transaction, the scopes that hold it and whose it is there.
    shared: HashMap<Xid, Vec<(usize, Writer)>>,
    /// The scopes whose undo this session saw. That is then a kept write, like what it took back.
    seen_undoing: HashSet<usize>,
}

impl Neighbours {
    pub async fn load(client: &Client, org: OrgId, session: SessionId) -> Result<Self> {
        let mut neighbours = Self::default();
        let rows = client.query(UNDONE_SINCE, &[&org.to_string(), &session.to_string()]).await?;
        for row in &rows {
            neighbours.scopes.push(Scope::load_alone(client, org, row.parsed("session")?).await?);
        }
        if neighbours.scopes.is_empty() {
            return Ok(neighbours);
        }
        let mut transactions = transactions(client, org, session);
        while let Some(transaction) = transactions.try_next().await? {
            for (index, scope) in neighbours.scopes.iter().enumerate() {
                if transaction.sessions.contains(&scope.opened.session) {
                    let writer = transaction.writer(scope.opened.pass);
                    neighbours.shared.entry(transaction.xid).or_default().push((index, writer));
                }
                if transaction.sessions.iter().any(|&other| scope.was_undone_in(other)) {
                    neighbours.seen_undoing.insert(index);
                }
            }
        }
        Ok(neighbours)
    }

    pub fn have_undone(&self, xid: Xid, relation: RelationId, change: u64) -> bool {
        let mut holders = self
            .shared
            .get(&xid)
            .into_iter()
            .flatten()
            .filter(|(index, _)| !self.seen_undoing.contains(index));
        holders.any(|&(index, writer)| self.scopes[index].fate(xid, writer, relation, change) == Fate::Undone)
    }
}
