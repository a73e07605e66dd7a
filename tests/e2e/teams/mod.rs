//! People, keys, signing in, and what an agent can never do.

mod confirmation;
mod keys;
mod people;
mod tls;
mod watched_tree;

use std::fs;
use std::process::Command;

use recant_shared::ledger::{Entry, Event, Page};
use recant_tests::{Outcome, Recant, run};
use serde_json::Value;
use ureq::http::Request;

/// Runs a command whose words hold no spaces.
#[track_caller]
fn say(user: &Recant, line: &str) -> Outcome {
    user.run(&line.split(' ').collect::<Vec<_>>())
}

/// One text field of a command's JSON.
#[track_caller]
fn field(user: &Recant, line: &str, name: &str) -> String {
    text(&say(user, &format!("{line} --json")).succeeds().json::<Value>()[name])
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}")).to_owned()
}

fn url(user: &Recant) -> String {
    user.status().server.unwrap()
}

/// A newcomer who has taken up `inviter`'s invitation.
#[track_caller]
pub fn member(inviter: &Recant, name: &str, role: &str) -> Recant {
    let (code, member) =
        (field(inviter, &format!("people invite {name} --role {role}"), "code"), Recant::fresh());
    say(&member, &format!("login {} --code {code}", url(inviter))).succeeds();
    member
}

/// A machine that has nothing but this key.
#[track_caller]
pub fn holder(url: &str, secret: &str) -> Recant {
    let holder = Recant::fresh();
    run(holder.command(&["login", url]).env("RECANT_KEY", secret)).succeeds();
    holder
}

/// Makes an SSH key in the user's folder, and gives its path.
pub fn ssh_key(user: &Recant, name: &str, kind: &[&str], passphrase: &str) -> String {
    let path = user.folder().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    run(Command::new("ssh-keygen").args(["-q", "-N", passphrase, "-t"]).args(kind).arg("-f").arg(&path))
        .succeeds();
    path.display().to_string()
}

fn sign(key: &str, namespace: &str, statement: &str) -> String {
    let mut command = Command::new("ssh-keygen");
    command.args(["-Y", "sign", "-n", namespace, "-f", key]).env_remove("SSH_AUTH_SOCK");
    recant_tests::Running::start(&mut command, statement).finish().succeeds().stdout
}

/// The API, without the client's own checks.
pub struct Api {
    pub url: String,
    pub secret: String,
}

impl Api {
    /// With the secret that anything running as this user could read.
    pub fn of(user: &Recant) -> Self {
        let file: Value =
            serde_json::from_slice(&fs::read(user.home().join("sign-in.json")).unwrap()).unwrap();
        let current =
            file["orgs"].as_array().unwrap().iter().find(|org| org["org"] == file["current"]).unwrap();
        Self { url: text(&current["server"]["url"]), secret: text(&current["secret"]) }
    }

    pub fn with(&self, secret: &str) -> Self {
        Self { url: self.url.clone(), secret: secret.to_owned() }
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        self.send_with(method, path, body, None)
    }

    fn send_with(&self, method: &str, path: &str, body: &str, confirmation: Option<&str>) -> (u16, Value) {
        let mut request = (Request::builder().method(method).uri(format!("{}{path}", self.url)))
            .header("authorization", format!("Bearer {}", self.secret))
            .header("content-type", "application/json");
        if let Some(confirmation) = confirmation {
            request = request.header("recant-confirmation", confirmation);
        }
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut response = agent.run(request.body(body).unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().read_json().unwrap_or_default())
    }

    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").1
    }

    /// Every described route that takes a credential, with `id` for each parameter of its path.
    fn routes(&self, id: &str) -> Vec<(String, String, String)> {
        let mut routes = Vec::new();
        for (template, methods) in self.get("/openapi.json")["paths"].as_object().unwrap() {
            let segments =
                template.split('/').map(|segment| if segment.starts_with('{') { id } else { segment });
            let path = segments.collect::<Vec<_>>().join("/");
            for (method, _) in
                methods.as_object().unwrap().iter().filter(|(_, route)| route["security"].is_null())
            {
                let method = method.to_uppercase();
                routes.push((format!("{method} {template}"), method, path.clone()));
            }
        }
        routes
    }

    /// The routes that do not answer 403.
    fn open_routes(&self) -> Vec<String> {
        let mut routes = self.routes("0123456789abcdef");
        routes.retain(|(_, method, path)| self.send(method, path, "").0 != 403);
        routes.into_iter().map(|(name, ..)| name).collect()
    }

    /// What the log says of people and keys, as `who: what`.
    fn team_log(&self) -> Vec<String> {
        let page: Page = serde_json::from_value(self.get("/v1/log")).unwrap();
        let line = |entry: &Entry| {
            let Event::TeamChanged { change, by } = entry.open().unwrap().event else { return None };
            Some(format!("{by}: {}", text(&serde_json::json!(change)["what"])))
        };
        page.entries.iter().filter_map(line).collect()
    }
}
