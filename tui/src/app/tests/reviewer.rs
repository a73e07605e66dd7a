//! Someone at the keyboard, and what they see.

use crossterm::event::KeyCode;
use jiff::tz::TimeZone;
use recant_shared::id::SessionId;

use super::history::History;
use crate::app::state::App;
use crate::screens::Route;
use crate::store::Store;
use crate::ui::Size;
use crate::ui::keys::Keymap;

pub struct Reviewer {
    pub app: App,
    pub history: History,
    pub size: Size,
}

impl Reviewer {
    pub fn of(history: History, session: Option<SessionId>) -> Self {
        let store = Store::open(&history.home()).unwrap();
        let app = App::new(store, Keymap::default(), TimeZone::UTC, Route::Sessions(session)).unwrap();
        let mut reviewer = Self { app, history, size: Size { width: 80, height: 24 } };
        reviewer.screen();
        reviewer
    }

    /// A line break is Enter, and an escape character is Esc.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.app.press(code.into(), true);
            self.screen();
        }
        self
    }

    /// Every drawing is checked to fit, and to hold nothing that a terminal would obey.
    pub fn screen(&mut self) -> String {
        let frame = self.app.frame(self.size, self.history.now);
        let store = &self.history.store;
        if store.counts().unwrap().sessions < 100 {
            let mut sessions = store.summaries().unwrap();
            sessions.sort_by_key(|session| !session.needs_attention);
            let ids = Vec::from_iter(sessions.iter().map(|session| session.id));
            assert_eq!(store.listed(0..100).unwrap(), ids, "the stored order has gone stale");
        }
        let lines: Vec<_> = frame.lines.iter().map(|line| line.to_string().trim_end().to_owned()).collect();
        let screen = lines.join("\n");
        if self.size.width >= 20 && self.size.height >= 10 {
            assert_eq!(lines.len(), self.size.height, "{screen}");
            assert!(frame.lines.iter().all(|line| line.width() <= self.size.width), "{screen}");
        }
        assert!(!lines.concat().contains(|c: char| c.is_control() || c == '\u{202e}'), "{screen:?}");
        screen
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not in:\n{screen}");
        self
    }

    /// Compares the screen with `snapshots/NAME.snap`.
    pub fn snapshot(&mut self, name: &str) -> &mut Self {
        insta::with_settings!({
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/../snapshots"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(name, self.screen()) });
        self
    }
}
