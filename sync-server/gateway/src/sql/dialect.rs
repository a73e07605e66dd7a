//! The two settings under which Postgres splits a text into other tokens than the gateway does.

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    backslash_escapes: bool,
    /// An encoding in which the second byte of a character can pass for a backslash or a letter.
    has_ascii_lookalikes: bool,
}

impl Dialect {
    /// Follows a ParameterStatus message.
    pub fn set(&mut self, name: &[u8], value: &[u8]) {
        match name {
            b"standard_conforming_strings" => self.backslash_escapes = value != b"on",
            b"client_encoding" => {
                let client_only = ["BIG5", "GB18030", "GBK", "JOHAB", "SHIFT_JIS_2004", "SJIS", "UHC"];
                self.has_ascii_lookalikes = client_only.iter().any(|encoding| encoding.as_bytes() == value);
            }
            _ => {}
        }
    }

    /// Bytes that are not UTF-8 have become replacement characters, so a name in them is unknown.
    pub fn may_differ_on(self, text: &str) -> bool {
        (self.backslash_escapes && text.contains('\\'))
            || (!text.is_ascii() && (self.has_ascii_lookalikes || text.contains(char::REPLACEMENT_CHARACTER)))
    }
}
