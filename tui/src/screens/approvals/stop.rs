//! The question before a stop or a resume.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::api::{NewStop, Resume};
use recant_shared::gate::Stopped;

use crate::approvals::words::whom;
use crate::screens::Order;
use crate::screens::{Effect, Screen, button};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, PLAIN, Row, Size, rule, wrapped};

pub struct Choices {
    title: &'static str,
    about: &'static str,
    /// Cancel comes first, and so is where the highlight starts.
    choices: Vec<(String, Option<Order>)>,
    cursor: Cursor,
}

impl Choices {
    /// Offers the agent in view, if there is one, and all agents.
    pub fn to_stop(agent: Option<&str>) -> Self {
        let choices = agent.map(Some).into_iter().chain([None]).map(|agent| {
            let stop = NewStop { agent: agent.map(str::to_owned), reason: None };
            (format!("Stop {}", whom(agent)), Order::Stop(stop))
        });
        let about = "A stop cancels what is running, refuses what comes next and denies the approvals that are open. \
            It lasts until someone resumes.";
        Self::new("Stop", about, choices)
    }

    pub fn to_resume(stopped: &Stopped) -> Self {
        let are_all_stopped = stopped.0.iter().any(|stop| stop.agent.is_none());
        let named = stopped.0.iter().filter(|_| !are_all_stopped).map(|stop| stop.agent.clone());
        let choices = named
            .chain([None])
            .map(|agent| (format!("Resume {}", whom(agent.as_deref())), Order::Resume(Resume { agent })));
        Self::new("Resume", "An agent that is resumed may send statements again at once.", choices)
    }

    fn new(title: &'static str, about: &'static str, orders: impl Iterator<Item = (String, Order)>) -> Self {
        let choices = [("Cancel".to_owned(), None)]
            .into_iter()
            .chain(orders.map(|(label, order)| (label, Some(order))));
        Self { title, about, choices: choices.collect(), cursor: Cursor::default() }
    }

    fn preamble(&self, width: usize) -> Vec<Line<'static>> {
        [rule(width)].into_iter().chain(wrapped(self.about, width, PLAIN)).chain([Line::default()]).collect()
    }
}

impl Screen for Choices {
    fn place(&self) -> Place {
        Place::Choices
    }

    fn title(&self) -> String {
        self.title.to_owned()
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.cursor.fit(self.choices.len(), size.height.saturating_sub(self.preamble(size.width).len()));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let choice = |place: usize| {
            button(Row::new(width), &self.choices[place].0, place == self.cursor.index).end(false)
        };
        self.preamble(width).into_iter().chain(self.cursor.visible(self.choices.len()).map(choice)).collect()
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        let movement = match command {
            Command::Next => Command::Down,
            Command::Previous => Command::Up,
            Command::Back => return Some(Effect::Close),
            Command::Choose => {
                return Some(
                    self.choices[self.cursor.index].1.clone().map_or(Effect::Close, Effect::CloseAndOrder),
                );
            }
            other => other,
        };
        self.cursor.go(movement, self.choices.len());
        None
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Next).then(|| "next choice".to_owned())
    }
}
