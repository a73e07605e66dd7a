//! Columns whose names say that they hold a credential, or a number that identifies a person or an account.

/// Whole words of a name, with `_` between them.
const NAMES: [&str; 17] = [
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "apikey",
    "private_key",
    "otp",
    "ssn",
    "social_security",
    "card_number",
    "credit_card",
    "cvv",
    "cvc",
    "iban",
];
/// After one of those, these make a fact about it.
const ABOUT: [&str; 5] = ["_at", "_id", "_count", "_type", "_expires"];

pub fn is_sensitive(column: &str) -> bool {
    let (mut words, mut previous) = (String::from("_"), '_');
    for letter in column.chars() {
        words.extend((letter.is_uppercase() && previous.is_lowercase()).then_some('_'));
        words.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
        previous = letter;
    }
    let is_about = ABOUT.iter().any(|ending| words.ends_with(ending));
    words.push('_');
    !is_about && NAMES.iter().any(|name| words.contains(&format!("_{name}_")))
}

#[cfg(test)]
mod tests {
    use super::is_sensitive;

    #[test]
    fn a_name_is_read_by_its_words() {
        for name in
            ["password", "encrypted_password", "passwordHash", "API_KEY", "stripeApiKey", "Card Number"]
        {
            assert!(is_sensitive(name), "{name}");
        }
        for name in ["id", "key", "secretary", "input_tokens", "password_changed_at", "tokenId", "footpath"] {
            assert!(!is_sensitive(name), "{name}");
        }
    }
}
