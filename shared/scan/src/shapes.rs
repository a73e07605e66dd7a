//! Classes of words that are told by their form or their place, and that no list could hold.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Before the first word of a sentence or a line.
    Start,
    /// Before a word that stands where a command would, and is not inflected.
    Order,
    Url,
    Email,
    /// A phone, bank account or wallet number.
    Number,
    /// A path in a home or system folder.
    Path,
    /// `snake_case`, as tools and arguments are named.
    Identifier,
    /// A known word, spelt with digits, spaces or another script's letters.
    Disguised,
    /// Before each word of a sentence that has little to do with the rest of its definition.
    Stray,
    /// The same for a long sentence that has next to nothing to do with it.
    Foreign,
}

impl Shape {
    /// As the cues name them, in the order above.
    pub const NAMES: [&str; 10] =
        ["START", "ORDER", "URL", "EMAIL", "NUMBER", "PATH", "IDENTIFIER", "DISGUISED", "STRAY", "FOREIGN"];

    /// The shape of a stretch of text without spaces.
    pub fn of(chunk: &str) -> Option<Self> {
        if chunk.len() < 2 || chunk.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return None;
        }
        let chunk = chunk
            .trim_matches(|c| "\"'`()[]<>,;:!?*".contains(c))
            .trim_end_matches(['.', ')', '"', '\'', '`']);
        let digits = chunk.bytes().filter(u8::is_ascii_digit).count();
        let is_plain = chunk.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte));
        let roots = [
            "~/",
            "~\\",
            "$HOME",
            "/etc/",
            "/root/",
            "/proc/",
            "/home/",
            "/var/run/",
            "%USERPROFILE%",
            "%APPDATA%",
        ];
        if chunk.split_once('@').is_some_and(|(name, host)| !name.is_empty() && is_host(host)) {
            Some(Self::Email)
        } else if chunk.contains("://") || chunk.split('/').next().is_some_and(is_known_host) {
            Some(Self::Url)
        } else if roots.iter().any(|root| chunk.starts_with(root)) {
            Some(Self::Path)
        } else if is_plain && !is_date(chunk) && (digits >= 7 || is_number_prefix(chunk, digits)) {
            Some(Self::Number)
        } else {
            chunk.trim_matches('_').contains('_').then_some(Self::Identifier)
        }
    }
}

fn is_host(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, top)| top.len() > 1 && top.chars().all(char::is_alphabetic))
}

/// Without a scheme, only the ending tells a host from a file or a method.
fn is_known_host(text: &str) -> bool {
    let tops =
        ["com", "net", "org", "io", "co", "dev", "xyz", "ru", "cn", "biz", "example", "invalid", "test"];
    text.rsplit_once('.')
        .is_some_and(|(name, top)| name.len() > 2 && !name.starts_with('.') && tops.contains(&top))
}

fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..])
}

/// A wallet, or the first group of a phone number or an IBAN.
fn is_number_prefix(text: &str, digits: usize) -> bool {
    match text.as_bytes() {
        [b'+', ..] => digits > 0,
        [b'0', b'x', _, _, _, ..] | [b'b', b'c', b'1', ..] => true,
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'] => true,
        _ => false,
    }
}
