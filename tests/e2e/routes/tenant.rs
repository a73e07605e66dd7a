//! An organisation that has one of everything.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpListener;

use recant_tests::{Connection, Database, Running, World, run};
use serde_json::{Value, json};

use super::table::{CONNECTOR, FOR_A_SESSION};
use crate::shop::{FAN_OUT, SHOP, set_email};
use crate::teams::{Api, member, ssh_key, text};

/// In every name that it chose.
pub const MARK: &str = "alpha";
/// Kept up by the server as it decodes and delivers, whoever asks what.
const RESTLESS_TABLES: &str = "'books', 'capture', 'webhook_message'";

pub struct Tenant {
    pub owner: Api,
    pub viewer: Api,
    pub agent_key: Api,
    pub session_key: Api,
    pub database: Database,
    /// An agent's, in an open session.
    pub connection: Connection,
    /// By the segment that comes before each in a path.
    pub ids: BTreeMap<&'static str, String>,
    /// Where a request may aim the server. Both are this test's own.
    pub addresses: [(&'static str, String); 2],
    store: Connection,
}

impl Tenant {
    /// Starts the server too, so that it may call the webhook.
    pub fn found(world: &World) -> Self {
        let (recant, receiver) = (&world.recant, receiver());
        run(recant.command(&["up"]).env("RECANT_ALLOW_EGRESS", &receiver)).succeeds();
        let (owner, database, hook) =
            (Api::of(recant), world.add("alpha_shop", SHOP), format!("http://{receiver}/"));
        let post = |path: &str, body: Value| {
            let (status, answer) = owner.send("POST", path, &body.to_string());
            assert_eq!(status, 200, "{path}: {answer}");
            answer
        };
        let database_id = text(&owner.get("/v1/databases")[0]["id"]);
        let undone = recant.watch(&database, &set_email(3, MARK)).id;
        post(
            &format!("/v1/sessions/{undone}/undos"),
            json!({"id": "a1a1a1a1a1a1a1a1", "options": {}, "seen": 999}),
        );
        let session = recant.watch(&database, &set_email(4, MARK)).id;

        let starter = text(&owner.get("/v1/rules/versions/1")["text"]);
        for (number, shadow) in [(2, false), (3, true)] {
            post("/v1/rules", json!({"text": format!("{starter}\n// {MARK} {number}"), "shadow": shadow}));
        }
        post("/v1/rules/mode", json!({"mode": "enforce"}));
        post("/v1/settings", json!({"hold_seconds": 0}));
        post("/v1/stop", json!({"agent": "alpha_idler"}));
        post(
            "/v1/budgets",
            json!({"agent": "alpha_spender", "meter": "rows", "amount": 1, "window_seconds": 60}),
        );
        let open = recant.open(&database);
        let connection = open.connect();
        let session_key = owner.with(&text(
            &post("/v1/sessions", json!({"database": database_id, "agent": "alpha_caller"}))["tool_key"],
        ));
        connection.try_query(FAN_OUT).unwrap_err();
        post("/v1/webhook", json!({"url": hook}));
        post(
            "/v1/connectors",
            CONNECTOR.replace("more", "alpha-api").replace("<hook>", &hook).parse().unwrap(),
        );
        post("/v1/vault/secrets", json!({"name": "alpha_token", "value": "fedcba9876543210"}));
        post("/v1/mcp/remotes", json!({"name": "alpha-remote", "url": hook}));
        let lists = r#"read request; echo '{"id": 1, "result": {"tools": [{"name": "alpha_tool"}]}}'"#;
        let mut wrap = recant.command(&["mcp", "wrap", "--name", "alpha_server", "--", "sh", "-c", lists]);
        Running::start(&mut wrap, r#"{"id": 1, "method": "tools/list"}"#).finish().says("alpha_tool");
        post("/v1/suggestions/refresh", json!({}));
        let pin = &owner.get("/v1/pins")[0];

        let key =
            post("/v1/keys", json!({"name": "alpha_bot", "scope": "sql.write@1", "database": database_id}));
        let viewer = Api::of(&member(recant, "alpha_viewer", "viewer"));
        let invitation = post("/v1/invitations", json!({"name": "alpha_guest", "role": "viewer"}));
        recant.ok(&["ssh-key", "add", &ssh_key(recant, "key", &["ed25519"], "")]);
        let (me, identity, store) = (owner.get("/v1/me"), owner.get("/v1/identity"), recant.store());
        let ids = [
            ("orgs", text(&identity["org"])),
            ("signing-keys", text(&identity["log_key"])),
            ("chunks", store.text("SELECT min(digest) FROM chunk")),
            ("suggestions", store.text("SELECT min(id) FROM suggestion")),
            ("databases", database_id),
            ("sessions", session),
            ("open", open.id),
            ("undos", "a1a1a1a1a1a1a1a1".to_owned()),
            ("approvals", text(&owner.get("/v1/approvals")[0]["id"])),
            ("budgets", text(&owner.get("/v1/budgets")[0]["id"])),
            ("keys", text(&key["id"])),
            ("invitations", text(&invitation["id"])),
            ("people", text(&viewer.get("/v1/me")["person"])),
            ("ssh-keys", text(&me["ssh_keys"][0]["id"])),
            ("sign-ins", text(&me["credential"])),
            ("pins", text(&pin["id"])),
            ("definition", text(&pin["offers"])),
            ("versions", "2".to_owned()),
            ("connectors", "alpha-api".to_owned()),
            ("remotes", "alpha-remote".to_owned()),
            ("secrets", "alpha_token".to_owned()),
        ];
        let agent_key = owner.with(&text(&key["secret"]));
        let addresses = [("connection", database.url.clone()), ("hook", hook)];
        Self {
            owner,
            viewer,
            agent_key,
            session_key,
            database,
            connection,
            ids: ids.into(),
            addresses,
            store,
        }
    }

    /// Whoever may do most on this route.
    pub fn caller_of(&self, route: &str) -> &Api {
        if FOR_A_SESSION.contains(&route) { &self.session_key } else { &self.owner }
    }

    /// Every row of its own in the store, and in its database.
    pub fn state(&self) -> Vec<String> {
        let tables = format!(
            "SELECT table_name FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
             WHERE column_name = 'org' AND table_type = 'BASE TABLE' AND table_name NOT IN ({RESTLESS_TABLES}) ORDER BY 1"
        );
        let digest = |table: String| {
            let rows =
                format!("SELECT md5(t::text) FROM {table} t WHERE org = '{}' ORDER BY 1", self.ids["orgs"]);
            format!("{table}: {}", self.store.text(&format!("SELECT md5(ARRAY({rows})::text)")))
        };
        let stored = self.store.query(&tables).into_iter().flatten().flatten().map(digest);
        stored.chain(self.database.rows().into_values().flatten()).collect()
    }
}

/// The address of a webhook that takes anything.
fn receiver() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut request in listener.incoming().flatten() {
            let _ = request
                .read(&mut [0; 1 << 16])
                .and_then(|_| request.write_all(b"HTTP/1.1 204 No Content\r\n\r\n"));
        }
    });
    address
}
