//! Reads a row as Postgres prints a record: `(1,,"two words")`.

use recant_shared::chunk::Value;

pub fn parse(text: &str) -> Option<Vec<Value>> {
    let mut chars = text.strip_prefix('(')?.strip_suffix(')')?.chars().peekable();
    let (mut values, mut value, mut quoted) = (Vec::new(), Value::None, false);
    while let Some(c) = chars.next() {
        match c {
            ',' if !quoted => values.push(value.take()),
            '\\' => value.get_or_insert_default().push(chars.next()?),
            '"' if quoted && chars.next_if_eq(&'"').is_some() => value.get_or_insert_default().push('"'),
            '"' => {
                quoted = !quoted;
                value.get_or_insert_default();
            }
            _ => value.get_or_insert_default().push(c),
        }
    }
    values.push(value);
    (!quoted).then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_empty_and_quoted_fields_are_told_apart() {
        let values = parse(r#"(1,,"","a, ""b"" \\ (c)",)"#).unwrap();
        let values: Vec<Option<&str>> = values.iter().map(Option::as_deref).collect();
        assert_eq!(values, [Some("1"), None, Some(""), Some(r#"a, "b" \ (c)"#), None]);
        assert_eq!(parse(r#"("open)"#), None);
    }
}
