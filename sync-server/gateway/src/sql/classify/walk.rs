//! Gathers the facts of one statement from every node of its tree.

use std::collections::BTreeSet;

use pg_query::protobuf::{AExprKind, CmdType, FuncCall, OnConflictAction, RangeVar, SelectStmt, WithClause};
use pg_query::{Node, NodeRef as N};
use recant_shared::gate::{Facts, Kind};

use super::builtins::{self, RECANT, SET_CONFIG};
use super::commands::{self, constant, inside, last_name};
use super::{Classified, tree};
use crate::sql::statement::{option, string};

pub fn statement(node: N<'_>) -> Classified {
    let mut walk = Walk::default();
    walk.statement(node);
    if walk.names_recant && walk.kinds.iter().any(|kind| matches!(kind, Kind::Ddl | Kind::DestructiveDdl)) {
        walk.kinds.insert(Kind::Tamper);
    }
    let list = |names: BTreeSet<&str>| names.into_iter().map(str::to_owned).collect();
    Classified {
        is_rerunnable: is_plain(node) && !walk.kinds.contains(&Kind::Ddl),
        prepares: if let N::PrepareStmt(prepare) = node { Some(prepare.name.clone()) } else { None },
        executes: walk.executes.map(str::to_owned),
        facts: Facts {
            kinds: walk.kinds,
            tables: list(walk.tables),
            written: list(walk.written),
            functions: list(walk.functions),
            unbounded: walk.unbounded,
        },
    }
}

fn is_plain(node: N<'_>) -> bool {
    matches!(node, N::SelectStmt(_) | N::ExecuteStmt(_)) || target(node).is_some()
}

#[derive(Default)]
struct Walk<'a> {
    kinds: BTreeSet<Kind>,
    tables: BTreeSet<&'a str>,
    written: BTreeSet<&'a str>,
    functions: BTreeSet<&'a str>,
    unbounded: bool,
    executes: Option<&'a str>,
    /// Inside a plain EXPLAIN, or the body of a rule or a function: nothing here is run now.
    is_idle: bool,
    names_recant: bool,
    /// The WITH queries in scope.
    queries: Vec<&'a str>,
    /// A call of `set_config`, and the name to which a WHERE ties its first argument.
    pinned: Option<(&'a FuncCall, String)>,
}

impl<'a> Walk<'a> {
    /// A SELECT is a read only here. Deeper down it feeds something else.
    fn statement(&mut self, node: N<'a>) {
        let wrapped = match node {
            N::CopyStmt(copy) => inside(&copy.query),
            N::DeclareCursorStmt(declare) => inside(&declare.query),
            N::PrepareStmt(prepare) => inside(&prepare.query),
            _ => None,
        };
        match wrapped.unwrap_or(node) {
            N::SelectStmt(_) | N::ExplainStmt(_) => self.kinds.insert(Kind::Read),
            _ => false,
        };
        self.visit(node);
    }

    fn visit(&mut self, node: N<'a>) {
        self.note_kinds(node);
        let (scope, was_idle) = (self.queries.len(), self.is_idle);
        if let Some(with) = with_clause(node) {
            self.declare(with);
        }
        match node {
            N::RangeVar(table) => self.read(table),
            N::FuncCall(call) => self.call(call),
            N::String(name) => self.names_recant |= name.sval == RECANT,
            N::ExecuteStmt(execute) => self.executes = Some(&execute.name),
            N::SelectStmt(select) => self.pinned = pinned_setting(select),
            N::UpdateStmt(update) => self.unbounded |= !self.is_idle && update.where_clause.is_none(),
            N::DeleteStmt(delete) => self.unbounded |= !self.is_idle && delete.where_clause.is_none(),
            N::CopyStmt(copy) if copy.is_from => copy.relation.iter().for_each(|table| self.write(table)),
            N::DropStmt(drop) => commands::tables_dropped(drop).for_each(|name| self.write_named(name)),
            // Postgres reads `x.f` and `(x).f` as `f(x)` when there is no such column.
            N::AIndirection(path) => path.indirection.iter().for_each(|field| self.maybe_call(field)),
            N::ColumnRef(column) => {
                return column.fields.iter().skip(1).for_each(|field| self.maybe_call(field));
            }
            // These name aliases and constraints as though they were tables.
            N::LockingClause(_) | N::ConstraintsSetStmt(_) => return,
            _ => {}
        }
        if let Some(table) = target(node) {
            self.write(table);
        }
        let changes_its_tables = commands::changes_its_tables(node);
        self.is_idle |= match node {
            N::ExplainStmt(explain) => option(&explain.options, "analyze").is_none(),
            _ => matches!(node, N::RuleStmt(_) | N::CreateFunctionStmt(_)),
        };
        tree::children(node, &mut |child| match child {
            N::WithClause(_) => {}
            N::RangeVar(table) if changes_its_tables => {
                let is_idle = std::mem::replace(&mut self.is_idle, was_idle);
                self.write(table);
                self.is_idle = is_idle;
            }
            _ => self.visit(child),
        });
        self.queries.truncate(scope);
        self.is_idle = was_idle;
    }

    fn note_kinds(&mut self, node: N<'a>) {
        let is_idle = self.is_idle;
        let counts = |kind: &Kind| !is_idle || matches!(kind, Kind::Server | Kind::Tamper | Kind::Unknown);
        self.kinds.extend(row_change(node).into_iter().chain(commands::kinds(node)).filter(counts));
    }

    /// Without RECURSIVE a query sees only those before it, so its own name there is a table's.
    fn declare(&mut self, with: &'a WithClause) {
        let queries = with.ctes.iter().filter_map(|query| match query.node.as_ref()?.to_ref() {
            N::CommonTableExpr(query) => Some(query),
            _ => None,
        });
        if with.recursive {
            self.queries.extend(queries.clone().map(|query| query.ctename.as_str()));
        }
        for query in queries {
            self.visit(N::CommonTableExpr(query));
            self.queries.push(&query.ctename);
        }
    }

    fn read(&mut self, table: &'a RangeVar) {
        self.names_recant |= table.schemaname == RECANT;
        if !table.schemaname.is_empty() || !self.queries.contains(&table.relname.as_str()) {
            self.tables.insert(&table.relname);
        }
    }

    fn write(&mut self, table: &'a RangeVar) {
        if builtins::is_protected(&table.schemaname, &table.relname) {
            self.kinds.insert(Kind::Tamper);
        }
        self.write_named(&table.relname);
    }

    fn write_named(&mut self, name: &'a str) {
        self.tables.insert(name);
        if !self.is_idle {
            self.written.insert(name);
        }
    }

    fn call(&mut self, call: &'a FuncCall) {
        let name = last_name(&call.funcname);
        self.functions.insert(name);
        if string(call.funcname.iter().nth_back(1)) == RECANT {
            self.kinds.insert(Kind::Tamper);
        }
        self.kinds.extend(if name == SET_CONFIG { self.set_config(call) } else { builtins::function(name) });
    }

    fn maybe_call(&mut self, field: &'a Node) {
        let name = string(Some(field));
        if let Some(kind) = builtins::function(name) {
            self.functions.insert(name);
            self.kinds.insert(kind);
        }
    }

    fn set_config(&self, call: &FuncCall) -> Option<Kind> {
        let [name, value, _] = call.args.as_slice() else { return Some(Kind::Unknown) };
        let pinned = self.pinned.clone().filter(|(pinned, _)| std::ptr::eq(*pinned, call));
        match constant(name).or(pinned.map(|(_, name)| name)) {
            Some(name) => builtins::setting(&name, constant(value).as_deref()),
            None => Some(Kind::Unknown),
        }
    }
}

fn row_change(node: N<'_>) -> Option<Kind> {
    match node {
        N::InsertStmt(_) => Some(Kind::Insert),
        N::UpdateStmt(_) => Some(Kind::Update),
        N::DeleteStmt(_) => Some(Kind::Delete),
        N::OnConflictClause(on) => {
            (on.action() == OnConflictAction::OnconflictUpdate).then_some(Kind::Update)
        }
        N::MergeWhenClause(when) => Some(match when.command_type() {
            CmdType::CmdInsert => Kind::Insert,
            CmdType::CmdUpdate => Kind::Update,
            CmdType::CmdDelete => Kind::Delete,
            _ => Kind::Read,
        }),
        N::CopyStmt(copy) if copy.is_from => Some(Kind::Insert),
        N::CopyStmt(copy) => copy.relation.as_ref().map(|_| Kind::Read),
        _ => None,
    }
}

fn target(node: N<'_>) -> Option<&RangeVar> {
    match node {
        N::InsertStmt(insert) => insert.relation.as_ref(),
        N::UpdateStmt(update) => update.relation.as_ref(),
        N::DeleteStmt(delete) => delete.relation.as_ref(),
        N::MergeStmt(merge) => merge.relation.as_ref(),
        _ => None,
    }
}

fn with_clause(node: N<'_>) -> Option<&WithClause> {
    match node {
        N::SelectStmt(select) => select.with_clause.as_ref(),
        N::InsertStmt(insert) => insert.with_clause.as_ref(),
        N::UpdateStmt(update) => update.with_clause.as_ref(),
        N::DeleteStmt(delete) => delete.with_clause.as_ref(),
        N::MergeStmt(merge) => merge.with_clause.as_ref(),
        _ => None,
    }
}

/// `SELECT set_config(name, …) FROM pg_settings WHERE name = '…'` is how pg_dump changes a setting
/// that the server may not have.
fn pinned_setting(select: &SelectStmt) -> Option<(&FuncCall, String)> {
    let is_name = |node: &Node| match node.node.as_ref().map(|node| node.to_ref()) {
        Some(N::ColumnRef(column)) => column.fields.len() == 1 && last_name(&column.fields) == "name",
        _ => false,
    };
    let N::ResTarget(output) = select.target_list.first()?.node.as_ref()?.to_ref() else { return None };
    let (N::FuncCall(call), N::AExpr(test)) = (inside(&output.val)?, inside(&select.where_clause)?) else {
        return None;
    };
    let is_equality = test.kind() == AExprKind::AexprOp && string(test.name.first()) == "=";
    let is_pinned = is_equality && is_name(call.args.first()?) && is_name(test.lexpr.as_deref()?);
    is_pinned.then_some((call, constant(test.rexpr.as_deref()?)?))
}
