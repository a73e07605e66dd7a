//! Random schemas.
//!
//! Each row has a `tag` that is unique and never changes. The oracle follows rows by it, while to
//! Recant it is a column like any other. Each row is also on a `side`, and refers only to rows of
//! that side, which lets two writers keep wholly apart. Beside the generated tables there are
//! `audit`, which triggers fill, and `bag`, which has no tags and many identical rows.

use super::dice::Dice;
use super::values::{AWKWARD, INTEGER, TOASTED, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Single,
    Deferrable,
    Identity,
    Composite,
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unique {
    No,
    Immediate,
    Deferrable,
}

pub struct Parent {
    pub table: usize,
    actions: &'static str,
    /// A trigger keeps a count of children in the parent's row.
    counted: bool,
}

pub struct Table {
    pub name: String,
    pub key: Key,
    /// Of the column `code`.
    pub unique: Unique,
    pub parent: Option<Parent>,
    /// The columns that hold plain values. There are at least two.
    pub columns: Vec<(String, &'static Type)>,
    partitioned: bool,
    generated: bool,
    audited: bool,
    /// A trigger counts updates in the row itself.
    versioned: bool,
}

pub struct Schema {
    pub tables: Vec<Table>,
    audit_has_key: bool,
}

const COMMON: &str = "
CREATE TYPE pair AS (n int, label text);
CREATE TABLE bag (side text, label text, detail json);
CREATE SEQUENCE audit_tags;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO audit (what) VALUES (TG_OP || ' ' || coalesce(NEW.tag, OLD.tag)); RETURN NULL; END $$;
CREATE FUNCTION next_version() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN NEW.version := OLD.version + 1; RETURN NEW; END $$;
CREATE FUNCTION count_children() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('UPDATE %I SET children = children + $1 WHERE (side, id) = ($2, $3)', TG_ARGV[0])
  USING CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END, coalesce(NEW.side, OLD.side), coalesce(NEW.parent, OLD.parent);
  RETURN NULL;
END $$;
";

impl Schema {
    /// With `counters`, triggers make every writer of a row write the same column.
    pub fn generate(dice: &mut Dice, counters: bool) -> Self {
        let mut tables = Vec::new();
        for _ in 0..2 + dice.below(3) {
            tables.push(Table::generate(dice, &tables, counters));
        }
        Self { tables, audit_has_key: dice.one_in(2) }
    }

    pub fn sql(&self) -> String {
        let key = if self.audit_has_key { "PRIMARY KEY" } else { "" };
        let audit =
            format!("CREATE TABLE audit (tag text {key} DEFAULT nextval('audit_tags'), what text);\n");
        let tables = self.tables.iter().flat_map(|table| table.statements(self)).map(|sql| sql + ";\n");
        [COMMON.to_owned(), audit].into_iter().chain(tables).collect()
    }

    /// Lists breaches of the constraints that Postgres does not check in replica mode.
    pub fn breaches_query(&self) -> String {
        let mut queries = Vec::new();
        for table @ Table { name, .. } in &self.tables {
            let repeated = |column| {
                format!(
                    "SELECT '{name} repeats {column}', {column}::text FROM {name}
                     WHERE {column} IS NOT NULL GROUP BY {column} HAVING count(*) > 1"
                )
            };
            queries.extend((table.key == Key::Deferrable).then(|| repeated("id")));
            queries.extend((table.unique == Unique::Deferrable).then(|| repeated("code")));
            queries.extend(table.parent.as_ref().map(|parent| {
                let parent = &self.tables[parent.table];
                let side = if parent.key == Key::Composite { "AND p.side = c.side" } else { "" };
                format!(
                    "SELECT '{name} has an orphan', tag FROM {name} c WHERE parent IS NOT NULL
                     AND NOT EXISTS (SELECT FROM {} p WHERE p.id = c.parent {side})",
                    parent.name
                )
            }));
        }
        queries.join(";")
    }
}

impl Table {
    fn generate(dice: &mut Dice, earlier: &[Self], counters: bool) -> Self {
        let key =
            dice.pick(&[Key::Single, Key::Single, Key::Deferrable, Key::Identity, Key::Composite, Key::None]);
        let partitioned = dice.one_in(4);
        let mut parents: Vec<_> = (0..earlier.len()).filter(|&at| earlier[at].key.is_immediate()).collect();
        if key.is_immediate() && !partitioned && dice.one_in(2) {
            parents.push(earlier.len());
        }
        let parent = dice.any(&parents).map(|table| Parent {
            table,
            actions: dice.pick(&[
                "ON DELETE CASCADE ON UPDATE CASCADE",
                "ON DELETE SET NULL (parent) ON UPDATE CASCADE",
                "ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED",
                "ON DELETE RESTRICT",
            ]),
            counted: counters && dice.one_in(4),
        });
        let mut types = vec![&INTEGER, &INTEGER];
        types.extend((0..1 + dice.below(3)).map(|_| &AWKWARD[dice.below(AWKWARD.len() as u32) as usize]));
        types.extend(dice.one_in(3).then_some(&TOASTED));
        let unique = dice.pick(&[Unique::No, Unique::Immediate, Unique::Deferrable]);
        Self {
            name: format!("t{}", earlier.len()),
            key,
            unique: if partitioned { Unique::No } else { unique },
            parent,
            columns: types.into_iter().enumerate().map(|(at, kind)| (format!("c{at}"), kind)).collect(),
            partitioned,
            generated: dice.one_in(3),
            audited: dice.one_in(3),
            versioned: counters && dice.one_in(4),
        }
    }

    fn statements(&self, schema: &Schema) -> Vec<String> {
        let name = &self.name;
        let partitioning = if self.partitioned { " PARTITION BY HASH (id)" } else { "" };
        let mut statements =
            vec![format!("CREATE TABLE {name} ({}){partitioning}", self.elements().join(", "))];
        for (column, _) in self.columns.iter().filter(|(_, kind)| kind.is_toasted()) {
            statements.push(format!("ALTER TABLE {name} ALTER {column} SET STORAGE EXTERNAL"));
        }
        for part in (0..2).filter(|_| self.partitioned) {
            statements.push(format!(
                "CREATE TABLE {name}_{part} PARTITION OF {name} FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
            ));
        }
        let trigger = |label: &str, when: &str, call: &str| {
            format!("CREATE TRIGGER {label} {when} ON {name} FOR EACH ROW EXECUTE FUNCTION {call}")
        };
        if let Some(Parent { table, actions, counted }) = &self.parent {
            let Self { name: parent, key, .. } = &schema.tables[*table];
            let columns = if *key == Key::Composite { "side, parent" } else { "parent" };
            statements.push(format!(
                "ALTER TABLE {name} ADD FOREIGN KEY ({columns}) REFERENCES {parent} {actions}"
            ));
            let call = format!("count_children({parent})");
            statements.extend(counted.then(|| trigger("counted", "AFTER INSERT OR DELETE", &call)));
        }
        statements
            .extend(self.audited.then(|| trigger("audited", "AFTER INSERT OR UPDATE OR DELETE", "audit()")));
        statements.extend(self.versioned.then(|| trigger("versioned", "BEFORE UPDATE", "next_version()")));
        statements
    }

    fn elements(&self) -> Vec<String> {
        let mut elements = vec![
            match self.key {
                Key::Single => "id int PRIMARY KEY",
                Key::Deferrable => "id int PRIMARY KEY DEFERRABLE",
                Key::Identity => "id int GENERATED ALWAYS AS IDENTITY (START 1000000) PRIMARY KEY",
                Key::Composite => "id int, PRIMARY KEY (side, id)",
                Key::None => "id int",
            },
            match self.unique {
                Unique::No => "code text",
                Unique::Immediate => "code text UNIQUE",
                Unique::Deferrable => "code text UNIQUE DEFERRABLE",
            },
            "side text, tag text, parent int, version int DEFAULT 0, children int DEFAULT 0",
        ];
        if self.generated {
            elements.push("total bigint GENERATED ALWAYS AS (c0::bigint + c1) STORED");
            elements.extend((self.key != Key::Identity).then_some("serial int GENERATED ALWAYS AS IDENTITY"));
        }
        let columns = self.columns.iter().map(|(name, kind)| format!("{name} {}", kind.sql));
        elements.into_iter().map(str::to_owned).chain(columns).collect()
    }

    /// Every column but the one that Postgres computes from the others.
    pub fn stored_columns(&self) -> Vec<&str> {
        let mut columns = vec!["id", "code", "side", "parent", "version", "children"];
        columns.extend((self.generated && self.key != Key::Identity).then_some("serial"));
        columns.extend(self.columns.iter().map(|(name, _)| name.as_str()));
        columns
    }
}

impl Key {
    /// Whether a foreign key or an upsert can rely on it.
    pub fn is_immediate(self) -> bool {
        matches!(self, Self::Single | Self::Identity | Self::Composite)
    }
}
