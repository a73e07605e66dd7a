//! Whose DDL changed an object. No I/O.
//!
//! Postgres reports the object that a command names, and not the constraints, defaults and partitions
//! that change along with it. So a change goes to whoever claimed the nearest of the object's kin.

use std::collections::{BTreeMap, BTreeSet};

use recant_shared::id::Lsn;
use recant_shared::session::{ObjectId, Transaction};
use serde::{Deserialize, Serialize};

use super::{Catalog, Detail};

/// A place in the change stream: a transaction's commit, and the number of its row changes before.
pub type Moment = (Lsn, u64);

/// An object's kin, nearest first: itself, what it is part of, and so on up, then what those depend on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kin(Vec<BTreeSet<ObjectId>>);

/// The claims of some of a session's transactions.
#[derive(Default)]
pub struct Claims {
    first: BTreeMap<ObjectId, Moment>,
    /// Those that may stand for an object's kin too.
    broad: BTreeSet<ObjectId>,
}

impl Kin {
    pub fn of(id: ObjectId, catalogs: [&Catalog; 2]) -> Self {
        let versions = |id: ObjectId| catalogs.into_iter().filter_map(move |catalog| catalog.get(id));
        let with_aliases = |ids: &BTreeSet<ObjectId>| -> BTreeSet<ObjectId> {
            let aliases = ids.iter().flat_map(|&id| versions(id)).flat_map(|object| &object.aliases);
            ids.iter().chain(aliases).copied().collect()
        };
        let (mut tiers, mut seen, mut tier) = (Vec::new(), BTreeSet::new(), BTreeSet::from([id]));
        while !tier.is_empty() {
            tiers.push(with_aliases(&tier));
            seen.extend(tier.iter().copied());
            let hosts = tier.iter().flat_map(|&id| versions(id)).flat_map(|object| object.hosts());
            tier = hosts.filter(|host| !seen.contains(host)).collect();
        }
        let links = seen.iter().flat_map(|&id| versions(id)).flat_map(|object| &object.links);
        let is_schema = |id| versions(id).any(|object| matches!(object.detail, Detail::Schema));
        tiers.push(with_aliases(&links.map(|link| link.to).filter(|&to| !is_schema(to)).collect()));
        tiers[0].insert(ObjectId { oid: 0, ..id });
        Self(tiers)
    }
}

impl Claims {
    pub fn add(&mut self, transaction: &Transaction) {
        let Some(work) = &transaction.schema else { return };
        for claim in &work.claims {
            self.first.entry(claim.object).or_insert((transaction.commit_lsn, claim.after));
            if !work.claims_are_exact {
                self.broad.insert(claim.object);
            }
        }
    }

    pub fn first(&self, id: ObjectId) -> Option<Moment> {
        self.first.get(&id).copied()
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.first.keys().copied()
    }

    /// How far from the object the nearest of these claims is.
    pub fn distance(&self, kin: &Kin) -> Option<usize> {
        kin.0.iter().enumerate().position(|(distance, tier)| {
            tier.iter()
                .any(|id| if distance == 0 { self.first.contains_key(id) } else { self.broad.contains(id) })
        })
    }
}
