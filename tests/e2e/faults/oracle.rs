//! What really committed, read from the rows themselves, and what Recant must then say.

use std::collections::{BTreeMap, BTreeSet};

use recant_tests::{Database, Session};

/// A round's transactions by id, each with its writer and the rows that it changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Truth(BTreeMap<String, (String, u64)>);

impl Truth {
    /// Also checks that no transaction is there in part: each adds one to its writer's counter, and
    /// one that drops a table says so in its rows.
    #[track_caller]
    pub fn read(database: &Database, round: u32) -> Self {
        let connection = database.connect();
        let torn = "SELECT writer FROM counter c
                    WHERE transactions <> (SELECT count(DISTINCT xid) FROM entry e WHERE e.writer = c.writer)";
        assert_eq!(connection.text(torn), "", "a counter disagrees with the entries");
        match &*connection.text("SELECT EXISTS (SELECT FROM entry WHERE drops_spare)") {
            "t" => assert_eq!(connection.text("SELECT to_regclass('spare')"), "NULL"),
            _ => assert_eq!(connection.text("SELECT count(*), sum(id) FROM spare"), "100|5050"),
        }
        let select =
            format!("SELECT xid, writer, count(*) + 1 FROM entry WHERE round = {round} GROUP BY 1, 2");
        let transaction = |row: Vec<Option<String>>| {
            let [xid, writer, rows] = <[_; 3]>::try_from(row).unwrap().map(Option::unwrap);
            (xid, (writer, rows.parse().unwrap()))
        };
        Self(connection.query(&select).into_iter().map(transaction).collect())
    }

    /// `sessions` are the parts of one pass. They may hold more of the application's transactions
    /// than those that were `surely_inside`, since it also wrote as they were closing.
    #[track_caller]
    pub fn check(&self, sessions: &[Session], surely_inside: &BTreeSet<String>) -> u64 {
        let mut recorded = BTreeSet::new();
        for session in sessions {
            assert!(session.state == "sealed" && session.complete, "{}: {:?}", session.id, session.gaps);
            for transaction in &session.transactions {
                let said = (transaction.writer.clone(), transaction.rows);
                assert_eq!(Some(&said), self.0.get(&transaction.id), "transaction {}", transaction.id);
                assert!(recorded.insert(&transaction.id), "transaction {} is there twice", transaction.id);
            }
        }
        let agents = self.0.iter().filter(|(_, (writer, _))| writer == "agent").map(|(xid, _)| xid);
        let lost: Vec<_> = agents.chain(surely_inside).filter(|xid| !recorded.contains(xid)).collect();
        assert!(lost.is_empty(), "lost transactions: {lost:?}");

        // The agent is always told the truth, so a count is right, or missing with a reason given.
        let admits_loss = sessions.iter().any(|session| session.calls_lost);
        for transaction in sessions.iter().flat_map(|session| session.by("agent")) {
            let is_sound = transaction.reported_rows.map_or(admits_loss, |told| told == transaction.rows);
            assert!(is_sound, "{transaction:?}");
        }
        recorded.len() as u64
    }

    pub fn without_agent_of(&self, session: &Session) -> Self {
        let mut rest = self.clone();
        for transaction in session.by("agent") {
            rest.0.remove(&transaction.id);
        }
        rest
    }
}
