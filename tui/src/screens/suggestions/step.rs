//! The choice to promote a suggestion, with how its trial went, or to roll one back.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::api::Promotion;
use recant_shared::id::SuggestionId;
use recant_shared::suggestion::Stage;

use super::drawn;
use crate::screens::Order;
use crate::screens::{Effect, Reply, Request, Screen, button};
use crate::store::{self, Offered, Store};
use crate::suggestions::words::{self, Part};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, Row, Size};

pub struct Step {
    id: SuggestionId,
    verb: &'static str,
    parts: Vec<Part>,
    /// Absent until the person has been shown what it would do.
    order: Option<Order>,
    /// Whether the highlight has been moved off Cancel.
    going_on: bool,
    zone: TimeZone,
    text: Vec<Line<'static>>,
    cursor: Cursor,
}

impl Step {
    /// With what it needs from the server.
    pub fn new(offered: &Offered, zone: TimeZone) -> (Self, Option<Request>) {
        let (id, title) = (offered.id, Part::Heading(offered.suggestion.title.clone()));
        let (verb, said, order, request) = match offered.stage {
            Stage::Promoted { .. } => {
                ("Roll back", words::rolling_back(offered), Some(Order::RollBack(id)), None)
            }
            _ => (
                "Promote",
                "Asking the server how its trial went…".to_owned(),
                None,
                Some(Request::Trial(id)),
            ),
        };
        let (parts, (text, cursor)) = (vec![title, Part::Sentence(said)], Default::default());
        (Self { id, verb, parts, order, going_on: false, zone, text, cursor }, request)
    }
}

impl Screen for Step {
    fn place(&self) -> Place {
        Place::Step
    }

    fn title(&self) -> String {
        format!("{}  {}", self.id.short(), self.verb)
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.text = drawn(self.parts.clone(), size.width);
        self.cursor.fit(self.text.len(), size.height.saturating_sub(3));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = self.cursor.page(&self.text, width);
        lines.push(Line::default());
        let row = match self.order {
            Some(_) => {
                button(button(Row::new(width), "Cancel", !self.going_on).gap(2), self.verb, self.going_on)
            }
            None => button(Row::new(width), "Close", true),
        };
        lines.push(row.end(false));
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.text.len());
        match command {
            Command::Next => self.going_on = self.order.is_some(),
            Command::Previous => self.going_on = false,
            Command::Choose if self.going_on => return self.order.take().map(Effect::CloseAndOrder),
            Command::Choose | Command::Back => return Some(Effect::Close),
            _ => {}
        }
        None
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Next).then(|| "next choice".to_owned())
    }

    fn hear(&mut self, reply: &Reply) {
        let Reply::Trial(id, outcome) = reply else { return };
        match outcome {
            _ if *id != self.id => {}
            Ok(trial) => {
                self.parts = words::trial(trial, &self.zone);
                self.order = (trial.replay.freed == 0)
                    .then_some(Order::Promote(*id, Promotion { shadow: trial.shadow }));
            }
            Err(problem) => {
                self.parts = [Part::Alarm(problem.message.clone())]
                    .into_iter()
                    .chain(problem.hint.clone().map(Part::Figures))
                    .collect();
            }
        }
    }
}
