//! One page that needs no other file, and whose policy lets it run and fetch nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Cell, Document, is_numeric};
use crate::status::Status;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

impl Document {
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    @if let Some(logo) = &self.logo { img src=(logo.data_url) alt="Logo"; }
                    h1 { (self.title) }
                    (blocks(&self.blocks))
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn blocks(all: &[Block]) -> Markup {
    html! {
        @for block in all {
            "\n"
            @match block {
                Block::Heading(text) => h2 { (text) },
                Block::Question { id, text, status, body } => section id=(id) {
                    h3 { (text) " " (badge(*status)) }
                    (blocks(body))
                },
                Block::Paragraph(text) => p { (text) },
                Block::Aside(text) => p.aside { (text) },
                Block::List(items) => ul { @for item in items { li { (item) } } },
                Block::Command(command) => pre { (command) },
                Block::Table { heading, rows } => table {
                    thead { tr { @for (column, name) in heading.iter().enumerate() {
                        th class=[is_numeric(rows, column).then_some("number")] { (name) }
                    } } }
                    tbody { @for row in rows { "\n" tr { @for one in row { (cell(one)) } } } }
                },
            }
        }
    }
}

fn cell(cell: &Cell) -> Markup {
    html! {
        @match cell {
            Cell::Text(text) => td { (text) },
            Cell::Number(_) => td.number { (cell.text()) },
            Cell::Bar(number, most) => td.number { (cell.text()) meter value=(number) max=(most.max(&1)) {} },
            Cell::Status(status) => td { (badge(*status)) },
            Cell::Link { id, text } => td { a href={ "#" (id) } { (text) } },
        }
    }
}

fn badge(status: Status) -> Markup {
    html! { span class={ "status " (status.to_string().replace(' ', "-")) } { (status) } }
}
