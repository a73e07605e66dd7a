//! Connectors as text.

use recant_shared::api::{Connector, ConnectorOperation};
use recant_shared::text::{Shown, counted};
use serde_json::Value;

pub fn list(connectors: &[Connector]) -> String {
    let Some(width) = connectors.iter().map(|connector| connector.name.len()).max() else {
        return "There are no connectors. Add one: recant connector add FILE|github|slack|stripe".to_owned();
    };
    let line = |Connector { name, base_url, operations, secret, .. }: &Connector| {
        let secret = secret.as_ref().map(|secret| format!(", with the secret {secret}")).unwrap_or_default();
        format!("{name:width$}  {base_url}  ({}{secret})\n", counted(operations.len() as u64, "operation"))
    };
    connectors.iter().map(line).collect()
}

pub fn operations(connector: &Connector) -> String {
    let width = connector.operations.iter().map(|operation| operation.name.len()).max().unwrap_or(0);
    let line =
        |operation: &ConnectorOperation| format!("  {:width$}  {}\n", operation.name, effect(operation));
    connector.operations.iter().map(line).collect()
}

pub fn in_full(connector: &Connector) -> String {
    let mut text = list(std::slice::from_ref(connector));
    if !connector.description.is_empty() {
        text += &format!("{}\n", Shown::line(&connector.description));
    }
    for operation in &connector.operations {
        let ConnectorOperation { name, description, method, path, parameters, .. } = operation;
        text +=
            &format!("\n{name} ({})\n  {}\n  {method} {path}\n", effect(operation), Shown::line(description));
        for (name, schema) in parameters["properties"].as_object().into_iter().flatten() {
            let is_required =
                parameters["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
            text += &argument(name, schema, is_required);
        }
    }
    text
}

fn effect(operation: &ConnectorOperation) -> String {
    let marks = [
        Some(if operation.writes { "writes" } else { "reads" }),
        operation.moves_money.then_some("moves money"),
        operation.reads_back.then_some("is read back"),
    ];
    marks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn argument(name: &str, schema: &Value, is_required: bool) -> String {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let kind = match schema["enum"].as_array() {
        Some(choices) => choices.iter().map(word).collect::<Vec<_>>().join("|"),
        None => schema["type"].as_str().unwrap_or("json").to_uppercase(),
    };
    let usage = if is_required { format!("{name}={kind}") } else { format!("[{name}={kind}]") };
    let line = format!("    {usage:24}  {}", schema["description"].as_str().unwrap_or_default());
    format!("{}\n", Shown::line(line.trim_end()))
}
