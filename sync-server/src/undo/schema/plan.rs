//! Which objects to drop, create and alter so that the schema is as it was, but for what is kept. No I/O.
//!
//! Three catalogs are compared: the session's start, its end, and now. What the DDL to be undone
//! changed goes back to the start, in place where ALTER can do that, and otherwise by being dropped and
//! created again, along with everything that depends on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use recant_shared::session::ObjectId;

use super::history::History;
use super::losses::Losses;
use crate::schema::{Catalog, Detail, Kin, Link, Object, Table};

#[derive(Clone, Copy)]
pub struct Catalogs<'a> {
    pub start: &'a Catalog,
    pub end: &'a Catalog,
    pub now: &'a Catalog,
}

/// Where a definition comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Start,
    /// Someone else made or changed it. It goes and comes back only because what it depends on does.
    Now,
}

#[derive(Default)]
pub struct SchemaPlan {
    /// What the DDL to be undone created, changed or dropped.
    pub changed: BTreeSet<ObjectId>,
    pub drops: BTreeSet<ObjectId>,
    pub creates: BTreeMap<ObjectId, Origin>,
    pub alters: BTreeSet<ObjectId>,
    /// Each object's label, and why it stands in the way.
    pub conflicts: BTreeMap<String, String>,
}

impl SchemaPlan {
    pub fn new(catalogs: Catalogs, history: &History) -> Self {
        let mut plan = Self::default();
        plan.attribute(catalogs, history);
        // With an object left unattributed, every later conflict would be a false echo of that.
        if !plan.conflicts.is_empty() {
            return plan;
        }
        plan.classify(catalogs, history);
        plan.add_dependants(catalogs);
        plan.check_definitions(catalogs);
        plan.check_names(catalogs);
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.drops.is_empty() && self.creates.is_empty() && self.alters.is_empty()
    }

    /// It is dropped, and does not come back.
    pub fn removes(&self, id: ObjectId) -> bool {
        self.drops.contains(&id) && !self.creates.contains_key(&id)
    }

    /// Whether the object comes with the table, domain or extension that it is part of.
    pub fn comes_with_host(&self, object: &Object) -> bool {
        object.table().is_none() && object.hosts().any(|host| self.creates.contains_key(&host))
    }

    pub fn conflict(&mut self, object: &Object, reason: impl Into<String>) {
        self.conflicts.entry(object.label()).or_insert(reason.into());
    }

    fn attribute(&mut self, Catalogs { start, end, .. }: Catalogs, history: &History) {
        // Recomputing a column leaves no trace in the catalog.
        let rewritten = history.columns.keys().map(|&(relation, _)| ObjectId::of_relation(relation));
        for id in start.differences(end).into_iter().chain(rewritten) {
            let Some(object) = start.get(id).or(end.get(id)) else { continue };
            let kin = Kin::of(id, [start, end]);
            match (history.undone.distance(&kin), history.kept.distance(&kin)) {
                (Some(undone), Some(kept)) if undone == kept => {
                    self.conflict(object, "a kept transaction changed it too")
                }
                (Some(undone), kept) if kept.is_none_or(|kept| undone < kept) => {
                    self.changed.insert(id);
                }
                _ => {}
            }
        }
        for id in history.undone.objects().filter(|&id| start.get(id).is_none() && end.get(id).is_none()) {
            let is_theirs = history.kept.first(id).is_some_and(|kept| Some(kept) < history.undone.first(id));
            if let Some(label) = history.kept_labels.get(&id).filter(|_| is_theirs) {
                self.conflicts.insert(
                    label.clone(),
                    "a kept transaction created it, and it was dropped before it could be saved".to_owned(),
                );
            }
        }
    }

    fn classify(&mut self, Catalogs { start, end, now }: Catalogs, history: &History) {
        let losses = Losses::new(start, now, history, &self.changed);
        let has_losses = |id: &ObjectId| id.relation().is_some_and(|relation| losses.any_in(relation));
        // A table loses values, too, when the type of one of its columns is reshaped.
        let by_type: Vec<ObjectId> = (start.objects.keys().copied())
            .filter(|id| !self.changed.is_empty() && start.agrees_on(now, *id) && has_losses(id))
            .collect();
        self.changed.extend(by_type);
        for id in self.changed.clone() {
            match (start.get(id), now.get(id)) {
                (None, None) => {}
                (Some(object), None) | (_, Some(object)) if !end.agrees_on(now, id) => {
                    self.conflict(object, "it has been changed or dropped since the session");
                }
                (Some(then), Some(now)) if !has_losses(&id) && can_alter(then, now) => {
                    self.alters.insert(id);
                }
                (then, now) => {
                    self.drops.extend(now.map(|_| id));
                    self.creates.extend(then.map(|_| (id, Origin::Start)));
                }
            }
        }
    }

    fn add_dependants(&mut self, Catalogs { start, now, .. }: Catalogs) {
        let mut dependants: HashMap<ObjectId, Vec<(&Object, Link)>> = HashMap::new();
        for object in now.objects.values() {
            object.links.iter().for_each(|&link| dependants.entry(link.to).or_default().push((object, link)));
        }
        let is_added = |table: ObjectId, attnum: i16| {
            attnum > 0
                && start
                    .get(table)
                    .and_then(Object::table)
                    .is_some_and(|table| table.column(attnum).is_none())
        };
        let mut unvisited: Vec<ObjectId> = self.drops.iter().chain(&self.alters).copied().collect();
        while let Some(id) = unvisited.pop() {
            for &(dependant, link) in dependants.get(&id).into_iter().flatten() {
                let loses_footing = self.drops.contains(&id) || is_added(id, link.to_column);
                let moves_back = || {
                    dependant.namespace_id() == Some(id)
                        && start.get(dependant.id).and_then(Object::namespace_id) != Some(id)
                };
                let lets_go = self.alters.contains(&dependant.id)
                    && (is_added(dependant.id, link.from_column) || moves_back());
                if !loses_footing || lets_go || !self.drops.insert(dependant.id) {
                    continue;
                }
                unvisited.push(dependant.id);
                let is_as_at_start = self.alters.remove(&dependant.id) || start.agrees_on(now, dependant.id);
                self.creates.insert(dependant.id, if is_as_at_start { Origin::Start } else { Origin::Now });
            }
        }
    }

    /// A definition is text, which names other objects as they were called when it was saved.
    fn check_definitions(&mut self, Catalogs { start, now, .. }: Catalogs) {
        let restored = self.creates.iter().filter(|(_, origin)| **origin == Origin::Start).map(|(&id, _)| id);
        for object in
            restored.chain(self.alters.iter().copied()).filter_map(|id| start.get(id)).collect::<Vec<_>>()
        {
            let hosts_schemas = object.hosts().filter_map(|host| start.get(host)?.namespace_id());
            let schemas = (object.links.iter().filter_map(|link| start.get(link.to)?.namespace_id()))
                .chain(hosts_schemas);
            let needs = (object.links.iter().map(|link| (link.to, link.to_column)))
                .chain(schemas.map(|schema| (schema, 0)));
            for (id, attnum) in needs.collect::<Vec<_>>() {
                if let Some(needed) = start.get(id).filter(|_| !self.changed.contains(&id))
                    && !now.get(id).is_some_and(|now| is_called_alike(needed, now, attnum))
                {
                    self.conflict(
                        object,
                        format!("it needs {}, which a kept change renamed or dropped", needed.label()),
                    );
                }
            }
        }
        let others = self.creates.iter().filter(|(_, origin)| **origin == Origin::Now);
        for object in others.filter_map(|(&id, _)| now.get(id)).collect::<Vec<_>>() {
            let is_undone = |link: &&Link| match (start.get(link.to), now.get(link.to)) {
                _ if self.removes(link.to) => true,
                (Some(then), Some(now)) if self.creates.get(&link.to) != Some(&Origin::Now) => {
                    let is_moved = now.namespace_id().is_some_and(|schema| self.changed.contains(&schema));
                    (self.changed.contains(&link.to) || is_moved)
                        && !(then.identity == now.identity && is_called_alike(then, now, link.to_column))
                }
                _ => false,
            };
            let needed = object.links.iter().find(is_undone).and_then(|link| now.get(link.to));
            if let Some(needed) = needed {
                self.conflict(
                    object,
                    format!("it is kept, and depends on what the undo takes back in {}", needed.label()),
                );
            } else if object.table().is_some() {
                self.conflict(object, "it would have to be rebuilt, and a kept change created or altered it");
            }
        }
        // Defaults and checks are part of the text of their table.
        for part in start.objects.values().filter(|part| part.create.is_some()) {
            if !self.changed.contains(&part.id)
                && self.comes_with_host(part)
                && !start.agrees_on(now, part.id)
            {
                self.conflict(part, "a kept change altered or dropped it, and its table has to be rebuilt");
            }
        }
    }

    fn check_names(&mut self, Catalogs { start, end, now }: Catalogs) {
        let staying = now
            .objects
            .values()
            .filter(|object| !self.drops.contains(&object.id) && !self.alters.contains(&object.id));
        let taken: BTreeSet<_> = staying
            .filter(|object| !start.agrees_on(now, object.id))
            .map(|object| (object.id.class, &object.identity))
            .collect();
        for id in self.changed.clone() {
            match (start.get(id), end.get(id).filter(|_| now.get(id).is_none())) {
                (Some(object), _) if taken.contains(&(id.class, &object.identity)) => {
                    self.conflict(object, "a kept change has taken its name");
                }
                (None, Some(object)) if taken.contains(&(id.class, &object.identity)) => {
                    self.conflict(object, "it has been dropped and created again since the session");
                }
                _ => {}
            }
        }
    }
}

/// Whether the object, and one of its columns unless `attnum` is 0, has the same name in both.
fn is_called_alike(then: &Object, now: &Object, attnum: i16) -> bool {
    let column = |object: &Object| Some(object.table()?.column(attnum)?.column.name.clone());
    (&then.name, then.namespace, column(then)) == (&now.name, now.namespace, column(now))
}

fn can_alter(then: &Object, now: &Object) -> bool {
    match (&then.detail, &now.detail) {
        (Detail::Table(old), Detail::Table(new)) => then.version == now.version && keeps_columns(old, new),
        (Detail::Routine { arguments: old }, Detail::Routine { arguments: new }) => {
            then.version == now.version || old == new
        }
        _ => then.version == now.version,
    }
}

fn keeps_columns(then: &Table, now: &Table) -> bool {
    then.columns.iter().all(|old| {
        now.column(old.column.attnum).is_some_and(|new| {
            let facts = |column: &crate::schema::TableColumn| {
                (column.column.type_oid, column.column.type_modifier, column.version)
            };
            // ALTER TABLE passes NOT NULL down to children, which may have had their own.
            facts(old) == facts(new) && (old.not_null == new.not_null || !now.has_family)
        })
    })
}
