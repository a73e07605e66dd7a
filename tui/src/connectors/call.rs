//! `recant connector call`.

use std::process::ExitCode;

use recant_shared::api::{CallOutcome, NewCall};
use recant_shared::problem::{Code, Problem};
use serde_json::{Map, Value};

use super::remote_for_calls;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    connector: String,
    operation: String,
    /// An argument; repeat a name to give a list
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = pair)]
    arguments: Vec<(String, String)>,
    /// Outside a session, the name that the rules and the log see
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

/// The service's answer goes to stdout, and Recant's words on it to stderr.
pub fn run(
    context: &Context,
    Args { connector, operation, arguments, agent }: Args,
) -> Result<ExitCode, Problem> {
    let call = NewCall { connector, operation, arguments: gathered(arguments), agent };
    let (console, called) = (context.console, remote_for_calls(context)?.call_connector(&call)?);
    match &called.answer {
        _ if console.json => console.print_json(&called)?,
        Value::Null => {}
        Value::String(text) => console.print_text(text)?,
        json => console.print_json(json)?,
    }
    let code = match called.outcome {
        CallOutcome::Done => {
            console.note(&called.message);
            return Ok(ExitCode::SUCCESS);
        }
        CallOutcome::Failed => Code::Failed,
        CallOutcome::Mismatch => Code::VerificationFailed,
        CallOutcome::Refused => Code::Conflict,
        CallOutcome::Unknown => Code::OutcomeUnknown,
    };
    console.explain(&Problem::new(code, called.message));
    Ok(code.exit_code().into())
}

fn pair(typed: &str) -> Result<(String, String), &'static str> {
    typed.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("give NAME=VALUE")
}

/// As strings: the server knows each parameter's type.
fn gathered(pairs: Vec<(String, String)>) -> Map<String, Value> {
    let mut arguments = Map::new();
    for (name, value) in pairs {
        match arguments.entry(name).or_insert(Value::Null) {
            none @ Value::Null => *none = value.into(),
            Value::Array(list) => list.push(value.into()),
            first => *first = Value::Array(vec![first.take(), value.into()]),
        }
    }
    arguments
}
