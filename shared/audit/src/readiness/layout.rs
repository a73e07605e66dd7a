//! The answers as a document.

use recant_shared::text::counted;

use super::questions::OWASP;
use super::{Answer, Readiness, SideDoors};
use crate::document::{Block, Cell, Document, moment};

impl Readiness {
    /// `From 9 March 2026 00:00 UTC to 7 June 2026 14:02 UTC`.
    pub fn scope(&self) -> String {
        format!("From {} to {}", moment(self.period.from), moment(self.period.to))
    }

    pub fn document(&self) -> Document {
        let rows = self.answers.iter().map(|answer| {
            vec![
                Cell::Link { id: answer.id.clone(), text: answer.question.clone() },
                Cell::Status(answer.status),
            ]
        });
        let mut blocks = vec![
            Block::Paragraph(format!("{}: {}.", self.scope(), self.tally())),
            Block::Aside(format!(
                "Every answer is computed from the {} of organisation {}, and a verifier computes it again. README.txt says how.",
                counted(self.records, "record"),
                self.org
            )),
        ];
        blocks.extend(Block::table(&["Question", "Status"], rows));
        for answers in self.answers.chunk_by(|one, next| one.topic == next.topic) {
            blocks.extend(answers.first().map(|first| Block::Heading(first.topic.clone())));
            blocks.extend(answers.iter().map(Answer::block));
        }
        blocks.extend(SideDoors::blocks(&self.side_doors));
        blocks.push(Block::Heading("Frameworks".into()));
        blocks.push(Block::Paragraph(
            "Each answer names what it bears on in the OWASP Top 10 for LLM Applications 2025 and the NIST AI Risk \
             Management Framework 1.0. That is a guide for the reader, and no claim of compliance. Recant has nothing \
             to say of LLM04 and LLM08, which concern training data and embeddings."
                .into(),
        ));
        let risks = OWASP.map(|(id, name)| {
            let bearing = self.answers.iter().filter(|answer| answer.owasp.iter().any(|risk| risk == id));
            vec![Cell::Text(format!("{id} {name}")), Cell::Number(bearing.count() as u64)]
        });
        blocks.extend(Block::table(&["Risk", "Questions"], risks));
        Document { title: format!("How {} controls its AI agents", self.organisation), logo: None, blocks }
    }
}

impl Answer {
    pub fn block(&self) -> Block {
        let mut body = vec![Block::List(self.evidence.clone())];
        if let Some(step) = &self.next_step {
            body.push(Block::Paragraph(format!("Next: {}", step.text)));
            body.extend(step.command.clone().map(Block::Command));
        }
        let records = Vec::from_iter(self.records.iter().map(u64::to_string)).join(", ");
        let records = if records.is_empty() { records } else { format!(" Records: {records}.") };
        body.push(Block::Aside(format!(
            "OWASP {}. NIST {}.{records}",
            self.owasp.join(", "),
            self.nist.join(", ")
        )));
        Block::Question { id: self.id.clone(), text: self.question.clone(), status: self.status, body }
    }
}
