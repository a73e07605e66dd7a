//! CommonMark, with GitHub's tables.

use super::{Block, Document, is_numeric};

impl Document {
    pub fn markdown(&self) -> String {
        let title = format!("# {}\n", escaped(&self.title));
        Vec::from_iter([title].into_iter().chain(self.blocks.iter().map(block))).join("\n")
    }
}

fn block(one: &Block) -> String {
    match one {
        Block::Heading(text) => format!("## {}\n", escaped(text)),
        Block::Question { text, status, body, .. } => {
            let start = format!("### {}\n\n**Status: {status}**\n", escaped(text));
            Vec::from_iter([start].into_iter().chain(body.iter().map(block))).join("\n")
        }
        Block::Paragraph(text) | Block::Aside(text) => escaped(text) + "\n",
        Block::List(items) => items.iter().map(|item| format!("- {}\n", escaped(item))).collect(),
        Block::Command(command) => format!("```\n{command}\n```\n"),
        Block::Table { heading, rows } => {
            let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
            let rule = (0..heading.len()).map(|column| if is_numeric(rows, column) { "--:" } else { "---" });
            let top = [
                line(heading.iter().map(|name| escaped(name)).collect()),
                line(rule.map(String::from).collect()),
            ];
            let body = rows.iter().map(|row| line(row.iter().map(|cell| escaped(&cell.text())).collect()));
            top.into_iter().chain(body).collect()
        }
    }
}

/// A backslash goes before all that could begin markup, a list or a link. Sentences stay readable.
fn escaped(text: &str) -> String {
    let (text, mut out) = (text.trim(), String::new());
    let leading_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    for (at, c) in text.char_indices() {
        let is_markup = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' | '@' => true,
            '-' | '+' | '=' => at == 0,
            '.' => at == leading_digits || text[..at].ends_with("www"),
            ')' => at == leading_digits,
            ':' => text[at..].starts_with("://"),
            _ => false,
        };
        out.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    out
}
