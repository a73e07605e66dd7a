//! Takes off what surrounds a connection string in a `.env` file, a shell or a provider's console.

use super::{EXAMPLE, bad, settings};
use crate::problem::Problem;

const MAX_BYTES: usize = 16 << 10;

pub fn unwrap(text: &str) -> Result<String, Problem> {
    if text.len() > MAX_BYTES {
        return Err(bad("The connection string is longer than 16 KB.", EXAMPLE));
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    if lines.len() > 1 && lines.iter().any(|line| line.contains("://")) {
        return Err(bad("The connection string has several lines.", "Give only the line with the URL."));
    }
    let joined = lines.join(" ");
    let text =
        ["$", "export", "psql", "-d"].iter().fold(joined.as_str(), |text, word| without_word(text, word));
    let text = unquoted(without_variable(text))?;
    if text.is_empty() {
        return Err(bad("The connection string is empty.", EXAMPLE));
    }
    Ok(text.to_owned())
}

fn without_word<'a>(text: &'a str, word: &str) -> &'a str {
    text.strip_prefix(word).filter(|rest| rest.starts_with([' ', '\t'])).map_or(text, str::trim_start)
}

/// `DATABASE_URL=…` names a variable, whereas `host=…` is already the string.
fn without_variable(text: &str) -> &str {
    let Some((name, value)) = text.split_once('=') else { return text };
    let (name, value) = (name.trim_end(), value.trim_start());
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let holds_string =
        value.starts_with(['"', '\'']) || value.split(' ').next().is_some_and(|v| v.contains("://"));
    if is_name && holds_string && !settings::is_keyword(name) { value } else { text }
}

fn unquoted(text: &str) -> Result<&str, Problem> {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`')) else {
        let is_url = super::url::split_scheme(text).is_some();
        return Ok(text.split_once(" #").filter(|_| is_url).map_or(text, |(url, _comment)| url.trim_end()));
    };
    let inner = &text[1..];
    let ends_here = |&at: &usize| {
        let after = &inner[at + 1..];
        matches!(after, "" | ";") || (after.starts_with([' ', '\t']) && after.trim_start().starts_with('#'))
    };
    match inner.match_indices(quote).map(|(at, _)| at).find(ends_here) {
        Some(end) => Ok(inner[..end].trim()),
        None => Err(bad(
            "The connection string starts with a quote and does not end with one.",
            "Give the whole string, and nothing after it.",
        )),
    }
}
