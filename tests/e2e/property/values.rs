//! Column types that are easy to get wrong, and values for them.

use super::dice::Dice;

/// Postgres's text form, or NULL.
pub type Value = Option<String>;

pub struct Type {
    pub sql: &'static str,
    /// With a number in place of `#`, a value that differs for each number.
    pattern: &'static str,
    /// Among them are values that `=` takes for the same, although they are not.
    awkward: &'static [&'static str],
}

pub const INTEGER: Type = Type { sql: "int", pattern: "#", awkward: &["0", "1", "-2147483648"] };

/// Stored out of line, so the change stream leaves it out of an update that does not touch it.
pub const TOASTED: Type = Type { sql: "text", pattern: "long # ", awkward: &["", "short"] };

pub const AWKWARD: &[Type] = &[
    Type {
        sql: "text",
        pattern: "v#",
        awkward: &["", " ", "\\N", "NULL", "it's \"x\"\t\r\n\\.\n", "שלום 🐘"],
    },
    Type { sql: "numeric", pattern: "#.50", awkward: &["1.0", "1.00", "NaN", "-Infinity"] },
    Type { sql: "float8", pattern: "#.1", awkward: &["0", "-0", "NaN", "0.30000000000000004", "5e-324"] },
    Type { sql: "json", pattern: "{\"n\":  #}", awkward: &["null", "{\"a\":1,\"a\":2}", "[ ]", "\"\\n\""] },
    Type { sql: "jsonb", pattern: "{\"n\": #}", awkward: &["null", "1.0", "1.00", "{\"a\": [null]}"] },
    Type { sql: "bytea", pattern: "b#", awkward: &["", "\\x00", "\\x5c0a00ff"] },
    Type { sql: "text[]", pattern: "{a,#}", awkward: &["{}", "{NULL}", "{\"NULL\"}", "[0:1]={\",\",\"}\"}"] },
    Type { sql: "interval", pattern: "# seconds", awkward: &["1 day", "24 hours", "-1 mon +30 days"] },
    Type {
        sql: "timestamptz",
        pattern: "#-02-03 04:05:06.789+05:30",
        awkward: &["infinity", "0044-03-15 BC"],
    },
    Type { sql: "point", pattern: "(#,0.1)", awkward: &["(0,0)", "(-0,0)"] },
    Type { sql: "box", pattern: "(#,1),(0,0)", awkward: &["(2,2),(0,0)", "(4,1),(0,0)"] },
    Type { sql: "char(8)", pattern: "#", awkward: &["", " a", "a"] },
    Type { sql: "int4range", pattern: "[0,#)", awkward: &["empty", "(,)"] },
    Type { sql: "pair", pattern: "(#,x)", awkward: &["(,)", "(1,\"\")", "(1,)"] },
];

impl Type {
    pub fn is_toasted(&self) -> bool {
        self.pattern == TOASTED.pattern
    }

    pub fn fresh(&self, dice: &mut Dice) -> Value {
        let value = self.pattern.replace('#', &dice.fresh().to_string());
        Some(value.repeat(if self.is_toasted() { 250 } else { 1 }))
    }

    pub fn any(&self, dice: &mut Dice) -> Value {
        match dice.below(5) {
            0 => None,
            1 | 2 => Some(dice.pick(self.awkward).to_owned()),
            _ => self.fresh(dice),
        }
    }
}

pub fn literal(value: &Value) -> String {
    value.as_ref().map_or("NULL".into(), |text| format!("'{}'", text.replace('\'', "''")))
}

pub fn copy_field(value: &Value) -> String {
    let escaped = |text: &String| {
        text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r")
    };
    value.as_ref().map_or("\\N".into(), escaped)
}
