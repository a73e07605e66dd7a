//! What reviewers decided, in the log and in the outbox alike.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use recant_shared::id::{DatabaseId, RelationId, SessionId};
use recant_shared::problem::Problem;
use recant_shared::session::{Action, Decision, Selection, Target};

use super::columns::Columns;
use super::{Result, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    pub decision: Decision,
    pub by: String,
    pub at: Timestamp,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Logged {
        position: u64,
    },
    Pending,
    /// Logged, but without effect: it met the opposite decision at `with`.
    Conflicted {
        position: u64,
        with: u64,
    },
    Rejected(Problem),
}

/// One session's decisions, in the order in which they apply.
#[derive(Clone, Debug, Default)]
pub struct Reviews(pub Vec<Review>);

impl Store {
    pub fn reviews(&self, session: SessionId) -> Result<Reviews> {
        let sql = "SELECT decision, reviewer, at, position, conflicts_with, NULL, 0 AS serial
                   FROM decisions WHERE session = ?1
                   UNION ALL
                   SELECT decision, name, at, NULL, NULL, rejected, serial FROM outbox, state WHERE session = ?1
                   ORDER BY serial, position";
        let reviews = self.all(sql, [session.0], |row| {
            let standing = match (row.maybe_number(3)?, row.maybe_number(4)?) {
                (Some(position), Some(with)) => Standing::Conflicted { position, with },
                (Some(position), None) => Standing::Logged { position },
                (None, _) => row.maybe_json(5)?.map_or(Standing::Pending, Standing::Rejected),
            };
            Ok(Review { decision: row.json(0)?, by: row.get(1)?, at: row.json(2)?, standing })
        });
        reviews.map(Reviews)
    }

    /// The tables of a database whose side effects raise no alarm.
    pub fn expected(&self, database: DatabaseId) -> Result<BTreeSet<RelationId>> {
        let sql = "SELECT decision FROM (
                       SELECT decision, session, 0 AS serial, position FROM decisions
                       WHERE expects AND conflicts_with IS NULL
                       UNION ALL
                       SELECT decision, session, serial, NULL FROM outbox WHERE expects AND rejected IS NULL
                   ) AS made JOIN sessions ON sessions.id = made.session
                   WHERE database = ? ORDER BY serial, made.position";
        let mut tables = BTreeSet::new();
        for decision in self.all(sql, [database.0], |row| row.json::<Decision>(0))? {
            match decision.action {
                Action::Expect { relation, expected: true } => tables.insert(relation),
                Action::Expect { relation, expected: false } => tables.remove(&relation),
                _ => false,
            };
        }
        Ok(tables)
    }
}

impl Review {
    pub fn has_effect(&self) -> bool {
        matches!(self.standing, Standing::Logged { .. } | Standing::Pending)
    }

    pub fn targets(&self) -> &[Target] {
        match &self.decision.action {
            Action::LeaveOut { targets } | Action::PutBack { targets } => targets,
            Action::Note { .. } | Action::Reviewed { .. } | Action::Expect { .. } => &[],
        }
    }

    /// Whether this was decided, knowing of a conflict, about the same part or the whole session.
    fn settles(&self, conflict: &Self, position: u64) -> bool {
        if !self.has_effect() || self.decision.seen <= position {
            return false;
        }
        let part = |target: &Target| match target.xid() {
            Some(xid) => Target::Transaction { xid },
            None => *target,
        };
        let disputed: HashSet<Target> = conflict.targets().iter().map(part).collect();
        self.decision.action == Action::Reviewed { reviewed: true }
            || self.targets().iter().any(|target| disputed.contains(&part(target)))
    }
}

impl Reviews {
    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        for review in &self.0 {
            match review.standing {
                Standing::Logged { position } => selection.apply(&review.decision, &review.by, position),
                Standing::Pending => selection.apply(&review.decision, &review.by, u64::MAX),
                Standing::Conflicted { .. } | Standing::Rejected(_) => {}
            }
        }
        selection
    }

    pub fn notes(&self) -> impl Iterator<Item = (&Review, &str)> {
        self.0.iter().filter_map(|review| match &review.decision.action {
            Action::Note { text } if review.has_effect() => Some((review, text.as_str())),
            _ => None,
        })
    }

    /// The decision that marks the session as reviewed, unless a later one took it back.
    pub fn sign_off(&self) -> Option<&Review> {
        let is_mark = |review: &&Review| matches!(review.decision.action, Action::Reviewed { .. });
        let latest = self.0.iter().filter(is_mark).rfind(|review| review.has_effect())?;
        (latest.decision.action == Action::Reviewed { reviewed: true }).then_some(latest)
    }

    /// Decisions that lost to an opposite one, and that nobody has decided on since.
    pub fn open_conflicts(&self) -> impl Iterator<Item = &Review> {
        self.0.iter().filter(|review| match review.standing {
            Standing::Conflicted { position, .. } => {
                !self.0.iter().any(|later| later.settles(review, position))
            }
            _ => false,
        })
    }

    /// The decision that `review` lost to.
    pub fn opponent(&self, review: &Review) -> Option<&Review> {
        let Standing::Conflicted { with, .. } = review.standing else { return None };
        self.0.iter().find(|other| other.standing == Standing::Logged { position: with })
    }

    pub fn rejected(&self) -> impl Iterator<Item = &Review> {
        self.0.iter().filter(|review| matches!(review.standing, Standing::Rejected(_)))
    }
}
