use recant_shared::gate::{Facts, Judgement, Kind, Measured, Outcome, ToolCall};
use recant_shared::session::TableName;
use serde_json::json;

use super::*;

const CLAUDE: Subject = Subject { agent: "claude", database: "shop" };
const ANYTHING: &str = r#"@id("all") permit (principal, action, resource);"#;

fn rules(more: &str) -> Rules {
    Rules::parse(&format!("{ANYTHING}\n{more}")).unwrap()
}

fn starter() -> Rules {
    Rules::parse(STARTER).unwrap()
}

fn told(Judgement { outcome, rules }: Judgement) -> String {
    format!("{outcome:?} {}", rules.join(" ")).trim().to_owned()
}

fn changed(table: &str, kind: Kind, rows: u64) -> Measured {
    Measured { table: TableName { schema: "public".into(), name: table.into() }, kind, rows }
}

fn faults(text: &str) -> Vec<String> {
    Rules::parse(text).unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn the_starter_rules_have_an_answer_for_every_kind() {
    let rules = starter();
    for (kinds, rows, wanted) in [
        (&[Kind::Session, Kind::ReadWrite, Kind::Read][..], 0, "Allow reads"),
        (&[Kind::Insert, Kind::Update, Kind::Delete], 100, "Allow writes"),
        (&[Kind::Ddl, Kind::Maintenance], 0, "Allow upkeep"),
        (&[Kind::Update], 101, "Hold many-rows"),
        (&[Kind::Truncate], 0, "Hold destructive"),
        (&[Kind::Ddl, Kind::DestructiveDdl, Kind::Database], 0, "Hold databases destructive"),
        (&[Kind::Unknown], 0, "Hold not-understood"),
        (&[], 0, "Hold not-understood"),
        (&[Kind::Truncate, Kind::Server], u64::MAX, "Deny server"),
        (&[Kind::Read, Kind::Tamper], 0, "Deny tamper"),
    ] {
        let facts = Facts { kinds: kinds.iter().copied().collect(), ..Facts::default() };
        assert_eq!(told(rules.judge(&CLAUDE, &facts, rows)), wanted, "{kinds:?}");
    }
    assert_eq!(rules.reason("tamper"), Some("This would switch off or mislead Recant."));
}

#[test]
fn what_a_function_or_a_trigger_wrote_meets_the_rules() {
    let example = STARTER.split_once("reaches the table.").unwrap().1.replace("//", "");
    let rules = Rules::parse(&format!("{STARTER}{example}")).unwrap();
    let select = [Facts::of_kind(Kind::Read)];
    let judge = |changes: &[Measured]| told(rules.judge_transaction(&CLAUDE, &select, changes));
    assert_eq!(judge(&[changed("a", Kind::Update, 5)]), "Allow reads writes");
    assert_eq!(judge(&[changed("a", Kind::Update, 60), changed("b", Kind::Insert, 60)]), "Hold many-rows");
    assert_eq!(judge(&[changed("a", Kind::Truncate, 0)]), "Hold destructive");
    assert_eq!(
        judge(&[changed("a", Kind::Update, 300), changed("ledger", Kind::Delete, 1)]),
        "Deny keep-the-ledger"
    );
    assert_eq!(rules.allowance(&CLAUDE, &select[0]), Some(100));
}

#[test]
fn without_a_permit_even_a_held_call_is_denied() {
    let only_a_hold = Rules::parse(r#"@id("ask") @hold forbid (principal, action, resource);"#).unwrap();
    for rules in [only_a_hold, Rules::parse("").unwrap()] {
        assert_eq!(told(rules.judge(&CLAUDE, &Facts::of_kind(Kind::Read), 0)), "Deny");
    }
}

#[test]
fn a_rule_that_fails_denies() {
    for hold in ["", "@hold"] {
        let overflows = "when { 9223372036854775807 + 1 < 0 }";
        let rules =
            rules(&format!(r#"@id("broken") {hold} forbid (principal, action, resource) {overflows};"#));
        assert_eq!(told(rules.judge(&CLAUDE, &Facts::of_kind(Kind::Read), 0)), "Deny broken");
    }
}

#[test]
fn rules_see_the_agent_the_database_and_the_facts() {
    let rules = rules(
        r#"@id("narrow") forbid (principal == Agent::"claude", action, resource == Database::"shop")
           when { context.unbounded && context.tables.contains("t") && context.functions.contains("f") };"#,
    );
    let facts =
        Facts { tables: vec!["t".into()], functions: vec!["f".into()], ..Facts::of_kind(Kind::Delete) };
    let unbounded = Facts { unbounded: true, ..facts.clone() };
    assert_eq!(told(rules.judge(&CLAUDE, &unbounded, 0)), "Deny narrow");
    assert_eq!(told(rules.judge(&CLAUDE, &facts, 0)), "Allow all");
    for other in [Subject { agent: "Claude", ..CLAUDE }, Subject { database: "shop\" ", ..CLAUDE }] {
        assert_eq!(told(rules.judge(&other, &unbounded, 0)), "Allow all");
    }
}

#[test]
fn the_allowance_is_what_trying_every_count_would_find() {
    let facts = Facts::of_kind(Kind::Update);
    let tests = ["> 0", "> 7", ">= 7", "== 3", "!= 0", "< 5", "<= 0", "> -1", "< -1", "!= 9"];
    for (one, other) in tests.iter().flat_map(|one| tests.iter().map(move |other| (one, other))) {
        let rules = rules(&format!(
            r#"@id("limit") @hold forbid (principal, action, resource is Database)
               when {{ context.rows {one} }} unless {{ context.rows {other} && 4 > context.rows }};"#
        ));
        let stopped = (0..12).find(|&rows| rules.judge(&CLAUDE, &facts, rows).outcome != Outcome::Allow);
        assert_eq!(
            rules.allowance(&CLAUDE, &facts),
            stopped.and_then(|rows| rows.checked_sub(1)),
            "{one}, {other}"
        );
    }
}

#[test]
fn limits_give_each_count_past_which_a_call_fares_worse() {
    let limit = |id, hold, rows| {
        format!(
            r#"@id("{id}") {hold} forbid (principal, action, resource is Database) when {{ context.rows > {rows} }};"#
        )
    };
    let rules =
        rules(&[limit("ask", "@hold", 10), limit("ask-too", "@hold", 20), limit("never", "", 30)].concat());
    let limits = rules.limits(&CLAUDE, &[Facts::of_kind(Kind::Update)]);
    let limits: Vec<_> = limits.into_iter().map(|limit| (limit.allowance, told(limit.beyond))).collect();
    assert_eq!(limits, [(10, "Hold ask".into()), (30, "Deny never".into())]);
}

#[test]
fn a_tool_is_judged_by_its_name_its_arguments_and_its_money() {
    let rules = rules(
        r#"@id("money") @hold forbid (principal, action, resource == Tool::"pay/refund")
           when { context.currency == "USD" && context.amount > 5000 };
           @id("live") forbid (principal, action, resource is Tool)
           when { resource.server == "pay" && context.arguments.hasTag("live") && context.arguments.getTag("live") == "true" };
           @id("bulk") forbid (principal, action, resource is Tool)
           when { resource.name like "ref*" && context.numbers.hasTag("n") && context.numbers.getTag("n") > 9 };"#,
    );
    let call = |writes, amount, arguments| {
        let fields = json!({"server": "pay", "name": "refund", "writes": writes, "amount": amount, "currency": "USD",
                            "arguments": arguments});
        serde_json::from_value::<ToolCall>(fields).unwrap()
    };
    assert_eq!(told(rules.judge_tool("a", &call(true, 5000, json!({"n": 9, "live": false})))), "Allow all");
    assert_eq!(told(rules.judge_tool("a", &call(true, 5001, json!({})))), "Hold money");
    assert_eq!(
        told(rules.judge_tool("a", &call(true, 5001, json!({"n": 10, "live": true})))),
        "Deny bulk live"
    );
    assert_eq!(told(starter().judge_tool("a", &call(false, 0, json!({})))), "Allow tools");
    assert_eq!(told(starter().judge_tool("a", &call(true, 0, json!({})))), "Hold tools-that-write");
}

#[test]
fn a_fault_is_named_with_its_line_and_column() {
    let when =
        |test| format!("@id(\"a\") forbid (principal, action, resource is Database)\nwhen {{ {test} }};");
    for (text, wanted) in [
        (when("context.rows + 1 > 5"), "3:8: context.rows can only be compared with a number"),
        (when("context.rows > 2 * 5"), "3:8: context.rows can only be compared"),
        (when("[1].contains(context.rows)"), "3:21: context.rows can only be compared"),
        (when("{a: context}.a.rows > 5"), "3:12: name one of the context's fields"),
        (when("context.row > 5"), "3:8: attribute `row` in context"),
        (when("\"é\" == \"é\" &&"), "3:22: unexpected token `}`"),
        (when(r#"context.tables.containsAny(["a", "s.b"])"#), "3:41: rules see names without their schemas"),
        (when("context.rows > 5").replace(" is Database", ""), "3:8: a tool call has no context.rows"),
        (when("false"), "2:1: this rule can never apply"),
        (
            r#"@id("a") forbid (principal, action == Action::"drop", resource);"#.into(),
            "2:39: unrecognized action",
        ),
        ("permit (principal, action, resource);".into(), "2:1: this rule needs a name"),
        (ANYTHING.into(), "2:1: an earlier rule already has"),
        (ANYTHING.replace("all", "a b"), "2:1: an @id is"),
        (ANYTHING.replace("all\")", "a\") @hold"), "2:1: @hold goes on a forbid"),
        (ANYTHING.replace("all\")", "a\") @hold(\"no\")"), "2:1: @hold takes no value"),
        (ANYTHING.replace("all\")", "a\") @hodl"), "2:1: @hodl is unknown"),
        (ANYTHING.replace("all\")", "a\") @reason(\"\\u{1b}[2J\")"), "2:1: a @reason is one line"),
        (ANYTHING.replace("principal", "principal == ?principal"), "2:1: a rule cannot have a slot"),
    ] {
        let plain = format!("{ANYTHING}\n{text}");
        let found = faults(&plain);
        assert!(found.len() == 1 && found[0].starts_with(wanted), "{text}: {found:?}");
        assert_eq!(faults(&format!("\u{feff}{}", plain.replace('\n', "\r\n"))), found);
    }
}

#[test]
fn size_and_nesting_have_limits_that_spare_the_stack() {
    let worker = std::thread::Builder::new().stack_size(2 << 20).spawn(|| {
        for (before, after) in [("(", ")"), ("context.unbounded || ", ""), ("[", "].isEmpty()")] {
            let nested = |depth| {
                let test = format!("{}context.unbounded{}", before.repeat(depth), after.repeat(depth));
                format!(
                    r#"@id("deep") permit (principal, action, resource is Database) unless {{ {test} }};"#
                )
            };
            let deepest = (1..100).map_while(|depth| Rules::parse(&nested(depth)).ok()).last().unwrap();
            assert_eq!(
                told(deepest.judge(&CLAUDE, &Facts::of_kind(Kind::Read), 0)),
                "Allow deep",
                "{before}"
            );
            assert!(faults(&nested(5_000))[0].contains("depth"), "{before}");
        }
    });
    worker.unwrap().join().unwrap();
    assert!(faults(&" ".repeat(200_000))[0].contains("at most 128 KB"));
    assert!(faults(&ANYTHING.repeat(501))[0].contains("at most 500 rules"));
}
