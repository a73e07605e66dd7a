//! What is looked for: `table:orders id=42 refund`. Every part has to hold.

use recant_shared::chunk::{Change, Image, RowChunk};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub table: Option<String>,
    /// Columns and their exact values, which one row has before or after its change.
    columns: Vec<(String, String)>,
    /// In lower case. It may be in a statement, or in any value of that row.
    pub text: String,
}

impl Query {
    /// Any text is a query, since it is run while it is being typed.
    pub fn parse(line: &str) -> Self {
        let (mut query, mut text) = (Self::default(), Vec::new());
        for word in words(line) {
            let is_name =
                |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            match (word.split_at_checked(6), word.split_once('=')) {
                (Some((prefix, table)), _) if prefix.eq_ignore_ascii_case("table:") => {
                    query.table = Some(table.to_owned()).filter(|table| !table.is_empty())
                }
                (_, Some((column, value))) if is_name(column) && !value.is_empty() => {
                    let bare = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
                    query.columns.push((
                        column.to_owned(),
                        bare.map_or(value.to_owned(), |bare| bare.replace("''", "'")),
                    ))
                }
                _ => text.extend(word.split_whitespace().map(str::to_lowercase)),
            }
        }
        Self { text: text.join(" "), ..query }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn names_a_row(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn takes_table(&self, schema: &str, name: &str) -> bool {
        self.table.as_ref().is_none_or(|wanted| {
            wanted.eq_ignore_ascii_case(name) || wanted.eq_ignore_ascii_case(&format!("{schema}.{name}"))
        })
    }

    /// Line breaks and indentation count as one space.
    pub fn is_in(&self, text: &str) -> bool {
        Vec::from_iter(text.to_lowercase().split_whitespace()).join(" ").contains(&self.text)
    }

    /// `has_text` says that a statement of its transaction has the text already.
    pub fn takes_row(&self, chunk: &RowChunk, change: &Change, has_text: bool) -> bool {
        let images = || change.before().into_iter().chain(change.after());
        let is_named = |image: &Image| {
            let shape = &chunk.shapes[image.shape];
            let has = |(name, wanted): &(String, String)| {
                let mut cells = shape.columns.iter().zip(&image.values);
                cells.any(|(column, value)| {
                    column.name.eq_ignore_ascii_case(name) && value.as_ref() == Some(wanted)
                })
            };
            self.takes_table(&shape.schema, &shape.name) && self.columns.iter().all(has)
        };
        images().any(is_named)
            && (has_text || images().flat_map(|image| &image.values).flatten().any(|value| self.is_in(value)))
    }
}

/// Spaces part them, except in a quoted value such as that of `name='Kim Lee'`.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let (mut is_value, mut is_quoted, mut previous) = (false, false, ' ');
    let parts = move |c: char| {
        is_value |= (previous, c) == ('=', '\'');
        is_quoted ^= is_value && c == '\'';
        let parts = c.is_whitespace() && !is_quoted;
        (is_value, previous) = (is_value && !parts, c);
        parts
    };
    line.split(parts).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_name_before_an_equals_sign_names_a_column() {
        let query = Query::parse(" Table:Orders  tier='gold' SET a = 1 (b=2) c= 雪雪雪 ");
        assert_eq!(query.columns, [("tier".to_owned(), "gold".to_owned())]);
        assert_eq!(query.text, "set a = 1 (b=2) c= 雪雪雪");
        assert!(query.takes_table("public", "orders") && !query.takes_table("public", "orders_old"));
        let quoted = Query::parse("it's name='Kim  O''Lee' id=7");
        assert_eq!(quoted.columns, [("name".into(), "Kim  O'Lee".into()), ("id".into(), "7".into())]);
        assert!(Query::parse("table: ").is_empty());
    }
}
