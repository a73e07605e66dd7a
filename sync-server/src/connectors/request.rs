//! From an agent's arguments to what the rules see, and to the request that is sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use recant_shared::gate::{Currency, ToolCall};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use serde_json::{Map, Value, json};
use url::{Url, form_urlencoded};

use super::IDEMPOTENCY_KEY;
use super::definition::{Credential, Definition, Encoding, Money, Operation, Probe};
use super::parameter::Place;
use super::template::{Known, Template, plain};
use crate::error::{Error, Result, invalid};
use crate::http::quoted;

const KEY_BYTES: std::ops::RangeInclusive<usize> = 8..=128;

impl Definition {
    pub fn takes_key(&self, operation: &Operation) -> bool {
        self.idempotency_header.is_some() && operation.writes
    }

    /// The arguments that `operation` takes, as JSON Schema.
    pub fn schema(&self, operation: &Operation) -> Value {
        let parameters = operation.parameters.iter().map(|(name, parameter)| (name.get_ref(), parameter));
        let mut properties: Value = parameters.clone().map(|(name, one)| (name, one.schema())).collect();
        if self.takes_key(operation) {
            let description =
                "Calls that have the same key take effect once. Recant picks one if it is left out.";
            properties[IDEMPOTENCY_KEY] = json!({"type": "string", "description": description});
        }
        let required: Vec<_> = parameters.filter(|(_, one)| one.required).map(|(name, _)| name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    /// Checks the arguments, and gives each its type.
    pub fn admit(&self, name: &str, operation: &Operation, given: Map<String, Value>) -> Result<ToolCall> {
        let mut arguments = Map::new();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let accepted = match operation.parameters.get(name.as_str()) {
                Some(parameter) => parameter.accept(value),
                None if name == IDEMPOTENCY_KEY && self.takes_key(operation) => key(value),
                None => {
                    let known: Vec<_> =
                        operation.parameters.keys().map(|name| name.get_ref().as_str()).collect();
                    return Err(invalid(format!("There is no parameter {}.", quoted(&name)))
                        .hint(format!("The parameters are: {}", known.join(", "))));
                }
            };
            let value = accepted.map_err(|must| invalid(format!("The argument {name} has to {must}.")))?;
            arguments.insert(name, value);
        }
        let missing = (operation.parameters.iter())
            .find(|(name, parameter)| parameter.required && !arguments.contains_key(name.get_ref()));
        if let Some((name, _)) = missing {
            return Err(invalid(format!("The argument {name} is missing.")));
        }
        let money = operation.money.as_ref().map(|money| money.get_ref().of(&arguments)).transpose()?;
        let (amount, currency) =
            money.map_or((0, String::new()), |(amount, code)| (amount, code.to_string()));
        let server = self.name.get_ref().clone();
        let (writes, read_back) = (operation.writes, operation.read_back.is_some());
        Ok(ToolCall { server, name: name.to_owned(), writes, read_back, arguments, amount, currency })
    }

    /// Those of every request. `secret` is the value of the credential.
    pub fn headers(&self, secret: Option<&str>) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.insert(header_name(&name.0)?, value.get_ref().parse().map_err(Error::internal)?);
        }
        if let Some((credential, secret)) = self.credential.as_ref().zip(secret) {
            let (name, text) = match credential.get_ref() {
                Credential { header: Some(name), prefix, .. } => (name.clone(), format!("{prefix}{secret}")),
                Credential { user: Some(user), .. } => {
                    (AUTHORIZATION, format!("Basic {}", STANDARD.encode(format!("{user}:{secret}"))))
                }
                _ => (AUTHORIZATION, format!("Bearer {secret}")),
            };
            let mut value = HeaderValue::try_from(text).map_err(|_| {
                invalid("The connector's secret has a line break, so it cannot go in a header.".to_owned())
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Without the headers of every request.
    pub fn request(&self, operation: &Operation, arguments: &Map<String, Value>) -> Result<Request> {
        let mut url = self.url(operation.path.get_ref(), Known { arguments, answer: &Value::Null }).map_err(
            |hole| {
                invalid(format!(
                    "The argument {hole} is one step of a path: it cannot be empty or dots, or hold a slash."
                ))
            },
        )?;
        let bound_for = |place: Place| {
            let given = operation.parameters.iter().filter(move |(_, parameter)| parameter.place == place);
            let given = given.filter_map(|(name, parameter)| {
                Some((parameter.sent_as.as_ref().unwrap_or(name.get_ref()), arguments.get(name.get_ref())?))
            });
            given.chain(operation.fixed.iter().filter(move |_| operation.usual_place() == place))
        };
        url.set_query(Some(&*form(bound_for(Place::Query))).filter(|query| !query.is_empty()));
        let mut request = Request::new(operation.method.clone(), url);
        if operation.usual_place() == Place::Body || bound_for(Place::Body).next().is_some() {
            let (kind, body) = match self.body {
                Encoding::Form => ("application/x-www-form-urlencoded", form(bound_for(Place::Body))),
                Encoding::Json => {
                    ("application/json; charset=utf-8", nested(bound_for(Place::Body)).to_string())
                }
            };
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
            *request.body_mut() = Some(body.into());
        }
        Ok(request)
    }

    /// Fails with the name of a hole that could not be filled.
    pub fn probe(&self, probe: &Probe, known: Known) -> Result<Request, String> {
        let mut url = self.url(&probe.path, known)?;
        for (name, value) in &probe.query {
            url.query_pairs_mut().append_pair(name, &value.fill(known)?);
        }
        Ok(Request::new(Method::GET, url))
    }

    fn url(&self, path: &Template, known: Known) -> Result<Url, String> {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{}", self.base_url.path().trim_end_matches('/'), path.fill_path(known)?));
        Ok(url)
    }
}

impl Operation {
    pub fn usual_place(&self) -> Place {
        if matches!(self.method, Method::GET | Method::DELETE) { Place::Query } else { Place::Body }
    }
}

impl Money {
    /// Zero is refused, since some APIs read it as "all of it".
    fn of(&self, arguments: &Map<String, Value>) -> Result<(u64, Currency)> {
        let code = arguments.get(&self.currency).and_then(Value::as_str).unwrap_or(&self.currency);
        let currency = Currency::new(&code.to_ascii_uppercase()).ok_or_else(|| {
            invalid(format!("The argument {} has to be a currency's three letters.", self.currency))
        })?;
        let amount = arguments.get(&self.amount).and_then(|amount| match amount {
            Value::String(decimal) => currency.minor_units(decimal),
            minor_units => minor_units.as_u64(),
        });
        let fault = || invalid(format!("The argument {} has to be an exact amount above zero.", self.amount));
        Ok((amount.filter(|amount| *amount > 0).ok_or_else(fault)?, currency))
    }
}

pub fn header_name(name: &str) -> Result<HeaderName> {
    name.parse().map_err(Error::internal)
}

fn key(value: Value) -> Result<Value, String> {
    let fits = |key: &str| KEY_BYTES.contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    if value.as_str().is_some_and(fits) {
        return Ok(value);
    }
    Err(format!("be {} to {} visible ASCII characters", KEY_BYTES.start(), KEY_BYTES.end()))
}

/// A list repeats its name.
fn form<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, value) in fields {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        form.extend_pairs(items.iter().map(|item| (name, plain(item))));
    }
    form.finish()
}

/// No name is the start of another, so each step meets an object or nothing.
fn nested<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Value {
    let mut body = json!({});
    for (name, value) in fields {
        let place = name.split('.').try_fold(&mut body, |object, step| {
            Some(object.as_object_mut()?.entry(step).or_insert_with(|| json!({})))
        });
        if let Some(place) = place {
            place.clone_from(value);
        }
    }
    body
}
