//! The tools: `sql`, `changes`, and one for each operation of each connector.

use recant_shared::api::{CallOutcome, Connector, Database, NewCall, NewQuery};
use recant_shared::problem::{Code, Problem};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::protocol::{Failure, Params, tool_result};
use super::sessions::Sessions;
use super::words;
use crate::remote::Remote;

/// What the model reads, and whether it is of a failure.
type Said = (String, bool);

pub async fn list(sessions: &Sessions) -> Result<Vec<Value>, Problem> {
    let (databases, connectors) =
        sessions.with(|sessions| Ok((sessions.databases()?, connectors(sessions)?))).await?;
    let names: Vec<&str> = databases.iter().map(|database| database.name.as_str()).collect();
    let required = if names.len() == 1 { json!(["sql"]) } else { json!(["sql", "database"]) };
    let sql = json!({
        "name": "sql",
        "description": words::SQL_TOOL,
        "inputSchema": {
            "type": "object",
            "properties": {"sql": {"type": "string"}, "database": {"type": "string", "enum": names}},
            "required": required,
            "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": sessions.args().read_only, "openWorldHint": false},
    });
    let changes = json!({
        "name": "changes",
        "description": words::CHANGES_TOOL,
        "inputSchema": {"type": "object", "additionalProperties": false},
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    });
    let own = [sql, changes].into_iter().filter(|_| !names.is_empty());
    Ok(own.chain(connectors.iter().flat_map(Connector::tools)).collect())
}

/// A problem is a tool's error rather than the protocol's, so that the model gets to read it.
pub async fn call(sessions: &Sessions, params: &Params) -> Result<Value, Failure> {
    let arguments = params.arguments.clone().unwrap_or_default();
    let said = match (params.name.as_str(), Connector::behind(&params.name)) {
        ("sql", _) => sql(sessions, arguments).await,
        ("changes", _) => sessions.with(changes).await,
        (_, Some((connector, operation))) => {
            let agent = Some(sessions.args().agent.clone());
            operate(
                sessions,
                NewCall { connector: connector.into(), operation: operation.into(), arguments, agent },
            )
            .await
        }
        (_, None) => return Err(Failure::no_such_tool()),
    };
    let (text, is_error) = said.unwrap_or_else(|problem| (words::problem(&problem), true));
    Ok(tool_result(&text, is_error))
}

async fn sql(sessions: &Sessions, arguments: Map<String, Value>) -> Result<Said, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        sql: String,
        database: Option<String>,
    }
    let Arguments { sql, database } = serde_json::from_value(arguments.into())
        .map_err(|error| Problem::new(Code::InvalidInput, format!("The arguments are wrong: {error}.")))?;
    let (query, database) = (NewQuery { sql }, chosen(sessions.with(Sessions::databases).await?, database)?);
    let answer = in_session(
        sessions,
        move |sessions| sessions.on(&database),
        async |remote| remote.query(&query).await,
    )
    .await?;
    Ok((words::answer(&answer), answer.error.is_some() || answer.rolled_back || answer.withheld.is_some()))
}

fn chosen(mut databases: Vec<Database>, name: Option<String>) -> Result<Database, Problem> {
    let names = Vec::from_iter(databases.iter().map(|database| database.name.as_str())).join(", ");
    databases.retain(|database| name.as_ref().is_none_or(|name| *name == database.name));
    match <[Database; 1]>::try_from(databases) {
        Ok([only]) => Ok(only),
        Err(_) if names.is_empty() => Err(Problem::new(Code::NotFound, "No database is offered.")),
        Err(_) => Err(Problem::new(Code::InvalidInput, format!("Give `database`, as one of: {names}."))),
    }
}

fn changes(sessions: &Sessions) -> Result<Said, Problem> {
    let mut told = Vec::new();
    for (database, remote) in sessions.all()? {
        match remote.agent_changes() {
            Err(problem) if problem.code == Code::Unauthenticated && sessions.forget(&remote) => {}
            changes => told.push(words::changes(&database.name, &changes?)),
        }
    }
    told.extend(sessions.ended().iter().copied().map(words::ended));
    Ok((if told.is_empty() { words::NO_SESSION.to_owned() } else { told.join("\n") }, false))
}

/// It joins the newest session, so that what the service writes there is shown with the call.
async fn operate(sessions: &Sessions, call: NewCall) -> Result<Said, Problem> {
    let offered = sessions.with(connectors).await?;
    let operations =
        offered.iter().filter(|known| known.name == call.connector).flat_map(|known| &known.operations);
    let writes = (operations.into_iter().find(|known| known.name == call.operation))
        .ok_or_else(|| Problem::new(Code::NotFound, "No tool of that name is offered."))?
        .writes;
    let credential = move |sessions: &Sessions| match (sessions.all()?.pop(), &sessions.databases()?[..]) {
        (Some((_, newest)), _) => Ok(newest),
        // A database that is down must not keep a call from a service that is up.
        (None, [only]) if writes => sessions.on(only).or_else(|_| sessions.remote()),
        (None, _) => sessions.remote(),
    };
    let called =
        in_session(sessions, credential, async |remote| remote.call_connector_until_dropped(&call).await)
            .await?;
    Ok((called.text(), called.outcome != CallOutcome::Done))
}

/// A session that has ended refuses a request unread, so it is safe to send it again in a new one.
async fn in_session<T>(
    sessions: &Sessions,
    credential: impl Fn(&Sessions) -> Result<Remote, Problem> + Clone + Send + 'static,
    request: impl AsyncFn(&Remote) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let remote = sessions.with(credential.clone()).await?;
    match request(&remote).await {
        Err(problem) if problem.code == Code::Unauthenticated => {
            let renewed = move |sessions: &Sessions| {
                sessions.forget(&remote);
                credential(sessions)
            };
            request(&sessions.with(renewed).await?).await
        }
        answer => answer,
    }
}

/// A key that is bound to a database is offered none.
fn connectors(sessions: &Sessions) -> Result<Vec<Connector>, Problem> {
    let mut connectors = match sessions.remote()?.offered_connectors() {
        Err(problem) if problem.code == Code::Forbidden => Vec::new(),
        offered => offered?,
    };
    for connector in &mut connectors {
        connector.operations.retain(|operation| !(operation.writes && sessions.args().read_only));
    }
    Ok(connectors)
}
