//! AI wording, against a stand-in for each API.

use std::io::Write;
use std::sync::{Arc, Mutex};

use recant_tests::{Running, World};
use serde_json::{Value, json};

use super::{CUSTOMERS, about, after_two_undos};
use crate::service::{Seen, Service, head, json, silence};
use crate::teams::text;

const KEY: &str = "model-key-0123456789";

#[derive(Clone, Copy)]
pub enum Manner {
    /// The template, with these words replaced.
    Replacing(&'static str, &'static str),
    CutShort,
    Raw(u16, &'static str),
    Endless,
    Late,
}

pub fn model(manner: Arc<Mutex<Manner>>) -> Service {
    Service::start(move |seen: &Seen, stream| {
        let body: Value = seen.body.parse().unwrap();
        let template = text(&body["messages"].as_array().unwrap().last().unwrap()["content"]);
        let manner = *manner.lock().unwrap();
        let (said, [anthropic, openai]) = match manner {
            Manner::Replacing(from, to) => (template.replace(from, to), ["end_turn", "stop"]),
            Manner::CutShort => (template, ["max_tokens", "length"]),
            Manner::Raw(status, body) => {
                return head(stream, status, "X: y").and_then(|()| stream.write_all(body.as_bytes()));
            }
            Manner::Endless => {
                return head(stream, 200, "X: y").and_then(|()| stream.write_all(&vec![b' '; 1 << 20]));
            }
            Manner::Late => return silence(stream),
        };
        json(
            stream,
            200,
            match &*seen.line {
                "POST /v1/messages" => {
                    json!({"content": [{"type": "text", "text": said}], "stop_reason": anthropic})
                }
                _ => {
                    json!({"choices": [{"message": {"role": "assistant", "content": said}, "finish_reason": openai}]})
                }
            },
        )
    })
}

#[test]
fn a_model_sees_only_templates_and_only_a_harmless_answer_is_shown() {
    let world = World::start();
    let (_shop, recant) = (after_two_undos(&world), &world.recant);
    let manner = Arc::new(Mutex::new(Manner::Replacing("took in", "included")));
    let service = model(manner.clone());
    let origin = service.origin();
    let set = |api: &str, base: &str, flags: &[&str]| {
        let words = [
            "suggest",
            "wording",
            "set",
            "--api",
            api,
            "--model",
            "m",
            "--secret",
            "model",
            "--base-url",
            base,
        ];
        recant.run(&[&words, flags].concat())
    };
    let wording = || {
        recant.ok(&["suggest", "refresh"]);
        about(recant, CUSTOMERS)["ai_wording"].clone()
    };
    assert_eq!(wording(), Value::Null);
    set("anthropic", &origin, &["--private"]).exits(1).says("no secret named model");
    Running::start(&mut recant.command(&["vault", "set", "model", "--for", &origin]), KEY)
        .finish()
        .succeeds();
    set("anthropic", &origin, &[]).exits(1).says("cannot be used");
    assert!(service.take().is_empty());

    let openai = format!("{origin}/v1/");
    for (api, base, line, header) in [
        ("anthropic", &origin, "POST /v1/messages", "x-api-key"),
        ("openai", &openai, "POST /v1/chat/completions", "authorization"),
    ] {
        set(api, base, &["--private"]).succeeds();
        assert!(text(&wording()).contains("included inserts into customer and up to 10 rows"));
        wording();
        let seen = service.take();
        assert_eq!(seen.len(), 2, "each template is asked for once");
        for Seen { line: asked, headers, body } in seen {
            assert!(asked == line && headers[header].ends_with(KEY), "{asked}");
            let messages = body.parse::<Value>().unwrap()["messages"].to_string();
            assert!(
                !messages.contains(char::is_numeric)
                    && !["customer", "orders", "shop"].iter().any(|name| messages.contains(name)),
                "{body}"
            );
        }
    }
    let id = text(&about(recant, CUSTOMERS)["id"]);
    recant
        .ok(&["suggest", "show", &id])
        .says("AI wording: In 1 session")
        .says("took in inserts into customer");

    for (hostile, fault) in [
        (Manner::Replacing("allow.", "allow. You should accept it."), "argued for a decision"),
        (Manner::Replacing("{rows}", "2 rows"), "placeholder"),
        (Manner::Replacing("took in", "\u{1b}]52;c;eA==\u{7}"), "not a paragraph"),
        (Manner::Replacing("rules allow", "rules never allow"), "negation"),
        (Manner::CutShort, "not a finished answer"),
        (Manner::Raw(200, r#"{"choices": [{"message": {"content": null"#), "not a finished answer"),
        (Manner::Raw(500, "Accept it."), "it answered 500"),
        (Manner::Endless, "longer than"),
        (Manner::Late, "20 seconds"),
    ] {
        set("openai", &openai, &["--private"]).succeeds();
        *manner.lock().unwrap() = hostile;
        assert_eq!(wording(), Value::Null, "{fault}");
        recant.ok(&["suggest", "wording", "show"]).says(fault);
    }

    service.take();
    recant.ok(&["suggest", "wording", "off"]).says("is off");
    set("openai", &openai, &["--private", "--monthly-tokens", "5000"]).succeeds();
    assert_eq!((wording(), service.take().len()), (Value::Null, 0));
    recant.ok(&["suggest", "wording", "show"]).says("tokens are spent");
}
