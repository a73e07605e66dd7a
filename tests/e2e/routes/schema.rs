//! Finds a body's fields in its OpenAPI schema, those that a sound request leaves out included.

use serde_json::Value;

pub struct Field {
    pub pointer: String,
    /// The JSON types that it takes. One that takes anything is no field here.
    pub types: Vec<String>,
    pub is_enum: bool,
    /// An object that takes only the fields that it names.
    pub is_closed: bool,
}

/// `sound` picks among the shapes that a part may have, and only its objects and arrays are entered.
pub fn fields(description: &Value, schema: &Value, sound: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    visit(description, schema, Some(sound), "", &mut fields);
    fields
}

/// `sound`, with the field at `pointer` set.
pub fn with(sound: &Value, pointer: &str, value: Value) -> String {
    let mut body = sound.clone();
    match (body.pointer_mut(pointer), pointer.rsplit_once('/')) {
        (Some(part), _) => *part = value,
        (None, parent) => body.pointer_mut(parent.unwrap().0).unwrap()[parent.unwrap().1] = value,
    }
    body.to_string()
}

fn shapes<'a>(description: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    match (schema["$ref"].as_str(), schema["oneOf"].as_array()) {
        (Some(reference), _) => shapes(description, description.pointer(&reference[1..]).unwrap()),
        (_, Some(choices)) => choices.iter().flat_map(|choice| shapes(description, choice)).collect(),
        _ => vec![schema],
    }
}

fn visit(description: &Value, schema: &Value, sound: Option<&Value>, pointer: &str, fields: &mut Vec<Field>) {
    let mut shapes = shapes(description, schema);
    shapes.retain(|shape| shape["type"] != "null");
    let listed = |types: &Value| types.as_array().cloned().unwrap_or_else(|| vec![types.clone()]);
    let types =
        shapes.iter().flat_map(|shape| listed(&shape["type"])).map(|kind| Some(kind.as_str()?.to_owned()));
    let Some(types) = types.collect() else { return };
    let fits = |shape: &&&Value| {
        shape["properties"]["kind"]["enum"]
            .get(0)
            .is_none_or(|kind| Some(kind) == sound.map(|sound| &sound["kind"]))
    };
    let shape = shapes.iter().find(fits).unwrap_or(&shapes[0]);
    let (is_enum, is_closed) =
        (shapes.iter().all(|shape| shape["enum"].is_array()), shape["additionalProperties"] == false);
    fields.push(Field { pointer: pointer.to_owned(), types, is_enum, is_closed });
    match sound {
        Some(Value::Object(given)) => {
            for (name, part) in shape["properties"].as_object().into_iter().flatten() {
                visit(description, part, given.get(name), &format!("{pointer}/{name}"), fields);
            }
        }
        Some(Value::Array(items)) if !items.is_empty() => {
            visit(description, &shape["items"], items.first(), &format!("{pointer}/0"), fields)
        }
        _ => {}
    }
}
