//! From text to rules, or to what is wrong with the text and where.

use std::collections::HashSet;
use std::sync::LazyLock;

use cedar_policy::{
    Effect, Policy, PolicyId, PolicySet, Schema, ValidationMode, ValidationWarning, Validator,
};
use cedar_policy_core::ast::{self, Expr, ExprKind, Var};
use cedar_policy_core::parser::Loc;
use recant_shared::gate::{Diagnostic, MAX_RULES_BYTES};
use recant_shared::text::{Shown, plain_lines};

use crate::{Outline, Rules, SCHEMA, names, thresholds};

const MAX_RULES: usize = 500;
/// Each `&&` and `||` is a level too.
const MAX_DEPTH: usize = 32;
const MAX_ID_BYTES: usize = 64;
const MAX_REASON_BYTES: usize = 500;
const MAX_DIAGNOSTICS: usize = 20;
const MESSAGE_COLUMNS: usize = 300;

/// Absent only if the schema is broken, and then no rules are valid.
pub static VALIDATOR: LazyLock<Option<Validator>> =
    LazyLock::new(|| Schema::from_cedarschema_str(SCHEMA).ok().map(|(schema, _)| Validator::new(schema)));

/// Something wrong at a byte of the text.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    pub fn new(place: Option<&Loc>, message: impl Into<String>) -> Self {
        Self { at: place.map_or(0, |place| place.span.offset()), message: message.into() }
    }

    fn from_cedar(error: &dyn miette::Diagnostic) -> Self {
        let label = error.labels().and_then(|mut labels| labels.next());
        let text = error.to_string();
        let unprefixed = text.strip_prefix("for policy `").and_then(|rest| rest.split_once("`, "));
        let details = (label.as_ref().and_then(|label| label.label()).map(str::to_owned).into_iter())
            .chain(error.help().map(|help| help.to_string()));
        let start = unprefixed.map_or(text.as_str(), |(_, rest)| rest).to_owned();
        let message = details.fold(start, |message, detail| format!("{message}; {detail}"));
        Self { at: label.map_or(0, |label| label.offset()), message }
    }

    /// Cedar would suggest one of a tool call's fields, to someone who was not thinking of tools.
    fn about_tools(self) -> Self {
        let is_lacking = |field: &&str| {
            self.message.starts_with(&format!("attribute `{field}` in context for Action::\"call\""))
        };
        match ["tables", "written", "functions", "unbounded", "rows"].into_iter().find(is_lacking) {
            Some(field) => Self {
                message: format!("a tool call has no context.{field}; write `resource is Database`"),
                ..self
            },
            None => self,
        }
    }

    fn located(self, text: &str) -> Diagnostic {
        let message = &self.message[..self.message.floor_char_boundary(4 * MESSAGE_COLUMNS)];
        Diagnostic::at(text, self.at, Shown::line(message).fit(MESSAGE_COLUMNS).into())
    }
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, Vec<Diagnostic>> {
        let text = plain_lines(text);
        match Self::read(&text) {
            Ok(rules) => Ok(Self { text, ..rules }),
            Err(mut faults) => {
                faults.sort();
                // The validator repeats itself for each action that a rule covers.
                faults.dedup_by_key(|fault| fault.at);
                Err(faults.into_iter().take(MAX_DIAGNOSTICS).map(|fault| fault.located(&text)).collect())
            }
        }
    }

    fn read(text: &str) -> Result<Self, Vec<Fault>> {
        let whole = |message: String| vec![Fault::new(None, message)];
        if text.len() > MAX_RULES_BYTES {
            return Err(whole(format!("rules hold at most {} KB of text", MAX_RULES_BYTES >> 10)));
        }
        let parsed = PolicySet::from_str_with_depth_limit(text, MAX_DEPTH)
            .map_err(|errors| errors.iter().map(|error| Fault::from_cedar(error)).collect::<Vec<_>>())?;
        if parsed.num_of_policies() > MAX_RULES {
            return Err(whole(format!("there can be at most {MAX_RULES} rules")));
        }
        let validator = VALIDATOR.as_ref().ok_or_else(|| whole("the server's schema is broken".into()))?;
        let mut faults = validate(validator, &parsed);
        faults.extend(parsed.templates().map(|template| {
            let place = AsRef::<ast::Template>::as_ref(template).loc();
            Fault::new(place, "a rule cannot have a slot such as ?principal")
        }));

        let mut policies: Vec<_> = parsed.policies().collect();
        policies.sort_by_key(|policy| tree(policy).loc().map(|place| place.span.offset()));
        let (mut rules, mut ids) = (Self::default(), HashSet::new());
        for policy in policies {
            match thresholds::of(tree(policy)) {
                Ok(found) => rules.thresholds.extend(found),
                Err(fault) => faults.push(fault),
            }
            faults.extend(names::qualified(tree(policy)));
            let added = rules.add(policy, &mut ids);
            faults.extend(added.err().map(|message| Fault::new(tree(policy).loc(), message)));
        }
        if faults.is_empty() { Ok(rules) } else { Err(faults) }
    }

    fn add<'a>(&mut self, policy: &'a Policy, ids: &mut HashSet<&'a str>) -> Result<(), String> {
        if let Some((name, _)) =
            policy.annotations().find(|(name, _)| !["id", "hold", "reason"].contains(name))
        {
            return Err(format!("@{name} is unknown; a rule takes @id, @hold and @reason"));
        }
        let id = policy.annotation("id").ok_or("this rule needs a name: put @id(\"a-name\") before it")?;
        let is_plain = id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        if !is_plain || !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Err(format!(
                "an @id is 1 to {MAX_ID_BYTES} ASCII letters, digits, dashes, dots or underscores"
            ));
        }
        if !ids.insert(id) {
            return Err(format!("an earlier rule already has the @id \"{id}\""));
        }
        if let Some(reason) = policy.annotation("reason") {
            if !(1..=MAX_REASON_BYTES).contains(&reason.len()) || Shown::line(reason).as_str() != reason {
                return Err(format!(
                    "a @reason is one line of visible text, of up to {MAX_REASON_BYTES} bytes"
                ));
            }
            self.reasons.insert(id.to_owned(), reason.to_owned());
        }
        let span = tree(policy).loc().map_or(0..0, |place| place.start()..place.end());
        self.outline.push(Outline { id: id.to_owned(), is_permit: policy.effect() == Effect::Permit, span });
        self.reads_arguments |=
            parts(tree(policy)).any(|part| matches!(field_of_context(part), Some("arguments" | "numbers")));
        let set = match (policy.annotation("hold"), policy.effect()) {
            (None, _) => &mut self.firm,
            (Some(""), Effect::Forbid) => &mut self.holds,
            (Some(""), Effect::Permit) => {
                return Err("@hold goes on a forbid, which an approval then lifts".into());
            }
            (Some(_), _) => return Err("@hold takes no value; put the text in @reason".into()),
        };
        set.add(policy.new_id(PolicyId::new(id))).map_err(|error| error.to_string())
    }
}

/// A rule that can never apply is refused too, since its author believes that it guards something.
fn validate(validator: &Validator, policies: &PolicySet) -> Vec<Fault> {
    let result = validator.validate(policies, ValidationMode::Strict);
    let mut faults: Vec<_> =
        result.validation_errors().map(|error| Fault::from_cedar(error).about_tools()).collect();
    if faults.is_empty() {
        let message = "this rule can never apply; check its action, its resource and its conditions";
        let impossible = result
            .validation_warnings()
            .filter(|warning| matches!(warning, ValidationWarning::ImpossiblePolicy(_)));
        faults.extend(
            impossible.map(|warning| Fault { message: message.into(), ..Fault::from_cedar(warning) }),
        );
    }
    faults
}

/// Only Cedar's own tree knows where in the text each part stands.
fn tree(policy: &Policy) -> &ast::Policy {
    policy.as_ref()
}

/// Every expression in a rule's conditions.
pub fn parts(policy: &ast::Policy) -> impl Iterator<Item = &Expr> {
    policy.non_scope_constraints().into_iter().flat_map(Expr::subexpressions)
}

pub fn is_context(part: &Expr) -> bool {
    matches!(part.expr_kind(), ExprKind::Var(Var::Context))
}

pub fn field_of_context(part: &Expr) -> Option<&str> {
    match part.expr_kind() {
        ExprKind::GetAttr { expr, attr } if is_context(expr) => Some(attr),
        _ => None,
    }
}
