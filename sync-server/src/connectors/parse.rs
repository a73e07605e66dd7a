//! Reads a connector's file, and finds what is wrong in it before any call does.

use std::ops::Range;

use recant_shared::gate::{Currency, Diagnostic};
use reqwest::Method;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use toml::Spanned;

use super::definition::{Definition, Encoding, Money, Operation, Probe};
use super::parameter::{Kind, Place};
use super::template::{ANSWER, Template};
use super::{IDEMPOTENCY_KEY, expect};
use crate::vault::secret_name;

pub const MOST_BYTES: usize = 128 << 10;
const FORMAT: u32 = 1;
const LONGEST_TIMEOUT_SECONDS: u64 = 120;
/// Joined by an underscore, the two make a tool's name, which many clients cut at 64.
pub const CONNECTOR_NAME_BYTES: usize = 23;
const NAME_BYTES: usize = 40;

struct Fault(Range<usize>, String);

/// `text` has been through `plain_lines`.
pub fn parse(text: &str) -> Result<Definition, Diagnostic> {
    read(text).map_err(|Fault(span, message)| Diagnostic::at(text, span.start, message))
}

fn read(text: &str) -> Result<Definition, Fault> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Spanned<u32>,
    }
    ensure(text.len() <= MOST_BYTES, 0..0, format!("a connector's file holds at most {MOST_BYTES} bytes"))?;
    let Versioned { format } = toml::from_str(text)?;
    ensure(*format.get_ref() == FORMAT, format.span(), format!("this Recant reads only format {FORMAT}"))?;
    let mut definition: Definition = toml::from_str(text)?;
    definition.name.get_mut().make_ascii_lowercase();
    named(&definition.name, b'-', CONNECTOR_NAME_BYTES)?;
    if let Some(seconds) = &definition.timeout_seconds {
        let fits = (1..=LONGEST_TIMEOUT_SECONDS).contains(seconds.get_ref());
        ensure(fits, seconds.span(), format!("the timeout is 1 to {LONGEST_TIMEOUT_SECONDS} seconds"))?;
    }
    for value in definition.headers.values() {
        ensure(HeaderValue::from_str(value.get_ref()).is_ok(), value.span(), "a header cannot hold this")?;
    }
    if let Some(credential) = &mut definition.credential {
        let (span, credential) = (credential.span(), credential.get_mut());
        credential.secret = secret_name(&credential.secret)
            .map_err(|_| Fault(span.clone(), "`secret` is the name of a secret in the vault".to_owned()))?;
        let is_one_way = if credential.header.is_some() {
            credential.user.is_none()
        } else {
            credential.prefix.is_empty()
        };
        ensure(is_one_way, span, "give `user`, or `header` and perhaps `prefix`, or none of them")?;
    }
    ensure(!definition.operations.is_empty(), 0..0, "a connector needs an operation")?;
    for (name, operation) in &mut definition.operations {
        named(name, b'_', NAME_BYTES)?;
        place_parameters(operation, definition.body)?;
        check(operation)?;
    }
    for (name, operation) in &definition.operations {
        let is_taken = definition.takes_key(operation) && operation.parameters.contains_key(IDEMPOTENCY_KEY);
        ensure(!is_taken, name.span(), format!("Recant adds the parameter {IDEMPOTENCY_KEY} itself"))?;
    }
    Ok(definition)
}

fn place_parameters(operation: &mut Operation, body: Encoding) -> Result<(), Fault> {
    let usual = operation.usual_place();
    let mut sent: Vec<String> = operation.fixed.keys().cloned().collect();
    for (name, parameter) in &mut operation.parameters {
        let is_in_path = operation.path.get_ref().holes().any(|hole| hole == name.get_ref());
        if parameter.place == Place::Usual {
            parameter.place = if is_in_path { Place::Path } else { usual };
        }
        parameter.required |= is_in_path;
        let is_word =
            name.get_ref().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let fits = match (parameter.kind, parameter.place) {
            (Kind::Json, place) => place == Place::Body && body == Encoding::Json && !is_in_path,
            (Kind::List, _) => !is_in_path,
            _ => true,
        };
        let sent_as = parameter.sent_as.as_ref().unwrap_or(name.get_ref());
        let is_within = |a: &str, b: &str| format!("{a}.").starts_with(&format!("{b}."));
        let overlaps = sent.iter().any(|other| is_within(other, sent_as) || is_within(sent_as, other));
        for (holds, fault) in [
            (is_word, "a parameter's name has letters, digits, _ and -; any other goes in `as`"),
            (is_in_path || parameter.place != Place::Path, "the path does not name this parameter"),
            (parameter.place != Place::Body || operation.method != Method::GET, "a GET has no body"),
            (fits, "json goes only in a JSON body, and a list cannot go in the path"),
            (parameter.is_coherent(), "one_of, pattern, minimum or maximum does not suit this type"),
            (!overlaps, "another parameter, or one under `fixed`, is sent under this name"),
        ] {
            ensure(holds, name.span(), fault)?;
        }
        sent.push(sent_as.clone());
    }
    Ok(())
}

fn check(operation: &Operation) -> Result<(), Fault> {
    path(operation.path.get_ref(), operation.path.span())?;
    holes(operation, operation.path.get_ref(), false, operation.path.span())?;
    let may_read = matches!(operation.method, Method::GET | Method::POST);
    ensure(
        operation.writes || may_read,
        operation.path.span(),
        "PUT, PATCH and DELETE need `writes = true`",
    )?;
    if let Some(money) = &operation.money {
        ensure(operation.writes, money.span(), "what moves money needs `writes = true`")?;
        let Money { amount, currency } = money.get_ref();
        let is = |name: &str, kinds: &[Kind]| {
            operation.parameters.get(name).is_some_and(|found| found.required && kinds.contains(&found.kind))
        };
        let fault = "`amount` names a required parameter: an integer of minor units, or a string like 12.50";
        ensure(is(amount, &[Kind::Integer, Kind::String]), money.span(), fault)?;
        let fault = "`currency` names a required string parameter, or is a code such as USD";
        ensure(is(currency, &[Kind::String]) || Currency::new(currency).is_some(), money.span(), fault)?;
    }
    for (probe, has_answer) in [(&operation.check_first, false), (&operation.read_back, true)] {
        let Some(probe) = probe else { continue };
        let (span, Probe { path: probed, query, expect, gone }) = (probe.span(), probe.get_ref());
        ensure(expect.is_empty() == *gone, span.clone(), "give either `expect` or `gone = true`")?;
        path(probed, span.clone())?;
        let expected = expect::templates(expect).map_err(|fault| Fault(span.clone(), fault.to_owned()))?;
        for template in query.values().chain([probed]).chain(&expected) {
            holes(operation, template, has_answer, span.clone())?;
        }
    }
    Ok(())
}

fn path(template: &Template, span: Range<usize>) -> Result<(), Fault> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~:@!$&'()*+,;={}".contains(&byte);
    let climbs = template.text.split('/').any(|segment| matches!(segment, "." | ".."));
    let holds = template.text.starts_with('/') && template.text.bytes().all(is_plain) && !climbs;
    ensure(holds, span, "a path starts with /, and has no query, space, % or ..")
}

fn holes(
    operation: &Operation,
    template: &Template,
    has_answer: bool,
    span: Range<usize>,
) -> Result<(), Fault> {
    let is_known =
        |hole: &&str| operation.parameters.contains_key(*hole) || (has_answer && hole.starts_with(ANSWER));
    let unknown = template.holes().find(|hole| !is_known(hole));
    unknown.map_or(Ok(()), |hole| Err(Fault(span, format!("{{{hole}}} is not one of the parameters"))))
}

fn named(name: &Spanned<String>, joiner: u8, most: usize) -> Result<(), Fault> {
    let fault = format!("this name needs 1 to {most} small letters, digits and {}", char::from(joiner));
    ensure(is_name(name.get_ref(), joiner, most), name.span(), fault)
}

pub fn is_name(text: &str, joiner: u8, most: usize) -> bool {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == joiner);
    is_plain && text.starts_with(char::is_alphanumeric) && text.len() <= most
}

fn ensure(holds: bool, span: Range<usize>, fault: impl Into<String>) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault(span, fault.into())) }
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self(error.span().unwrap_or_default(), error.message().to_owned())
    }
}
