//! The few lines that say how sealed sessions went.

use std::time::Duration;

use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted};
use serde::Serialize;

use super::signals::Signals;
use crate::console::Console;
use crate::context::Context;
use crate::remote::Remote;
use crate::store::{Objection, Summary};
use crate::{sessions, sync};

const GAPS_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Sealed {
    #[serde(flatten)]
    summary: Summary,
    objections: Vec<Objection>,
}

/// Reads them from the verified log, rather than taking the server's word.
pub fn fetch(
    context: &Context,
    remote: &Remote,
    signals: &mut Signals,
    sealed: Vec<SessionId>,
) -> Result<Vec<Sealed>, Problem> {
    if remote.is_agent {
        for session in sealed {
            context
                .console
                .note(format!("Session {} sealed. It waits for a person's review.", session.short()));
        }
        return Ok(vec![]);
    }
    let (context, remote) = (context.clone(), remote.clone());
    let fetched = signals.attend(Duration::MAX, Duration::ZERO, move || {
        let store = context.store()?;
        sync::run(&store, &remote, sync::Fetch::Agents)?;
        let read = |session| {
            let summary = store.summary(session)?;
            Ok(Sealed { objections: store.objections(session, summary.pass)?.all, summary })
        };
        sealed.into_iter().map(read).collect()
    });
    fetched.map_err(|problem| match problem.code {
        Code::OutcomeUnknown => problem.hint("The session is sealed. To fetch it: recant sync"),
        _ => problem,
    })
}

pub fn tell(console: Console, sealed: &[Sealed]) {
    for Sealed { summary, objections } in sealed {
        console.note(format!(
            "Session {} sealed: {}.",
            summary.id.short(),
            Shown::line(&sessions::headline(summary))
        ));
        for finding in sessions::words::findings(summary, |_| true) {
            console.note(format!("  {}.", Shown::line(&finding)));
        }
        if summary.tool_call_count > 0 {
            let (calls, id) = (counted(summary.tool_call_count, "tool call"), summary.id.short());
            console.note(format!("It also made {calls}: recant session calls {id}"));
        }
        sessions::words::of_connectors(summary).into_iter().for_each(|line| console.note(line));
        let rows = counted(summary.other_rows, "row");
        match summary.other_transactions {
            0 => {}
            1 => console.note(format!("1 transaction by another writer was left out: {rows}.")),
            many => console
                .note(format!("{} by other writers were left out: {rows}.", counted(many, "transaction"))),
        }
        for caveat in sessions::words::caveats(summary) {
            console.note(format!("{}.", Shown::line(&caveat)));
        }
        if !summary.gaps.is_empty() {
            let shown = summary.gaps.iter().take(GAPS_SHOWN);
            let mut lines: String =
                shown.map(|gap| format!("\n  {}", Shown::line(&gap.to_string()))).collect();
            if summary.gaps.len() > GAPS_SHOWN {
                lines += &format!("\n  and {} more", summary.gaps.len() - GAPS_SHOWN);
            }
            console.warn(format!("The record is INCOMPLETE:{lines}"));
        }
        for objection in objections {
            console.note(format!("{}.", Shown::line(&sessions::rulings::objection(objection))));
        }
        if summary.calls_lost {
            console.warn(sessions::words::CALLS_LOST);
        }
        if summary.bypassed {
            console.warn(format!(
                "THE DATABASE CHANGED, BUT NOTHING CAME THROUGH THE GATEWAY.\n\
                 If the agent made those changes ({}), it has a connection of its own.\n\
                 Put them back in the review to undo them; next time, name its variable\n\
                 with --env NAME.",
                counted(summary.other_rows, "row")
            ));
        }
    }
    if !sealed.is_empty() {
        console.note("Review: recant");
    }
}
