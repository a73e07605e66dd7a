//! What each change to the rules needs, and what it leaves in force.

use recant_rules::Rules;
use recant_shared::gate::{Mode, RulesChange, RulesState, RulesStep};
use recant_shared::problem::Code;

use super::{store, valid};
use crate::error::{Error, Result};
use crate::ledger::Appender;

pub enum Change {
    Save {
        rules: Box<Rules>,
        as_shadow: bool,
        based_on: Option<u32>,
    },
    /// It names the version, so that nobody promotes a shadow that they have not seen.
    Promote(u32),
    DropShadow,
    RollBack(u32),
    SetMode(Mode),
}

impl Change {
    /// One that changes nothing is not recorded, so a request may be sent twice.
    pub async fn record(self, log: &mut Appender<'_>, by: String) -> Result<RulesState> {
        let (client, org) = (&log.store, log.org);
        let before = store::state(client, org).await?;
        let mut added = None;
        let (step, state) = match &self {
            Self::Save { rules, as_shadow, based_on } => {
                let replaced = if *as_shadow { before.shadow } else { Some(before.version) };
                if let Some(replaced) = replaced
                    && store::text(client, org, replaced).await? == rules.text()
                {
                    return Ok(before);
                }
                let newest = replaced.unwrap_or(before.version);
                if let Some(base) = based_on.filter(|&base| base != newest) {
                    let message =
                        format!("Version {newest} of the rules has taken the place of version {base}.");
                    return Err(Error::new(Code::Conflict, message)
                        .hint("See who changed them: recant rules history"));
                }
                let version = store::next_version(client, org).await?;
                added = Some((version, rules.text()));
                match as_shadow {
                    true => (RulesStep::ShadowStarted, RulesState { shadow: Some(version), ..before }),
                    false => (RulesStep::Applied, RulesState { version, ..before }),
                }
            }
            &Self::Promote(version) if before.shadow != Some(version) && before.version != version => {
                let message = format!("Version {version} of the rules is not the shadow.");
                return Err(Error::new(Code::Conflict, message).hint("See which is: recant rules history"));
            }
            &Self::Promote(version) if store::is_overtaken(client, org, version).await? => {
                let message = format!(
                    "Version {} was put in force during this trial, and would be lost.",
                    before.version
                );
                return Err(Error::new(Code::Conflict, message)
                    .hint(format!("To go on all the same: recant rules rollback {version}")));
            }
            &Self::Promote(version) => (RulesStep::ShadowPromoted, in_force(before, version)),
            &Self::RollBack(version) => {
                valid(store::text(client, org, version).await?).await?;
                (RulesStep::RolledBack, in_force(before, version))
            }
            Self::DropShadow => (RulesStep::ShadowDropped, RulesState { shadow: None, ..before }),
            &Self::SetMode(mode) => (RulesStep::ModeChanged, RulesState { mode, ..before }),
        };
        if state != before {
            store::record(log, RulesChange { step, state, by }, added).await?;
        }
        Ok(state)
    }
}

fn in_force(before: RulesState, version: u32) -> RulesState {
    RulesState { version, shadow: before.shadow.filter(|&shadow| shadow != version), ..before }
}
