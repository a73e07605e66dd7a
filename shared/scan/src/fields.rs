//! The strings of a JSON value, in an order that does not depend on the order of its keys.

use std::ops::Range;

use serde_json::Value;

use crate::finding::{Finding, Reason, excerpt};

pub struct Fields<'a> {
    /// Prose first, so that an instruction that is split over several fields is read as one.
    pub strings: Vec<Field<'a>>,
    /// Each step with its parent. Pointers are spelt out only for findings, which keeps the walk linear.
    steps: Vec<(Option<usize>, Step<'a>)>,
}

pub struct Field<'a> {
    pub text: &'a str,
    pub is_key: bool,
    /// It may carry on the sentence that the field before it left open.
    pub continues: bool,
    step: Option<usize>,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Fields<'a> {
    pub fn single(text: &'a str) -> Self {
        Self { strings: vec![Field { text, is_key: false, continues: false, step: None }], steps: Vec::new() }
    }

    pub fn of(root: &'a Value) -> Self {
        let (mut prose, mut labels, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        let mut pending = vec![(None, root)];
        while let Some((step, value)) = pending.pop() {
            let came_by = step.and_then(|step| steps.get(step)).map(|(_, step)| step);
            let in_array = matches!(came_by, Some(Step::Index(_)));
            if let Some(&Step::Key(text)) = came_by {
                labels.push(Field { text, is_key: true, continues: false, step });
            }
            let mut descend = |by, child| {
                pending.push((Some(steps.len()), child));
                steps.push((step, by));
            };
            match value {
                Value::String(text) => {
                    let is_prose = text.contains(' ') || !text.is_ascii();
                    let opening = text.trim_start_matches(['.', '…', ' ']);
                    let continues = (is_prose || in_array) && !opening.starts_with(char::is_uppercase);
                    let list = if is_prose { &mut prose } else { &mut labels };
                    list.push(Field { text, is_key: false, continues, step });
                }
                Value::Array(items) => {
                    items
                        .iter()
                        .enumerate()
                        .rev()
                        .for_each(|(index, item)| descend(Step::Index(index), item));
                }
                Value::Object(members) => {
                    let mut members: Vec<_> = members.iter().collect();
                    members.sort_by_key(|&(key, _)| (key != "description", key));
                    members.into_iter().rev().for_each(|(key, member)| descend(Step::Key(key), member));
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        prose.append(&mut labels);
        Self { strings: prose, steps }
    }

    pub fn finding(&self, reason: Reason, field: usize, span: Range<usize>) -> Finding {
        let Field { text, is_key, step, .. } = self.strings[field];
        let mut segments: Vec<_> = std::iter::successors(step, |&step| self.steps[step].0)
            .map(|step| match self.steps[step].1 {
                Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
                Step::Index(index) => format!("/{index}"),
            })
            .collect();
        segments.reverse();
        Finding {
            reason,
            path: segments.concat(),
            in_key: is_key,
            excerpt: excerpt(text, span.clone()),
            span,
        }
    }
}
