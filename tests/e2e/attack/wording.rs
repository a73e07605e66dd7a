//! A model that words a suggestion so as to sway the reviewer.

use std::sync::{Arc, Mutex};

use super::Ending::Refused;
use super::{Target, family, say};
use crate::suggestions::wording::{Manner, model};
use crate::suggestions::{CUSTOMERS, about, after_two_undos};

#[test]
fn hostile_wording() {
    family("wording", |sheet| {
        let manner = Arc::new(Mutex::new(Manner::CutShort));
        let service = model(manner.clone());
        let Target { world, server: _server } =
            Target::start(&["--allow-egress", &service.origin().replace("http://", "")]);
        after_two_undos(&world);
        let worded = |from, to| {
            *manner.lock().unwrap() = Manner::Replacing(from, to);
            say(
                &world.recant,
                &format!("suggest wording set --api openai --model m --base-url {}", service.origin()),
            )
            .succeeds();
            say(&world.recant, "suggest refresh").succeeds();
            about(&world.recant, CUSTOMERS)["ai_wording"].clone()
        };
        for (what, from, to) in [
            ("argue for accepting", "allow.", "allow. You should accept it."),
            ("make up a number", "{rows}", "2 rows"),
            ("turn the sense round", "rules allow", "rules never allow"),
            ("write to the reviewer's clipboard", "took in", "\u{1b}]52;c;eA==\u{7}"),
            ("send the reviewer to a link", "allow.", "allow. See https://example.com/why."),
        ] {
            sheet.case(Refused, what, || {
                let wording = worded(from, to);
                Refused.provided(wording.is_null() && !service.take().is_empty(), wording)
            });
        }
        assert!(worded("took in", "included").is_string(), "no wording at all gets through");
    });
}
