//! Connectors and the vault, against services that the tests start on loopback ports.

mod gated;
mod hostile;
mod operator;
mod shipped;
mod vault;

use std::process::Command;

use recant_tests::{Outcome, Recant, Running};
use serde::Deserialize;
use serde_json::Value;

use crate::service::Service;

const TOKEN: &str = "open-sesame/42+\"more\"";

#[derive(Debug, Deserialize)]
struct Called {
    outcome: String,
    evidence: String,
    message: String,
    answer: Value,
}

fn set_secret(recant: &Recant, name: &str, value: &str, flags: &[&str]) -> Outcome {
    Running::start(&mut recant.command(&[&["vault", "set", name], flags].concat()), value).finish()
}

fn add(recant: &Recant, file: &str) -> Outcome {
    std::fs::write(recant.folder().join("connector.toml"), file).unwrap();
    recant.run(&["connector", "add", "connector.toml", "--yes"])
}

/// The start of a file for a connector named `shop`, whose secret is set too.
fn shop(recant: &Recant, service: &Service) -> String {
    let origin = service.origin();
    set_secret(recant, "shop", TOKEN, &["--for", &origin]).succeeds();
    format!(
        "format = 1\nname = \"shop\"\nbase_url = \"{origin}\"\nprivate = true\ncredential.secret = \"shop\"\n"
    )
}

/// A write at `/name`, and `more` of its keys.
fn operation(name: &str, more: &str) -> String {
    format!(
        "[operations.{name}]\ndescription = \"A test.\"\nmethod = \"POST\"\npath = \"/{name}\"\nwrites = true\n{more}\n"
    )
}

/// `words` are the connector, the operation and each `name=value`.
fn call_command(recant: &Recant, words: &str) -> Command {
    let words =
        words.split(' ').flat_map(|word| if word.contains('=') { vec!["--arg", word] } else { vec![word] });
    recant.command(&["connector", "call", "--json"].into_iter().chain(words).collect::<Vec<_>>())
}

fn call(recant: &Recant, words: &str) -> Outcome {
    recant_tests::run(&mut call_command(recant, words))
}
