//! The one table of actions. It feeds the keys, the footer, the help and the manual.

use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::plain_lines;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Toggle,
    Undo,
    Open,
    Choose,
    Approve,
    Deny,
    Accept,
    Edit,
    Reject,
    Snooze,
    Promote,
    RollBack,
    Refresh,
    Next,
    Previous,
    Earlier,
    Later,
    ToggleTable,
    ToggleTableEverywhere,
    ToggleWriter,
    ToggleConnection,
    Mark,
    MarkAll,
    Expect,
    Statements,
    Calls,
    Reviewed,
    NextAttention,
    Search,
    Note,
    Info,
    Bypasses,
    DiscardRejected,
    Sessions,
    Approvals,
    Suggestions,
    Tools,
    Audit,
    Stop,
    Resume,
    Filter,
    Copy,
    Sync,
    Mouse,
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Back,
    Quit,
    Help,
}

impl Command {
    pub fn needs_an_organisation(self) -> bool {
        matches!(
            self,
            Self::Sessions
                | Self::Approvals
                | Self::Suggestions
                | Self::Tools
                | Self::Audit
                | Self::Stop
                | Self::Resume
                | Self::Sync
        )
    }

    pub fn is_movement(self) -> bool {
        matches!(self, Self::Up | Self::Down | Self::PageUp | Self::PageDown | Self::Top | Self::Bottom)
    }
}

/// A kind of screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Sessions,
    Session,
    Rows,
    Search,
    Text,
    Undo,
    Approvals,
    Approval,
    Suggestions,
    Suggestion,
    Step,
    Tools,
    Tool,
    Audit,
    Pack,
    Answer,
    Choices,
    Help,
}

pub struct Binding {
    pub command: Command,
    pub keys: &'static [&'static str],
    pub places: &'static [Place],
    /// For the footer, which leaves out the actions that have none.
    pub label: &'static str,
    pub help: &'static str,
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Command as C;
    use Place::{Answer, Approval, Approvals, Audit, Choices, Help, Pack, Rows, Search, Session, Sessions, Step, Suggestion, Suggestions, Text, Tool, Tools, Undo};
    const ALL: &[Place] = &[Sessions, Session, Rows, Search, Text, Undo, Approvals, Approval, Suggestions, Suggestion, Step, Tools, Tool, Audit, Pack, Answer, Choices, Help];
    const BROWSING: &[Place] = &[Sessions, Session, Rows, Search, Text, Approvals, Approval, Suggestions, Suggestion, Tools, Tool, Audit, Answer];
    const fn on(command: C, keys: &'static [&str], places: &'static [Place], label: &'static str, help: &'static str) -> Binding {
        Binding { command, keys, places, label, help }
    }
    &[
        on(C::Toggle, &["space"], &[Session, Rows], "leave out", "Leave out or put back this, or all that are marked"),
        on(C::Open, &["enter"], &[Sessions, Session, Rows, Search, Approvals, Suggestions, Tools, Audit, Pack, Answer, Help], "open", "Open what is selected"),
        on(C::Undo, &["u"], &[Sessions, Session, Rows], "undo", "Preview an undo of the session"),
        on(C::Choose, &["enter"], &[Undo, Approval, Step, Tool, Choices], "choose", "Take the highlighted choice"),
        on(C::Approve, &["a"], &[Approvals, Approval], "approve", "Go to the choice to approve this"),
        on(C::Deny, &["d"], &[Approvals, Approval], "deny", "Deny this, with a reason"),
        on(C::Accept, &["a"], &[Suggestions, Suggestion], "accept", "Accept the suggestion, which puts it on trial"),
        on(C::Edit, &["e"], &[Suggestions, Suggestion], "edit", "Change the suggestion in your editor, and accept that"),
        on(C::Reject, &["d"], &[Suggestions, Suggestion], "reject", "Reject the suggestion, with a reason"),
        on(C::Snooze, &["z"], &[Suggestions, Suggestion], "snooze", "Hide the suggestion for a week"),
        on(C::Promote, &["p"], &[Suggestions, Suggestion], "promote", "See how its trial went, and choose to put it in force"),
        on(C::RollBack, &["u"], &[Suggestions, Suggestion], "roll back", "Choose to take the suggestion out of force"),
        on(C::Refresh, &["r"], &[Suggestions, Audit], "look now", "Look for suggestions now, or ask the server again"),
        on(C::Next, &["tab", "right", "l"], &[Rows, Undo, Approval, Step, Tool, Audit, Choices], "next", "Go to the next table, page or choice"),
        on(C::Previous, &["shift-tab", "left", "h"], &[Rows, Undo, Approval, Step, Tool, Audit, Choices], "", "Go to the previous table, page or choice"),
        on(C::Earlier, &["["], &[Audit], "earlier", "Go to the week or month before"),
        on(C::Later, &["]"], &[Audit], "later", "Go to the week or month after"),
        on(C::Filter, &["/"], &[Sessions, Session, Rows, Search, Text, Suggestions, Tools, Audit, Pack, Help], "filter", "Show only what matches"),
        on(C::ToggleTable, &["t"], &[Rows], "table", "Leave out or put back the table in this transaction"),
        on(C::ToggleTableEverywhere, &["T"], &[Rows], "", "Leave out or put back the table in every transaction"),
        on(C::ToggleWriter, &["w"], &[Session], "", "Leave out or put back all by this writer"),
        on(C::ToggleConnection, &["c"], &[Session], "", "Leave out or put back all on this connection"),
        on(C::Mark, &["m"], &[Sessions, Session, Rows], "", "Mark or unmark this, and move down"),
        on(C::MarkAll, &["M"], &[Sessions, Session, Rows], "", "Mark or unmark all that the filter shows"),
        on(C::Expect, &["e"], &[Session, Rows], "", "Mark the side effect in view as expected, or not"),
        on(C::Statements, &["v"], &[Session, Rows], "", "View the transaction's statements in full"),
        on(C::Calls, &["V"], &[Sessions, Session], "", "View everything the agent sent"),
        on(C::Reviewed, &["r"], &[Sessions, Session], "reviewed", "Mark the session as reviewed, or not"),
        on(C::NextAttention, &["N"], &[Sessions, Session, Rows], "next", "Open the next session that needs attention"),
        on(C::Search, &["f"], &[Sessions], "find", "Search every session for a row, a table or a statement"),
        on(C::Note, &["n"], &[Sessions, Session], "note", "Add a note"),
        on(C::Info, &["i"], &[Sessions, Session, Pack], "", "View a session's gaps and decisions, or a pack's checks"),
        on(C::Bypasses, &["b"], &[Sessions], "", "View the writes that bypassed the gateway"),
        on(C::DiscardRejected, &["X"], &[Session, Suggestions, Suggestion], "", "Forget the decisions that the server rejected"),
        on(C::Copy, &["y"], &[Sessions, Session, Text], "", "Copy the session's id, or the text being read"),
        on(C::Sessions, &["1"], BROWSING, "", "Go to the sessions"),
        on(C::Approvals, &["2"], BROWSING, "", "Go to the approvals"),
        on(C::Suggestions, &["3"], BROWSING, "", "Go to the suggestions"),
        on(C::Tools, &["4"], BROWSING, "", "Go to the tools"),
        on(C::Audit, &["5"], BROWSING, "", "Go to readiness, reports and clients"),
        on(C::Stop, &["S"], BROWSING, "", "Stop this agent, or all agents"),
        on(C::Resume, &["R"], BROWSING, "", "Resume agents that are stopped"),
        on(C::Sync, &["s"], ALL, "", "Sync now"),
        on(C::Mouse, &["ctrl-t"], ALL, "", "Turn the mouse wheel on or off"),
        on(C::Up, &["up", "k"], ALL, "", "Move up"),
        on(C::Down, &["down", "j"], ALL, "", "Move down"),
        on(C::PageUp, &["pageup", "ctrl-u"], ALL, "", "Move up a page"),
        on(C::PageDown, &["pagedown", "ctrl-d"], ALL, "", "Move down a page"),
        on(C::Top, &["g", "home"], ALL, "", "Go to the top"),
        on(C::Bottom, &["G", "end"], ALL, "", "Go to the bottom"),
        on(C::Back, &["esc"], ALL, "back", "Clear the filter, then the marks, then go back"),
        on(C::Quit, &["q"], ALL, "quit", "Quit"),
        on(C::Help, &["?", ":"], ALL, "help", "List the actions here, and run one"),
    ]
};

const NAMED_KEYS: [(KeyCode, &str); 15] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "shift-tab"),
    (KeyCode::Backspace, "backspace"),
    (KeyCode::Delete, "delete"),
    (KeyCode::Up, "up"),
    (KeyCode::Down, "down"),
    (KeyCode::Left, "left"),
    (KeyCode::Right, "right"),
    (KeyCode::PageUp, "pageup"),
    (KeyCode::PageDown, "pagedown"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
];

/// The table, with a user's own keys in place of some.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keymap {
    version: u16,
    keys: HashMap<Command, Vec<String>>,
}

impl Keymap {
    pub const FILE: &str = "keys.json";

    pub fn parse(json: &[u8]) -> Result<Self, Problem> {
        let invalid = |why: String| {
            Problem::new(Code::InvalidInput, format!("{} cannot be used: {why}.", Self::FILE))
                .hint(r#"It looks like: {"version": 1, "keys": {"undo": ["U"], "quit": ["q", "ctrl-q"]}}"#)
        };
        let json = plain_lines(&String::from_utf8_lossy(json));
        let keymap: Self = parse_to_serde_value(&json, &ParseOptions::default())
            .map_err(|error| invalid(error.to_string()))?;
        if keymap.version != 1 {
            return Err(invalid("only version 1 is understood".into()));
        }
        for binding in BINDINGS {
            for key in keymap.keys(binding) {
                if matches!(key, "ctrl-c" | "ctrl-z") {
                    return Err(invalid(format!("`{key}` is kept for quitting or suspending")));
                }
                let is_character = key.strip_prefix("ctrl-").unwrap_or(key).chars().count() == 1;
                if !is_character && NAMED_KEYS.iter().all(|(_, name)| *name != key) {
                    return Err(invalid(format!("there is no key called `{key}`")));
                }
                if binding.places.iter().any(|&place| keymap.find(place, key) != Some(binding.command)) {
                    return Err(invalid(format!("`{key}` would do two things on one screen")));
                }
            }
        }
        Ok(keymap)
    }

    pub fn keys(&self, binding: &Binding) -> Vec<&str> {
        let own = self.keys.get(&binding.command);
        own.map_or_else(|| binding.keys.to_vec(), |keys| keys.iter().map(String::as_str).collect())
    }

    /// The key to name when pointing at an action.
    pub fn first_key(&self, command: Command) -> &str {
        let binding = BINDINGS.iter().find(|binding| binding.command == command);
        binding.and_then(|binding| self.keys(binding).first().copied()).unwrap_or("?")
    }

    pub fn command(&self, place: Place, key: KeyEvent) -> Option<Command> {
        let name = match (NAMED_KEYS.iter().find(|(code, _)| *code == key.code), key.code.as_char()) {
            _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
            (Some((_, name)), _) => (*name).to_owned(),
            (None, Some(c)) if key.modifiers.contains(KeyModifiers::CONTROL) => format!("ctrl-{c}"),
            (None, c) => c?.to_string(),
        };
        self.find(place, &name)
    }

    fn find(&self, place: Place, key: &str) -> Option<Command> {
        bindings(place).find(|binding| self.keys(binding).contains(&key)).map(|binding| binding.command)
    }
}

pub fn bindings(place: Place) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.places.contains(&place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_exactly_the_table() {
        let manual = include_str!("../../../docs/reviewing.md");
        let listed: Vec<_> = (manual.lines().skip_while(|line| !line.starts_with("| Keys |")).skip(2))
            .take_while(|line| line.starts_with('|'))
            .map(|line| {
                let [_, keys, help, name, _] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
                    panic!("{line}")
                };
                let command: Command = serde_json::from_value(name.trim_matches('`').into()).unwrap();
                (command, keys.replace('`', ""), help)
            })
            .collect();
        let table: Vec<_> = BINDINGS.iter().map(|row| (row.command, row.keys.join(" "), row.help)).collect();
        assert_eq!(listed, table);
    }

    #[test]
    fn a_key_can_be_moved_but_not_onto_another_action() {
        let parse = |keys: &str| {
            Keymap::parse(format!("\u{feff}{{\"version\": 1,\r\n\"keys\": {{{keys}}}}}").as_bytes())
        };
        let keymap = parse(r#"/* harder to hit */ "undo": ["U"],"#).unwrap();
        assert_eq!(keymap.command(Place::Session, KeyCode::Char('U').into()), Some(Command::Undo));
        assert_eq!(keymap.command(Place::Session, KeyCode::Char('u').into()), None);
        assert!(parse(r#""undo": ["j"]"#).unwrap_err().message.contains("two things"));
        assert!(parse(r#""undo": ["hyper"]"#).unwrap_err().message.contains("no key called"));
    }
}
