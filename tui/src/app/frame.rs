//! Puts around a screen what is always there: the state of sync above, and the keys below.

use jiff::Timestamp;
use ratatui::text::Line;
use recant_shared::problem::Code;
use recant_shared::text::{counted, grouped};

use super::state::App;
use crate::screens::trouble;
use crate::screens::{Question, padded};
use crate::ui::keys::{self, Binding, Command, Place};
use crate::ui::{ALARM, PLAIN, QUIET, Row, STRONG, Size, line, rule, wrapped};

/// All that is on the terminal at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub size: Size,
    pub lines: Vec<Line<'static>>,
    /// Where typing goes, as a column and a line.
    pub caret: Option<(usize, usize)>,
    pub mouse: bool,
}

impl App {
    pub fn frame(&mut self, size @ Size { width, height }: Size, now: Timestamp) -> Frame {
        self.poll(now);
        let banners = self.banners(width);
        self.body = Size { width, height: height.saturating_sub(3 + banners.len()) };
        self.screen.tick(now);
        self.load();

        let mut lines = vec![self.top(width, now)];
        lines.extend(banners);
        lines.extend(self.screen.view(self.body, &self.zone));

        let mut bottom = self.flash_lines(width);
        let caret = self.prompt_line(width).map(|(line, column)| {
            bottom.push(line);
            column.map(|column| (column, height.saturating_sub(2)))
        });
        if bottom.is_empty() {
            bottom.push(rule(width));
        }
        bottom.push(self.footer(width));
        let mut lines = padded(lines, height.saturating_sub(bottom.len()));
        lines.extend(bottom);
        Frame { size, lines, caret: caret.flatten(), mouse: self.mouse }
    }

    /// Where the tabs and the state of sync do not both fit, the name goes first, and then the ends of words.
    fn top(&self, width: usize, now: Timestamp) -> Line<'static> {
        const NAME: &str = " recant  ";
        let (state, tabs) = (self.sync_state(now), self.tabs(usize::MAX));
        let room = width.saturating_sub(state.len() + 2);
        let (name, heading) = match tabs {
            None => (NAME, self.screen.title()),
            Some(tabs) if NAME.len() + tabs.len() <= room => (NAME, tabs),
            Some(tabs) if tabs.len() <= room => ("", tabs),
            Some(_) => ("", self.tabs(4).unwrap_or_default()),
        };
        let style = if self.trouble.is_some() || self.status.rejected > 0 { STRONG } else { QUIET };
        Row::new(width).text(name, STRONG).split(&heading, PLAIN, &state, style)
    }

    /// Nothing unless one of them is in view. The others' names are cut to `letters`.
    fn tabs(&self, letters: usize) -> Option<String> {
        let tabs = [
            (Place::Sessions, Command::Sessions, "Sessions", 0),
            (Place::Approvals, Command::Approvals, "Approvals", self.latest.waiting()),
            (Place::Suggestions, Command::Suggestions, "Suggestions", self.open_suggestions),
            (Place::Tools, Command::Tools, "Tools", 0),
            (Place::Audit, Command::Audit, "Audit", 0),
        ];
        let tab = |&(place, command, name, waiting): &(Place, Command, &str, u64)| {
            let key = self.keymap.first_key(command);
            let count = if waiting > 0 { format!("({waiting})") } else { String::new() };
            if place == self.screen.place() {
                format!("[{key} {name}{count}]")
            } else {
                format!(" {key} {name:.*}{count} ", letters.min(name.len()))
            }
        };
        let is_a_tab = tabs.iter().any(|(place, ..)| *place == self.screen.place());
        is_a_tab.then(|| tabs.iter().map(tab).collect::<String>().trim_end().to_owned())
    }

    /// Stops, and the approvals that no tab is in view to count.
    fn gate_banners(&self, width: usize) -> impl Iterator<Item = Line<'static>> {
        let is_offered =
            |command| keys::bindings(self.screen.place()).any(|binding| binding.command == command);
        let banner = |text: String, command, label: &str, style| {
            let key = format!("{} {label}", self.keymap.first_key(command));
            Row::new(width).gap(1).split(&text, style, if is_offered(command) { &key } else { "" }, PLAIN)
        };
        let stopped = self.latest.stopped().map(|stopped| match &stopped.0[..] {
            [first, rest @ ..] if rest.is_empty() || first.agent.is_none() => first.to_string(),
            named => named.iter().filter_map(|stop| stop.agent.as_deref()).collect::<Vec<_>>().join(", "),
        });
        let stopped =
            stopped.map(|whom| banner(format!("STOPPED: {whom}"), Command::Resume, "resume", ALARM));
        let is_untold = !matches!(
            self.screen.place(),
            Place::Sessions
                | Place::Approvals
                | Place::Approval
                | Place::Suggestions
                | Place::Tools
                | Place::Audit
        );
        let waiting = Some(self.latest.waiting()).filter(|&waiting| waiting > 0 && is_untold);
        let waiting = waiting
            .map(|count| banner(counted(count, "approval") + " waiting", Command::Approvals, "view", STRONG));
        stopped.into_iter().chain(waiting)
    }

    fn sync_state(&self, now: Timestamp) -> String {
        if self.is_on_a_pack() {
            return String::new();
        }
        // Coarse, so that an idle screen has nothing to redraw.
        let age = match self.status.synced_at.map(|at| now.duration_since(at).as_secs()) {
            None => "never synced".to_owned(),
            Some(..60) if self.trouble.is_some() => "synced <1m ago".to_owned(),
            Some(..60) => "synced just now".to_owned(),
            Some(seconds @ ..3600) => format!("synced {}m ago", seconds / 60),
            Some(seconds @ ..172_800) => format!("synced {}h ago", seconds / 3600),
            Some(seconds) => format!("synced {}d ago", seconds / 86_400),
        };
        let trouble = match self.trouble.as_ref().map(|problem| problem.code) {
            None => "",
            Some(Code::ServerUnreachable) => "offline, ",
            Some(_) => "sync failing, ",
        };
        let counts = [(self.status.pending, "pending"), (self.status.rejected, "rejected")];
        let counts: String = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"))
            .collect();
        format!("{trouble}{age}{counts}")
    }

    fn banners(&self, width: usize) -> Vec<Line<'static>> {
        let mut lines = match (&self.status.alarm, &self.trouble) {
            (Some(alarm), _) => wrapped(&format!("VERIFICATION FAILED. {alarm}"), width, ALARM),
            (None, Some(problem)) if problem.code != Code::ServerUnreachable => {
                vec![line(&problem.message, width, ALARM)]
            }
            (None, _) => vec![],
        };
        lines.extend(self.gate_banners(width));
        if self.status.unknown > 0 {
            let records = counted(self.status.unknown, "record");
            lines.push(line(
                &format!("The log holds {records} that only a newer Recant can show."),
                width,
                STRONG,
            ));
        }
        lines
    }

    fn flash_lines(&self, width: usize) -> Vec<Line<'static>> {
        match &self.flash {
            None => vec![],
            Some(Ok(text)) => wrapped(text, width, STRONG),
            Some(Err(problem)) => trouble(problem, width),
        }
    }

    /// The prompt with its caret's column, or the filter in force.
    fn prompt_line(&mut self, width: usize) -> Option<(Line<'static>, Option<usize>)> {
        let noting = matches!(self.prompt, Some((_, Question::Note(_))));
        let filter = self.screen.filter().filter(|filter| !filter.text.is_empty() && !noting);
        let count = match filter.as_ref().map(|filter| filter.count) {
            Some(Some((found, of))) => format!("{} of {} match", grouped(found as u64), grouped(of as u64)),
            Some(None) => "not all searched yet".to_owned(),
            None => String::new(),
        };
        let (text, column) = match &self.prompt {
            Some((prompt, _)) => {
                let (text, column) = prompt.view(width.saturating_sub(count.len() + 2));
                (text, Some(column))
            }
            None => (format!(" /{}", filter?.text), None),
        };
        Some((Row::new(width).split(&text, PLAIN, &count, QUIET), column))
    }

    /// As many actions as fit, in the table's order, and always help.
    fn footer(&self, width: usize) -> Line<'static> {
        if self.prompt.is_some() {
            return line("enter done   esc cancel", width, QUIET);
        }
        let hint = |binding: &Binding| {
            let label = self.screen.label(binding.command).unwrap_or_else(|| binding.label.to_owned());
            let key = self.keymap.keys(binding).first().copied().filter(|_| !label.is_empty())?;
            Some((binding.command, key, label))
        };
        let (help, mut hints): (Vec<_>, Vec<_>) = keys::bindings(self.screen.place())
            .filter_map(hint)
            .partition(|(command, ..)| *command == Command::Help);
        let columns = |(_, key, label): &(Command, &str, String)| key.len() + label.len() + 4;
        let mut used = help.iter().map(columns).sum::<usize>();
        hints.retain(|hint| {
            used += columns(hint);
            used <= width + 2
        });
        let row = hints.iter().chain(&help).fold(Row::new(width).gap(1), |row, (command, key, label)| {
            let (key_style, label_style) =
                if self.screen.why_not(*command).is_some() { (QUIET, QUIET) } else { (STRONG, PLAIN) };
            row.text(key, key_style).gap(1).text(label, label_style).gap(3)
        });
        row.end(false)
    }
}
