// Nothing runs unless a `permit` covers it. A `forbid` beats every permit; with
// @hold it means "unless a person approves". The agent is told the @reason.
//
// principal  Agent::"claude"
// action     each kind that the statement is, in turn; all are named below
// resource   Database::"shop", or a Tool: .server, .name, .writes, .read_back
// context    .tables, .written, .functions   sets of names, without schemas
//            .unbounded   an UPDATE or DELETE with no WHERE
//            .rows        what the transaction really changed, triggers and
//                         cascades included; 0 until it is about to commit
//
// Try a change first:  recant rules check FILE --sql 'DELETE FROM t' --rows 5
//                      recant rules replay FILE

@id("reads")
permit (
  principal,
  action in [Action::"read", Action::"session", Action::"read_write"],
  resource
);

// "write" stands for "insert", "update" and "delete".
@id("writes")
permit (principal, action in Action::"write", resource);

@id("upkeep")
permit (principal, action in [Action::"ddl", Action::"maintenance"], resource);

// Each of these is held below. Take its hold away, and it runs unasked.
@id("with-approval")
permit (
  principal,
  action in [
    Action::"truncate", Action::"destructive_ddl", Action::"database",
    Action::"unknown"
  ],
  resource
);

@id("many-rows")
@hold
@reason("A person approves any transaction that changes over 100 rows.")
forbid (principal, action, resource is Database)
when { context.rows > 100 };

@id("destructive")
@hold
@reason("A person approves whatever empties, drops or replaces something.")
forbid (
  principal,
  action in [Action::"truncate", Action::"destructive_ddl"],
  resource
);

// Prisma and Django make scratch databases. Whatever the rules say, a session
// can drop only a database that it created.
@id("databases")
@hold
@reason("A person approves creating, dropping or renaming a database.")
forbid (principal, action == Action::"database", resource);

// DO, CALL, SQL run from a string, and text that cannot be parsed.
@id("not-understood")
@hold
@reason("Recant cannot tell what this does: DO, CALL, or a syntax error.")
forbid (principal, action == Action::"unknown", resource);

@id("server")
@reason("Roles, server settings, files and programs are a person's job.")
forbid (principal, action == Action::"server", resource);

@id("tamper")
@reason("This would switch off or mislead Recant.")
forbid (principal, action == Action::"tamper", resource);

@id("tools")
permit (principal, action == Action::"call", resource);

@id("tools-that-write")
@hold
@reason("A person approves a call to a tool that writes.")
forbid (principal, action == Action::"call", resource)
when { resource.writes };

// An example. It also stops a trigger or a cascade that reaches the table.
//
// @id("keep-the-ledger")
// @reason("Add a correcting entry instead.")
// forbid (principal, action in [Action::"update", Action::"delete"], resource)
// when { context.written.contains("ledger") };
