//! Suggestions, as the commands and the screens share them.

pub mod cli;
mod wording;
pub mod words;

use jiff::{SignedDuration, Timestamp};
use recant_shared::problem::{Code, Problem};
use recant_shared::suggestion::{Answer, Proposal};

use crate::home::Home;
use crate::rules::{edit_offline, keep_copy};
use crate::sessions::Statements;
use crate::store::{self, Offered, Refusal, StatementRef, Store};

pub const SNOOZE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The log never holds SQL, so the samples get theirs from the chunks that are here.
pub fn add_sql(store: &Store, offered: &mut Offered) -> store::Result<()> {
    let mut statements = Statements::new(store);
    for sample in offered.suggestion.replay.samples_mut().filter(|sample| sample.tool.is_none()) {
        if let Some(statement) =
            statements.get(StatementRef { chunk: sample.source.chunk, index: sample.source.index })?
        {
            sample.show(&statement.sql);
        }
    }
    Ok(())
}

/// Opens the rules as they would be, or the text that the server last refused. Saving a change accepts
/// it; this says whether there was one.
pub fn edit(home: &Home, store: &Store, offered: &Offered) -> Result<bool, Problem> {
    crate::watched_tree::refuse_inside()?;
    let Proposal::Rules(suggested) = &offered.suggestion.proposal else {
        return Err(Problem::new(
            Code::InvalidInput,
            "This suggestion changes no rule, so it has no text to edit.",
        ));
    };
    let own = match &offered.refusal {
        Some(Refusal { answer: Answer::Accept { edited }, .. }) => edited.as_ref(),
        _ => None,
    };
    if let Err(problem) =
        (Answer::Accept { edited: None }).check(&offered.suggestion.proposal, &offered.stage)
    {
        let Some(own) = own else { return Err(problem) };
        return Err(problem.hint(format!("Your text is now in {}", keep_copy(home, own)?.display())));
    }
    edit_offline(home, own.unwrap_or(suggested), first_changed_line(&offered.suggestion.diff), |text| {
        let is_changed = text != *suggested;
        if is_changed {
            store.answer(offered.id, Answer::Accept { edited: Some(text) }, Timestamp::now())?;
        }
        Ok(is_changed)
    })
}

fn first_changed_line(diff: &str) -> usize {
    let hunk = diff.lines().find_map(|line| line.strip_prefix("@@ ")?.split_once('+'));
    hunk.and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok()).unwrap_or(1)
}
