//! Secrets, what leaves the server, who sees data, and the record itself.

use recant_shared::text::{counted, duration, grouped};

use super::Status;
use super::scene::{Found, Scene, enumerated};
use crate::books::{Figure, Pinned};
use crate::document::{day, moment};

const YEAR_DAYS: i64 = 366;
const LONGEST_RETENTION_DAYS: u64 = 90;
const DAY_SECONDS: u64 = 86_400;

pub fn secrets(scene: &Scene) -> Found {
    let (setup, secrets) = (scene.setup, &scene.setup.secrets);
    if secrets.is_empty() {
        return match setup.connectors.is_empty() && setup.remotes.is_empty() && setup.pins.is_empty() {
            true => Found::not_applicable("No tool is connected. A database's password stays on the server."),
            false => Found::new(Status::CannotTell)
                .says("Tools are connected, and the vault is empty. The record does not show whether they need a credential.")
                .advises("Keep their credentials in the vault.", "recant vault set NAME"),
        };
    }
    let old = Vec::from_iter(secrets.iter().filter(|(_, secret)| scene.is_older(secret.at, YEAR_DAYS)));
    Found::in_place_if(old.is_empty(), Status::Partly)
        .says(format!(
            "The vault holds {}. The server adds them to calls, and removes them from what agents are told.",
            counted(secrets.len() as u64, "secret")
        ))
        .lists(old, |(name, secret)| {
            (
                format!("{} dates from {}.", scene.names.spell("secret", *name), day(secret.at)),
                Some(secret.position),
            )
        })
        .cites(secrets.values().map(|secret| secret.position))
        .advises("Replace those that are over a year old.", "recant vault set NAME")
}

pub fn egress(scene: &Scene) -> Found {
    let setup = scene.setup;
    let mut all =
        Vec::from_iter(setup.webhook.map(|hook| ("Approvals are announced to", hook.it, hook.position)));
    all.extend(
        setup
            .wording
            .map(|model| ("Templates with no names in them go to a model at", model.it, model.position)),
    );
    all.extend(setup.remotes.values().map(|remote| ("Tool calls go to", remote.it, remote.position)));
    for secret in setup.secrets.values() {
        all.extend(secret.it.iter().map(|origin| ("A secret may be sent to", *origin, secret.position)));
    }
    if all.is_empty() && setup.connectors.is_empty() {
        return Found::not_applicable("The server has no webhook, connector, remote tool or model to call.");
    }
    Found::new(Status::InPlace)
        .lists(all, |(what, origin, position)| {
            (format!("{what} {}.", scene.names.spell("origin", origin)), Some(position))
        })
        .says_if(
            !setup.connectors.is_empty(),
            format!(
                "{} may call only what a file declares, whose digest is on record.",
                counted(setup.connectors.len() as u64, "connector")
            ),
        )
        .cites(setup.connectors.values().map(|connector| connector.position))
        .says("What an agent or a local tool sends from its own machine is not seen.")
}

pub fn tool_definitions(scene: &Scene) -> Found {
    let pins = &scene.setup.pins;
    if pins.is_empty() {
        return Found::not_applicable("No MCP server has offered a tool.");
    }
    let odd = Vec::from_iter(pins.iter().filter(|(_, pin)| pin.it != Pinned::Offered));
    Found::in_place_if(odd.iter().all(|(_, pin)| pin.it != Pinned::Hidden), Status::Partly)
        .says(format!(
            "Pinned: {}. One that changes, or that the scanner flags, is hidden from agents.",
            counted(pins.len() as u64, "definition")
        ))
        .lists(odd, |(&(server, tool), pin)| {
            let fate = if pin.it == Pinned::Hidden {
                "was hidden, and nobody has reviewed it"
            } else {
                "was flagged, and a person overruled that"
            };
            (
                format!(
                    "{}/{} {fate}.",
                    scene.names.spell("server", server),
                    scene.names.spell("tool", tool)
                ),
                Some(pin.position),
            )
        })
        .cites(pins.values().map(|pin| pin.position))
        .advises("Review the hidden ones.", "recant mcp tools")
}

pub fn reads(scene: &Scene) -> Found {
    let reached = |figure| match figure {
        Figure::Tables(agent, table) => Some((agent, ("table", table))),
        Figure::Servers(agent, server) => Some((agent, ("server", server))),
        _ => None,
    };
    let (agents, places) = (scene.figures.by(|figure| Some(reached(figure)?.0)), scene.figures.by(reached));
    let [opaque, lost] = [Figure::Opaque, Figure::CallsLost].map(|figure| scene.figures.of(figure));
    if agents.is_empty() && opaque.number + lost.number == 0 {
        return Found::not_applicable("No agent named a table or called a tool in this period.");
    }
    Found::in_place_if(opaque.number + lost.number == 0, Status::Partly)
        .lists(agents, |(agent, count)| {
            let own = enumerated(
                places.iter().filter(|((whose, _), _)| *whose == agent),
                |((_, (sort, place)), count)| {
                    let prefix = if *sort == "server" { "tools of " } else { "" };
                    format!("{prefix}{} ({})", scene.names.spell(sort, *place), grouped(count.number))
                },
            );
            (format!("{} used {own}.", scene.names.spell("agent", agent)), count.position)
        })
        .says(
            "These are the tables and views that statements name, and not those behind a view or a function.",
        )
        .says_if(
            opaque.number > 0,
            format!("The text of {} does not say what was read.", counted(opaque.number, "statement")),
        )
        .says_if(lost.number > 0, "Some calls may have been lost when the server went down.")
        .cites(opaque.position)
        .cites(lost.position)
        .advises_if(opaque.number > 0, "Forbid SQL that is not understood.", "recant rules edit")
        .advises("Look for the cause.", "recant doctor")
}

pub fn viewers(scene: &Scene) -> Found {
    let viewers =
        scene.figures.by(|figure| if let Figure::ValuesRead(by) = figure { Some(by) } else { None });
    Found::new(Status::InPlace)
        .says_if(viewers.is_empty(), "The server gave nobody row values or statements in this period.")
        .lists(viewers, |(by, count)| (format!("{} was given row values or statements.", scene.names.spell("person", by)), count.position))
        .says("Reviewers' machines fetch them to work offline. The record shows who fetched, by the day, and not which rows were looked at.")
}

pub fn retention(scene: &Scene) -> Found {
    let seconds = scene.setup.settings().retention_seconds;
    let allowed_days = seconds.div_ceil(DAY_SECONDS).min(36_500).cast_signed() + 1;
    let sealed = scene.books.sessions.sealed.values();
    let overdue = Vec::from_iter(
        sealed.filter(|sealed| !sealed.has_expired && scene.is_older(sealed.at, allowed_days)),
    );
    Found::in_place_if(overdue.is_empty() && seconds <= LONGEST_RETENTION_DAYS * DAY_SECONDS, Status::Partly)
        .says(format!("Row values and statements are kept encrypted, for {} after a session is sealed. The log holds none.", duration(seconds)))
        .says_if(!overdue.is_empty(), format!("Overdue for deletion: {}.", counted(overdue.len() as u64, "session")))
        .cites(scene.setup.settings.map(|settings| settings.position))
        .cites(overdue.iter().map(|sealed| sealed.position))
        .advises_if(!overdue.is_empty(), "Keep the server running, so that it can delete them.", "recant doctor")
        .advises("Keep them for 90 days or less.", "recant settings --retention 30d")
}

pub fn integrity(scene: &Scene) -> Found {
    let (books, is_doubted) = (scene.books, scene.books.is_doubted());
    let root = books.witness().and_then(|witness| witness.chain().root().ok());
    let restores = Vec::from_iter(scene.setup.restores.iter().filter(|restore| restore.at >= scene.from));
    let losses = scene.setup.losses.iter().filter(|loss| loss.at >= scene.from);
    Found::in_place_if(!is_doubted && restores.is_empty(), Status::Partly)
        .says(format!("All {} form one chain, from the first, under a signed checkpoint.", counted(books.size(), "record")))
        .lists(root, |root| (format!("Its root is {root}"), Some(0)))
        .says_if(is_doubted, "A key signed some of them after the time from which it is revoked.")
        .lists(restores, |restore| {
            (format!("It was restored from a backup, so it lacks whatever happened from {} to {}.", moment(restore.it), moment(restore.at)), Some(restore.position))
        })
        .lists(losses, |loss| (format!("A reviewer had verified {} that a restore lost.", counted(loss.it, "record")), Some(loss.position)))
        .says("The holder of the key could have written another log. A reviewer's copy, or an earlier pack, would show that.")
        .cites(books.size().checked_sub(1))
        .advises_if(is_doubted, "Compare the keys with those that a reviewer saw at the time.", "recant signing-key list")
        .advises("Keep reviewers' copies of what was lost.", "")
}

pub fn signing_key(scene: &Scene) -> Found {
    let signer = scene.setup.signer;
    Found::in_place_if(signer.is_some_and(|signer| !scene.is_older(signer.at, YEAR_DAYS)), Status::Partly)
        .lists(signer, |signer| {
            (format!("The key has signed since {}.", day(signer.at)), Some(signer.position))
        })
        .advises("Rotate it once a year.", "recant signing-key rotate")
}
