//! What the MCP relay reads: JSON, JSON-RPC and server-sent events.

use recant_shared::tool::Outline;
use serde_json::Value;

use crate::stand_ins::events;
use crate::stand_ins::json::Json;
use crate::stand_ins::message::{Failure, Message};

pub fn check(input: &[u8]) {
    assert_eq!(events(input, 1), events(input, input.len().max(1)));
    let (whole, mut pieced) = (Outline::of(input), Outline::default());
    input.chunks(3).for_each(|piece| pieced.feed(piece));
    assert_eq!((pieced.check(), pieced.heading()), (whole.check(), whole.heading()));

    let Ok(json) = Json::parse(input) else { return };
    let (value, canonical) = (json.value(), json.canonical());
    if let Ok(as_others_read_it) = serde_json::from_slice::<Value>(input) {
        assert_eq!(value, as_others_read_it);
    }
    assert_eq!(Json::parse(canonical.as_bytes()).unwrap().canonical(), canonical);
    for (key, member) in json.members().into_iter().flatten().take(4) {
        let replaced = Json::parse(json.with(member, "7").as_bytes()).unwrap();
        assert_eq!(replaced.get(key).map(Json::text), Some("7"));
    }
    if let Ok(Message::Request(request)) = Message::of(&json) {
        let answer =
            Json::parse(request.failed(&Failure::Unsent(request.method.clone())).as_bytes()).unwrap();
        assert!(matches!(Message::of(&answer), Ok(Message::Response(key)) if key == request.key));
    }
}
