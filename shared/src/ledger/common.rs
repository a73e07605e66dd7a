//! A quicker way to read the two kinds of event that most of a log consists of.
//!
//! Serde copies a tagged value whole before it looks at the tag. Here the tag is known to come first.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Event;
use crate::gate::Ruling;
use crate::id::{Digest, PassId, SessionId};
use crate::session::{Call, Transaction};

/// Any other kind, or any other order, is an error.
pub struct Common(pub Event);

#[derive(Deserialize)]
struct Calls {
    session: SessionId,
    pass: PassId,
    calls: Vec<Call>,
    #[serde(default)]
    rulings: Vec<Ruling>,
    statements: Digest,
}

struct TagFirst;

impl<'de> Deserialize<'de> for Common {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TagFirst).map(Self)
    }
}

impl<'de> Visitor<'de> for TagFirst {
    type Value = Event;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an event")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Event, A::Error> {
        let (tag, rest) = (fields.next_entry::<&str, &str>()?, MapAccessDeserializer::new(fields));
        match tag {
            Some(("kind", "transaction")) => Transaction::deserialize(rest).map(Event::Transaction),
            Some(("kind", "calls")) => {
                let Calls { session, pass, calls, rulings, statements } = Calls::deserialize(rest)?;
                Ok(Event::Calls { session, pass, calls, rulings, statements })
            }
            _ => Err(A::Error::custom("another kind")),
        }
    }
}
