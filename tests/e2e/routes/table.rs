//! A sound request for every route. A route that is described and is not here fails the test.

/// The route, its body, and the status that an outsider gets.
///
/// `<name>` stands for something of the first organisation's. So does a path's parameter, by the
/// segment before it. They are sent in this order, so what ends something comes after what needs it.
pub const ROUTES: &[(&str, &str, u16)] = &[
    ("GET /v1/health", "", 200),
    ("GET /v1/challenge", "", 200),
    (
        "POST /v1/sign-ins",
        r#"{"code": "recant_code_0", "ssh": {"challenge": "0", "host": "localhost", "signature": "0"}}"#,
        401,
    ),
    ("GET /v1/identity", "", 200),
    ("GET /v1/me", "", 200),
    ("GET /v1/log", "", 200),
    ("GET /v1/chunks/{digest}", "", 404),
    ("GET /v1/live", "", 200),
    ("GET /v1/wal", "", 200),
    ("GET /v1/databases", "", 200),
    ("GET /v1/databases/{id}/inspection", "", 404),
    ("POST /v1/inspections", r#"{"name": "again", "url": "<connection>"}"#, 409),
    ("POST /v1/databases", r#"{"name": "again", "url": "<connection>"}"#, 409),
    ("GET /v1/sessions", "", 200),
    ("GET /v1/sessions/{id}", "", 404),
    ("POST /v1/sessions/{id}/undo-preview", r#"{"discard": false}"#, 404),
    ("POST /v1/sessions/{id}/undo-script", r#"{"discard": false}"#, 404),
    ("POST /v1/sessions/{id}/undos", r#"{"id": "<undos>", "options": {}, "seen": 0}"#, 404),
    ("GET /v1/undos/{id}", "", 404),
    (
        "POST /v1/decisions",
        r#"{"decisions": [{"id": "0000000000000001", "session": "<sessions>", "device": "0000000000000002", "seen": 0,
            "action": {"kind": "leave_out", "targets": [{"kind": "row", "xid": 1, "relation": 1, "change": 1}]}}]}"#,
        200,
    ),
    ("GET /v1/approvals", "", 200),
    ("GET /v1/approvals/{id}", "", 404),
    ("POST /v1/approvals/{id}/deny", r#"{"reason": "no"}"#, 404),
    ("POST /v1/approvals/{id}/approve", r#"{"reason": "yes"}"#, 404),
    ("GET /v1/pins", "", 200),
    (
        "POST /v1/pins/reviews",
        r#"{"reviews": [{"pin": "<pins>", "definition": "<definition>", "review": "accept"}]}"#,
        404,
    ),
    // Its body is a stream of frames, which the `mcp` tests send.
    ("POST /v1/mcp/pipe", "", 400),
    ("GET /v1/mcp/remotes", "", 200),
    ("POST /v1/mcp/remotes/{name}/mcp", r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#, 404),
    ("GET /v1/mcp/remotes/{name}/mcp", "", 404),
    ("DELETE /v1/mcp/remotes/{name}/mcp", "", 404),
    ("POST /v1/mcp/remotes/{name}/logins", r#"{"port": 1, "scope": "all"}"#, 404),
    ("POST /v1/mcp/remotes/{name}/grants", r#"{"query": "code=1&state=2"}"#, 404),
    ("DELETE /v1/mcp/remotes/{name}", "", 404),
    ("POST /v1/mcp/remotes", r#"{"name": "more", "url": "<hook>", "strict": true}"#, 200),
    ("POST /v1/session-queries", r#"{"sql": "SELECT"}"#, 403),
    ("GET /v1/session-changes", "", 403),
    ("GET /v1/suggestions/{id}/trial", "", 404),
    ("POST /v1/suggestions/{id}/promote", r#"{"shadow": 3}"#, 404),
    ("POST /v1/suggestions/{id}/rollback", "", 404),
    (
        "POST /v1/suggestions/decisions",
        r#"{"decisions": [{"id": "0000000000000003", "suggestion": "<suggestions>", "answer": {"kind": "reject", "reason": "no"}}]}"#,
        200,
    ),
    ("POST /v1/suggestions/refresh", "", 200),
    ("GET /v1/wording", "", 200),
    (
        "POST /v1/wording",
        r#"{"api": "openai", "base_url": "<hook>", "model": "m", "private": false, "monthly_tokens": 0}"#,
        200,
    ),
    ("DELETE /v1/wording", "", 200),
    ("GET /v1/rules", "", 200),
    ("GET /v1/rules/history", "", 200),
    ("GET /v1/rules/versions/{version}", "", 404),
    ("POST /v1/rules/promote", r#"{"version": 3}"#, 409),
    ("POST /v1/rules/rollback", r#"{"version": <versions>}"#, 404),
    ("POST /v1/rules/check", r#"{"sql": "SELECT", "rows": 1, "agent": "a", "database": "d"}"#, 200),
    (
        "POST /v1/rules/replay",
        r#"{"text": "@id(\"all\") permit (principal, action, resource);", "within_seconds": 600, "against": 1}"#,
        200,
    ),
    (
        "POST /v1/rules",
        r#"{"text": "@id(\"all\") permit (principal, action, resource);", "shadow": true}"#,
        200,
    ),
    ("DELETE /v1/rules/shadow", "", 200),
    ("POST /v1/rules/mode", r#"{"mode": "observe"}"#, 200),
    ("GET /v1/budgets", "", 200),
    ("POST /v1/budgets", r#"{"agent": "some", "meter": "calls", "amount": 5, "window_seconds": 60}"#, 200),
    ("DELETE /v1/budgets/{id}", "", 404),
    ("GET /v1/webhook", "", 200),
    ("POST /v1/webhook/test", "", 404),
    ("DELETE /v1/webhook", "", 404),
    ("POST /v1/webhook", r#"{"url": "<hook>"}"#, 200),
    ("GET /v1/connectors", "", 200),
    ("GET /v1/connectors/{name}", "", 404),
    ("GET /v1/connector-calls", "", 200),
    ("POST /v1/connector-calls", r#"{"connector": "<connectors>", "operation": "get"}"#, 404),
    ("DELETE /v1/connectors/{name}", "", 404),
    ("POST /v1/connector-checks", CONNECTOR, 200),
    ("POST /v1/connectors", CONNECTOR, 200),
    ("GET /v1/vault", "", 200),
    ("DELETE /v1/vault/secrets/{name}", "", 404),
    ("POST /v1/vault/secrets", r#"{"name": "more", "value": "0123456789abcdef", "description": "one"}"#, 200),
    ("POST /v1/vault/rotate", "", 200),
    ("GET /v1/settings", "", 200),
    (
        "POST /v1/settings",
        r#"{"session_limit_seconds": 9000, "hold_seconds": 1, "approval_seconds": 900, "quorum": 1}"#,
        200,
    ),
    ("POST /v1/signing-keys/{key}/revocation", r#"{"from": "2020-01-01T00:00:00Z"}"#, 404),
    ("POST /v1/signing-keys", "", 200),
    ("GET /v1/keys", "", 200),
    (
        "POST /v1/keys",
        r#"{"name": "more", "scope": "sql.read@1", "database": "<databases>", "lifetime_seconds": 900}"#,
        404,
    ),
    ("POST /v1/keys/{id}/rotate", r#"{"overlap_seconds": 1, "lifetime_seconds": 900}"#, 404),
    ("DELETE /v1/keys/{id}", "", 404),
    ("DELETE /v1/databases/{id}/keys", "", 404),
    ("GET /v1/invitations", "", 200),
    ("POST /v1/invitations", r#"{"name": "guest", "role": "viewer", "lifetime_seconds": 900}"#, 200),
    ("DELETE /v1/invitations/{id}", "", 404),
    ("GET /v1/people", "", 200),
    ("POST /v1/people/{id}/codes", "", 404),
    ("POST /v1/people/{id}/role", r#"{"role": "reviewer"}"#, 404),
    ("DELETE /v1/people/{id}", "", 404),
    ("POST /v1/ssh-keys", r#"{"challenge": "0", "host": "localhost", "signature": "0"}"#, 400),
    ("DELETE /v1/ssh-keys/{id}", "", 404),
    ("GET /v1/safeguards", "", 200),
    ("POST /v1/safeguards", r#"{"ssh_confirmation": false, "undo_second_person": true}"#, 200),
    ("POST /v1/orgs", r#"{"name": "third"}"#, 200),
    ("POST /v1/sessions", r#"{"database": "<databases>", "agent": "more", "saving": {"budget": 1}}"#, 404),
    ("POST /v1/sessions/{id}/cut", "", 404),
    ("POST /v1/sessions/{id}/stop", "", 404),
    ("POST /v1/resume", r#"{"agent": null}"#, 200),
    ("POST /v1/stop", r#"{"agent": null, "reason": "enough"}"#, 200),
    ("DELETE /v1/databases/{id}", "", 404),
    ("DELETE /v1/sign-ins/{id}", "", 404),
];

pub const CONNECTOR: &str = r#"{"text": "format = 1\nname = 'more'\nbase_url = '<hook>'\n[operations.get]\ndescription = ''\nmethod = 'GET'\npath = '/'\nwrites = false"}"#;

pub const PUBLIC: &[&str] = &["GET /v1/health", "GET /v1/challenge", "POST /v1/sign-ins"];

/// Besides the public ones.
pub const OPEN_TO_AN_AGENT: &[&str] = &[
    "GET /v1/identity",
    "GET /v1/me",
    "GET /v1/databases",
    "GET /v1/sessions",
    "POST /v1/sessions",
    "POST /v1/mcp/pipe",
    "POST /v1/mcp/remotes/{name}/mcp",
    "GET /v1/mcp/remotes/{name}/mcp",
    "DELETE /v1/mcp/remotes/{name}/mcp",
    "GET /v1/connector-calls",
    "POST /v1/connector-calls",
];

/// They change nothing, or only the viewer's own means of signing in.
pub const OPEN_TO_A_VIEWER: &[&str] = &[
    "POST /v1/rules/check",
    "POST /v1/rules/replay",
    "POST /v1/people/{id}/codes",
    "POST /v1/ssh-keys",
    "DELETE /v1/ssh-keys/{id}",
    "DELETE /v1/sign-ins/{id}",
];

/// They take only a session's key, which stands for its organisation and its session.
pub const FOR_A_SESSION: &[&str] = &["POST /v1/session-queries", "GET /v1/session-changes"];

/// Its body is JSON-RPC, which is passed on with whatever fields it has.
pub const RELAYED: &str = "POST /v1/mcp/remotes/{name}/mcp";

/// These need more than a sound request: a signature, a stream, an MCP session or an OAuth server.
pub const UNPROVABLE: &[&str] = &[
    "POST /v1/sign-ins",
    "POST /v1/ssh-keys",
    "POST /v1/mcp/pipe",
    "GET /v1/mcp/remotes/{name}/mcp",
    "DELETE /v1/mcp/remotes/{name}/mcp",
    "POST /v1/mcp/remotes/{name}/logins",
];
