//! What the details of a command add to its kind, or change about it.

use pg_query::protobuf::{
    AlterTableCmd, AlterTableType, DropStmt, ObjectType, TransactionStmtKind, VariableSetKind,
    VariableSetStmt, a_const,
};
use pg_query::{LockMode, Node, NodeRef as N};
use recant_shared::gate::Kind;

use super::builtins::{self, RECANT, is_recants_trigger};
use super::tree;
use crate::effect::Effect;
use crate::sql::statement::{beyond_the_database, option, string};

pub fn kinds(node: N<'_>) -> impl Iterator<Item = Kind> {
    let replaced = instead(node).or_else(|| tree::kind(node));
    [replaced, besides(node), tampers(node).then_some(Kind::Tamper)].into_iter().flatten()
}

fn instead(node: N<'_>) -> Option<Kind> {
    use TransactionStmtKind::{TransStmtCommitPrepared, TransStmtRollbackPrepared};
    match beyond_the_database(node) {
        Some(Effect::RenamedDatabase { .. }) => return Some(Kind::Database),
        Some(Effect::AlteredDatabase { .. } | Effect::ServerCommand { .. }) => return Some(Kind::Server),
        _ => {}
    }
    let (kind, applies) = match node {
        N::CopyStmt(copy) => (Kind::Server, !copy.filename.is_empty()),
        N::IntoClause(_) => (Kind::Ddl, true),
        N::DropStmt(drop) => (Kind::Ddl, drops_only_temporary(drop)),
        N::LockStmt(lock) => (Kind::Read, lock.mode == LockMode::AccessShareLock as i32),
        // It may be anyone's transaction, with anything in it.
        N::TransactionStmt(end) => {
            (Kind::Unknown, matches!(end.kind(), TransStmtCommitPrepared | TransStmtRollbackPrepared))
        }
        _ => (Kind::DestructiveDdl, overwrites(node)),
    };
    applies.then_some(kind)
}

fn overwrites(node: N<'_>) -> bool {
    match node {
        N::ViewStmt(create) => create.replace,
        N::CreateFunctionStmt(create) => create.replace,
        N::CreateTrigStmt(create) => create.replace,
        N::CreateTransformStmt(create) => create.replace,
        N::DefineStmt(create) => create.replace,
        N::RuleStmt(create) => create.replace,
        N::AlterEnumStmt(alter) => !alter.old_val.is_empty(),
        // DROP CONSTRAINT.
        N::AlterDomainStmt(alter) => alter.subtype == "X",
        N::AlterOpFamilyStmt(alter) => alter.is_drop,
        N::AlterSeqStmt(alter) => option(&alter.options, "restart").is_some(),
        _ => false,
    }
}

fn besides(node: N<'_>) -> Option<Kind> {
    match node {
        N::AlterTableCmd(command) => alteration(command),
        N::VariableSetStmt(set) => setting(set),
        N::TransactionStmt(begin) => asks_to_write(&begin.options),
        N::CreateExtensionStmt(create) => builtins::reaches_outside(&create.extname).then_some(Kind::Server),
        N::CreateFunctionStmt(create) => language(&create.options),
        N::DoStmt(block) => language(&block.args),
        N::DropOwnedStmt(_) => Some(Kind::DestructiveDdl),
        _ => None,
    }
}

fn language(options: &[Node]) -> Option<Kind> {
    builtins::reaches_outside(string(option(options, "language")?.arg.as_deref())).then_some(Kind::Server)
}

fn alteration(command: &AlterTableCmd) -> Option<Kind> {
    use AlterTableType as T;
    match command.subtype() {
        T::AtEnableTrig
        | T::AtEnableAlwaysTrig
        | T::AtEnableReplicaTrig
        | T::AtDisableTrig
        | T::AtDropConstraint
            if is_recants_trigger(&command.name) =>
        {
            Some(Kind::Tamper)
        }
        // ENABLE too, since it takes the ALWAYS away. An unlogged table leaves the change stream.
        T::AtEnableTrigAll
        | T::AtEnableTrigUser
        | T::AtDisableTrigAll
        | T::AtDisableTrigUser
        | T::AtReplicaIdentity
        | T::AtSetUnLogged => Some(Kind::Tamper),
        // These lose values, or something that guarded them.
        T::AtAlterColumnType
        | T::AtDetachPartition
        | T::AtDetachPartitionFinalize
        | T::AtDisableRowSecurity
        | T::AtDisableRule
        | T::AtDisableTrig
        | T::AtDropColumn
        | T::AtDropConstraint
        | T::AtDropExpression
        | T::AtDropIdentity
        | T::AtDropInherit
        | T::AtEnableReplicaRule
        | T::AtEnableReplicaTrig
        | T::AtNoForceRowSecurity
        | T::AtSetExpression => Some(Kind::DestructiveDdl),
        _ => None,
    }
}

fn setting(set: &VariableSetStmt) -> Option<Kind> {
    match set.kind() {
        VariableSetKind::VarSetMulti => asks_to_write(&set.args),
        VariableSetKind::VarSetValue => {
            let values: Option<Vec<_>> = set.args.iter().map(constant).collect();
            builtins::setting(&set.name, values.map(|values| values.join(",")).as_deref())
        }
        _ => builtins::reset(&set.name),
    }
}

/// A mode may be given twice, and then the last one wins.
fn asks_to_write(modes: &[Node]) -> Option<Kind> {
    let mut read_only = modes.chunks(1).filter_map(|mode| option(mode, "transaction_read_only"));
    let writes = read_only.any(|mode| mode.arg.as_deref().and_then(constant).as_deref() != Some("1"));
    writes.then_some(Kind::ReadWrite)
}

/// For the names that the grammar keeps as plain text. The walk finds the others.
fn tampers(node: N<'_>) -> bool {
    use ObjectType as O;
    let is_recants = |kind, name: &str| match kind {
        O::ObjectEventTrigger => true,
        O::ObjectSchema | O::ObjectPublication => name == RECANT,
        O::ObjectTrigger | O::ObjectTabconstraint => is_recants_trigger(name),
        _ => false,
    };
    match node {
        N::CreateSchemaStmt(create) => create.schemaname == RECANT,
        N::CreatePublicationStmt(create) => create.pubname == RECANT,
        N::AlterPublicationStmt(alter) => alter.pubname == RECANT,
        N::AlterObjectSchemaStmt(alter) => alter.newschema == RECANT,
        N::ImportForeignSchemaStmt(import) => import.local_schema == RECANT,
        N::CreateTrigStmt(create) => is_recants_trigger(&create.trigname),
        N::AlterOwnerStmt(alter) => alter.object_type() == O::ObjectEventTrigger,
        N::AlterObjectDependsStmt(alter) => {
            alter.object.iter().any(|object| is_recants(alter.object_type(), last_name(path(object))))
        }
        N::RenameStmt(rename) => {
            [&rename.subname, &rename.newname].iter().any(|name| is_recants(rename.rename_type(), name))
        }
        N::DropStmt(drop) => {
            drop.objects.iter().any(|object| is_recants(drop.remove_type(), last_name(path(object))))
        }
        _ => false,
    }
}

/// Whether the tables that the node itself names are ones that it makes, alters or empties.
pub fn changes_its_tables(node: N<'_>) -> bool {
    matches!(node, N::IntoClause(_) | N::PartitionCmd(_) | N::RefreshMatViewStmt(_))
        || matches!(tree::kind(node), Some(Kind::Ddl | Kind::Truncate))
}

/// Or those that lose a trigger, a rule or a policy.
pub fn tables_dropped(drop: &DropStmt) -> impl Iterator<Item = &str> {
    use ObjectType as O;
    let from_the_end = match drop.remove_type() {
        O::ObjectTable | O::ObjectView | O::ObjectMatview | O::ObjectForeignTable | O::ObjectSequence => {
            Some(0)
        }
        O::ObjectTrigger | O::ObjectRule | O::ObjectPolicy => Some(1),
        _ => None,
    };
    drop.objects
        .iter()
        .filter_map(move |object| Some(string(Some(path(object).iter().nth_back(from_the_end?)?))))
}

fn drops_only_temporary(drop: &DropStmt) -> bool {
    let is_temporary = |object| matches!(path(object), [schema, _] if string(Some(schema)) == "pg_temp");
    matches!(drop.remove_type(), ObjectType::ObjectTable | ObjectType::ObjectView)
        && drop.objects.iter().all(is_temporary)
}

/// The parts of a name that may be qualified.
fn path(object: &Node) -> &[Node] {
    match object.node.as_ref().map(|node| node.to_ref()) {
        Some(N::List(list)) => &list.items,
        _ => std::slice::from_ref(object),
    }
}

pub fn last_name(path: &[Node]) -> &str {
    string(path.last())
}

pub fn inside(field: &Option<Box<Node>>) -> Option<N<'_>> {
    Some(field.as_ref()?.node.as_ref()?.to_ref())
}

/// A cast to anything but `text` could cut or change it.
pub fn constant(node: &Node) -> Option<String> {
    match node.node.as_ref()?.to_ref() {
        N::AConst(constant) => match constant.val.as_ref()? {
            a_const::Val::Sval(text) => Some(text.sval.clone()),
            a_const::Val::Ival(number) => Some(number.ival.to_string()),
            a_const::Val::Fval(number) => Some(number.fval.clone()),
            _ => None,
        },
        N::TypeCast(cast) if last_name(&cast.type_name.as_ref()?.names) == "text" => {
            constant(cast.arg.as_deref()?)
        }
        _ => None,
    }
}
