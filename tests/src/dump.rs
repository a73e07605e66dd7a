//! All that a database holds, in a form that can be compared.

use std::collections::BTreeMap;

use crate::Database;

pub struct Dump {
    /// `pg_dump`'s, with each table's rows sorted, and then the rows of materialized views. Recant's
    /// triggers are among them, but not its schema, which holds its state.
    lines: Vec<String>,
    /// The value that each would give next, negated if it counts down.
    sequences: BTreeMap<String, i128>,
}

impl Database {
    #[track_caller]
    pub fn dump(&self) -> Dump {
        let (text, mut lines) = (self.pg_dump(&["--exclude-schema=recant"]), Vec::new());
        let mut rest = text.lines();
        while let Some(line) = rest.next() {
            if line.is_empty()
                || ["--", "\\", "SELECT pg_catalog.setval("].iter().any(|it| line.starts_with(it))
            {
                continue;
            }
            lines.push(line.to_owned());
            if line.starts_with("COPY ") {
                let mut rows: Vec<_> =
                    rest.by_ref().take_while(|row| *row != "\\.").map(str::to_owned).collect();
                rows.sort();
                lines.append(&mut rows);
            }
        }

        let connection = self.connect();
        let names = |catalog: &str, name: &str, condition: &str| {
            let sql = format!(
                "SELECT format('%I.%I', schemaname, {name}) FROM {catalog}
                 WHERE {condition} AND schemaname !~ '^(recant$|pg_temp)' ORDER BY 1"
            );
            connection.query(&sql).into_iter().flatten().flatten()
        };
        for view in names("pg_matviews", "matviewname", "ispopulated") {
            let rows = connection.text(&format!("SELECT ROW(v.*)::text FROM {view} v ORDER BY 1"));
            lines.push(format!("{view}: {rows}"));
        }
        let position = |sequence: String| {
            let next = connection.text(&format!(
                "SELECT (last_value::numeric + is_called::int * seqincrement) * sign(seqincrement::numeric)
                 FROM {sequence} s JOIN pg_sequence ON seqrelid = s.tableoid"
            ));
            (sequence, next.parse().expect("a number"))
        };
        Dump { lines, sequences: names("pg_sequences", "sequencename", "true").map(position).collect() }
    }
}

impl Dump {
    /// How this falls short of `expected`, if it does. A sequence may have moved forward.
    pub fn difference(&self, expected: &Self) -> Option<String> {
        let only = |sign: char, these: &[String], those: &[String]| -> Vec<String> {
            let mut counts = BTreeMap::<&str, i64>::new();
            these.iter().for_each(|line| *counts.entry(line).or_default() += 1);
            those.iter().for_each(|line| *counts.entry(line).or_default() -= 1);
            counts
                .iter()
                .filter(|(_, count)| **count > 0)
                .take(30)
                .map(|(line, _)| format!("{sign} {line}"))
                .collect()
        };
        let mut faults =
            [only('-', &expected.lines, &self.lines), only('+', &self.lines, &expected.lines)].concat();
        if faults.is_empty() {
            let moved = self.lines.iter().zip(&expected.lines).find(|(found, wanted)| found != wanted);
            faults.extend(moved.map(|(found, wanted)| format!("`{found}` is in the place of `{wanted}`")));
        }
        let rewound = expected.sequences.iter().filter(|(name, next)| self.sequences.get(*name) < Some(next));
        faults.extend(rewound.map(|(name, _)| format!("sequence {name} was set back")));
        (!faults.is_empty()).then(|| faults.join("\n"))
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self) {
        if let Some(difference) = self.difference(expected) {
            panic!("the database is not as expected:\n{difference}");
        }
    }
}
