//! Where two JSON values differ. Scalars are compared as they are written, so no number is rounded.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

/// Below this, a part that differs is shown whole.
const DEEPEST: usize = 16;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Key(String),
    Index(usize),
}

/// A line for each path. There are none unless both are objects, or both are arrays.
pub fn lines(was: &str, now: &str) -> Vec<String> {
    let mut lines = Vec::new();
    compare(&mut lines, "", was, now, 0);
    lines
}

fn compare(lines: &mut Vec<String>, path: &str, was: &str, now: &str, depth: usize) {
    let is_alike = was.trim_start().get(..1) == now.trim_start().get(..1);
    let Some((old, new)) = (is_alike && depth < DEEPEST).then(|| parts(was).zip(parts(now))).flatten() else {
        return lines.extend((depth > 0).then(|| format!("~ {path}: {was} → {now}")));
    };
    for step in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let path = match step {
            Step::Key(key) => format!("{path}.{key}"),
            Step::Index(index) => format!("{path}[{index}]"),
        };
        match (old.get(step), new.get(step)) {
            (Some(was), Some(now)) if was != now => compare(lines, &path, was, now, depth + 1),
            (Some(was), None) => lines.push(format!("- {path}: {was}")),
            (None, Some(now)) => lines.push(format!("+ {path}: {now}")),
            _ => {}
        }
    }
}

fn parts(json: &str) -> Option<BTreeMap<Step, &str>> {
    if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        return Some(members.into_iter().map(|(key, value)| (Step::Key(key), value.get())).collect());
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(items.into_iter().enumerate().map(|(index, item)| (Step::Index(index), item.get())).collect())
}

#[cfg(test)]
mod tests {
    use super::lines;

    #[test]
    fn each_changed_path_is_named_and_no_digit_is_lost() {
        let was =
            r#"{"id": 90071992547409931, "tags": ["a"], "plan": {"seats": 5, "trial": true}, "same": {}}"#;
        let now = r#"{"id": 90071992547409932, "tags": ["a", "b"], "plan": {"seats": [5]}, "same": {}}"#;
        let changed = [
            "~ .id: 90071992547409931 → 90071992547409932",
            "~ .plan.seats: 5 → [5]",
            "- .plan.trial: true",
            "+ .tags[1]: \"b\"",
        ];
        assert_eq!(lines(was, now), changed);
        assert!(
            lines("1", "2").is_empty() && lines("{}", "[]").is_empty() && lines("{1,2}", "{1,3}").is_empty()
        );
        let deep = |inner| format!("{}{inner}{}", "[".repeat(5000), "]".repeat(5000));
        assert_eq!(lines(&deep(1), &deep(2)).len(), 1);
    }
}
