//! Definitions and the requests that they make. Nothing here is sent.

use recant_shared::api::SHIPPED_CONNECTORS;
use serde_json::{Value, json};

use super::expect::{Finding, compare};
use super::template::Known;
use super::*;

const SHOP: &str = r#"format = 1
name = "Shop"
base_url = "https://shop.example/v1/"
credential = { secret = "Shop" }

[operations.order]
description = "Places an order."
method = "post"
path = "/carts/{cart}/orders"
writes = true
fixed = { source = "agent" }
money = { amount = "price", currency = "EUR" }
parameters.cart = {}
parameters.price = { required = true }
parameters.count = { type = "Integer", minimum = 1, maximum = 9 }
parameters.note = { as = "extra.note" }
parameters.tags = { type = "list", in = "query", pattern = "[^!]*" }
read_back = { path = "/orders/{answer.id}", expect = { count = "{count}" } }
"#;

/// The URL and the body.
fn sent(text: &str, changes: Value) -> Result<(String, String), String> {
    let (definition, mut arguments) = (valid(text).unwrap(), json!({"cart": "c", "price": "1"}));
    changes.as_object().unwrap().iter().for_each(|(name, value)| arguments[name] = value.clone());
    let operation = &definition.operations["order"];
    let call = definition.admit("order", operation, arguments.as_object().unwrap().clone());
    let request = call
        .and_then(|call| definition.request(operation, &call.arguments))
        .map_err(|error| error.to_string())?;
    let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
    Ok((request.url().to_string(), String::from_utf8(body.to_vec()).unwrap()))
}

#[test]
fn the_shipped_definitions_are_valid_and_trip_no_check() {
    let vault = Contents::empty();
    for (name, text) in SHIPPED_CONNECTORS {
        let connector = valid(text).unwrap().describe();
        assert_eq!(connector.name, name);
        vault.refuse_credentials(name, text).unwrap();
        for tool in connector.tools() {
            assert!(recant_scan::scan_definition(&tool).is_empty(), "{tool}");
            assert_eq!(Connector::behind(tool["name"].as_str().unwrap()).unwrap().0, name);
        }
    }
}

#[test]
fn a_file_is_the_same_however_its_lines_end() {
    let described = |text: &str| json!(valid(&plain_lines(text)).unwrap().describe());
    assert_eq!(described(&format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))), described(SHOP));
    let shop = described(SHOP);
    assert_eq!([&shop["name"], &shop["secret"], &shop["operations"][0]["method"]], ["shop", "shop", "POST"]);
    let schema = &shop["operations"][0]["parameters"];
    assert_eq!(schema["required"], json!(["cart", "price"]));
    assert_eq!(schema["properties"]["count"], json!({"type": "integer", "minimum": 1, "maximum": 9}));
}

#[test]
fn a_fault_is_found_on_its_line() {
    for (old, new, line, words) in [
        ("format = 1", "format = 2\nnews = 1", 1, "only format 1"),
        ("\"Shop\"\n", "\"my_shop\"\n", 2, "name needs"),
        ("https://", "https://me:pw@", 3, "no login"),
        ("credential = { secret = \"Shop\" }", "headers.Authorization = \"x\"", 4, "[credential]"),
        ("credential = { secret = \"Shop\" }", "headers.Host = \"x\"", 4, "itself"),
        ("credential = { secret = \"Shop\" }", "headers.X = \"a\\r\\nb: c\"", 4, "cannot hold"),
        ("\"Shop\" }", "\"Shop\", prefix = \"Token \" }", 4, "`header`"),
        ("writes = true\n", "", 6, "missing field `writes`"),
        ("\"post\"", "\"CONNECT\"", 8, "GET, POST"),
        ("/carts/", "/../carts/", 9, "a path starts"),
        ("/orders\"", "/orders?all\"", 9, "a path starts"),
        ("/orders\"", "/{order}\"", 9, "{order} is not"),
        ("{cart}", "{cart", 9, "braces"),
        ("writes = true", "writs = true", 10, "unknown field"),
        ("{ required = true }", "{}", 12, "`amount` names"),
        ("\"EUR\"", "\"euro\"", 12, "`currency` names"),
        ("\"Integer\"", "\"string\"", 15, "does not suit"),
        ("extra.note", "source.note", 16, "sent under this name"),
        ("[^!]*", "a)|(b", 17, "regular expression"),
        ("{ count = \"{count}\" }", "{ a.b = 1 }", 18, "needs quotes"),
        ("read_back", "check_first", 18, "{answer.id} is not"),
    ] {
        let fault = parse::parse(&SHOP.replacen(old, new, 1)).err().unwrap();
        assert!(fault.line == line && fault.message.contains(words), "{new}: {fault}");
    }
    assert!(parse::parse(&format!("format = 1\na = {}", "[".repeat(50_000))).is_err());
    assert!(parse::parse(&"#".repeat(parse::MOST_BYTES + 1)).err().unwrap().message.contains("at most"));
}

#[test]
fn an_argument_stays_in_its_place() {
    let given =
        json!({"cart": "a b?c#d%2F..é", "tags": ["x&admin=1", "#"], "note": "\", \"a\": \"", "count": "2"});
    let (url, body) = sent(SHOP, given.clone()).unwrap();
    let expected =
        "https://shop.example/v1/carts/a%20b%3Fc%23d%252F..%C3%A9/orders?tags=x%26admin%3D1&tags=%23";
    assert_eq!(url, expected);
    assert_eq!(
        serde_json::from_str::<Value>(&body).unwrap(),
        json!({"count": 2, "extra": {"note": given["note"]}, "price": "1", "source": "agent"})
    );
    let form = SHOP.replace("format = 1", "format = 1\nbody = \"FORM\"");
    assert_eq!(
        sent(&form, json!({"note": "a&price=9"})).unwrap().1,
        "extra.note=a%26price%3D9&price=1&source=agent"
    );
    for cart in ["", ".", "..", "../admin", "a/b", "a\\b", "a\r\nHost: b"] {
        assert!(sent(SHOP, json!({"cart": cart})).unwrap_err().contains("one step of a path"), "{cart}");
    }
}

#[test]
fn a_wrong_argument_is_refused_by_name() {
    for (changes, words) in [
        (json!({"source": "me"}), "no parameter `source`"),
        (json!({"idempotency_key": "abcdefgh"}), "no parameter"),
        (json!({"cart": null}), "cart is missing"),
        (json!({"cart": 5}), "be a string"),
        (json!({"count": 1.5}), "whole number"),
        (json!({"count": "0"}), "at least 1"),
        (json!({"count": 10}), "at most 9"),
        (json!({"tags": "no!"}), "tags has to match"),
        (json!({"price": "0.001"}), "exact amount"),
        (json!({"price": "0"}), "above zero"),
        (json!({"price": "-5"}), "above zero"),
    ] {
        let refusal = sent(SHOP, changes).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn rules_see_typed_arguments_and_minor_units() {
    let (shop, given) = (valid(SHOP).unwrap(), json!({"cart": "7", "price": "12.5", "count": "3"}));
    let call = shop.admit("order", &shop.operations["order"], given.as_object().unwrap().clone()).unwrap();
    assert_eq!((call.amount, &*call.currency, call.writes), (1250, "EUR", true));
    assert_eq!(json!(call.arguments), json!({"cart": "7", "price": "12.5", "count": 3}));
}

#[test]
fn a_credential_is_sent_in_the_way_that_the_file_says() {
    for (way, header, value) in [
        ("", "authorization", "Bearer pw"),
        (", user = \"me\"", "authorization", "Basic bWU6cHc="),
        (", header = \"X-Key\", prefix = \"Token \"", "x-key", "Token pw"),
    ] {
        let shop = valid(&SHOP.replace("\"Shop\" }", &format!("\"Shop\"{way} }}"))).unwrap();
        assert_eq!(shop.headers(Some("pw")).unwrap()[header], value);
    }
}

#[test]
fn an_expectation_is_met_differs_or_cannot_be_told() {
    let (arguments, answer) = (json!({"count": 2}), json!({"id": "b"}));
    let known = Known { arguments: arguments.as_object().unwrap(), answer: &answer };
    let found = json!({"count": 2, "state": "open", "items": [{"id": "a"}, {"id": "b"}]});
    let finding = |expected| compare(&serde_json::from_value(expected).unwrap(), &found, known);
    let met =
        json!({"count": "{count}", "items.*.id": "{answer.id}", "state": ["new", "open"], "x": "{omitted}"});
    assert_eq!(finding(met), Finding::Met);
    assert_eq!(
        finding(json!({"items.0.id": "{answer.id}"})),
        Finding::Differs("items.0.id is `a`, not `b`".into())
    );
    assert_eq!(finding(json!({"paid": true})), Finding::Differs("paid is missing, not `true`".into()));
    for untold in [json!({"x": "{omitted}"}), json!({"count": 2, "state": "{answer.state}"})] {
        assert!(matches!(finding(untold), Finding::Untold(_)));
    }
}
