//! A call in Cedar's terms. Whatever cannot be put in them gives `None`, and is denied.

use std::sync::LazyLock;

use cedar_policy::{
    Context, Entities, Entity, EntityId, EntityTypeName, EntityUid, Request, RestrictedExpression as Value,
};
use recant_shared::gate::{Facts, Kind, ToolCall};

use crate::Subject;
use crate::parse::VALIDATOR;

/// Parsed once, as a type's name goes through Cedar's whole parser.
struct Vocabulary {
    action: EntityTypeName,
    agent: EntityTypeName,
    arguments: EntityTypeName,
    database: EntityTypeName,
    numbers: EntityTypeName,
    tool: EntityTypeName,
    actions: Entities,
}

static VOCABULARY: LazyLock<Option<Vocabulary>> = LazyLock::new(|| {
    Some(Vocabulary {
        action: "Action".parse().ok()?,
        agent: "Agent".parse().ok()?,
        arguments: "Arguments".parse().ok()?,
        database: "Database".parse().ok()?,
        numbers: "Numbers".parse().ok()?,
        tool: "Tool".parse().ok()?,
        actions: VALIDATOR.as_ref()?.schema().action_entities().ok()?,
    })
});

pub fn statement(
    subject: &Subject<'_>,
    kind: Kind,
    facts: &Facts,
    rows: u64,
) -> Option<(Request, &'static Entities)> {
    let words = VOCABULARY.as_ref()?;
    let set = |names: &[String]| Value::new_set(names.iter().map(|name| text(name)));
    let context = fields([
        ("tables", set(&facts.tables)),
        ("written", set(&facts.written)),
        ("functions", set(&facts.functions)),
        ("unbounded", Value::new_bool(facts.unbounded)),
        ("rows", count(rows)),
    ]);
    let request =
        words.request(subject.agent, kind.name(), uid(&words.database, subject.database), context)?;
    Some((request, &words.actions))
}

/// Without `has_arguments`, a rule fails as soon as it looks at them.
pub fn tool(agent: &str, call: &ToolCall, has_arguments: bool) -> Option<(Request, Entities)> {
    let words = VOCABULARY.as_ref()?;
    let tool = uid(&words.tool, &format!("{}/{}", call.server, call.name));
    let (arguments, numbers) = (uid(&words.arguments, ""), uid(&words.numbers, ""));
    let about = fields([
        ("server", text(&call.server)),
        ("name", text(&call.name)),
        ("writes", Value::new_bool(call.writes)),
        ("read_back", Value::new_bool(call.read_back)),
    ]);
    let as_text = (call.arguments.iter())
        .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| text(&value.to_string()), text)));
    let whole = call
        .arguments
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), Value::new_long(value.as_i64()?))));
    let entities = [
        Entity::new_with_tags(tool.clone(), about, [], []).ok()?,
        Entity::new_with_tags(arguments.clone(), [], [], as_text).ok()?,
        Entity::new_with_tags(numbers.clone(), [], [], whole).ok()?,
    ];
    let tagged = |entity| if has_arguments { Value::new_entity_uid(entity) } else { Value::new_long(0) };
    let context = fields([
        ("arguments", tagged(arguments)),
        ("numbers", tagged(numbers)),
        ("amount", count(call.amount)),
        ("currency", text(&call.currency)),
    ]);
    Some((words.request(agent, "call", tool, context)?, Entities::from_entities(entities, None).ok()?))
}

impl Vocabulary {
    fn request(
        &self,
        agent: &str,
        action: &str,
        resource: EntityUid,
        context: impl IntoIterator<Item = (String, Value)>,
    ) -> Option<Request> {
        let context = Context::from_pairs(context).ok()?;
        Request::new(uid(&self.agent, agent), uid(&self.action, action), resource, context, None).ok()
    }
}

fn uid(kind: &EntityTypeName, id: &str) -> EntityUid {
    EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
}

fn fields<const N: usize>(fields: [(&str, Value); N]) -> [(String, Value); N] {
    fields.map(|(name, value)| (name.to_owned(), value))
}

fn text(text: &str) -> Value {
    Value::new_string(text.to_owned())
}

fn count(count: u64) -> Value {
    Value::new_long(i64::try_from(count).unwrap_or(i64::MAX))
}
