//! The nodes that Postgres's grammar can produce: what each one is, and where its children are.
//! The library's own walk passes over many fields, so it would miss a call in LIMIT or RETURNING.

use pg_query::NodeRef;
use pg_query::protobuf::{CteCycleClause as CtecycleClause, CteSearchClause as CtesearchClause, *};
use recant_shared::gate::Kind;

type Visit<'v, 'a> = &'v mut dyn FnMut(NodeRef<'a>);

trait Field {
    fn each<'a>(&'a self, visit: Visit<'_, 'a>);
}

impl Field for Node {
    fn each<'a>(&'a self, visit: Visit<'_, 'a>) {
        self.node.iter().for_each(|node| visit(node.to_ref()));
    }
}

impl<T: Field> Field for Box<T> {
    fn each<'a>(&'a self, visit: Visit<'_, 'a>) {
        T::each(self, visit);
    }
}

impl<T: Field> Field for Option<T> {
    fn each<'a>(&'a self, visit: Visit<'_, 'a>) {
        self.iter().for_each(|child| child.each(visit));
    }
}

impl<T: Field> Field for Vec<T> {
    fn each<'a>(&'a self, visit: Visit<'_, 'a>) {
        self.iter().for_each(|child| child.each(visit));
    }
}

macro_rules! fields {
    ($($name:ident)*) => {$(
        impl Field for $name {
            fn each<'a>(&'a self, visit: Visit<'_, 'a>) {
                visit(NodeRef::$name(self));
            }
        }
    )*};
}

// The types that a field can hold directly, with no `Node` around them.
fields! {
    Alias CollateClause CreateStmt CtecycleClause CtesearchClause FuncCall FuncExpr GrantStmt InferClause
    IntoClause JsonAggConstructor JsonBehavior JsonFormat JsonKeyValue JsonOutput JsonReturning
    JsonTablePathSpec JsonValueExpr ObjectWithArgs OnConflictClause PartitionBoundSpec PartitionSpec
    PublicationTable Query RangeVar ReturningClause RoleSpec SelectStmt String TypeName VariableSetStmt
    WindowDef WithClause
}

macro_rules! nodes {
    ($($kind:expr => { $($name:ident($($field:ident)*))* })*) => {
        /// What the node's type alone says. One that is not listed is unknown.
        pub fn kind(node: NodeRef<'_>) -> Option<Kind> {
            match node {
                $($(NodeRef::$name(_))|* => $kind,)*
                _ => Some(Kind::Unknown),
            }
        }

        pub fn children<'a>(node: NodeRef<'a>, visit: Visit<'_, 'a>) {
            match node {
                $($(NodeRef::$name(_node) => { $(_node.$field.each(visit);)* })*)*
                _ => {}
            }
        }

        /// So a new version of the grammar cannot add a place to hide in.
        #[test]
        fn every_field_that_can_hold_a_node_is_listed() {
            $($(super::tests::has_no_other_children(NodeRef::$name, &[$(stringify!($field)),*]);)*)*
        }
    };
}

nodes! {
    // Parts of statements, and statements whose kind depends on where they stand.
    None => {
        AArrayExpr(elements) AConst() AExpr(name lexpr rexpr) AIndices(lidx uidx)
        AIndirection(arg indirection) AStar() AccessPriv(cols) Alias(colnames) AlterTableCmd(newowner def)
        AtalterConstraint() BitString() BoolExpr(xpr args) Boolean() BooleanTest(xpr arg)
        CaseExpr(xpr arg args defresult) CaseWhen(xpr expr result) CoalesceExpr(xpr args)
        CollateClause(arg collname)
        ColumnDef(type_name raw_default cooked_default identity_sequence coll_clause constraints fdwoptions)
        ColumnRef(fields)
        CommonTableExpr(aliascolnames ctequery search_clause cycle_clause ctecolnames ctecoltypes
            ctecoltypmods ctecolcollations)
        Constraint(raw_expr keys including exclusions options where_clause pktable fk_attrs pk_attrs
            fk_del_set_cols old_conpfeqop)
        CopyStmt(relation query attlist options where_clause)
        CreateOpClassItem(name order_family class_args storedtype)
        CtecycleClause(cycle_col_list cycle_mark_value cycle_mark_default) CtesearchClause(search_col_list)
        CurrentOfExpr(xpr) DeclareCursorStmt(query) DefElem(arg)
        DeleteStmt(relation using_clause where_clause returning_clause with_clause) ExecuteStmt(params)
        ExplainStmt(query options) Float() FuncCall(funcname args agg_order agg_filter over)
        FunctionParameter(arg_type defexpr) GroupingFunc(xpr args refs) GroupingSet(content)
        IndexElem(expr collation opclass opclassopts) InferClause(index_elems where_clause)
        InsertStmt(relation cols select_stmt on_conflict_clause returning_clause with_clause) Integer()
        IntoClause(rel col_names options view_query)
        JoinExpr(larg rarg using_clause join_using_alias quals alias)
        JsonAggConstructor(output agg_filter agg_order over) JsonArgument(val) JsonArrayAgg(constructor arg)
        JsonArrayConstructor(exprs output) JsonArrayQueryConstructor(query output format) JsonBehavior(expr)
        JsonFormat() JsonFuncExpr(context_item pathspec passing output on_empty on_error)
        JsonIsPredicate(expr format) JsonKeyValue(key value) JsonObjectAgg(constructor arg)
        JsonObjectConstructor(exprs output) JsonOutput(type_name returning) JsonParseExpr(expr output)
        JsonReturning(format) JsonScalarExpr(expr output) JsonSerializeExpr(expr output)
        JsonTable(context_item pathspec passing columns on_error alias)
        JsonTableColumn(type_name pathspec format columns on_empty on_error) JsonTablePathSpec(string)
        JsonValueExpr(raw_expr formatted_expr format) List(items) LockingClause(locked_rels)
        MergeStmt(relation source_relation join_condition merge_when_clauses returning_clause with_clause)
        MergeSupportFunc(xpr) MergeWhenClause(condition target_list values) MinMaxExpr(xpr args)
        MultiAssignRef(source) NamedArgExpr(xpr arg) NullTest(xpr arg)
        ObjectWithArgs(objname objargs objfuncargs) OnConflictClause(infer target_list where_clause)
        ParamRef() PartitionBoundSpec(listdatums lowerdatums upperdatums) PartitionCmd(name bound)
        PartitionElem(expr collation opclass) PartitionRangeDatum(value) PartitionSpec(part_params)
        PrepareStmt(argtypes query) PublicationObjSpec(pubtable)
        PublicationTable(relation where_clause columns) RangeFunction(functions alias coldeflist)
        RangeSubselect(subquery alias) RangeTableFunc(docexpr rowexpr namespaces columns alias)
        RangeTableFuncCol(type_name colexpr coldefexpr) RangeTableSample(relation method args repeatable)
        RangeVar(alias) ReplicaIdentityStmt() ResTarget(indirection val) ReturnStmt(returnval)
        ReturningClause(options exprs) ReturningOption() RoleSpec() RowExpr(xpr args colnames)
        SelectStmt(distinct_clause into_clause target_list from_clause where_clause group_clause having_clause
            window_clause values_lists sort_clause limit_offset limit_count locking_clause with_clause larg
            rarg)
        SetToDefault(xpr) SortBy(node use_op) SqlvalueFunction(xpr) StatsElem(expr) String()
        SubLink(xpr testexpr oper_name subselect) TableLikeClause(relation) TriggerTransition()
        TypeCast(arg type_name) TypeName(names typmods array_bounds)
        UpdateStmt(relation target_list where_clause from_clause returning_clause with_clause)
        VacuumRelation(relation va_cols) WindowDef(partition_clause order_clause start_offset end_offset)
        WithClause(ctes) XmlExpr(xpr named_args arg_names args) XmlSerialize(expr type_name)
    }
    Some(Kind::Session) => {
        ClosePortalStmt() ConstraintsSetStmt(constraints) DeallocateStmt() DiscardStmt() FetchStmt()
        ListenStmt() TransactionStmt(options) UnlistenStmt() VariableSetStmt(args) VariableShowStmt()
    }
    Some(Kind::Maintenance) => {
        CheckPointStmt() ClusterStmt(relation params) LockStmt(relations) NotifyStmt()
        RefreshMatViewStmt(relation) ReindexStmt(relation params) VacuumStmt(options rels)
    }
    Some(Kind::Truncate) => {
        TruncateStmt(relations)
    }
    Some(Kind::Ddl) => {
        AlterCollationStmt(collname) AlterDefaultPrivilegesStmt(options action) AlterDomainStmt(type_name def)
        AlterEnumStmt(type_name) AlterExtensionContentsStmt(object) AlterExtensionStmt(options)
        AlterFunctionStmt(func actions) AlterObjectDependsStmt(relation object extname)
        AlterObjectSchemaStmt(relation object) AlterOpFamilyStmt(opfamilyname items)
        AlterOperatorStmt(opername options) AlterOwnerStmt(relation object newowner)
        AlterPolicyStmt(table roles qual with_check) AlterPublicationStmt(options pubobjects)
        AlterSeqStmt(sequence options) AlterStatsStmt(defnames stxstattarget) AlterTableStmt(relation cmds)
        AlterTsconfigurationStmt(cfgname tokentype dicts) AlterTsdictionaryStmt(dictname options)
        AlterTypeStmt(type_name options) CommentStmt(object) CompositeTypeStmt(typevar coldeflist)
        CreateAmStmt(handler_name) CreateCastStmt(sourcetype targettype func)
        CreateConversionStmt(conversion_name func_name)
        CreateDomainStmt(domainname type_name coll_clause constraints) CreateEnumStmt(type_name vals)
        CreateExtensionStmt(options) CreateForeignTableStmt(base_stmt options)
        CreateFunctionStmt(funcname parameters return_type options sql_body)
        CreateOpClassStmt(opclassname opfamilyname datatype items) CreateOpFamilyStmt(opfamilyname)
        CreatePolicyStmt(table roles qual with_check) CreatePublicationStmt(options pubobjects)
        CreateRangeStmt(type_name params) CreateSchemaStmt(authrole schema_elts)
        CreateSeqStmt(sequence options) CreateStatsStmt(defnames stat_types exprs relations)
        CreateStmt(relation table_elts inh_relations partbound partspec of_typename constraints nnconstraints
            options)
        CreateTableAsStmt(query into) CreateTransformStmt(type_name fromsql tosql)
        CreateTrigStmt(relation funcname args columns when_clause transition_rels constrrel)
        DefineStmt(defnames args definition) GrantStmt(objects privileges grantees grantor)
        ImportForeignSchemaStmt(table_list options)
        IndexStmt(relation index_params index_including_params options where_clause exclude_op_names)
        RenameStmt(relation object) RuleStmt(relation where_clause actions) SecLabelStmt(object)
        ViewStmt(view aliases query options)
    }
    Some(Kind::DestructiveDdl) => {
        DropStmt(objects)
    }
    Some(Kind::Database) => {
        CreatedbStmt(options) DropdbStmt(options)
    }
    Some(Kind::Server) => {
        AlterDatabaseRefreshCollStmt() AlterDatabaseSetStmt(setstmt) AlterDatabaseStmt(options)
        AlterFdwStmt(func_options options) AlterForeignServerStmt(options) AlterRoleSetStmt(role setstmt)
        AlterRoleStmt(role options) AlterSubscriptionStmt(publication options) AlterSystemStmt(setstmt)
        AlterTableMoveAllStmt(roles) AlterTableSpaceOptionsStmt(options) AlterUserMappingStmt(user options)
        CreateFdwStmt(func_options options) CreateForeignServerStmt(options)
        CreatePlangStmt(plhandler plinline plvalidator) CreateRoleStmt(options)
        CreateSubscriptionStmt(publication options) CreateTableSpaceStmt(owner options)
        CreateUserMappingStmt(user options) DropOwnedStmt(roles) DropRoleStmt(roles) DropSubscriptionStmt()
        DropTableSpaceStmt() DropUserMappingStmt(user) GrantRoleStmt(granted_roles grantee_roles opt grantor)
        LoadStmt() ReassignOwnedStmt(roles newrole)
    }
    Some(Kind::Tamper) => {
        AlterEventTrigStmt() CreateEventTrigStmt(whenclause funcname)
    }
    Some(Kind::Unknown) => {
        CallStmt(funccall funcexpr outargs) DoStmt(args)
    }
}
