//! One approval in full, and the choice to approve it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::api::ApprovalDetail;
use recant_shared::gate::{Approval, ApprovalState};
use recant_shared::problem::Problem;

use crate::approvals::words;
use crate::screens::Order;
use crate::screens::{Effect, Question, Reply, Request, Screen, button};
use crate::sessions::words::sentence;
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, Row, STRONG, Size, line, wrapped};

/// Past this much text in a section, the reader is sent to the command that prints it all.
const MOST_SECTION_BYTES: usize = 256 << 10;

pub struct Detail {
    /// As the list last had it. When that changes, it is read again.
    listed: Option<Approval>,
    approval: Approval,
    read: Option<Result<ApprovalDetail, Problem>>,
    is_outdated: bool,
    /// Whether the highlight has been moved off Cancel.
    going_on: bool,
    is_sent: bool,
    /// With the width that it was laid out for.
    text: (Vec<Line<'static>>, Option<usize>),
    cursor: Cursor,
    now: Timestamp,
}

impl Detail {
    pub fn new(approval: Approval) -> Self {
        let (text, cursor, now) = Default::default();
        let listed = Some(approval.clone());
        Self {
            listed,
            approval,
            read: None,
            is_outdated: true,
            going_on: false,
            is_sent: false,
            text,
            cursor,
            now,
        }
    }

    fn is_waiting(&self) -> bool {
        self.listed.is_some() && self.approval.state == ApprovalState::Waiting
    }

    /// Nobody approves what they have not been shown.
    fn can_approve(&self) -> bool {
        self.is_waiting() && !self.is_sent && matches!(self.read, Some(Ok(_)))
    }

    fn compose(&self, width: usize) -> Vec<Line<'static>> {
        let detail = match &self.read {
            None => return wrapped("Asking the server…", width, PLAIN),
            Some(Err(problem)) => return wrapped(&problem.message, width, ALARM),
            Some(Ok(detail)) => detail,
        };
        let allowance = detail.held.as_ref().and_then(|held| held.allowance);
        let mut lines = wrapped(&words::why(&detail.approval, allowance), width, PLAIN);
        for section in words::sections(detail) {
            lines.push(Line::default());
            lines.extend(wrapped(&section.heading, width, STRONG));
            let text = section.lines.iter().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n");
            let (start, rest) = text.split_at(text.floor_char_boundary(MOST_SECTION_BYTES));
            if !start.is_empty() {
                lines.extend(wrapped(start, width, PLAIN));
            }
            if !rest.is_empty() {
                let command = format!("recant approval show {}", self.approval.id.short());
                lines.extend(wrapped(&format!("This is cut short. For all of it: {command}"), width, ALARM));
            }
        }
        lines
    }
}

impl Screen for Detail {
    fn place(&self) -> Place {
        Place::Approval
    }

    fn title(&self) -> String {
        format!("{}  Approval for {}", self.approval.id.short(), words::asker(&self.approval))
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        if self.text.1 != Some(size.width) {
            self.text = (self.compose(size.width), Some(size.width));
        }
        self.cursor.fit(self.text.0.len(), size.height.saturating_sub(4));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = self.cursor.page(&self.text.0, width);
        lines.push(Line::default());
        lines.insert(1, line(&sentence(&words::standing(&self.approval, self.now)), width, STRONG));
        let row = Row::new(width);
        let row = if self.can_approve() {
            let approve = format!("Approve {}", words::extent(&self.approval));
            button(button(row, "Cancel", !self.going_on).gap(2), &approve, self.going_on)
        } else {
            button(row, "Close", true)
        };
        lines.push(row.end(false));
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.text.0.len());
        match command {
            Command::Next | Command::Approve => self.going_on = true,
            Command::Previous => self.going_on = false,
            Command::Choose if self.going_on && self.can_approve() => {
                (self.going_on, self.is_sent) = (false, true);
                return Some(Effect::Request(Request::Order(Order::Approve(self.approval.id))));
            }
            Command::Choose | Command::Back => return Some(Effect::Close),
            Command::Deny => return Some(Effect::Ask(Question::WhyDeny(self.approval.id))),
            _ => {}
        }
        None
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        use Command::{Approve, Deny, Next, Previous};
        match command {
            Approve | Deny | Next | Previous if !self.is_waiting() => Some("It is no longer waiting."),
            Approve | Next | Previous if !self.can_approve() => Some("The server has not answered yet."),
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        match command {
            Command::Approve => Some(String::new()),
            Command::Next => Some("next choice".to_owned()),
            _ => None,
        }
    }

    fn agent(&self) -> Option<&str> {
        Some(&self.approval.agent)
    }

    fn tick(&mut self, now: Timestamp) {
        self.now = now;
    }

    fn take_request(&mut self) -> Option<Request> {
        std::mem::take(&mut self.is_outdated).then_some(Request::Approval(self.approval.id))
    }

    fn hear(&mut self, reply: &Reply) {
        match reply {
            Reply::Live(Ok(live)) => {
                let listed = live.waiting.iter().find(|approval| approval.id == self.approval.id);
                self.is_outdated |= listed != self.listed.as_ref() || matches!(self.read, Some(Err(_)));
                self.listed = listed.cloned();
            }
            Reply::Approval(id, outcome) if *id == self.approval.id => {
                if let Ok(detail) = outcome {
                    self.approval = detail.approval.clone();
                }
                (self.read, self.text.1) = (Some(outcome.clone()), None);
            }
            Reply::Ordered(_) => self.is_sent = false,
            _ => {}
        }
    }
}
