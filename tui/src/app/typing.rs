//! The prompt at the foot of the screen, and what is done with its text.

use crossterm::event::KeyEvent;
use recant_shared::session::Action;
use recant_shared::suggestion::Answer;

use super::state::App;
use crate::screens::Order;
use crate::screens::{Effect, Question, Request};
use crate::store;
use crate::ui::{Prompt, Typed};

impl App {
    pub(super) fn ask(&mut self, question: Question, text: &str) {
        let label = match question {
            Question::Filter => "/".to_owned(),
            Question::Note(_) => "Note: ".to_owned(),
            Question::WhyDeny(id) => format!("Deny {} because: ", id.short()),
            Question::WhyReject(_) => "Reject it because: ".to_owned(),
        };
        self.prompt = Some((Prompt::new(&label, text), question));
        self.update_filter();
    }

    pub(super) fn type_in(&mut self, key: KeyEvent) -> store::Result<()> {
        let Some((prompt, question)) = &mut self.prompt else { return Ok(()) };
        let (typed, text, question) = (prompt.press(key), prompt.text().to_owned(), *question);
        match typed {
            Typed::More => self.update_filter(),
            Typed::Cancelled => {
                self.prompt = None;
                if let (Question::Filter, Some(filter)) = (question, self.screen.filter()) {
                    filter.text.clear();
                }
            }
            Typed::Done => return self.submit(question, text),
        }
        Ok(())
    }

    /// If this fails, the prompt stays open with the text in it.
    fn submit(&mut self, question: Question, text: String) -> store::Result<()> {
        let effect = match (question, text.trim().is_empty()) {
            (Question::Filter, _) | (Question::Note(_), true) => None,
            (Question::WhyDeny(_), true) => {
                self.say("A denial needs a reason, which the agent is told.");
                return Ok(());
            }
            (Question::WhyReject(_), true) => {
                self.say("A rejection needs a reason, for the log.");
                return Ok(());
            }
            (Question::Note(session), false) => {
                let (action, said) = (Action::Note { text }, "added the note".to_owned());
                Some(Effect::Decide { session, action, seen: self.status.entries, said })
            }
            (Question::WhyDeny(id), false) => Some(Effect::Request(Request::Order(Order::Deny(id, text)))),
            (Question::WhyReject(id), false) => Some(Effect::Answer(id, Answer::Reject { reason: text })),
        };
        effect.map(|effect| self.perform(effect)).transpose()?;
        self.prompt = None;
        Ok(())
    }

    pub(super) fn update_filter(&mut self) {
        if let (Some((prompt, Question::Filter)), Some(filter)) = (&self.prompt, self.screen.filter()) {
            prompt.text().clone_into(&mut filter.text);
        }
    }
}
