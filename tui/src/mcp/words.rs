//! How the command line and the UI both speak of pins.

use recant_shared::api::PinReview;
use recant_shared::text::Shown;
use recant_shared::tool::{Definition, Flag, Hiding, Offer, Pin, Review};
use similar::TextDiff;

use crate::approvals::words::Section;

pub const NO_TOOLS: &str =
    "No MCP server has listed its tools yet. Wrap one: recant mcp wrap --name NAME -- COMMAND";

/// `hidden: changed, flagged`.
pub fn state(pin: &Pin) -> String {
    let reasons: Vec<String> = pin.hidden().iter().map(Hiding::to_string).collect();
    if reasons.is_empty() { "shown".to_owned() } else { format!("hidden: {}", reasons.join(", ")) }
}

pub fn effect(pin: &Pin) -> &'static str {
    match pin.offered() {
        _ if pin.kind != Offer::Tool => "",
        Definition { read_only_by: Some(_), .. } => "reads",
        Definition { hints_read_only: true, .. } => "writes?",
        _ => "writes",
    }
}

/// The reviews that would change something, for the definition that is offered now.
pub fn open_reviews(pin: &Pin) -> Vec<Review> {
    let (offered, is_tool) = (pin.offered(), pin.kind == Offer::Tool);
    let reviews = [
        (Review::Accept, is_tool && offered.accepted_by.is_none()),
        (Review::Overrule, pin.hidden().contains(&Hiding::Flagged)),
        (Review::ReadOnly, is_tool && offered.read_only_by.is_none()),
        (Review::Writes, offered.read_only_by.is_some()),
        (Review::Forget, true),
    ];
    reviews.into_iter().filter_map(|(review, is_open)| is_open.then_some(review)).collect()
}

pub fn review_of(pin: &Pin, review: Review) -> PinReview {
    PinReview { pin: pin.id, definition: pin.offers, review }
}

pub fn reviewed(pin: &Pin, review: Review) -> String {
    let label = Shown::line(&pin.label());
    match review {
        Review::Forget => format!("Forgot {label}."),
        Review::Accept => format!("Accepted {label}. It is {}.", state(pin)),
        Review::Overrule => format!("Overruled the flags of {label}. It is {}.", state(pin)),
        Review::ReadOnly => format!("{label} counts as a read now."),
        Review::Writes => format!("{label} counts as a write now."),
    }
}

/// Recant's own findings come first, and each line of the server's text is marked.
pub fn sections(pin: &Pin, all: &[Pin]) -> Vec<Section> {
    let offered = pin.offered();
    let mut sections = vec![Section { heading: format!("It is {}.", state(pin)), lines: standing(pin, all) }];
    if !offered.flags.is_empty() {
        let overruled = offered.overruled_by.as_ref().map(|by| format!(", overruled by {}", Shown::line(by)));
        let heading = format!("Flags{}", overruled.unwrap_or_default());
        sections.push(Section { heading, lines: offered.flags.iter().flat_map(flag).collect() });
    }
    if let Some(changed) = &pin.changed {
        let heading =
            if changed == offered { "What changed" } else { "A change that the server has taken back" };
        sections.push(Section { heading: heading.to_owned(), lines: diff(&pin.pinned.text, &changed.text) });
    }
    let lines = offered.text.lines().map(|line| format!("| {}", Shown::line(line))).collect();
    sections.push(Section { heading: "Definition".to_owned(), lines });
    sections
}

pub fn standing(pin: &Pin, all: &[Pin]) -> Vec<String> {
    let offered = pin.offered();
    let accepted =
        offered.accepted_by.as_ref().map(|by| format!(" and accepted by {by}")).unwrap_or_default();
    let mut lines = vec![format!("First seen {}{accepted}.", offered.seen_at.strftime("%F %R UTC"))];
    if pin.kind == Offer::Tool {
        lines.push(match (&offered.read_only_by, offered.hints_read_only) {
            (Some(by), _) => format!("It only reads, says {by}."),
            (None, true) => "It counts as a write. The server hints that it only reads.".to_owned(),
            (None, false) => "It counts as a write.".to_owned(),
        });
        let namesakes = all
            .iter()
            .filter(|other| (other.kind, &other.name) == (pin.kind, &pin.name) && other.id != pin.id);
        let servers: Vec<&str> = namesakes.map(|other| other.server.as_str()).collect();
        lines.extend(
            (!servers.is_empty()).then(|| format!("A tool of the same name is on {}.", servers.join(", "))),
        );
    }
    lines.iter().map(|line| Shown::line(line).into()).collect()
}

pub fn flag(Flag { reason, path, span, excerpt }: &Flag) -> [String; 2] {
    let place = format!("  {path} {}..{}: {excerpt}", span.start, span.end);
    [Shown::line(reason).into(), Shown::line(&place).into()]
}

pub fn diff(before: &str, after: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(before, after);
    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(2).iter().enumerate() {
        lines.extend((number > 0).then(|| "…".to_owned()));
        let changes = hunk.iter().flat_map(|step| diff.iter_changes(step));
        lines.extend(changes.map(|change| {
            format!("{} {}", change.tag(), Shown::line(change.value().trim_end_matches('\n')))
        }));
    }
    lines
}
