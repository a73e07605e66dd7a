//! Turns the names on a command line into parts of a session.

use std::collections::{BTreeSet, HashSet};

use recant_shared::id::{RelationId, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Target, Writer};

use super::Detail;
use crate::store::{Member, Store};

/// Each filter narrows the others.
#[derive(Debug, Default, clap::Args)]
#[group(required = true, multiple = true)]
pub struct Parts {
    /// Transactions, by id
    #[arg(value_name = "TX")]
    pub transactions: Vec<Xid>,
    /// Only this writer's transactions: agent, other, unknown, or a role or application
    #[arg(long)]
    pub writer: Option<String>,
    /// Only the transactions of this connection, by its backend's process id
    #[arg(long, value_name = "PID")]
    pub connection: Option<u32>,
    /// Only those that committed while a connector's call ran
    #[arg(long)]
    pub candidates: bool,
    /// Only this table; by itself, in every transaction
    #[arg(long = "table", value_name = "TABLE")]
    pub tables: Vec<String>,
    /// Only these rows of one transaction, as `session rows` numbers them
    #[arg(
        long = "row",
        value_name = "N",
        value_delimiter = ',',
        requires = "transactions",
        conflicts_with = "tables"
    )]
    pub rows: Vec<u64>,
}

impl Parts {
    /// `table_of_row` looks up which table a numbered change is in.
    pub fn resolve(
        &self,
        store: &Store,
        detail: &Detail,
        table_of_row: impl Fn(&Member, u64) -> Result<RelationId, Problem>,
    ) -> Result<Vec<Target>, Problem> {
        let relations: BTreeSet<_> =
            self.tables.iter().map(|name| table(detail, name)).collect::<Result<_, _>>()?;
        if self.transactions.is_empty()
            && self.writer.is_none()
            && self.connection.is_none()
            && !self.candidates
        {
            return Ok(relations.into_iter().map(|relation| Target::Table { relation }).collect());
        }
        let members = self.members(detail)?;
        let mut targets = BTreeSet::new();
        if !self.rows.is_empty() {
            let [member] = members[..] else {
                return Err(Problem::new(Code::Usage, "--row needs exactly one transaction."));
            };
            for &change in &self.rows {
                targets.insert(Target::Row {
                    xid: member.xid,
                    relation: table_of_row(member, change)?,
                    change,
                });
            }
        } else if relations.is_empty() {
            targets.extend(members.iter().map(|member| Target::Transaction { xid: member.xid }));
        }
        for relation in relations {
            let writers: HashSet<Xid> = store.writers_of(detail.summary.id, relation)?.into_iter().collect();
            let xids = members.iter().map(|member| member.xid).filter(|xid| writers.contains(xid));
            targets.extend(xids.map(|xid| Target::TransactionTable { xid, relation }));
        }
        if targets.is_empty() {
            return Err(not_found(detail, "no transaction that fits all of that"));
        }
        Ok(targets.into_iter().collect())
    }

    fn members<'a>(&self, detail: &'a Detail) -> Result<Vec<&'a Member>, Problem> {
        let named: HashSet<Xid> = self.transactions.iter().copied().collect();
        let known: HashSet<Xid> = detail.members.iter().map(|member| member.xid).collect();
        if let Some(xid) = self.transactions.iter().find(|xid| !known.contains(xid)) {
            return Err(not_found(detail, &format!("no transaction {xid}")));
        }
        let fits = |member: &&Member| {
            (named.is_empty() || named.contains(&member.xid))
                && self.writer.as_deref().is_none_or(|writer| is_by(member, writer))
                && self.connection.is_none_or(|pid| member.connection == Some(pid))
                && (!self.candidates || member.during.is_some())
        };
        Ok(detail.members.iter().filter(fits).collect())
    }
}

fn is_by(member: &Member, writer: &str) -> bool {
    match writer.to_lowercase().as_str() {
        "agent" => member.writer == Writer::Agent,
        "other" => member.writer == Writer::Other,
        "unknown" => member.writer == Writer::Unknown,
        _ => [&member.role, &member.application].into_iter().any(|name| name.as_deref() == Some(writer)),
    }
}

pub fn member(detail: &Detail, xid: Xid) -> Result<&Member, Problem> {
    let found = detail.members.iter().find(|member| member.xid == xid);
    found.ok_or_else(|| not_found(detail, &format!("no transaction {xid}")))
}

/// By `name` or `schema.name`. Case matters only where it tells two tables apart.
pub fn table(detail: &Detail, name: &str) -> Result<RelationId, Problem> {
    let matching = |same: &dyn Fn(&str) -> bool| -> BTreeSet<RelationId> {
        let tables = detail.tables.iter().filter(|(_, table)| same(&table.name) || same(&table.to_string()));
        tables.map(|(relation, _)| *relation).collect()
    };
    let mut found = matching(&|other| other == name);
    if found.is_empty() {
        found = matching(&|other| other.to_lowercase() == name.replace('"', "").to_lowercase());
    }
    match Vec::from_iter(found)[..] {
        [only] => Ok(only),
        [] => Err(not_found(detail, &format!("no changes to a table called {name}"))),
        ref several => {
            let names: Vec<_> = several.iter().map(|&relation| detail.table_name(relation)).collect();
            Err(Problem::new(Code::Usage, format!("More than one table is called {name}."))
                .hint(format!("Name one of: {}", names.join(", "))))
        }
    }
}

pub fn not_found(detail: &Detail, what: &str) -> Problem {
    let id = detail.summary.id.short();
    Problem::new(Code::NotFound, format!("Session {id} has {what}."))
        .hint(format!("To see what it has: recant session show {id} --all"))
}
