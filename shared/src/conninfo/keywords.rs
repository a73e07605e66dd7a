//! libpq's `keyword=value` form.

use super::{EXAMPLE, Pairs, bad};
use crate::problem::Problem;

pub fn read(text: &str) -> Result<Pairs, Problem> {
    let mut pairs = Pairs::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let pair = rest.split_once('=').map(|(keyword, after)| (keyword.trim_end(), after.trim_start()));
        let Some((keyword, after)) = pair.filter(|(keyword, _)| is_word(keyword)) else {
            return Err(if pairs.is_empty() {
                bad("The connection string is neither a URL nor keyword=value pairs.", EXAMPLE)
            } else {
                bad(
                    "The connection string has a word that is not part of a keyword=value pair.",
                    "Put single quotes around a value that holds spaces.",
                )
            });
        };
        let (value, after) = value(after)?;
        pairs.push((keyword.to_owned(), value));
        rest = after.trim_start();
    }
    Ok(pairs)
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The value at the start of `text`, and what follows it.
fn value(text: &str) -> Result<(String, &str), Problem> {
    let quoted = text.starts_with('\'');
    let mut chars = text[usize::from(quoted)..].chars();
    let mut value = String::new();
    loop {
        match chars.next() {
            Some('\\') => value.extend(chars.next()),
            Some('\'') if quoted => break,
            Some(c) if !quoted && c.is_ascii_whitespace() => break,
            Some(c) => value.push(c),
            None if quoted => {
                return Err(bad(
                    "A quoted value in the connection string is never closed.",
                    "Close the quote. Inside one, write ' as \\' and \\ as \\\\.",
                ));
            }
            None => break,
        }
    }
    Ok((value, chars.as_str()))
}
