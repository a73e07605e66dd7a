//! `recant-server serve` as a team runs it, with a Postgres of its own for its store.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use crate::{Database, Postgres, Recant, Running, binary, run, wait_for};

pub struct TeamServer {
    pub process: Option<Running>,
    pub api: String,
    pub gateway: String,
    pub store: Database,
    pub key_file: PathBuf,
    /// For each start.
    pub flags: Vec<String>,
    pub postgres: Postgres,
}

pub struct Instance {
    pub process: Running,
    pub api: String,
    pub gateway: String,
}

impl TeamServer {
    /// Signs `owner` in to it, and keeps the root key in their folder.
    pub fn start(owner: &Recant, flags: &[&str]) -> Self {
        let [api, gateway] = free_addresses();
        let (postgres, key_file) = (Postgres::start(&[]), owner.folder().join("root.key"));
        let (store, flags) = (postgres.create("store", ""), flags.iter().map(ToString::to_string).collect());
        let mut server = Self { process: None, api, gateway, store, key_file, flags, postgres };
        let secret = run(&mut server.command(&["init"])).succeeds().stdout;
        server.start_again();
        run(owner.command(&["login", &server.url()]).env("RECANT_KEY", secret.trim())).succeeds();
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.api)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("recant-server"));
        command.args(arguments).env("RECANT_STORE", &self.store.url).env("RECANT_KEY_FILE", &self.key_file);
        command
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").pid()
    }

    /// What it has written to stderr.
    pub fn log(&mut self) -> String {
        self.process.as_mut().expect("a running server").so_far().stderr
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn start_again(&mut self) {
        self.process = Some(self.serve(&self.api, &self.gateway));
    }

    /// With the same store and flags.
    pub fn another_instance(&self) -> Instance {
        let [api, gateway] = free_addresses();
        Instance { process: self.serve(&api, &gateway), api, gateway }
    }

    fn serve(&self, api: &str, gateway: &str) -> Running {
        let mut serve = self.command(&["serve", "--listen", api, "--gateway-listen", gateway]);
        let mut process = Running::start(serve.args(&self.flags), "");
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        wait_for("the server", || {
            assert!(!process.has_ended(), "{}", process.so_far());
            agent.get(format!("http://{api}/v1/health")).call().is_ok()
        });
        process
    }
}

fn free_addresses() -> [String; 2] {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a port"));
    listeners.map(|listener| listener.local_addr().expect("its address").to_string())
}
