//! Joins calls to the transactions that they wrote in. The log has either first, so that waits
//! for the end, and meanwhile each takes a few numbers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;
use recant_shared::gate::Measured;
use recant_shared::id::{DatabaseId, Lsn, PassId, RelationId, Xid};
use recant_shared::session::{
    Call, Command, Lasting, Selection, Stamp, TableChanges, Transaction, Verdict, Write, Writer, account,
    examine,
};

use super::reader::Opened;
use super::{Act, Commit, Deed, History};

/// Stands for every transaction's id, so that like transactions are equal.
const ANY: Xid = Xid(0);

type Key = (PassId, Xid);

#[derive(Default)]
pub struct Transactions {
    effects: IndexSet<Effect>,
    commands: IndexSet<Command>,
    /// Each one's effect, and whether it was undone.
    ended: HashMap<Key, (usize, bool)>,
    /// By their changes alone, for those whose calls were lost or came in an earlier session.
    undone: BTreeMap<Key, Act>,
    writes: Vec<Wrote>,
    expected: HashSet<(DatabaseId, RelationId)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Effect {
    database: DatabaseId,
    changes: Vec<Measured>,
    /// With the number of its last stamp, unless it was rolled back.
    committed: Option<(Vec<TableChanges>, u32)>,
}

struct Wrote {
    transaction: Key,
    call: usize,
    command: usize,
}

impl Transactions {
    pub fn wrote(&mut self, pass: PassId, number: usize, call: &Call) {
        for command in &call.commands {
            for write in &command.writes {
                let told = Command { writes: vec![Write { xid: ANY, ..*write }], ..command.clone() };
                let command = self.commands.insert_full(told).0;
                self.writes.push(Wrote { transaction: (pass, write.xid), call: number, command });
            }
        }
    }

    /// It counts as undone if an undo took back any of it.
    pub fn committed(&mut self, opened: &Opened, transaction: Transaction, undos: &[Selection]) {
        let Opened { pass, database, .. } = *opened;
        let (xid, changes) = (transaction.xid, Measured::all_of(&transaction));
        let is_undone = undos.iter().any(|undo| {
            let put_back = undo.choices().any(|choice| choice.included && choice.target.xid() == Some(xid));
            let covers = |table: &TableChanges| undo.includes_table(xid, Writer::Agent, table.relation);
            let has_schema = transaction.schema.is_some() && undo.includes_transaction(xid, Writer::Agent);
            put_back || has_schema || transaction.tables.iter().any(covers)
        });
        if is_undone {
            let deed = Deed::Sql {
                statements: Arc::default(),
                commits: vec![Commit::new([].into_iter(), changes.clone()).into()],
            };
            self.undone
                .insert((pass, xid), Act { agent: opened.agent.clone(), place: opened.place.clone(), deed });
        }
        let committed = Some((transaction.tables, transaction.stamp.map_or(0, |stamp| stamp.count)));
        let effect = self.effects.insert_full(Effect { database, changes, committed }).0;
        self.ended.insert((pass, xid), (effect, is_undone));
    }

    pub fn rolled_back(&mut self, pass: PassId, database: DatabaseId, xid: Xid, changes: Vec<Measured>) {
        let effect = self.effects.insert_full(Effect { database, changes, committed: None }).0;
        self.ended.entry((pass, xid)).or_insert((effect, false));
    }

    pub fn expect(&mut self, database: DatabaseId, relation: RelationId, expected: bool) {
        match expected {
            true => self.expected.insert((database, relation)),
            false => self.expected.remove(&(database, relation)),
        };
    }

    /// Gives each call that wrote the act that has its commits, and what became of them.
    pub fn join(mut self, history: &mut History) {
        let mut writes = std::mem::take(&mut self.writes);
        writes.sort_by_key(|wrote| wrote.transaction);
        let as_sent: Vec<usize> = history.calls.iter().map(|call| call.act).collect();
        let (mut commits, mut verdicts, mut joined) = (HashMap::new(), HashMap::new(), HashMap::new());
        let mut put_off = HashMap::new();
        for writes in writes.chunk_by(|one, other| one.transaction == other.transaction) {
            let Some(&(number, is_undone)) = self.ended.get(&writes[0].transaction) else { continue };
            self.undone.remove(&writes[0].transaction);
            let effect = &self.effects[number];
            let commands: Vec<usize> = writes.iter().map(|wrote| wrote.command).collect();
            let is_mismatch = *verdicts
                .entry((number, commands))
                .or_insert_with_key(|(_, commands)| self.is_mismatch(effect, commands));
            let senders: BTreeSet<usize> = writes.iter().map(|wrote| as_sent[wrote.call]).collect();
            let fresh = commits.len();
            let (commit_number, commit) =
                commits.entry((number, senders)).or_insert_with_key(|(_, senders)| {
                    let parts = senders.iter().flat_map(|&act| history.acts[act].parts_before_running());
                    (fresh, Arc::new(Commit::new(parts.map(|part| part.facts), effect.changes.clone())))
                });
            for calls in writes.chunk_by(|one, other| one.call == other.call) {
                let (call, acts) = (&mut history.calls[calls[0].call], &mut history.acts);
                call.act = *joined
                    .entry((call.act, *commit_number))
                    .or_insert_with(|| acts.insert_full(acts[call.act].with(commit)).0);
                (call.undone, call.mismatched) = (call.undone || is_undone, call.mismatched || is_mismatch);
                (call.unmeasured, call.rolled_back) = (false, effect.committed.is_none());
            }
            // A lone statement that is approved runs again, and only that run's rows count.
            let number = writes[writes.len() - 1].call;
            let last = &mut history.calls[number];
            last.rows = (last.rows - put_off.remove(&number).unwrap_or(0)).saturating_add(commit.rows());
            put_off.extend(effect.committed.is_none().then(|| (number, commit.rows())));
        }
        history.refused.extend(self.undone.into_values().map(|act| history.acts.insert_full(act).0));
    }

    fn is_mismatch(&self, effect: &Effect, commands: &[usize]) -> bool {
        let Some((tables, count)) = effect.committed.clone() else { return false };
        let stamp =
            Stamp { pass: None, role: String::new(), application: String::new(), connection: 0, count };
        let transaction = Transaction {
            sessions: Vec::new(),
            xid: ANY,
            commit_lsn: Lsn::default(),
            committed_at: Timestamp::UNIX_EPOCH,
            stamp: Some(stamp),
            tables,
            chunks: Vec::new(),
            schema: None,
        };
        let commands: Vec<Command> = commands.iter().map(|&number| self.commands[number].clone()).collect();
        let account = account(&transaction, &commands);
        let lasting = |&index: &usize| Lasting { command: commands[index].clone(), has_no_where: false };
        let lasting: Vec<Lasting> = account.lasting.iter().map(lasting).collect();
        let expected = |relation| self.expected.contains(&(effect.database, relation));
        let findings = examine(&transaction, &lasting, account.told, expected);
        let by_count = Verdict::of_transaction(&transaction, account.told, expected);
        findings.iter().map(|finding| finding.verdict()).fold(by_count, Verdict::max) == Verdict::Mismatch
    }
}

impl Act {
    fn with(&self, commit: &Arc<Commit>) -> Self {
        let mut act = self.clone();
        if let Deed::Sql { commits, .. } = &mut act.deed {
            commits.push(commit.clone());
        }
        act
    }
}
