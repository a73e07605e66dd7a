//! What one statement means.

use pg_query::protobuf::{IntoClause, ObjectType, RangeVar, RoleSpec, SelectStmt, Token};
use pg_query::{Node, NodeEnum, NodeRef, ParserOptions};

use super::keywords::{is, words};
use crate::effect::Effect;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Schema {
    #[default]
    Untouched,
    /// Or locked against being read.
    Changed,
    Unknown,
}

#[derive(Default)]
pub struct Meaning {
    pub schema: Schema,
    pub effects: Vec<Effect>,
}

impl From<Schema> for Meaning {
    fn from(schema: Schema) -> Self {
        Self { schema, effects: Vec::new() }
    }
}

impl From<Effect> for Meaning {
    fn from(effect: Effect) -> Self {
        Self { schema: Schema::Untouched, effects: vec![effect] }
    }
}

pub fn read(sql: &str) -> Meaning {
    match pg_query::is_utility_stmt(sql).as_deref() {
        Ok([false]) => query(sql),
        Ok(_) => tree(sql).map_or_else(|| opaque(sql), |node| utility(&node)),
        Err(_) => opaque(sql),
    }
}

fn tree(sql: &str) -> Option<NodeEnum> {
    pg_query::parse(sql, ParserOptions::DEFAULT).ok()?.protobuf.stmts.pop()?.stmt?.node
}

/// SELECT and the writes. Their trees are large and can be too deep to build, so the tokens are
/// asked first.
fn query(sql: &str) -> Meaning {
    let Ok(mut tokens) = pg_query::scan_tokens(sql) else { return opaque(sql) };
    tokens.retain(|token| !matches!(token.token(), Token::SqlComment | Token::CComment));
    let (mut selects_into, mut notifies) = (false, false);
    for [first, second] in tokens.array_windows() {
        let text = sql.get(first.start as usize..first.end as usize).unwrap_or_default();
        selects_into |=
            second.token() == Token::Into && !matches!(first.token(), Token::Insert | Token::Merge);
        notifies |= second.token() == Token::Ascii40 && is(text.trim_matches('"').as_bytes(), "pg_notify");
    }
    let mut meaning = match selects_into {
        true => tree(sql).map_or(Schema::Changed.into(), |node| utility(&node)),
        false => Meaning::default(),
    };
    meaning.effects.extend(notifies.then_some(Effect::Notified));
    meaning
}

/// Code that is not SQL, or SQL that cannot be read. Only its words say what it may do.
fn opaque(code: &str) -> Meaning {
    let words: Vec<_> = words(code.as_bytes()).collect();
    let any_of = |word, keywords: &[&str]| keywords.iter().any(|keyword| is(word, keyword));
    let mut effects = Vec::new();
    for &[verb, noun] in words.array_windows() {
        if any_of(verb, &["create", "alter", "drop"])
            && any_of(noun, &["role", "user", "database", "system", "tablespace"])
        {
            let named = String::from_utf8_lossy(&[verb, noun].join(&b' ')).to_uppercase();
            effects.push(server(&format!("code that holds {named}"), ""));
        }
    }
    if words.iter().any(|word| any_of(word, &["notify", "pg_notify"])) {
        effects.push(Effect::Notified);
    }
    Meaning { schema: Schema::Unknown, effects }
}

/// Whatever is not known to leave the schema alone is taken to change it.
fn utility(node: &NodeEnum) -> Meaning {
    use NodeEnum as N;
    if let Some(effect) = beyond_the_database(node.to_ref()) {
        return effect.into();
    }
    match node {
        N::DoStmt(block) => opaque(option(&block.args, "as").map_or("", |code| string(code.arg.as_deref()))),
        N::CallStmt(_) => Schema::Unknown.into(),
        // These reach the databases and tablespaces that the roles own or may use, too.
        N::DropOwnedStmt(drop) => {
            Meaning { schema: Schema::Changed, effects: vec![server("DROP OWNED BY", &names(&drop.roles))] }
        }
        N::ReassignOwnedStmt(reassign) => Meaning {
            schema: Schema::Changed,
            effects: vec![server("REASSIGN OWNED BY", &names(&reassign.roles))],
        },

        N::RefreshMatViewStmt(refresh) => {
            let views = refresh.relation.iter().map(|view| Effect::Refreshed(view.relname.clone()));
            Meaning { schema: Schema::Changed, effects: views.collect() }
        }

        N::CreateStmt(create) => creates(create.relation.as_ref()),
        N::CreateSeqStmt(create) => creates(create.sequence.as_ref()),
        N::ViewStmt(create) => creates(create.view.as_ref()),
        N::CreateTableAsStmt(create) => creates(create.into.as_ref().and_then(|into| into.rel.as_ref())),
        N::SelectStmt(select) => {
            into(select).map_or_else(Meaning::default, |into| creates(into.rel.as_ref()))
        }
        N::ExplainStmt(explain) if option(&explain.options, "analyze").is_some() => inner(&explain.query),
        N::PrepareStmt(prepare) => inner(&prepare.query),
        N::VacuumStmt(vacuum) if option(&vacuum.options, "full").is_some() => Schema::Changed.into(),

        N::CheckPointStmt(_)
        | N::ClosePortalStmt(_)
        | N::ConstraintsSetStmt(_)
        | N::CopyStmt(_)
        | N::DeallocateStmt(_)
        | N::DeclareCursorStmt(_)
        | N::DeleteStmt(_)
        | N::DiscardStmt(_)
        | N::ExecuteStmt(_)
        | N::ExplainStmt(_)
        | N::FetchStmt(_)
        | N::InsertStmt(_)
        | N::ListenStmt(_)
        | N::LoadStmt(_)
        | N::MergeStmt(_)
        | N::TransactionStmt(_)
        | N::TruncateStmt(_)
        | N::UnlistenStmt(_)
        | N::UpdateStmt(_)
        | N::VacuumStmt(_)
        | N::VariableSetStmt(_)
        | N::VariableShowStmt(_) => Meaning::default(),
        _ => Schema::Changed.into(),
    }
}

/// Event triggers do not fire for these, and the database's own catalog does not show them.
pub fn beyond_the_database(node: NodeRef<'_>) -> Option<Effect> {
    use NodeRef as N;
    Some(match node {
        N::NotifyStmt(_) => Effect::Notified,
        N::CreatedbStmt(create) => Effect::CreatedDatabase(create.dbname.clone()),
        N::DropdbStmt(drop) => Effect::DroppedDatabase(drop.dbname.clone()),
        N::RenameStmt(rename) if rename.rename_type() == ObjectType::ObjectDatabase => {
            Effect::RenamedDatabase { from: rename.subname.clone(), to: rename.newname.clone() }
        }
        N::AlterDatabaseStmt(alter) => shared("ALTER", ObjectType::ObjectDatabase, &alter.dbname)?,
        N::AlterDatabaseSetStmt(alter) => shared("ALTER", ObjectType::ObjectDatabase, &alter.dbname)?,
        N::AlterDatabaseRefreshCollStmt(alter) => shared("ALTER", ObjectType::ObjectDatabase, &alter.dbname)?,
        N::RenameStmt(rename) => shared("ALTER", rename.rename_type(), &rename.subname)?,
        N::AlterOwnerStmt(alter) => shared("ALTER", alter.object_type(), string(alter.object.as_deref()))?,
        N::CommentStmt(on) => shared("COMMENT ON", on.objtype(), string(on.object.as_deref()))?,
        N::SecLabelStmt(on) => shared("SECURITY LABEL ON", on.objtype(), string(on.object.as_deref()))?,
        N::GrantStmt(grant) => {
            let verb = if grant.is_grant { "GRANT ON" } else { "REVOKE ON" };
            shared(verb, grant.objtype(), &names(&grant.objects))?
        }

        N::CreateRoleStmt(create) => server("CREATE ROLE", &create.role),
        N::AlterRoleStmt(alter) => server("ALTER ROLE", role(alter.role.as_ref())),
        N::AlterRoleSetStmt(alter) => server("ALTER ROLE", role(alter.role.as_ref())),
        N::DropRoleStmt(drop) => server("DROP ROLE", &names(&drop.roles)),
        N::GrantRoleStmt(grant) => {
            server(if grant.is_grant { "GRANT ROLE" } else { "REVOKE ROLE" }, &names(&grant.granted_roles))
        }
        N::AlterSystemStmt(alter) => {
            server("ALTER SYSTEM", alter.setstmt.as_ref().map_or("", |set| &set.name))
        }
        N::CreateTableSpaceStmt(create) => server("CREATE TABLESPACE", &create.tablespacename),
        N::AlterTableSpaceOptionsStmt(alter) => server("ALTER TABLESPACE", &alter.tablespacename),
        N::DropTableSpaceStmt(drop) => server("DROP TABLESPACE", &drop.tablespacename),
        N::CreateSubscriptionStmt(create) => server("CREATE SUBSCRIPTION", &create.subname),
        N::AlterSubscriptionStmt(alter) => server("ALTER SUBSCRIPTION", &alter.subname),
        N::DropSubscriptionStmt(drop) => server("DROP SUBSCRIPTION", &drop.subname),
        // A command line may hold a secret, so it stays in the statement's text, which is encrypted.
        N::CopyStmt(copy) if copy.is_program => server("COPY PROGRAM", ""),
        N::CopyStmt(copy) if !copy.is_from && !copy.filename.is_empty() => server("COPY TO", &copy.filename),
        _ => return None,
    })
}

fn server(command: &str, object: &str) -> Effect {
    Effect::ServerCommand { command: command.to_owned(), object: object.to_owned() }
}

/// For a statement that takes many kinds of object, only some of which belong to the server.
fn shared(verb: &str, kind: ObjectType, name: &str) -> Option<Effect> {
    let noun = match kind {
        ObjectType::ObjectDatabase => {
            return Some(Effect::AlteredDatabase { command: format!("{verb} DATABASE"), name: name.into() });
        }
        ObjectType::ObjectParameterAcl => "PARAMETER",
        ObjectType::ObjectRole => "ROLE",
        ObjectType::ObjectSubscription => "SUBSCRIPTION",
        ObjectType::ObjectTablespace => "TABLESPACE",
        _ => return None,
    };
    Some(server(&format!("{verb} {noun}"), name))
}

fn creates(relation: Option<&RangeVar>) -> Meaning {
    let is_temporary =
        relation.is_some_and(|name| name.relpersistence == "t" || name.schemaname == "pg_temp");
    if is_temporary { Schema::Untouched.into() } else { Schema::Changed.into() }
}

/// In a UNION, the INTO belongs to the first SELECT.
fn into(select: &SelectStmt) -> Option<&IntoClause> {
    select.into_clause.as_deref().or_else(|| into(select.larg.as_deref()?))
}

fn inner(statement: &Option<Box<Node>>) -> Meaning {
    statement.as_ref().and_then(|statement| statement.node.as_ref()).map_or_else(Meaning::default, utility)
}

pub fn option<'a>(options: &'a [Node], name: &str) -> Option<&'a pg_query::protobuf::DefElem> {
    options.iter().find_map(|option| match &option.node {
        Some(NodeEnum::DefElem(option)) if option.defname == name => Some(&**option),
        _ => None,
    })
}

pub fn string(node: Option<&Node>) -> &str {
    match node.and_then(|node| node.node.as_ref()) {
        Some(NodeEnum::String(string)) => &string.sval,
        Some(NodeEnum::RoleSpec(spec)) => &spec.rolename,
        Some(NodeEnum::AccessPriv(role)) => &role.priv_name,
        _ => "",
    }
}

fn names(nodes: &[Node]) -> String {
    nodes.iter().map(|node| string(Some(node))).collect::<Vec<_>>().join(", ")
}

fn role(spec: Option<&RoleSpec>) -> &str {
    spec.map_or("", |spec| &spec.rolename)
}
