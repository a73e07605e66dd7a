//! The definition that a tool is held to, and what people have said of it.

use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{Digest, PinId};
use crate::problem::{Code, Problem};

/// What a server offers. Only tools are held to a definition. The rest have a pin once they are flagged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    Tool,
    Prompt,
    Resource,
    Instructions,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pin {
    pub id: PinId,
    pub server: String,
    pub kind: Offer,
    pub name: String,
    /// The first definition, or the last that a person accepted.
    pub pinned: Definition,
    /// The newest other one. It is kept when the server goes back to the pinned one.
    pub changed: Option<Definition>,
    /// The one that the server offered last.
    pub offers: Digest,
    /// Whether it was offered in strict mode then.
    pub is_strict: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Definition {
    pub digest: Digest,
    /// JSON with sorted keys, one member to a line.
    pub text: String,
    #[schema(value_type = String)]
    pub seen_at: Timestamp,
    pub flags: Vec<Flag>,
    /// The server's own `readOnlyHint`, which decides nothing.
    pub hints_read_only: bool,
    pub accepted_by: Option<String>,
    pub overruled_by: Option<String>,
    /// Until someone says so, the tool counts as one that writes.
    pub read_only_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Flag {
    /// A sentence.
    pub reason: String,
    /// A JSON pointer to the string, and the bytes within it.
    pub path: String,
    #[schema(value_type = Object)]
    pub span: Range<usize>,
    pub excerpt: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hiding {
    Changed,
    Flagged,
    /// Strict mode holds a first definition too.
    Unreviewed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    Accept,
    /// The flags are false alarms.
    Overrule,
    ReadOnly,
    Writes,
    /// The next definition is a first one again.
    Forget,
}

/// What the log says of a pin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinChange {
    pub server: String,
    pub offer: Offer,
    pub name: String,
    pub definition: Digest,
    pub step: PinStep,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinStep {
    Pinned,
    Hidden(Hiding),
    Reviewed { review: Review, by: String },
}

impl Definition {
    pub fn new(text: String, flags: Vec<Flag>, hints_read_only: bool, seen_at: Timestamp) -> Self {
        let (digest, [accepted_by, overruled_by, read_only_by]) =
            (Digest::of(text.as_bytes()), [None, None, None]);
        Self { digest, text, seen_at, flags, hints_read_only, accepted_by, overruled_by, read_only_by }
    }
}

impl Pin {
    pub fn id_of(server: &str, kind: Offer, name: &str) -> PinId {
        let Digest([a, b, c, d, e, f, g, h, ..]) = Digest::of(format!("{server}\0{kind}\0{name}").as_bytes());
        PinId([a, b, c, d, e, f, g, h])
    }

    pub fn first(server: &str, kind: Offer, name: &str, pinned: Definition, is_strict: bool) -> Self {
        let (id, server, name) = (Self::id_of(server, kind, name), server.to_owned(), name.to_owned());
        Self { id, server, kind, name, offers: pinned.digest, pinned, changed: None, is_strict }
    }

    /// What people said of a definition stays, and its flags are those of today's scanner.
    pub fn see(&mut self, offered: Definition, is_strict: bool) {
        (self.offers, self.is_strict) = (offered.digest, is_strict);
        match (self.kind, self.definition_mut(offered.digest)) {
            (_, Some(known)) => known.flags = offered.flags,
            (Offer::Tool, None) => self.changed = Some(offered),
            (_, None) => self.pinned = offered,
        }
    }

    pub fn definition(&self, digest: Digest) -> Option<&Definition> {
        self.changed.iter().chain([&self.pinned]).find(|known| known.digest == digest)
    }

    fn definition_mut(&mut self, digest: Digest) -> Option<&mut Definition> {
        self.changed.iter_mut().chain([&mut self.pinned]).find(|known| known.digest == digest)
    }

    pub fn offered(&self) -> &Definition {
        self.definition(self.offers).unwrap_or(&self.pinned)
    }

    /// Why the definition that is offered now is hidden. Empty if it is not.
    pub fn hidden(&self) -> Vec<Hiding> {
        self.hides(self.offers, self.is_strict)
    }

    pub fn hides(&self, digest: Digest, is_strict: bool) -> Vec<Hiding> {
        let is_pinned = digest == self.pinned.digest;
        let is_flagged = |known: &Definition| !known.flags.is_empty() && known.overruled_by.is_none();
        let is_held = is_strict && self.kind == Offer::Tool && self.pinned.accepted_by.is_none();
        let reasons = [
            (Hiding::Changed, !is_pinned),
            (Hiding::Flagged, self.definition(digest).is_some_and(is_flagged)),
            (Hiding::Unreviewed, is_pinned && is_held),
        ];
        reasons.into_iter().filter_map(|(reason, applies)| applies.then_some(reason)).collect()
    }

    /// It counts only for the definition that the person saw.
    pub fn review(&mut self, digest: Digest, review: Review, by: &str) -> Result<(), Problem> {
        let stale = || {
            Problem::new(Code::Conflict, "The server has offered another definition since you looked.")
                .hint("Look again: recant mcp tools")
        };
        let (definition, by) = (self.definition_mut(digest).ok_or_else(stale)?, Some(by.to_owned()));
        match review {
            Review::Accept => definition.accepted_by = by,
            Review::Overrule => definition.overruled_by = by,
            Review::ReadOnly => definition.read_only_by = by,
            Review::Writes => definition.read_only_by = None,
            Review::Forget => {}
        }
        if let Some(accepted) = self.changed.take_if(|changed| changed.accepted_by.is_some()) {
            let before = std::mem::replace(&mut self.pinned, accepted);
            self.changed =
                (before.digest == self.offers).then_some(Definition { accepted_by: None, ..before });
        }
        Ok(())
    }

    pub fn change(&self, definition: Digest, step: PinStep) -> PinChange {
        PinChange { server: self.server.clone(), offer: self.kind, name: self.name.clone(), definition, step }
    }

    /// `github/search`, `github/prompt:triage`. It is the server's text: escape it before showing it.
    pub fn label(&self) -> String {
        match self.kind {
            Offer::Tool => format!("{}/{}", self.server, self.name),
            kind => format!("{}/{kind}:{}", self.server, self.name),
        }
    }
}

impl PinChange {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        let by = if let PinStep::Reviewed { by, .. } = &mut self.step { Some(by) } else { None };
        [&mut self.server, &mut self.name].into_iter().chain(by).collect()
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Hiding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definition(text: &str, is_flagged: bool) -> Definition {
        let flag = Flag { reason: "Bad.".into(), path: String::new(), span: 0..1, excerpt: text.into() };
        Definition::new(text.into(), Vec::from_iter(is_flagged.then_some(flag)), true, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn what_a_person_says_holds_for_that_definition_alone() {
        let [first, second, third] = [definition("a", false), definition("b", true), definition("c", true)];
        let mut pin = Pin::first("s", Offer::Tool, "t", first.clone(), false);
        pin.review(first.digest, Review::ReadOnly, "ana").unwrap();
        pin.see(second.clone(), false);
        assert_eq!(pin.hidden(), [Hiding::Changed, Hiding::Flagged]);
        pin.review(second.digest, Review::Overrule, "ana").unwrap();
        assert_eq!(pin.hidden(), [Hiding::Changed]);

        pin.see(third.clone(), false);
        assert_eq!(pin.review(second.digest, Review::Accept, "ana").unwrap_err().code, Code::Conflict);
        pin.review(third.digest, Review::Accept, "ana").unwrap();
        assert_eq!((pin.hidden(), &pin.pinned.read_only_by), (vec![Hiding::Flagged], &None));
        assert_eq!(pin.hides(first.digest, false), [Hiding::Changed]);
    }

    #[test]
    fn going_back_shows_the_tool_and_keeps_the_other_definition() {
        let mut pin = Pin::first("s", Offer::Tool, "t", definition("a", false), false);
        pin.see(definition("b", false), false);
        pin.see(definition("a", false), false);
        assert!(pin.hidden().is_empty() && pin.changed.is_some());
        assert_eq!(pin.hides(pin.offers, true), [Hiding::Unreviewed]);
    }
}
