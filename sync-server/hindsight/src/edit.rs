//! Small changes to a text of rules, which leave its comments and its layout alone.

use recant_rules::Rules;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// At the end.
    Add(String),
    /// Gives a rule one more `unless` clause.
    Except {
        rule: String,
        clause: String,
    },
    Remove {
        rule: String,
    },
    /// What a person typed in the place of some lines.
    Replace {
        old: String,
        new: String,
    },
}

impl Edit {
    /// Nothing if one of them does not fit these rules, or the result is not valid.
    pub fn apply_all(edits: &[Self], rules: &Rules) -> Option<Rules> {
        let mut edited: Option<Rules> = None;
        for edit in edits {
            edited = Some(Rules::parse(&edit.apply(edited.as_ref().unwrap_or(rules))?).ok()?);
        }
        edited
    }

    /// All that differs between two texts, as one edit.
    pub fn between(base: &str, edited: &str) -> Self {
        if let Some(added) = edited.strip_prefix(base) {
            return Self::Add(added.trim_start_matches('\n').to_owned());
        }
        let [old, new] = [base, edited].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let tail = old[head..]
            .iter()
            .rev()
            .zip(new[head..].iter().rev())
            .take_while(|(old, new)| old == new)
            .count();
        // A few lines on either side tell the place from others like it.
        let [old, new] = [old, new]
            .map(|lines| lines[head.saturating_sub(3)..lines.len() - tail.saturating_sub(3)].concat());
        Self::Replace { old, new }
    }

    fn apply(&self, rules: &Rules) -> Option<String> {
        let text = rules.text();
        Some(match self {
            Self::Add(added) => format!("{}\n\n{}\n", text.trim_end(), added.trim_end()),
            Self::Except { rule, clause } => {
                let (before, after) = text.split_at_checked(rules.rule(rule)?.span.end.checked_sub(1)?)?;
                format!("{before}\n{clause}{after}")
            }
            Self::Remove { rule } => {
                let span = &rules.rule(rule)?.span;
                let (before, after) = (text.get(..span.start)?, text.get(span.end..)?);
                let after = after.strip_prefix('\n').unwrap_or(after);
                let has_gap = before.is_empty() || before.ends_with("\n\n");
                format!("{before}{}", after.strip_prefix('\n').filter(|_| has_gap).unwrap_or(after))
            }
            Self::Replace { old, new } if text.matches(old).count() == 1 => text.replacen(old, new, 1),
            Self::Replace { .. } => return None,
        })
    }
}

pub fn diff(version: u32, base: &str, draft: &str) -> String {
    let from = format!("version {version}");
    TextDiff::from_lines(base, draft).unified_diff().context_radius(2).header(&from, "suggested").to_string()
}
