//! Every organisation, with what needs attention first.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::id::OrgId;
use recant_shared::problem::Problem;

use super::trouble;
use crate::audit::clients::{self, Row as Client};
use crate::dates::time;
use crate::screens::Filter;
use crate::ui::keys::Command;
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, Size, counting_rule, line};

const NAME_COLUMNS: usize = 24;

#[derive(Default)]
pub struct Clients {
    all: Option<Result<Vec<Client>, Problem>>,
    /// Indexes of those that match the filter.
    shown: Vec<usize>,
    cursor: Cursor,
    pub filter: Filter,
}

impl Clients {
    fn all(&self) -> &[Client] {
        self.all.as_ref().and_then(|all| all.as_deref().ok()).unwrap_or_default()
    }

    pub fn selected(&self) -> Option<&Client> {
        self.all().get(*self.shown.get(self.cursor.index)?)
    }

    /// The selection stays with its organisation.
    pub fn show(&mut self, all: Result<Vec<Client>, Problem>) {
        let selected = self.selected().map(|client| client.id);
        self.all = Some(all);
        self.sift(selected);
    }

    fn sift(&mut self, selected: Option<OrgId>) {
        let matches = |client: &Client| self.filter.matches(&format!("{} {}", client.name, client.summary()));
        self.shown = (0..self.all().len()).filter(|index| matches(&self.all()[*index])).collect();
        self.filter.count = Some((self.shown.len(), self.all().len()));
        self.cursor.index =
            self.shown.iter().position(|index| Some(self.all()[*index].id) == selected).unwrap_or(0);
    }

    pub fn fit(&mut self, size: Size) {
        if self.filter.take_change() {
            self.sift(self.selected().map(|client| client.id));
        }
        self.cursor.fit(self.shown.len(), size.height.saturating_sub(1));
    }

    pub fn go(&mut self, command: Command) {
        self.cursor.go(command, self.shown.len());
    }

    pub fn tally(&self) -> String {
        if self.all().is_empty() { String::new() } else { clients::tally(self.all()) }
    }

    pub fn view(&self, Size { width, .. }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let row =
            |place: usize| {
                let (client, is_selected) = (&self.all()[self.shown[place]], place == self.cursor.index);
                let last = client
                    .concerns
                    .and_then(|concerns| concerns.last_session_at)
                    .map(|at| time(at, zone, "%b %d"));
                let row = Row::item(width, is_selected)
                    .text(if client.in_use { "*" } else { " " }, PLAIN)
                    .cell(&client.name, NAME_COLUMNS, PLAIN);
                let columns = row.room().saturating_sub("Mar 09 ".len());
                let row =
                    row.cell(&client.summary(), columns, if client.needs_attention { ALARM } else { QUIET });
                row.text(&last.unwrap_or_default(), QUIET).end(is_selected)
            };
        let body = match &self.all {
            None => vec![line("Asking…", width, QUIET)],
            Some(Err(problem)) => trouble(problem, width),
            Some(Ok(_)) if self.shown.is_empty() => {
                vec![line("No organisation matches. To make one: recant org create NAME", width, PLAIN)]
            }
            Some(Ok(_)) => self.cursor.visible(self.shown.len()).map(row).collect(),
        };
        [vec![counting_rule(width, self.cursor.index + 1, self.shown.len())], body].concat()
    }
}
