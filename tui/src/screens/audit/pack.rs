//! A pack that has just been verified. Its answers are the ones that were computed here.

use jiff::tz::TimeZone;
use ratatui::text::Line;

use super::Cited;
use super::answers::Answers;
use crate::audit::check::Checked;
use crate::screens::{Document, Effect, Filter, Route, Screen};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, PLAIN, Size, line};

const HEADING_LINES: usize = 2;

pub struct Pack {
    checked: Checked,
    answers: Answers,
}

impl Pack {
    pub fn new(checked: Checked) -> Self {
        let mut answers = Answers::default();
        answers.show(
            checked.verified.readiness.iter().flat_map(|readiness| readiness.answers.clone()).collect(),
        );
        Self { checked, answers }
    }
}

impl Screen for Pack {
    fn place(&self) -> Place {
        Place::Pack
    }

    fn title(&self) -> String {
        format!(
            "Pack of {}",
            self.checked.verified.readiness.as_ref().map_or("", |readiness| &readiness.organisation)
        )
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.answers.fit(Size { height: size.height.saturating_sub(HEADING_LINES), ..size });
        Ok(())
    }

    fn view(&self, size: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let (lines, style) =
            (self.checked.lines(), if self.checked.trust.is_trusted() { PLAIN } else { ALARM });
        let heading =
            lines.first().map(|text| (text, PLAIN)).into_iter().chain(lines.last().map(|text| (text, style)));
        let answers = self.answers.view(Size { height: size.height.saturating_sub(HEADING_LINES), ..size });
        heading.map(|(text, style)| line(text, size.width, style)).chain(answers).collect()
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.answers.go(command);
        let route = match command {
            Command::Open => {
                let (answer, verified) = (self.answers.selected()?, &self.checked.verified);
                let cited = |position: &u64| {
                    Some(Cited::new(*position, verified.cited.get(position)?, &verified.names))
                };
                Route::Answer(answer.clone().into(), Some(answer.records.iter().filter_map(cited).collect()))
            }
            Command::Info => Route::Text(Document::Given {
                title: "What was checked".to_owned(),
                text: self.checked.lines().join("\n\n"),
            }),
            _ => return None,
        };
        Some(Effect::Open(route))
    }

    fn label(&self, command: Command) -> Option<String> {
        match command {
            Command::Info => Some("what was checked".to_owned()),
            Command::Back => Some(String::new()),
            _ => None,
        }
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.answers.filter)
    }
}
