//! Undos that were applied, and which of them still stand.

use serde::{Deserialize, Serialize};

use super::Choice;
use crate::id::{Digest, RelationId, SessionId, UndoId, Xid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedUndo {
    pub id: UndoId,
    /// The session that was undone.
    pub session: SessionId,
    /// The session that holds the undo's own changes.
    pub undo_session: SessionId,
    pub plan: Digest,
    pub by: String,
    /// Rows written.
    pub rows: u64,
    /// What reviewers had left out or put back, and who did.
    pub choices: Vec<Choice>,
    /// Other writers' transactions, left out by default.
    pub transactions_left_out: u64,
    /// Changes passed over because their rows were in conflict.
    pub skipped: Vec<Span>,
    /// It took back all of the agent's changes and nothing else.
    pub whole: bool,
    /// The person accepted that some tables were not covered.
    pub accepted_gaps: bool,
    /// Objects dropped, created or altered.
    pub schema_changes: u64,
    /// Kept rows that lost values, with the person's consent, since the old schema has no place for them.
    pub discarded: u64,
    pub successors: Vec<Successor>,
}

/// A table that an undo created in the place of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Successor {
    pub was: RelationId,
    pub now: RelationId,
    /// Each column's attnum and type OID, in the one and in the other.
    pub columns: Vec<((i16, u32), (i16, u32))>,
}

/// Changes `first..=last` of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub xid: Xid,
    pub first: u64,
    pub last: u64,
}

/// Applied undos in log order: at least those of one session, of those undos, and so on.
#[derive(Clone, Copy, Debug)]
pub struct UndoHistory<'a>(pub &'a [AppliedUndo]);

impl<'a> UndoHistory<'a> {
    /// The undos of `session` that have not been wholly taken back themselves.
    pub fn standing(self, session: SessionId) -> Vec<&'a AppliedUndo> {
        // An undo comes later than what it undoes, so one pass backwards settles them all.
        let mut taken_back = Vec::new();
        let mut standing = Vec::new();
        for undo in self.0.iter().rev() {
            if taken_back.contains(&undo.undo_session) {
                continue;
            }
            if undo.whole {
                taken_back.push(undo.session);
            }
            if undo.session == session {
                standing.push(undo);
            }
        }
        standing.reverse();
        standing
    }

    /// If `session` took back an undo, and the same work has been undone another way since, then
    /// undoing `session` would apply that work twice. This gives the undo that overtook it.
    pub fn overtaken_by(self, session: SessionId) -> Option<&'a AppliedUndo> {
        let made = self.0.iter().position(|undo| undo.undo_session == session)?;
        let ancestors = self.ancestors(session);
        let root = *ancestors.get(1..)?.last()?;
        self.0[made + 1..].iter().find(|later| {
            let theirs = self.ancestors(later.undo_session);
            theirs.contains(&root) && !theirs.contains(&session)
        })
    }

    /// What `session` undid, what that undid, and so on.
    fn ancestors(self, mut session: SessionId) -> Vec<SessionId> {
        let mut ancestors = Vec::new();
        for undo in self.0.iter().rev() {
            if undo.undo_session == session {
                session = undo.session;
                ancestors.push(session);
            }
        }
        ancestors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u8) -> SessionId {
        SessionId([number; 8])
    }

    fn undo(of: u8, made: u8, whole: bool) -> AppliedUndo {
        AppliedUndo {
            schema_changes: 0,
            discarded: 0,
            successors: vec![],
            id: UndoId([made; 8]),
            session: id(of),
            undo_session: id(made),
            plan: Digest::ZERO,
            by: "owner".into(),
            rows: 1,
            choices: vec![],
            transactions_left_out: 0,
            skipped: vec![],
            whole,
            accepted_gaps: false,
        }
    }

    #[test]
    fn an_undo_stands_until_it_is_wholly_taken_back() {
        let standing = |undos: &[AppliedUndo]| UndoHistory(undos).standing(id(0)).len();
        assert_eq!(standing(&[undo(0, 1, true)]), 1);
        assert_eq!(standing(&[undo(0, 1, true), undo(1, 2, false)]), 1);
        assert_eq!(standing(&[undo(0, 1, true), undo(1, 2, true)]), 0);
        assert_eq!(standing(&[undo(0, 1, true), undo(1, 2, true), undo(2, 3, true)]), 1);
    }

    #[test]
    fn a_redo_is_overtaken_once_the_session_is_undone_afresh() {
        let undos = [undo(0, 1, true), undo(1, 2, true), undo(0, 3, true)];
        assert_eq!(UndoHistory(&undos).overtaken_by(id(2)), Some(&undos[2]));
        assert_eq!(UndoHistory(&undos[..2]).overtaken_by(id(2)), None);
        assert_eq!(UndoHistory(&undos).overtaken_by(id(3)), None);
        let in_two_parts = [undo(0, 1, false), undo(0, 2, false)];
        assert_eq!(UndoHistory(&in_two_parts).overtaken_by(id(1)), None);
    }
}
