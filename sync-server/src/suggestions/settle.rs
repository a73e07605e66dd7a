//! Brings suggestions into line with the rules, which people also change by other means.

use recant_hindsight::Change;
use recant_shared::gate::{RulesChange, RulesStep};
use recant_shared::suggestion::Stage;

use super::desk::{Desk, Kept, Mover};
use crate::error::Result;
use crate::rules::{self, store};

/// The name under which the server drops a shadow that it made.
const ITSELF: &str = "recant";

impl Desk<'_> {
    /// Says whether a suggestion is stale, and if so asks for a refresh. The rules' turn must be held.
    pub async fn settle(&mut self) -> Result<bool> {
        let org = self.log.org;
        let changes = store::history(&self.log.store, org).await?.into_iter().rev().map(|past| past.change);
        let (changes, state) = (Vec::from_iter(changes), store::state(&self.log.store, org).await?);
        let mut is_stale = false;
        for kept in self.kept.clone() {
            if let Some((stage, by)) = fate(&kept.stage, &changes) {
                self.shift(kept.id, stage, Mover { by: Some(by), decision: None }).await?;
            } else if kept.is_behind(state.version)
                && state.shadow.is_some_and(|shadow| kept.is_in_shadow(shadow))
            {
                // Promoting this shadow would take back what was changed since it was made.
                rules::Change::DropShadow.record(&mut self.log, ITSELF.to_owned()).await?;
                self.shift(kept.id, Stage::Withdrawn, Mover::default()).await?;
                is_stale = true;
            } else {
                is_stale |= kept.stage.is_undecided() && kept.is_behind(state.version);
            }
        }
        let update = "UPDATE org SET suggested_under = (SELECT max(position) FROM rules_change WHERE org = $1) WHERE org = $1";
        self.log.store.execute(update, &[&org.to_string()]).await?;
        if is_stale {
            self.ask_for_refresh().await?;
        }
        Ok(is_stale)
    }
}

impl Kept {
    /// Whether it changes other rules than those of `version`.
    pub fn is_behind(&self, version: u32) -> bool {
        matches!(self.change, Change::Rules { .. }) && self.suggestion.replay.against != version
    }
}

/// Where the changes, oldest first, have taken one that was on trial or in force, and whose doing that was.
fn fate<'a>(stage: &Stage, changes: &'a [RulesChange]) -> Option<(Stage, &'a str)> {
    let (Stage::Accepted { shadow: Some(version), .. } | Stage::Promoted { version: Some(version) }) = *stage
    else {
        return None;
    };
    let mut since = changes.iter().skip_while(|change| change.state.shadow != Some(version));
    let end_of_trial = since.find(|change| change.state.shadow != Some(version))?;
    if end_of_trial.state.version != version {
        return Some((Stage::Dropped, &end_of_trial.by));
    }
    let promoted = Stage::Promoted { version: Some(version) };
    match since.find(|change| change.step == RulesStep::RolledBack && change.state.version < version) {
        Some(rollback) => Some((Stage::RolledBack, &rollback.by)),
        None => (*stage != promoted).then_some((promoted, &end_of_trial.by)),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use recant_shared::gate::{Mode, RulesState};

    use super::*;

    #[test]
    fn a_trial_ends_as_the_history_of_the_rules_says() {
        use RulesStep::{Applied, RolledBack, ShadowDropped, ShadowPromoted, ShadowStarted};
        let on_trial = Stage::Accepted { shadow: Some(2), at: Timestamp::UNIX_EPOCH };
        let promoted = Stage::Promoted { version: Some(2) };
        let after = |stage: &Stage, steps: &[(RulesStep, u32, Option<u32>)]| {
            let change = |&(step, version, shadow)| RulesChange {
                step,
                state: RulesState { mode: Mode::Observe, version, shadow },
                by: String::new(),
            };
            let changes: Vec<_> = [(ShadowStarted, 1, Some(2))].iter().chain(steps).map(change).collect();
            fate(stage, &changes).map(|(stage, _)| stage)
        };
        assert_eq!(after(&on_trial, &[(Applied, 3, Some(2))]), None);
        assert_eq!(after(&on_trial, &[(ShadowDropped, 1, None)]), Some(Stage::Dropped));
        assert_eq!(after(&on_trial, &[(ShadowStarted, 1, Some(3))]), Some(Stage::Dropped));
        assert_eq!(
            after(&on_trial, &[(ShadowPromoted, 2, None), (Applied, 3, None)]),
            Some(promoted.clone())
        );
        assert_eq!(
            after(&promoted, &[(ShadowPromoted, 2, None), (Applied, 3, None), (RolledBack, 2, None)]),
            None
        );
        let back_and_on = [(ShadowPromoted, 2, None), (RolledBack, 1, None), (Applied, 3, None)];
        assert_eq!(after(&promoted, &back_and_on), Some(Stage::RolledBack));
    }
}
