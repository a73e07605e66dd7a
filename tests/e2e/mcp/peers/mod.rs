//! The official SDKs, reference servers and conformance suite, with and without Recant between them.

mod conformance;
mod oauth;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use recant_tests::{Recant, Running, World, binary, installed, run, wait_for};
use serde_json::{Value, json};

use super::{agent_key, gateway_url, logged, names};
use crate::shop::{FAN_OUT, SHOP};

const CLIENTS: [&str; 2] = ["client.mts", "client.py"];

/// The programs beside this file, in a user's folder.
struct Peers<'a> {
    recant: &'a Recant,
    installed: PathBuf,
}

impl<'a> Peers<'a> {
    fn of(recant: &'a Recant) -> Option<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let clients = root.join("../target/clients");
        installed(clients.join("node/bin/node"), "run .ci/clients, with Node 24 or micromamba")?;
        run(Command::new("cp").arg("-R").arg(root.join("e2e/mcp/peers/.")).arg(recant.folder())).succeeds();
        std::os::unix::fs::symlink(clients.join("node_modules"), recant.folder().join("node_modules"))
            .unwrap();
        Some(Self { recant, installed: clients })
    }

    /// The words that run a script.
    fn words(&self, script: &str, arguments: &[&str]) -> Vec<String> {
        let runner = if script.contains(".py") { "venv/bin/python" } else { "node/bin/node" };
        let runner = self.installed.join(runner).display().to_string();
        [&runner, script].iter().chain(arguments).map(|word| (*word).to_owned()).collect()
    }

    fn command(&self, script: &str, arguments: &[&str]) -> Command {
        let words = self.words(script, arguments);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.recant.folder()).env_clear();
        command.env("HOME", self.recant.folder()).env("RECANT_HOME", self.recant.home());
        command
    }

    /// All that `client` is told by `server`, which is a URL or a command.
    #[track_caller]
    fn told(&self, client: &str, calls: &Value, server: &[String], key: &str) -> Value {
        run(self.command(client, &[&calls.to_string()]).args(server).env("KEY", key)).succeeds().json()
    }

    /// Starts `server.py`, and adds it to Recant as `peer`.
    fn add_remote(&self, manner: &str) -> (Running, String) {
        let mut server = Running::start(&mut self.command("server.py", &[manner]), "");
        server.wait_to_say("/mcp\n");
        let url = server.so_far().stdout.trim().to_owned();
        self.recant.ok(&["mcp", "remote", "add", "peer", &url, "--private", "--allow-server-requests"]);
        (server, url)
    }
}

fn recant_mcp(words: &str, rest: &[String]) -> Vec<String> {
    let own = [binary("recant").display().to_string(), "mcp".to_owned()];
    own.into_iter().chain(words.split(' ').map(str::to_owned)).chain(rest.iter().cloned()).collect()
}

#[track_caller]
fn assert_all_succeeded(told: &Value) {
    assert!(
        told["results"].as_array().unwrap().iter().all(|result| result["isError"] != true),
        "{}",
        told["results"]
    );
}

#[test]
fn the_reference_servers_tell_both_clients_the_same_through_the_wrapper() {
    let recant = &Recant::up();
    let Some(peers) = Peers::of(recant) else { return };
    let file = recant.folder().join("files/note.txt");
    fs::create_dir(recant.folder().join("files")).unwrap();
    let everything = json!([
        ["echo", {"message": "雪"}],
        ["get-tiny-image", {}],
        ["get-structured-content", {"location": "Chicago"}],
        ["trigger-long-running-operation", {"duration": 0.2, "steps": 2}],
        ["trigger-sampling-request", {"prompt": "Say something."}],
        ["trigger-elicitation-request", {}],
    ]);
    let filesystem = json!([
        ["write_file", {"path": file, "content": "one\r\ntwo"}],
        ["read_text_file", {"path": file}],
        ["list_directory", {"path": file.parent()}],
    ]);
    for (name, argument, calls) in [("everything", "stdio", everything), ("filesystem", "files", filesystem)]
    {
        let server = peers.words(&format!("node_modules/.bin/mcp-server-{name}"), &[argument]);
        let wrapped = recant_mcp(&format!("wrap --name {name} --allow-server-requests --"), &server);
        for client in CLIENTS {
            let through = peers.told(client, &calls, &wrapped, "");
            assert_eq!(through, peers.told(client, &calls, &server, ""), "{client} and {name}");
            assert_all_succeeded(&through);
            assert_eq!(through["has_progress"], name == "everything");
        }
    }
    // For each client, nine calls to tools, a prompt, a resource, and the server's two requests.
    assert!(logged(recant, 26).iter().all(|call| call["fate"] == "succeeded"));
}

/// The Python client speaks 2026-07-28 to this server, and the other 2025-11-25.
#[test]
fn both_revisions_pass_by_stdio_by_http_and_from_one_to_the_other() {
    let recant = &Recant::up();
    let Some(peers) = Peers::of(recant) else { return };
    let ((_server, url), key) = (peers.add_remote("http"), agent_key(recant, "bot"));
    let calls = json!([["test_multiple_content_types", {}], ["test_tool_with_progress", {}], ["greet", {}]]);
    let wrapped =
        recant_mcp("wrap --name local --allow-server-requests --", &peers.words("server.py", &["stdio"]));
    for client in CLIENTS {
        let direct = peers.told(client, &calls, std::slice::from_ref(&url), "none");
        assert_eq!(direct["results"][2]["content"][0]["text"], "Hello, Given.");
        assert_eq!(direct["revision"] == "2026-07-28", client == "client.py");
        for way in [vec![gateway_url(recant, "peer")], recant_mcp("connect peer", &[]), wrapped.clone()] {
            assert_eq!(peers.told(client, &calls, &way, &key), direct, "{client} by {way:?}");
        }
    }
}

#[test]
fn both_clients_use_recant_s_own_tools() {
    let world = World::start();
    let Some(peers) = Peers::of(&world.recant) else { return };
    let shop = world.add("shop", SHOP);
    let before = shop.rows();
    for client in CLIENTS {
        let calls = json!([["sql", {"sql": FAN_OUT}], ["changes", {}]]);
        let told = peers.told(client, &calls, &recant_mcp("serve", &[]), "");
        assert_eq!(names(&told["tools"]), ["sql", "changes"]);
        assert_eq!(told["results"][0]["content"][0]["text"], "UPDATE 1");
        assert!(told["results"][1].to_string().contains("orders: 300 updated, by a trigger"), "{told}");
        wait_for("the session to be sealed", || world.recant.show("last").state == "sealed");
        world.recant.undo("last").applied();
        assert_eq!(shop.rows(), before);
    }
}
