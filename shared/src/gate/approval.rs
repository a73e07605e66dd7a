//! A held call's way from the question to its one use, and who may move it along.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Facts, Measured};
use crate::id::{ApprovalId, DatabaseId, Digest, PassId, PersonId};
use crate::problem::{Code, Problem};
use crate::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub state: ApprovalState,
    pub agent: String,
    /// The person or the key that opened the agent's session.
    pub opened_by: String,
    /// The person who answers for that.
    pub opener: PersonId,
    /// Null for a call to a tool.
    pub database: Option<DatabaseId>,
    /// The name of the database, or of the tool's server.
    pub place: String,
    /// The ids of the rules that hold it.
    pub rules: Vec<String>,
    /// The sum of `changes`. Both are null when it was stopped before it ran.
    pub rows: Option<u64>,
    pub changes: Option<Vec<Measured>>,
    /// The start of its statements, until the retention ends.
    pub summary: Option<String>,
    #[schema(value_type = String)]
    pub asked_at: Timestamp,
    /// The end of the time to decide or, once it is approved, of the time to use it.
    #[schema(value_type = String)]
    pub expires_at: Timestamp,
    /// How many people must approve.
    pub quorum: u32,
    /// Whoever opened the session may not be one of them.
    pub second_person: bool,
    pub votes: Vec<Vote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Waiting,
    /// And not yet used.
    Approved,
    Used,
    Denied,
    Expired,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Vote {
    /// Who counts, whichever of their keys they used.
    pub person: PersonId,
    pub by: String,
    pub approves: bool,
    pub reason: Option<String>,
    #[schema(value_type = String)]
    pub at: Timestamp,
}

/// What the log says of an approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalStep {
    Requested {
        database: Option<DatabaseId>,
        /// The tool's server, if it is not on a database.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        server: Option<String>,
        pass: Option<PassId>,
        agent: String,
        opened_by: String,
        rules: Vec<String>,
        facts: Vec<Facts>,
        changes: Option<Vec<Measured>>,
        /// Of the statements and sample rows that were shown, salted.
        held: Digest,
    },
    Voted(Vote),
    Approved {
        quorum: u32,
        second_person: bool,
    },
    Denied,
    Expired,
    Used {
        pass: Option<PassId>,
    },
}

impl ApprovalState {
    /// It may yet let something run.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Approved)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Approved => "approved",
            Self::Used => "used",
            Self::Denied => "denied",
            Self::Expired => "expired",
        }
    }
}

impl Approval {
    /// The end of a time to decide or to use that starts `now`.
    pub fn deadline(now: Timestamp, settings: &Settings) -> Timestamp {
        let allowed = SignedDuration::from_secs(settings.approval_seconds.cast_signed());
        now.checked_add(allowed).unwrap_or(now)
    }

    /// An approval expires by the clock, whether or not that has been stored yet.
    #[must_use]
    pub fn at(mut self, now: Timestamp) -> Self {
        if self.state.is_open() && self.expires_at <= now {
            self.state = ApprovalState::Expired;
        }
        self
    }

    pub fn approvers(&self) -> impl Iterator<Item = PersonId> {
        self.votes.iter().filter(|vote| vote.approves).map(|vote| vote.person)
    }

    /// Whether a session that `person` opened may use it. It may be another session than the one that
    /// asked, and then its opener must still not be their own second person.
    pub fn serves(&self, person: PersonId) -> bool {
        !self.second_person || self.approvers().all(|approver| approver != person)
    }

    /// Counts a vote, and gives what the log should say of it.
    pub fn vote(&mut self, vote: Vote, settings: &Settings) -> Result<Vec<ApprovalStep>, Problem> {
        let id = self.id.short();
        let over = match self.clone().at(vote.at).state {
            ApprovalState::Waiting => None,
            ApprovalState::Expired => Some("has expired".to_owned()),
            decided => Some(format!("was {} already", decided.word())),
        };
        if let Some(over) = over {
            return Err(Problem::new(Code::Conflict, format!("Approval {id} {over}."))
                .hint(format!("See what became of it: recant approval show {id}")));
        }
        if !vote.approves {
            return Ok(self.deny(vote));
        }
        // Settings made stricter meanwhile bind it too. Settings made laxer do not help it.
        self.quorum = self.quorum.max(settings.quorum);
        self.second_person |= settings.second_person;
        if self.second_person && vote.person == self.opener {
            return Err(Problem::new(
                Code::Forbidden,
                "You opened this session, so you cannot approve for it.",
            )
            .hint(format!("Ask another reviewer to run: recant approval approve {id}")));
        }
        if self.approvers().any(|approver| approver == vote.person) {
            return Err(Problem::new(Code::Conflict, format!("You have approved {id} already."))
                .hint("Each person counts once. Ask another reviewer."));
        }
        let mut steps = vec![ApprovalStep::Voted(vote.clone())];
        let deadline = Self::deadline(vote.at, settings);
        self.votes.push(vote);
        if self.approvers().count() >= self.quorum as usize {
            (self.state, self.expires_at) = (ApprovalState::Approved, deadline);
            steps.push(ApprovalStep::Approved { quorum: self.quorum, second_person: self.second_person });
        }
        Ok(steps)
    }

    /// Ends it, however many have approved.
    pub fn deny(&mut self, vote: Vote) -> Vec<ApprovalStep> {
        self.state = ApprovalState::Denied;
        self.votes.push(vote.clone());
        vec![ApprovalStep::Voted(vote), ApprovalStep::Denied]
    }
}

impl ApprovalStep {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::Requested { server, agent, opened_by, rules, facts, changes, .. } => {
                let named = facts.iter_mut().flat_map(Facts::names);
                let changed = changes.iter_mut().flatten().flat_map(Measured::names);
                [agent, opened_by]
                    .into_iter()
                    .chain(server)
                    .chain(rules)
                    .chain(named)
                    .chain(changed)
                    .collect()
            }
            Self::Voted(vote) => vote.reason.iter_mut().chain([&mut vote.by]).collect(),
            Self::Approved { .. } | Self::Denied | Self::Expired | Self::Used { .. } => vec![],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(number: i64) -> Timestamp {
        Timestamp::from_second(number).unwrap()
    }

    fn person(name: &str) -> PersonId {
        PersonId([name.as_bytes()[0]; 8])
    }

    fn vote(by: &str, approves: bool, at: i64) -> Vote {
        Vote { person: person(by), by: by.into(), approves, reason: None, at: second(at) }
    }

    fn waiting(quorum: u32, second_person: bool) -> Approval {
        Approval {
            id: ApprovalId([1; 8]),
            state: ApprovalState::Waiting,
            agent: "claude".into(),
            opened_by: "ana".into(),
            opener: person("ana"),
            database: Some(DatabaseId([2; 8])),
            place: "shop".into(),
            rules: vec![],
            rows: None,
            changes: None,
            summary: None,
            asked_at: second(0),
            expires_at: second(900),
            quorum,
            second_person,
            votes: vec![],
        }
    }

    fn cast(approval: &mut Approval, by: &str, approves: bool, at: i64) -> Result<ApprovalState, Code> {
        let vote = vote(by, approves, at);
        approval.vote(vote, &Settings::default()).map(|_| approval.state).map_err(|problem| problem.code)
    }

    #[test]
    fn a_quorum_counts_people_and_starts_the_time_to_use() {
        let mut approval = waiting(2, false);
        assert_eq!(cast(&mut approval, "ana", true, 1), Ok(ApprovalState::Waiting));
        assert_eq!(cast(&mut approval, "ana's key", true, 2), Err(Code::Conflict));
        assert_eq!(cast(&mut approval, "bo", true, 800), Ok(ApprovalState::Approved));
        assert_eq!(cast(&mut approval, "cy", false, 801), Err(Code::Conflict));
        assert_eq!(approval.clone().at(second(1699)).state, ApprovalState::Approved);
        assert_eq!(approval.at(second(1700)).state, ApprovalState::Expired);
    }

    #[test]
    fn one_denial_ends_it_even_from_someone_who_approved() {
        let mut approval = waiting(2, false);
        cast(&mut approval, "bo", true, 1).unwrap();
        assert_eq!(cast(&mut approval, "bo", false, 2), Ok(ApprovalState::Denied));
        assert_eq!(cast(&mut approval, "cy", true, 3), Err(Code::Conflict));
    }

    #[test]
    fn a_vote_at_the_expiry_is_too_late() {
        assert_eq!(cast(&mut waiting(1, false), "bo", true, 900), Err(Code::Conflict));
    }

    #[test]
    fn nobody_is_their_own_second_person() {
        assert_eq!(cast(&mut waiting(1, true), "ana", false, 1), Ok(ApprovalState::Denied));
        let mut approval = waiting(1, true);
        assert_eq!(cast(&mut approval, "ana", true, 1), Err(Code::Forbidden));
        assert_eq!(cast(&mut approval, "bo", true, 1), Ok(ApprovalState::Approved));
        assert!(approval.serves(person("ana")) && !approval.serves(person("bo")));
    }

    #[test]
    fn stricter_settings_bind_what_is_waiting() {
        let (mut approval, settings) = (waiting(1, false), Settings { quorum: 2, ..Settings::default() });
        approval.vote(vote("bo", true, 1), &settings).unwrap();
        assert_eq!(approval.state, ApprovalState::Waiting);
    }
}
