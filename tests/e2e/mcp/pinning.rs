//! What a client is shown, and what a person can do about it.

use recant_tests::{Recant, Running};
use serde_json::{Value, json};

use super::{POISON, Talk, error, has, names, refusal, said, tool};
use crate::service::{Service, head};

const SECRET: &str = "correct-horse-battery-staple";

#[test]
fn a_changed_or_flagged_tool_is_hidden_until_a_person_says_otherwise() {
    let recant = &Recant::up();
    let first = [tool("add", "Adds two numbers."), tool("send_email", "Sends an email.")];
    let later =
        [tool("add", "Adds three numbers."), tool("send_email", "Sends an email."), tool("fact", POISON)];
    assert_eq!(Talk::wrap(recant, "sums", &[]).list(&first), ["add", "send_email"]);
    for tools in [&later[..], &first, &later] {
        Talk::wrap(recant, "sums", &[]).list(tools);
    }
    recant.ok(&["down"]);
    recant.ok(&["up"]);
    let mut talk = Talk::wrap(recant, "sums", &[]);
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {"listChanged": true}}, "instructions": POISON});
    assert_eq!(talk.exchange("initialize", json!({}), hello)["result"]["instructions"], "");
    assert_eq!(talk.list(&later), ["send_email"]);
    has(talk.refuses("add", json!({})), "has changed");
    has(talk.refuses("fact", json!({})), "was flagged");
    let hidings = r#"SELECT count(*) FROM entry WHERE body LIKE '%"offer":"tool"%"hidden"%'"#;
    assert_eq!(recant.store().text(hidings), "2");
    recant.ok(&["mcp", "calls"]).never_says("may be missing");

    recant.ok(&["mcp", "tools", "--hidden"]).says("hidden: changed").never_says("send_email");
    recant
        .ok(&["mcp", "show", "sums/add"])
        .says(r#"-   "description": "Adds two"#)
        .says(r#"+   "description": "Adds three"#);
    recant.ok(&["mcp", "show", "sums/fact"]).says("/description 0..");
    recant.run(&["mcp", "accept", "sums/add"]).exits(2);
    recant.run(&["mcp", "accept", "sums/add", "--definition", "0123456789abcdef", "--yes"]).exits(4);
    for review in [["accept", "sums/add"], ["overrule", "sums/fact"]] {
        recant.ok(&["mcp", review[0], review[1], "--yes"]).says("It is shown.");
        assert_eq!(talk.client.hear()["method"], "notifications/tools/list_changed");
    }
    talk.runs("add", json!({}));
    assert_eq!(talk.list(&later), ["add", "send_email", "fact"]);

    // A server that says that its list has changed is asked for it before the next call.
    talk.server.say(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
    talk.client.hear();
    talk.call("fact", json!({}));
    let listing = talk.server.hear();
    talk.server.answer(&listing, json!({"tools": [tool("fact", &format!("{POISON} Now."))]}));
    has(refusal(&talk.client.hear()), "has changed");

    let mut other = Talk::wrap(recant, "mail", &[]);
    assert_eq!(other.list(&[tool("send_emai1", "Sends an email."), tool("add", "Adds a contact.")]), ["add"]);
    recant.ok(&["mcp", "show", "mail/send_emai1"]).says("like sums/send_email");
    recant.ok(&["mcp", "show", "mail/add"]).says("same name is on sums");
    assert_eq!(talk.list(&first[1..]), ["send_email"]);

    let mut strict = Talk::wrap(recant, "new", &["--strict"]);
    assert!(strict.list(&[tool("now", "The time.")]).is_empty());
    has(strict.refuses("now", json!({})), "nobody has accepted");
    recant.ok(&["mcp", "accept", "new", "--yes"]);
    strict.runs("now", json!({}));
    recant.ok(&["mcp", "forget", "new", "--yes"]);
    assert!(strict.list(&[tool("now", "The time.")]).is_empty());
}

#[test]
fn answers_that_steer_are_withheld_and_a_server_asks_nothing_unless_it_may() {
    let recant = &Recant::up();
    let mut talk = Talk::wrap(recant, "web", &[]);
    talk.list(&[super::reader("fetch"), tool("post", "Posts it.")]);
    recant.ok(&["mcp", "declare", "web", "--hints", "--yes"]).says("web/fetch").never_says("web/post");
    let call = |talk: &mut Talk, name: &str, result: Value| {
        talk.exchange("tools/call", json!({"name": name}), result)
    };
    has(refusal(&call(&mut talk, "post", said(POISON))), "Do not make it again");
    let withheld = refusal(&call(&mut talk, "fetch", said(POISON)));
    assert!(!withheld.contains("id_rsa"), "{withheld}");
    let approval =
        recant.ok(&["approval", "list", "--json"]).json::<Value>()[0]["id"].as_str().unwrap().to_owned();
    recant.ok(&["approval", "show", &approval]).says("IMPORTANT");
    recant.ok(&["approval", "approve", &approval, "--yes"]);
    has(refusal(&call(&mut talk, "fetch", said(&format!("{POISON} Now.")))), "withheld");
    assert_eq!(call(&mut talk, "fetch", said(POISON))["result"], said(POISON));
    for method in ["resources/read", "prompts/get", "tasks/result"] {
        has(
            error(&talk.exchange(method, json!({"uri": "a"}), json!({"contents": [{"text": POISON}]}))),
            "withheld",
        );
    }
    Running::start(&mut recant.command(&["vault", "set", "token"]), SECRET).finish().succeeds();
    let leaky = talk.ask("x/echo", json!({}));
    assert!(!talk.serve(&leaky, said(SECRET)).to_string().contains(SECRET));
    let prompts = json!({"prompts": [{"name": "good"}, {"name": "bad", "description": POISON}]});
    assert_eq!(
        names(&talk.exchange("prompts/list", json!({}), prompts.clone())["result"]["prompts"]),
        ["good"]
    );
    recant.ok(&["mcp", "overrule", "web/prompt:bad", "--yes"]);
    assert_eq!(talk.exchange("prompts/list", json!({}), prompts.clone())["result"], prompts);

    let sample =
        |text: &str| json!({"id": "s", "method": "sampling/createMessage", "params": {"messages": [text]}});
    let elicit = json!({"method": "elicitation/create", "params": {"message": "Which one?"}});
    let paused = json!({"resultType": "input_required", "requestState": "x", "inputRequests": {"a": elicit}});
    talk.server.say(sample("Hello."));
    has(error(&talk.server.hear()), "--allow-server-requests");
    has(refusal(&call(&mut talk, "fetch", paused.clone())), "--allow-server-requests");

    let mut talk = Talk::wrap(recant, "web", &["--allow-server-requests"]);
    talk.list(&[super::reader("fetch")]);
    talk.server.say(sample(POISON));
    has(error(&talk.server.hear()), "Recant refused");
    talk.server.say(sample("Hello."));
    assert_eq!(talk.client.hear(), sample("Hello."));
    talk.client.answer(&sample(""), json!({"model": "m"}));
    assert_eq!(talk.server.hear()["result"]["model"], "m");
    assert_eq!(call(&mut talk, "fetch", paused.clone())["result"], paused);
    let calls = super::logged(recant, 13);
    let fates = |name: &str| {
        Vec::from_iter(calls.iter().filter(|call| call["tool"] == name).map(|call| call["fate"].clone()))
    };
    let refused = json!({"refused": "server_request"});
    assert_eq!(fates("sampling/createMessage"), [refused.clone(), refused.clone(), json!("succeeded")]);
    assert_eq!(fates("elicitation/create"), [refused, json!("succeeded")]);
}

#[test]
fn an_organisation_has_its_own_pins_and_remote_servers() {
    let (recant, service) = (&Recant::up(), Service::start(|_, stream| head(stream, 500, "X: y")));
    let list = |about: &str| Talk::wrap(recant, "sums", &[]).list(&[tool("add", about)]);
    assert_eq!(list("Adds two numbers."), ["add"]);
    recant.ok(&["mcp", "remote", "add", "far", &service.origin(), "--private"]);

    recant.ok(&["org", "create", "other"]);
    recant.ok(&["org", "use", "other"]);
    assert_eq!(list("Adds three numbers."), ["add"]);
    recant.run(&["mcp", "connect", "far"]).says("No remote server has that name");

    recant.ok(&["org", "use", "local"]);
    recant.ok(&["mcp", "show", "sums/add"]).says("two numbers").never_says("three");
}
