//! Follows one connection's calls, for what no single transaction shows: what came after it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Call, Finding};
use crate::id::Xid;

/// Writes further apart than this are taken for separate pieces of work.
const ONE_PIECE_OF_WORK: SignedDuration = SignedDuration::from_secs(5);
/// "It is there already" is an answer that programs ask for.
const UNIQUE_VIOLATION: &str = "23505";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    is_in_block: bool,
    /// The transaction that the next COMMIT would end.
    written: Option<Xid>,
    /// The newest write, if it was a transaction by itself.
    lone: Option<(Xid, Timestamp)>,
}

impl Conversation {
    /// What `call` says of some transactions, should they turn out to have committed.
    pub fn follow(&mut self, call: &Call) -> Vec<(Xid, Finding)> {
        let (mut findings, mut ended) = (Vec::new(), Vec::new());
        for command in &call.commands {
            let newest = command.writes.last().map(|write| write.xid);
            self.written = newest.or(self.written);
            match (command.tag.as_str(), &command.sqlstate) {
                (_, Some(sqlstate)) => {
                    let failed = |&xid| (xid, Finding::FailedYetCommitted { sqlstate: sqlstate.clone() });
                    findings.extend(ended.iter().map(failed));
                    let before = self.lone.take_if(|_| newest.is_some()).filter(|&(xid, at)| {
                        let is_apart = Some(xid) != newest && call.at.duration_since(at) <= ONE_PIECE_OF_WORK;
                        is_apart && sqlstate != UNIQUE_VIOLATION
                    });
                    findings.extend(
                        before.map(|(xid, _)| (xid, Finding::HalfDone { sqlstate: sqlstate.clone() })),
                    );
                }
                ("BEGIN" | "START TRANSACTION", _) => *self = Self { is_in_block: true, ..Self::default() },
                ("COMMIT", _) => ended.extend(std::mem::take(self).written),
                // It may be to a savepoint, after which the transaction can still commit.
                ("ROLLBACK", _) => *self = Self { written: self.written, ..Self::default() },
                _ if !self.is_in_block => self.lone = newest.map(|xid| (xid, call.at)).or(self.lone),
                _ => {}
            }
        }
        if call.unheard {
            let written = call.commands.iter().flat_map(|command| &command.writes).map(|write| write.xid);
            findings.extend(written.chain(ended).map(|xid| (xid, Finding::Unheard)));
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::{Command, Write};

    /// Calls are split by `/` and commands by spaces. A command is a tag or an SQLSTATE, then `:` and
    /// the transaction that it wrote in. A call that starts with `…` comes a minute later, and one
    /// that ends with `?` is unheard.
    fn follow(calls: &str) -> Vec<(u32, String)> {
        let command = |text: &str| {
            let (word, xid) = text.split_once(':').unwrap_or((text, ""));
            let writes = xid.parse().into_iter().map(|xid| Write { xid, stamp: 1 }).collect();
            match word.starts_with(|c: char| c.is_ascii_digit()) {
                true => Command { sqlstate: Some(word.into()), writes, ..Command::default() },
                false => Command { tag: word.into(), writes, ..Command::default() },
            }
        };
        let call = |text: &str| Call {
            at: Timestamp::constant(if text.starts_with('…') { 60 } else { 0 }, 0),
            commands: text.trim_matches(['…', '?']).split(' ').map(command).collect(),
            unheard: text.ends_with('?'),
            ..Call::default()
        };
        let mut conversation = Conversation::default();
        let findings = calls.split('/').flat_map(|text| conversation.follow(&call(text)));
        findings.map(|(xid, finding)| (xid.0, finding.label())).collect()
    }

    #[test]
    fn a_failure_or_a_silence_is_laid_at_the_transaction_that_it_hides() {
        for (calls, label) in [
            ("UPDATE:7/SELECT/23514:8", "half committed"),
            ("BEGIN UPDATE:7 COMMIT 42703", "failed, yet committed"),
            ("BEGIN/UPDATE:7/SAVEPOINT/23514:7/ROLLBACK/COMMIT?", "committed unheard"),
        ] {
            assert_eq!(follow(calls), [(7, label.to_owned())], "{calls}");
        }
    }

    #[test]
    fn an_ordinary_error_says_nothing_of_the_transaction_before() {
        for calls in [
            "UPDATE:7/23505:8",
            "UPDATE:7/42601",
            "UPDATE:7/…23514:8",
            "UPDATE:7 23514:7",
            "BEGIN/UPDATE:7/COMMIT/23514:8",
            "UPDATE:7/BEGIN/23514:8",
            "UPDATE:7/BEGIN/SELECT/COMMIT?",
        ] {
            assert_eq!(follow(calls), [], "{calls}");
        }
    }
}
