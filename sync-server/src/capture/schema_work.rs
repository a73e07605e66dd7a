//! Gathers what one transaction's messages say about the schema. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use recant_shared::chunk::Column;
use recant_shared::id::RelationId;
use recant_shared::session::{
    Claim, ColumnChange, ColumnFate, ObjectId, SchemaChange, SchemaWork, Verb, WatchVersion,
};

use crate::watched::{DdlMessage, TableInfo};

/// How far back to look for what has been said of an object.
const RECENT: usize = 100;

#[derive(Default)]
pub struct Gathered {
    pub work: SchemaWork,
    claimed: BTreeSet<ObjectId>,
    watch: BTreeMap<RelationId, i64>,
}

impl Gathered {
    /// `reshaped` are the tables that the decoder knew before, each as it was and as it is.
    pub fn ddl(&mut self, message: &DdlMessage, reshaped: &[(TableInfo, &TableInfo)], after: u64) {
        self.work.claims_are_exact = message.is_exact;
        self.watch.extend(message.watch.iter().map(|watch| (watch.relation, watch.version)));
        for (old, new) in reshaped {
            let id = ObjectId::of_relation(new.relation);
            self.reshape(
                old,
                new,
                message.objects.iter().any(|object| object.id == id && object.is_listed),
                after,
            );
        }
        for object in &message.objects {
            if self.claimed.insert(object.id) {
                self.work.claims.push(Claim { object: object.id, after });
            }
            // What happened to a table's name and columns has been said more exactly.
            let is_said = object.kind == "table column"
                || object.verb == Verb::Changed
                    && self.work.changes.iter().rev().take(RECENT).any(|change| change.object == object.id);
            if object.is_listed && !is_said {
                let kind = object.kind.strip_prefix("table ").unwrap_or(&object.kind);
                self.say(object.verb, kind, object.name.clone(), None, object.id);
            }
        }
    }

    /// Notes how a table's name and columns changed.
    pub fn reshape(&mut self, old: &TableInfo, new: &TableInfo, is_listed: bool, after: u64) {
        let (id, mut words) = (ObjectId::of_relation(new.relation), Vec::new());
        let named = |column: &Column| format!("{}.{}", new.name, column.name);
        if old.name != new.name {
            words.push((Verb::Renamed, "table", old.name.to_string(), Some(new.name.to_string())));
        }
        for then in &old.columns {
            let Some(now) = new.columns.iter().find(|now| now.attnum == then.attnum) else {
                self.column(new.relation, then, ColumnFate::Dropped, after);
                words.push((Verb::Dropped, "column", named(then), None));
                continue;
            };
            if now.name != then.name {
                words.push((Verb::Renamed, "column", named(then), Some(now.name.clone())));
            }
            if (now.type_oid, now.type_modifier) != (then.type_oid, then.type_modifier) {
                self.retyping(new.relation, now, true, after);
                words.push((Verb::Retyped, "column", named(now), None));
            }
        }
        let is_new = |now: &&Column| old.columns.iter().all(|then| then.attnum != now.attnum);
        words.extend(new.columns.iter().filter(is_new).map(|now| (Verb::Added, "column", named(now), None)));
        for (verb, kind, name, new_name) in words.into_iter().filter(|_| is_listed) {
            self.say(verb, kind, name, new_name, id);
        }
    }

    pub fn retyping(&mut self, relation: RelationId, column: &Column, plainly: bool, after: u64) {
        let cast = ColumnFate::Cast { type_oid: column.type_oid, type_modifier: column.type_modifier };
        self.column(relation, column, if plainly { cast } else { ColumnFate::Recomputed }, after);
    }

    pub fn say(&mut self, verb: Verb, kind: &str, name: String, new_name: Option<String>, object: ObjectId) {
        let change = SchemaChange { verb, kind: kind.to_owned(), name, new_name, object };
        if self.work.changes.last() != Some(&change) {
            self.work.changes.push(change);
        }
    }

    pub fn finish(mut self) -> Option<SchemaWork> {
        let watch = self.watch.into_iter();
        self.work.watch = watch.map(|(relation, version)| WatchVersion { relation, version }).collect();
        Some(self.work).filter(|work| *work != SchemaWork::default())
    }

    fn column(&mut self, relation: RelationId, column: &Column, fate: ColumnFate, after: u64) {
        self.work.columns.push(ColumnChange { relation, attnum: column.attnum, after, fate });
    }
}
