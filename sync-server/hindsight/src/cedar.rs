//! Writes rules as a person would lay them out. Names go only into strings, where they are escaped.

use std::collections::{BTreeMap, BTreeSet};

use recant_rules::{Rules, quoted};
use recant_shared::gate::{Kind, ToolCall};

use crate::history::Part;

const LINE_CHARS: usize = 76;
const MAX_ID_BYTES: usize = 56;

/// Conditions that must all hold.
pub type All = Vec<String>;

/// The least that takes in some parts, kind by kind.
#[derive(Default)]
pub struct Reach(BTreeMap<Kind, Extent>);

#[derive(Default)]
struct Extent {
    tables: BTreeSet<String>,
    rows: u64,
    unbounded: bool,
}

pub fn agent(name: &str) -> String {
    format!("principal == Agent::{}", quoted(name))
}

pub fn action(kind: Kind) -> String {
    format!("action == Action::{}", quoted(kind.name()))
}

pub fn database(name: &str) -> String {
    format!("resource == Database::{}", quoted(name))
}

pub const CALL: &str = "action == Action::\"call\"";

pub fn tool(call: &ToolCall) -> String {
    format!("Tool::{}", quoted(&format!("{}/{}", call.server, call.name)))
}

pub fn set(members: impl Iterator<Item = String>) -> String {
    let members: Vec<String> = members.collect();
    match members.join(", ") {
        line if line.len() <= LINE_CHARS / 2 => format!("[{line}]"),
        _ => format!("[\n    {}\n  ]", members.join(",\n    ")),
    }
}

/// `when` or `unless`.
pub fn clause(keyword: &str, conditions: &[String]) -> String {
    match format!("{keyword} {{ {} }}", conditions.join(" && ")) {
        line if line.len() <= LINE_CHARS && !line.contains('\n') => line,
        _ => format!("{keyword} {{\n  {}\n}}", conditions.join(" &&\n  ")),
    }
}

/// One that `rules` does not have yet.
pub fn id(rules: &Rules, words: &[&str]) -> String {
    let words = words
        .iter()
        .flat_map(|word| word.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'));
    let mut id = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
    id.truncate(MAX_ID_BYTES);
    let numbered = (2..).map(|number| format!("{id}-{number}"));
    std::iter::once(id.clone()).chain(numbered).find(|id| rules.rule(id).is_none()).unwrap_or_default()
}

pub enum Effect {
    Permit,
    /// With what the agent is told.
    Hold(&'static str),
    Deny(&'static str),
}

pub fn rule(id: &str, effect: Effect, scope: [&str; 3], clauses: &[String]) -> String {
    let start = match effect {
        Effect::Permit => "permit".to_owned(),
        Effect::Hold(reason) => format!("@hold\n@reason({})\nforbid", quoted(reason)),
        Effect::Deny(reason) => format!("@reason({})\nforbid", quoted(reason)),
    };
    let scope = match scope.join(", ") {
        line if line.len() + "forbid ();".len() <= LINE_CHARS => line,
        _ => format!("\n  {}\n", scope.join(",\n  ")),
    };
    let clauses: String = clauses.iter().flat_map(|clause| ["\n", clause]).collect();
    format!("@id({})\n{start} ({scope}){clauses};", quoted(id))
}

impl Reach {
    pub fn add(&mut self, Part { kind, facts, rows }: Part) {
        let extent = self.0.entry(kind).or_default();
        extent
            .tables
            .extend(if kind.changes_nothing() { &facts.tables } else { &facts.written }.iter().cloned());
        (extent.rows, extent.unbounded) = (extent.rows.max(rows), extent.unbounded || facts.unbounded);
    }

    pub fn most_rows(&self) -> u64 {
        self.0.values().map(|extent| extent.rows).max().unwrap_or(0)
    }

    pub fn tables(&self) -> BTreeSet<&str> {
        self.0.values().flat_map(|extent| &extent.tables).map(String::as_str).collect()
    }

    /// For each kind. `bound` gives the limit for a count of rows that was seen, if there is to be one.
    pub fn conditions(&self, bound: impl Fn(Kind, u64) -> Option<u64>) -> impl Iterator<Item = All> {
        self.0.iter().map(move |(&kind, Extent { tables, rows, unbounded })| {
            let field = if kind.changes_nothing() { "context.tables" } else { "context.written" };
            let within = match tables.is_empty() {
                true => format!("{field}.isEmpty()"),
                false => format!("{}.containsAll({field})", set(tables.iter().map(|table| quoted(table)))),
            };
            let has_where = (matches!(kind, Kind::Update | Kind::Delete) && !unbounded)
                .then(|| "!context.unbounded".to_owned());
            let rows = bound(kind, *rows).map(|rows| format!("context.rows <= {rows}"));
            [action(kind), within].into_iter().chain(has_where).chain(rows).collect()
        })
    }
}

/// The next of 1, 2, 5, 10, 20, 50 and so on.
pub fn rounded_up(number: u64) -> u64 {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.into_iter().find(|step| *step >= number).unwrap_or(number)
}
