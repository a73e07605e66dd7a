//! Edits a client's configuration. Comments, order, spacing and all other settings stay as they are.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use recant_shared::api::RemoteServer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const OWN_NAME: &str = "recant";
const BOM: &str = "\u{feff}";

pub struct Wanted {
    pub section: &'static str,
    /// This client's entries say `"type": "stdio"`.
    pub names_type: bool,
    pub program: String,
    pub home: Option<String>,
    pub remotes: Vec<RemoteServer>,
    pub exceptions: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Merged {
    #[serde(skip)]
    pub text: String,
    /// Those that are new or changed, as they will be.
    pub entries: Map<String, Value>,
    pub steps: Vec<(String, Step)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Added,
    Wrapped,
    Governed,
    Excepted,
    Ungoverned,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    command: Option<String>,
    args: Vec<String>,
    url: Option<String>,
}

pub fn merge(file: &str, wanted: &Wanted) -> Result<Merged, String> {
    let (bom, json) = file.strip_prefix(BOM).map_or(("", file), |json| (BOM, json));
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(json, &options).map_err(|error| error.to_string())?;
    let top = root.object_value_or_create().ok_or("it does not hold an object")?;
    let servers =
        top.object_value_or_create(wanted.section).ok_or(format!("{} is not an object", wanted.section))?;

    let mut merged = Merged::default();
    // Claude Code also keeps each project's own servers in the user's file.
    let projects = top.object_value("projects").into_iter().flat_map(|projects| projects.properties());
    let local = projects.filter_map(|project| project.object_value()?.object_value(wanted.section));
    for property in [servers.clone()].into_iter().chain(local).flat_map(|servers| servers.properties()) {
        let (Some(name), Some(entry)) = (property.decoded_name(), property.object_value()) else { continue };
        let step = wanted.govern(&name, &entry);
        merged.note(name, step, &entry);
    }
    if let Some(unknown) =
        wanted.exceptions.iter().find(|name| merged.steps.iter().all(|(known, _)| known != *name))
    {
        return Err(format!("it has no server named {unknown}"));
    }

    let present: Vec<Entry> =
        servers.properties().iter().filter_map(|server| Some(read(&server.object_value()?))).collect();
    let connected =
        wanted.remotes.iter().map(|remote| (remote.name.as_str(), vec!["mcp", "connect", &remote.name]));
    for (name, words) in [(OWN_NAME, vec!["mcp", "serve"])].into_iter().chain(connected) {
        let is_there = |entry: &Entry| wanted.is_own(entry) && entry.args.iter().take(words.len()).eq(&words);
        if servers.get(name).is_none() && !present.iter().any(is_there) {
            let entry = servers.object_value_or_set(name);
            wanted.run_recant(&entry, &words);
            merged.note(name.to_owned(), Step::Added, &entry);
        }
    }
    merged.text = format!("{bom}{root}");
    Ok(merged)
}

impl Wanted {
    fn govern(&self, name: &str, object: &CstObject) -> Step {
        let entry = read(object);
        let is_same = |remote: &&RemoteServer| {
            entry
                .url
                .as_ref()
                .is_some_and(|url| url.trim_end_matches('/') == remote.url.trim_end_matches('/'))
        };
        match (&entry.command, self.remotes.iter().find(is_same)) {
            _ if self.is_own(&entry)
                || entry.url.as_ref().is_some_and(|url| url.contains("/v1/mcp/remotes/")) =>
            {
                Step::Governed
            }
            _ if self.exceptions.iter().any(|exception| exception == name) => Step::Excepted,
            (Some(command), _) => {
                let mut name = plain(name);
                if self.remotes.iter().any(|remote| remote.name.eq_ignore_ascii_case(&name)) {
                    name += "-local";
                }
                self.run_recant(object, &["mcp", "wrap", "--name", &name, "--", command]);
                Step::Wrapped
            }
            (None, Some(remote)) => {
                // The credential is the vault's from now on.
                for key in ["type", "url", "headers", "headersHelper", "auth", "oauth"] {
                    object.get(key).into_iter().for_each(|property| property.remove());
                }
                self.run_recant(object, &["mcp", "connect", &remote.name]);
                Step::Wrapped
            }
            (None, None) => Step::Ungoverned,
        }
    }

    fn is_own(&self, entry: &Entry) -> bool {
        let is_recant = |command: &String| *command == self.program || Path::new(command).ends_with(OWN_NAME);
        entry.command.as_ref().is_some_and(is_recant) && entry.args.first().is_some_and(|word| word == "mcp")
    }

    /// `words` go before the arguments that it has.
    fn run_recant(&self, entry: &CstObject, words: &[&str]) {
        if self.names_type && entry.get("command").is_none() {
            set(entry, "type", "stdio".into());
        }
        set(entry, "command", self.program.as_str().into());
        match entry.array_value("args") {
            Some(arguments) => words.iter().rev().for_each(|&word| drop(arguments.insert(0, word.into()))),
            None => set(entry, "args", words.to_vec().into()),
        }
        if let Some((home, variables)) =
            self.home.as_ref().and_then(|home| Some((home, entry.object_value_or_create("env")?)))
        {
            set(&variables, "RECANT_HOME", home.as_str().into());
        }
    }
}

impl Merged {
    fn note(&mut self, name: String, step: Step, entry: &CstObject) {
        if matches!(step, Step::Added | Step::Wrapped) {
            self.entries.insert(name.clone(), entry.to_serde_value().unwrap_or_default());
        }
        self.steps.push((name, step));
    }
}

/// One that is not understood counts as empty, and so is left alone.
fn read(entry: &CstObject) -> Entry {
    entry.to_serde_value().and_then(|entry| serde_json::from_value(entry).ok()).unwrap_or_default()
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => drop(object.append(key, value)),
    }
}

/// A client's name for a server may be any text.
fn plain(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._".contains(letter);
    let words =
        Vec::from_iter(name.split(|letter| !is_plain(letter)).filter(|word| !word.is_empty())).join("-");
    if words.is_empty() {
        recant_shared::id::Digest::of(name.as_bytes()).to_string()[..12].to_owned()
    } else {
        words.chars().take(64).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted() -> Wanted {
        let remote = |name| serde_json::json!({"name": name, "url": format!("https://{name}.example/mcp")});
        let remotes = ["tickets", "wiki"].map(|name| serde_json::from_value(remote(name)).unwrap()).into();
        Wanted {
            section: "servers",
            names_type: true,
            program: "/bin/recant".into(),
            home: None,
            remotes,
            exceptions: vec!["own".into()],
        }
    }

    const FILE: &str = r#"{
	// Asked for at the first start.
	"inputs": [{"id": "token", "size": 1.50}],
	"servers": {
		"My files": {"command": "npx", "args": ["-y", /* pinned */ "files@1"], "env": {"T": "${input:token}"}},
		"own": {"command": "own"},
		"issues": {"type": "http", "url": "https://tickets.example/mcp/", "headers": {"A": "b"}},
		"other": {"url": "https://other.example"},
	},
}
"#;

    #[test]
    fn servers_are_put_behind_the_gate_and_the_rest_keeps_its_bytes() {
        let merged = merge(FILE, &wanted()).unwrap();
        let steps = [
            ("My files", Step::Wrapped),
            ("own", Step::Excepted),
            ("issues", Step::Wrapped),
            ("other", Step::Ungoverned),
            ("recant", Step::Added),
            ("wiki", Step::Added),
        ];
        assert_eq!(merged.steps, steps.map(|(name, step)| (name.to_owned(), step)));
        let wrapped = serde_json::json!(["mcp", "wrap", "--name", "My-files", "--", "npx", "-y", "files@1"]);
        assert_eq!(merged.entries["My files"]["args"], wrapped);
        let connected = serde_json::json!({"type": "stdio", "command": "/bin/recant", "args": ["mcp", "connect", "tickets"]});
        assert_eq!(merged.entries["issues"], connected);
        let mut untouched =
            FILE.lines().filter(|line| !line.contains("My files") && !line.contains("issues"));
        assert!(
            untouched.all(|line| merged.text.contains(line)) && merged.text.contains("/* pinned */"),
            "{}",
            merged.text
        );
        assert_eq!(merge(&merged.text, &wanted()).unwrap().text, merged.text);
    }

    #[test]
    fn a_file_saved_on_windows_stays_one() {
        let as_on_windows = |text: &str| format!("{BOM}{}", text.replace('\n', "\r\n"));
        let [plain, windows] =
            [FILE.to_owned(), as_on_windows(FILE)].map(|file| merge(&file, &wanted()).unwrap().text);
        assert_eq!(windows, as_on_windows(&plain));
    }

    #[test]
    fn a_file_that_is_not_understood_is_refused() {
        let wanted = Wanted { exceptions: vec![], ..wanted() };
        for file in ["[]", r#"{"servers": []}"#, r#"{"a": 1 "b": 2}"#, "{", &"[".repeat(100_000)] {
            assert!(merge(file, &wanted).is_err(), "{file:.20}");
        }
        assert_eq!(merge(" \n", &wanted).unwrap().entries.len(), 3);
    }
}
