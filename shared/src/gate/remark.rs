//! What a reviewer is told of the rules' part in a call. That they simply allowed it goes unsaid.

use serde::Serialize;

use super::{Judgement, Limit, Mode, Outcome, Ruling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    Enforced,
    Observed,
    Shadow,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub voice: Voice,
    pub version: Option<u32>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// Those of the transaction, when they decided it and not the text alone.
    pub rows: Option<u64>,
    /// The limit that they passed.
    pub allowance: Option<u64>,
}

impl Ruling {
    /// `rows` are those of the call's transaction. The shadow speaks only where it differs.
    pub fn remarks(&self, rows: u64) -> Vec<Remark> {
        let remark = |voice, version, before: &Judgement, limits: &[Limit]| {
            let passed = limits.iter().rfind(|limit| rows > limit.allowance);
            Remark {
                voice,
                version: Some(version),
                judgement: passed.map_or(before, |limit| &limit.beyond).clone(),
                rows: passed.map(|_| rows),
                allowance: passed.map(|limit| limit.allowance),
            }
        };
        let voice = if self.mode == Mode::Enforce { Voice::Enforced } else { Voice::Observed };
        let own = remark(voice, self.version, &self.judgement, &self.limits);
        let shadow = (self.shadow.iter())
            .map(|shadow| remark(Voice::Shadow, shadow.version, &shadow.judgement, &shadow.limits))
            .find(|shadow| shadow.judgement.outcome != own.judgement.outcome);
        Some(own).filter(|own| own.judgement.outcome != Outcome::Allow).into_iter().chain(shadow).collect()
    }

    /// Up to this many rows, the remarks are those on the text.
    pub fn least_allowance(&self) -> Option<u64> {
        let limits = self.limits.iter().chain(self.shadow.iter().flat_map(|shadow| &shadow.limits));
        limits.map(|limit| limit.allowance).min()
    }
}
