//! Rules in a file of the user's, and their faults shown on its lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use recant_shared::api::RulesTrial;
use recant_shared::gate::{Diagnostic, MAX_RULES_BYTES};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted, plain_lines};

use crate::console::Console;
use crate::home::io_problem;
use crate::remote::Remote;

/// How much of a line is shown before a fault, and in all.
const LEAD_CHARS: usize = 60;
const LINE_COLUMNS: usize = 72;

pub struct Draft {
    pub name: String,
    pub text: String,
}

impl Draft {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { Shown::line(&path.to_string_lossy()).into() };
        let read = || {
            let source: Box<dyn Read> =
                if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            // Windows's line ends can take twice the room.
            let mut bytes = Vec::new();
            source.take(2 * MAX_RULES_BYTES as u64 + 8).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().map_err(|error| io_problem(&format!("read {name}"), &error))?;
        let text = str::from_utf8(&bytes).ok().map(plain_lines);
        if text.as_ref().map_or(bytes.len(), String::len) > MAX_RULES_BYTES {
            let message =
                format!("{name} is too long: rules hold at most {} KB of text.", MAX_RULES_BYTES >> 10);
            return Err(Problem::new(Code::TooLarge, message));
        }
        let not_text = || {
            Problem::new(Code::InvalidInput, format!("{name} is not UTF-8 text.")).hint("Save it as UTF-8.")
        };
        let text = text.filter(|text| !text.contains('\0')).ok_or_else(not_text)?;
        Ok(Self { name, text })
    }

    pub fn faults(&self, remote: &Remote) -> Result<Vec<Diagnostic>, Problem> {
        Ok(remote
            .check_rules(&RulesTrial { text: Some(self.text.clone()), ..RulesTrial::default() })?
            .diagnostics)
    }

    pub fn valid(self, console: Console, remote: &Remote) -> Result<Self, Problem> {
        match &self.faults(remote)?[..] {
            [] => Ok(self),
            faults => Err(self.report(console, faults)),
        }
    }

    /// Shows each fault, and gives the problem that sums them up.
    pub fn report(&self, console: Console, faults: &[Diagnostic]) -> Problem {
        for fault in faults {
            console.note(format!("{}:{fault}\n{}", self.name, pointed(&self.text, fault)));
        }
        let first = faults.first().map_or(1, |fault| fault.line);
        let message = match faults.len() {
            1 => format!("The rules have a fault, on line {first}."),
            many => format!("The rules have {}, the first on line {first}.", counted(many as u64, "fault")),
        };
        Problem::new(Code::InvalidInput, message)
    }
}

/// The line, with a caret under the fault.
fn pointed(text: &str, fault: &Diagnostic) -> String {
    let line = text.lines().nth(fault.line.saturating_sub(1)).unwrap_or_default().replace('\t', " ");
    let column = fault.column.saturating_sub(1);
    let skipped = column.saturating_sub(LEAD_CHARS);
    let part = |length| {
        let cut = if skipped > 0 { "…" } else { "" };
        Shown::line(&cut.chars().chain(line.chars().skip(skipped).take(length)).collect::<String>())
    };
    let indent = part(column - skipped).width();
    let shown = part(2 * LINE_COLUMNS).fit(LINE_COLUMNS.max(indent + 2));
    format!("{:>5} | {shown}\n      | {:indent$}^", fault.line, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caret(line: &str, column: usize) -> String {
        pointed(&format!("first\n{line}"), &Diagnostic { line: 2, column, message: String::new() })
    }

    #[test]
    fn the_caret_stands_under_the_fault_whatever_comes_before_it() {
        assert_eq!(caret("\t雪\u{1b} x", 5), "    2 |  雪\\u{1b} x\n      |           ^");
        let long = caret(&format!("{}X{}", "a".repeat(500), "b".repeat(500)), 501);
        let (line, mark) = long.split_once('\n').unwrap();
        assert_eq!(line.chars().position(|letter| letter == 'X'), mark.find('^'));
        assert!(line.chars().count() <= 80);
        assert_eq!(caret("", 1), "    2 | \n      | ^");
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            Draft::read(file.path()).map(|draft| draft.text).map_err(|problem| problem.code)
        };
        for text in ["\u{feff}// é\r\nb\r\n", "// é\rb\r"] {
            assert_eq!(read(text.as_bytes()).unwrap(), "// é\nb\n");
        }
        assert_eq!([read(b"// \xe9"), read(b"a\0")], [Err(Code::InvalidInput), Err(Code::InvalidInput)]);
        assert_eq!(read(&vec![b' '; MAX_RULES_BYTES + 1]), Err(Code::TooLarge));
    }
}
