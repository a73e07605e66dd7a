//! Reads `.env` files.
//!
//! They are written for many loaders, and each has its dialect. This reads what the dialects share, a line at a
//! time, so a line in some other syntax hides nothing but itself.

use super::Variables;

/// Longer than any connection string. It bounds `B=$A$A`, `C=$B$B` and so on.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// `${NAME}` is looked up earlier in the file, then with `outside`.
pub fn parse<'a>(text: &str, outside: impl Fn(&str) -> Option<&'a str>) -> Variables {
    let mut variables = Variables::new();
    for (name, raw) in text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(assignment) {
        let lookup =
            |name: &str| variables.get(name).map(String::as_str).or(outside(name)).map(str::to_owned);
        let value = match raw.trim_start().split_at_checked(1) {
            Some((quote @ ("'" | "`"), rest)) => rest.split(quote).next().unwrap_or(rest).to_owned(),
            Some(("\"", rest)) => expand(rest, Some('"'), lookup),
            _ => expand(without_comment(raw).trim(), None, lookup),
        };
        variables.insert(name.to_owned(), value);
    }
    variables
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_at_checked(line.find(['=', ':'])?)?;
    let value = value.strip_prefix('=').or(value.strip_prefix(": "))?;
    match name.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] if is_name(name) => Some((name, value)),
        _ => None,
    }
}

fn without_comment(value: &str) -> &str {
    [" #", "\t#"].iter().fold(value, |value, start| value.split(start).next().unwrap_or(value))
}

fn expand(mut rest: &str, closing: Option<char>, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut value = String::new();
    while let Some(next) =
        rest.chars().next().filter(|c| Some(*c) != closing && value.len() < MAX_VALUE_BYTES)
    {
        rest = &rest[next.len_utf8()..];
        if next == '\\' && rest.starts_with(['$', '"', '\\']) {
            value.push_str(&rest[..1]);
            rest = &rest[1..];
        } else if let Some((found, after)) = (next == '$').then(|| reference(rest, &lookup)).flatten() {
            value.push_str(&found);
            rest = after;
        } else {
            value.push(next);
        }
    }
    value
}

/// What follows a `$`. A name that has no value stays as written: it may be part of a password, and as a host it
/// must not pass for the default one.
fn reference(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Option<(String, &str)> {
    let split_name =
        |text| str::split_at(text, str::find(text, |c| !is_in_name(c)).unwrap_or(str::len(text)));
    let Some(braced) = text.strip_prefix('{') else {
        let (name, after) = split_name(text);
        return Some((lookup(name)?, after));
    };
    let (inside, after) = braced.split_once('}')?;
    let (name, modifier) = split_name(inside);
    let default = modifier.trim_start_matches(':').strip_prefix('-');
    let found = lookup(name).filter(|found| !(found.is_empty() && modifier.starts_with(":-")));
    Some((found.or(default.map(str::to_owned))?, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> String {
        parse(text, |name| (name == "OUTER").then_some("outer")).remove("X").unwrap()
    }

    #[test]
    fn the_common_dialects_are_read() {
        for (text, expected) in [
            ("\u{feff}X=a\r\nY=b\r\n", "a"),
            ("  export\tX = a  # note", "a"),
            ("X: a", "a"),
            ("X= # nothing", ""),
            ("X=host=h dbname=d", "host=h dbname=d"),
            ("X=p#ss", "p#ss"),
            ("X=雪", "雪"),
            ("X='$OUTER # b' # note", "$OUTER # b"),
            (r#"X="a \"b\" \$OUTER" # note"#, r#"a "b" $OUTER"#),
            ("DB_A=1\nX=${DB_A}/$DB_A/${OUTER}/${NONE:-2}", "1/1/outer/2"),
            ("X=pa$word${NONE}", "pa$word${NONE}"),
            ("X=old\n# X=commented\nX=new", "new"),
        ] {
            assert_eq!(value(text), expected, "{text}");
        }
    }

    #[test]
    fn a_broken_line_hides_nothing_after_it() {
        assert_eq!(value("A=it's\nB=\"open\nuse nix\n=\n[section]\nX=found"), "found");
    }

    #[test]
    fn values_that_double_stay_small() {
        assert!(value(&format!("X=ab\n{}", "X=$X$X\n".repeat(200))).len() <= 2 * MAX_VALUE_BYTES);
    }
}
