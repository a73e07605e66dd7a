//! `mcp tools` and `show`, and the commands that review a pin. They ask the server.

use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted};
use recant_shared::tool::{Hiding, Offer, Pin, Review};
use serde::Serialize;

use super::words;
use crate::approvals::words::Section;
use crate::context::Context;

/// Too long for a server to find another definition that starts the same.
const DIGEST_DIGITS: usize = 16;

#[derive(clap::Args)]
pub struct Chosen {
    /// SERVER/TOOL or an id, or a SERVER for all that it offers
    #[arg(value_name = "TOOL", required = true)]
    tools: Vec<String>,
    /// Go on only if this is still the definition, as `mcp show` printed it
    #[arg(long, value_name = "DIGEST")]
    definition: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Effect {
    /// It changes nothing
    #[arg(long)]
    read_only: bool,
    /// It may change something, as every tool does until it is declared
    #[arg(long)]
    writes: bool,
    /// Read-only, for those that their server marks with readOnlyHint
    #[arg(long)]
    hints: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    pin: &'a Pin,
    hidden: Vec<Hiding>,
    writes: bool,
}

fn report(pin: &Pin) -> Report<'_> {
    Report {
        pin,
        hidden: pin.hidden(),
        writes: pin.kind == Offer::Tool && pin.offered().read_only_by.is_none(),
    }
}

pub fn list(context: &Context, server: Option<&str>, only_hidden: bool) -> Result<(), Problem> {
    let mut pins = context.remote()?.pins()?;
    let nothing = if pins.is_empty() { words::NO_TOOLS } else { "No tool matches." };
    pins.retain(|pin| {
        server.is_none_or(|server| pin.server == server) && !(only_hidden && pin.hidden().is_empty())
    });
    let row =
        |label: &str, effect: &str, state: &str| format!("{:42} {effect:8} {state}\n", Shown::line(label));
    let mut text = row("tool", "effect", "state");
    text.extend(pins.iter().map(|pin| row(&pin.label(), words::effect(pin), &words::state(pin))));
    context
        .console
        .print(&Vec::from_iter(pins.iter().map(report)), if pins.is_empty() { nothing } else { &text })?;
    if !context.console.json && pins.iter().any(|pin| words::effect(pin) == "writes?") {
        context
            .console
            .note("writes? The server hints that it only reads. To agree: recant mcp declare SERVER --hints");
    }
    Ok(())
}

pub fn show(context: &Context, name: &str) -> Result<(), Problem> {
    let pins = context.remote()?.pins()?;
    let [pin] = find(&pins, name)?[..] else {
        return Err(
            Problem::new(Code::Usage, "That names more than one tool.").hint("List them: recant mcp tools")
        );
    };
    let mut text = describe(pin, words::sections(pin, &pins));
    for hiding in pin.hidden() {
        let verb = if hiding == Hiding::Flagged { "overrule" } else { "accept" };
        text += &format!(
            "\nrecant mcp {verb} {} --definition {:.DIGEST_DIGITS$}",
            pin.id,
            pin.offers.to_string()
        );
    }
    context.console.print(&report(pin), text)
}

pub fn declare(context: &Context, chosen: &Chosen, effect: &Effect) -> Result<(), Problem> {
    let wanted = if effect.writes { Review::Writes } else { Review::ReadOnly };
    decide(context, chosen, wanted, |pin| {
        !effect.hints || (pin.offered().hints_read_only && pin.hidden().is_empty())
    })
}

pub fn review(context: &Context, chosen: &Chosen, review: Review) -> Result<(), Problem> {
    decide(context, chosen, review, |_| true)
}

fn decide(
    context: &Context,
    chosen: &Chosen,
    review: Review,
    applies: impl Fn(&Pin) -> bool,
) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let all = remote.pins()?;
    let mut pins = chosen.tools.iter().map(|name| find(&all, name)).collect::<Result<Vec<_>, _>>()?.concat();
    pins.sort_by_key(|pin| (&pin.server, &pin.name, pin.id));
    pins.dedup_by_key(|pin| pin.id);
    if let Some(digest) = &chosen.definition
        && !pins.iter().all(|pin| digest.len() >= DIGEST_DIGITS && pin.offers.to_string().starts_with(digest))
    {
        return Err(Problem::new(
            Code::Conflict,
            "That is not the definition that is offered now. Nothing was changed.",
        )
        .hint("Look again: recant mcp show TOOL"));
    }
    pins.retain(|pin| applies(pin) && words::open_reviews(pin).contains(&review));
    if pins.is_empty() {
        return console.print(&[(); 0], "There is nothing to change.");
    }

    if !console.yes {
        for pin in &pins {
            console.note(match review {
                Review::Accept | Review::Overrule => describe(pin, words::sections(pin, &all)),
                _ => format!("  {}", Shown::line(&pin.label())),
            });
        }
    }
    let count = counted(pins.len() as u64, "definition");
    console.confirm(&match review {
        Review::Accept => format!("Accept {count}?"),
        Review::Overrule => format!("Overrule the flags of {count}?"),
        Review::ReadOnly => format!("Treat calls as reads, for {count}?"),
        Review::Writes => format!("Treat calls as writes, for {count}?"),
        Review::Forget => format!("Forget {count}? Whatever is offered next is pinned afresh."),
    })?;
    let mut reviewed = remote.review_pins(pins.iter().map(|pin| words::review_of(pin, review)).collect())?;
    reviewed.sort_by_key(Pin::label);
    let text: String = reviewed.iter().map(|pin| words::reviewed(pin, review) + "\n").collect();
    console.print(&Vec::from_iter(reviewed.iter().map(report)), text)
}

fn find<'a>(pins: &'a [Pin], name: &str) -> Result<Vec<&'a Pin>, Problem> {
    let found: Vec<&Pin> = pins
        .iter()
        .filter(|pin| pin.server == name || pin.label() == name || pin.id.to_string() == name)
        .collect();
    if found.is_empty() {
        let message = format!("No server has offered `{}`.", Shown::line(name));
        return Err(Problem::new(Code::NotFound, message).hint("List them: recant mcp tools"));
    }
    Ok(found)
}

fn describe(pin: &Pin, sections: Vec<Section>) -> String {
    let section = |Section { heading, lines }| {
        lines.iter().fold(heading + "\n", |text, line| format!("{text}  {line}\n"))
    };
    format!(
        "{}\n{}",
        Shown::line(&pin.label()),
        sections.into_iter().map(section).collect::<Vec<_>>().join("\n")
    )
}
