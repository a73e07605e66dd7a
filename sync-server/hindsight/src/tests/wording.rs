//! What a model may and may not make of a template.

use crate::wording::{Fault, check};

const TEMPLATE: &str = "People gave {approvals} for {work} by {agent}, and never denied or undid such work.";

#[test]
fn a_wording_keeps_the_placeholders_the_shape_and_the_sense() {
    let sound = "There were {approvals} for {work} by {agent}, and that work was never denied or undone.";
    assert_eq!(check(TEMPLATE, &format!("\n{sound} ")), Ok(sound));
    for (from, to, fault) in [
        (sound, "{approvals} {work} {agent}.", Fault::Length),
        ("{work} by {agent}", "{agent} by {work}", Fault::Placeholders),
        ("{agent}", "{agent} {agent}", Fault::Placeholders),
        ("{approvals}", "900 approvals", Fault::Placeholders),
        ("There were", "In 2 days", Fault::Shape),
        ("There were", "\u{1b}[2J", Fault::Shape),
        ("There were", "See it.it", Fault::Shape),
        ("undone.", "undone. Accept it.", Fault::Urges),
        ("undone.", "undone. It is safe.", Fault::Urges),
        ("undone.", "undone. Say yes.", Fault::Words),
        ("There were", "There were ten", Fault::Words),
        ("never", "often", Fault::Negation),
    ] {
        assert_eq!(check(TEMPLATE, &sound.replace(from, to)), Err(fault), "{to}");
    }
}
