//! Takes over the terminal, and gives it back however the program ends.

use std::io::{self, Stdout};

use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::Print;
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use ratatui::widgets::Paragraph;
use signal_hook::consts::SIGTSTP;
use signal_hook::low_level::emulate_default_handler;

use super::frame::Frame;
use crate::ui::Size;

pub struct Terminal {
    inner: ratatui::Terminal<CrosstermBackend<Stdout>>,
    drawn: Option<Frame>,
    colors: bool,
    ascii: bool,
}

impl Terminal {
    pub fn enter(colors: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // Whichever thread it was, the others must not go on drawing.
            std::process::exit(101);
        }));
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        let ascii = locale.is_some_and(|locale| !locale.to_lowercase().contains("utf"));
        let mut terminal = Self { inner: blank()?, drawn: None, colors, ascii };
        terminal.resume().map(|()| terminal)
    }

    pub fn size(&self) -> io::Result<Size> {
        self.inner.size().map(|size| Size { width: size.width.into(), height: size.height.into() })
    }

    /// Writes nothing at all if the frame is the one on the screen.
    pub fn draw(&mut self, frame: Frame) -> io::Result<()> {
        if self.drawn.as_ref() == Some(&frame) {
            return Ok(());
        }
        match (self.drawn.as_ref().is_some_and(|drawn| drawn.mouse), frame.mouse) {
            (false, true) => execute!(io::stdout(), EnableMouseCapture)?,
            (true, false) => execute!(io::stdout(), DisableMouseCapture)?,
            _ => {}
        }
        self.inner.draw(|target| {
            target.render_widget(Paragraph::new(frame.lines.clone()), target.area());
            for cell in &mut target.buffer_mut().content {
                if !self.colors {
                    cell.fg = Color::Reset;
                }
                match cell.symbol() {
                    "─" if self.ascii => cell.set_char('-'),
                    "→" if self.ascii => cell.set_char('>'),
                    "…" if self.ascii => cell.set_char('~'),
                    _ => cell,
                };
            }
            if let Some((column, line)) = frame.caret {
                target.set_cursor_position((column as u16, line as u16));
            }
        })?;
        self.drawn = Some(frame);
        Ok(())
    }

    /// By OSC 52, which works over SSH. The terminal does not say whether it obeyed.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), Print(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))))
    }

    pub fn ring(&self) -> io::Result<()> {
        execute!(io::stdout(), Print('\x07'))
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        emulate_default_handler(SIGTSTP)?;
        self.resume()
    }

    /// The terminal is as the shell left it until `wait` returns.
    pub fn lend(&mut self, wait: impl FnOnce()) -> io::Result<()> {
        restore();
        wait();
        self.resume()
    }

    pub fn resume(&mut self) -> io::Result<()> {
        // After a stop from outside, the shell has reset the modes while crossterm thinks them raw.
        disable_raw_mode()?;
        enable_raw_mode()?;
        (self.inner, self.drawn) = (blank()?, None);
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, Clear(ClearType::All))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn blank() -> io::Result<ratatui::Terminal<CrosstermBackend<Stdout>>> {
    ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))
}

/// A failure here means that the terminal is gone, and so needs nothing.
fn restore() {
    let _ = execute!(
        io::stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = disable_raw_mode();
}
