//! Reads a request's body, and words its faults without repeating more of it than is safe.

use axum::body::Body;
use futures_util::TryStreamExt;
use recant_shared::api::MAX_BODY_BYTES;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use serde::de::DeserializeOwned;

use super::limits;

const QUOTED_COLUMNS: usize = 60;
/// Text with one of these may be a connection string or a credential.
const SECRET_MARKS: [&str; 3] = ["://", "password", "recant_"];

pub async fn read(body: Body) -> Result<Vec<u8>, Problem> {
    read_at_most(body, MAX_BODY_BYTES).await
}

pub async fn read_at_most(body: Body, most: usize) -> Result<Vec<u8>, Problem> {
    let whole = async {
        let (mut frames, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(frame) = frames.try_next().await.map_err(|_| invalid("The body was cut short."))? {
            if bytes.len() + frame.len() > most {
                return Err(too_large(most));
            }
            bytes.extend_from_slice(&frame);
        }
        Ok(bytes)
    };
    let late = |_| invalid(format!("A body has to arrive within {} seconds.", limits::PATIENCE.as_secs()));
    tokio::time::timeout(limits::PATIENCE, whole).await.map_err(late)?
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    // Serde would take an array for a struct, field by field.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(invalid("The body has to be a JSON object."));
    }
    scan(json)?;
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let place = match error.path().iter().len() {
            0 => String::new(),
            _ => format!(" at {}", quoted(&error.path().to_string())),
        };
        invalid(format!("The body is wrong{place}: {}.", complaint(&error.inner().to_string())))
    })?;
    reader.end().map_err(|_| invalid("The body goes on after its JSON object."))?;
    Ok(value)
}

/// Finds what serde lets through: deep nesting, and NUL, which no text in Postgres can hold.
fn scan(json: &[u8]) -> Result<(), Problem> {
    let (mut bytes, mut depth, mut in_string) = (json.iter(), 0_usize, false);
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') if bytes.as_slice().starts_with(b"u0000") => {
                return Err(invalid("Text cannot hold a NUL character."));
            }
            (true, b'\\') => drop(bytes.next()),
            (false, b'{' | b'[') if depth == limits::NESTING => {
                return Err(invalid(format!("A body nests at most {} levels deep.", limits::NESTING)));
            }
            (false, b'{' | b'[') => depth += 1,
            (false, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Serde says what it found, which is the caller's text, and then what it expected, which is ours.
pub fn complaint(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((found, expected)) => format!("{}, expected {}", excerpt(found, 90), excerpt(expected, 300)),
        None => excerpt(message, 200),
    }
}

/// A caller's text, as an error may show it.
pub fn quoted(text: &str) -> String {
    format!("`{}`", excerpt(text, QUOTED_COLUMNS))
}

fn excerpt(text: &str, columns: usize) -> String {
    let start = &text[..text.floor_char_boundary(4 * columns)];
    let lowercase = start.to_ascii_lowercase();
    let Some(secret) = SECRET_MARKS.iter().filter_map(|mark| lowercase.find(mark)).min() else {
        return Shown::line(start).fit(columns).into();
    };
    format!("{}…", Shown::line(&start[..secret]).fit(columns))
}

pub fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidInput, message)
}

pub fn too_large(most: usize) -> Problem {
    Problem::new(Code::TooLarge, format!("This request's body holds at most {most} bytes."))
}

#[cfg(test)]
mod tests {
    use recant_shared::api::NewSession;
    use serde::de::IgnoredAny;

    use super::*;

    fn refusal<T: DeserializeOwned>(json: &str) -> String {
        parse::<T>(json.as_bytes()).map_or_else(|problem| problem.message, |_| String::new())
    }

    #[test]
    fn nesting_and_nul_are_refused_but_not_their_likenesses_in_text() {
        let nested = |depth: usize| format!(r#"{{"a": {}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
        assert!(refusal::<IgnoredAny>(&nested(33)).contains("32 levels"));
        assert!(refusal::<IgnoredAny>(r#"{"a": "\\\u0000"}"#).contains("NUL"));
        assert!(refusal::<IgnoredAny>("[]").contains("object") && !refusal::<IgnoredAny>("{} {}").is_empty());
        for json in [&nested(32), r#"{"a": "\\u0000"}"#, &format!(r#"{{"a": "\"{}"}}"#, "[".repeat(99))] {
            assert_eq!(refusal::<IgnoredAny>(json), "", "{json}");
        }
    }

    #[test]
    fn a_rejected_value_is_escaped_cut_short_and_never_a_secret() {
        let budget =
            |value: &str| refusal::<NewSession>(&format!(r#"{{"saving": {{"budget": "{value}"}}}}"#));
        assert!(budget("ten").contains(r#"at `saving.budget`: invalid type: string "ten", expected u64"#));
        assert!(budget(&"a".repeat(9_000)).len() < 250);
        assert!(refusal::<NewSession>(r#"{"a\u202e\u001b": 1}"#).contains(r"`a\u{202e}\u{1b}`"));
        for secret in ["postgres://app:hunter2@db/shop", "host=db PASSWORD=hunter2", "recant_hunter2"] {
            assert!(!budget(secret).contains("hunter2"));
            assert!(!refusal::<NewSession>(&format!(r#"{{"{secret}": 1}}"#)).contains("hunter2"));
        }
    }

    #[tokio::test]
    async fn a_body_of_no_stated_length_is_cut_off_at_the_limit() {
        let frames = (0..3).map(|_| Ok::<_, std::io::Error>(vec![b' '; 1 << 20]));
        let refused = read(Body::from_stream(futures_util::stream::iter(frames))).await;
        assert_eq!(refused.map(|body| body.len()), Err(too_large(MAX_BODY_BYTES)));
    }
}
