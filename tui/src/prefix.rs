//! Naming something by the start of its id.

use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;

/// The one of `found`, which are those whose id starts with `prefix`. `list` is the command that shows them all.
pub fn only<T>(mut found: Vec<T>, noun: &str, prefix: &str, list: &str) -> Result<T, Problem> {
    let shown = Shown::line(prefix).fit(40);
    let problem = match found.pop().filter(|_| !prefix.is_empty()) {
        Some(only) if found.is_empty() => return Ok(only),
        Some(_) => Problem::new(Code::Usage, format!("More than one {noun}'s id starts with `{shown}`.")),
        None => Problem::new(Code::NotFound, format!("No {noun}'s id starts with `{shown}`.")),
    };
    Err(problem.hint(format!("To see them all: recant {list}")))
}
