//! A glance at the words of a text, which spares ordinary traffic the parser.

/// Every statement of note holds one of these, or an INTO of its own.
const OF_NOTE: [&str; 19] = [
    "alter",
    "call",
    "cluster",
    "comment",
    "copy",
    "create",
    "do",
    "drop",
    "grant",
    "import",
    "lock",
    "notify",
    "pg_notify",
    "reassign",
    "refresh",
    "reindex",
    "revoke",
    "security",
    "vacuum",
];

/// Quotes and comments count too, so this errs only towards yes.
pub fn may_matter(text: &[u8]) -> bool {
    let mut previous: &[u8] = b"";
    words(text).any(|word| {
        let follows_write = is(previous, "insert") || is(previous, "merge");
        previous = word;
        OF_NOTE.iter().any(|keyword| is(word, keyword)) || (is(word, "into") && !follows_write)
    })
}

/// Digits part words as well, since in `SELECT 1into t` the lexer does so too.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_').filter(|word| !word.is_empty())
}

pub fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}
