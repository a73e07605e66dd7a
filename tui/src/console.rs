//! Results go to stdout and everything else to stderr. All text is escaped on its way out.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use clap::ColorChoice;
use crossterm::style::{Color, Stylize};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use rustix::termios::{self, LocalModes, OptionalActions};
use serde::Serialize;

use crate::ui::folded;

#[derive(Clone, Copy, Debug)]
pub struct Console {
    pub json: bool,
    pub yes: bool,
    pub color: ColorChoice,
}

impl Console {
    pub fn new(json: bool, yes: bool, color: ColorChoice) -> Self {
        // `colors` decides; left alone, crossterm would obey NO_COLOR even over `--color always`.
        crossterm::style::force_color_output(true);
        Self { json, yes, color }
    }

    pub fn colors(self, stream: &impl IsTerminal) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            }
        }
    }

    /// A command's result: `value` with `--json`, and otherwise `text`.
    pub fn print(self, value: &impl Serialize, text: impl Display) -> Result<(), Problem> {
        if self.json { self.print_json(value) } else { self.print_text(text) }
    }

    pub fn print_text(self, text: impl Display) -> Result<(), Problem> {
        self.stream(|out| writeln!(out, "{}", Shown::block(text.to_string().trim_end())))
    }

    pub fn print_json(self, value: &impl Serialize) -> Result<(), Problem> {
        self.stream(|out| {
            value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, HarmlessJson))?;
            writeln!(out)
        })
    }

    /// Writes to stdout as is. A reader that stops early, such as `head`, is not a failure.
    pub fn stream(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Problem> {
        let mut out = BufWriter::new(io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error
                .downcast::<Problem>()
                .unwrap_or_else(|error| crate::home::io_problem("write the output", &error))),
            _ => Ok(()),
        }
    }

    pub fn note(self, text: impl Display) {
        self.labelled("", Color::Reset, text);
    }

    pub fn warn(self, text: impl Display) {
        self.labelled("Warning: ", Color::DarkYellow, text);
    }

    /// A problem and its next step, on stderr.
    pub fn explain(self, problem: &Problem) {
        self.labelled("Error: ", Color::DarkRed, &problem.message);
        if let Some(hint) = &problem.hint {
            self.note(hint);
        }
    }

    /// How a command ends when it fails.
    pub fn fail(self, problem: &Problem) {
        if !self.json || self.print_json(problem).is_err() {
            self.explain(problem);
        }
    }

    fn labelled(self, label: &str, color: Color, text: impl Display) {
        let shown = Shown::block(&format!("{label}{}", text.to_string().trim_end()));
        let laid_out = fold_sentences(shown.as_str(), columns().unwrap_or(usize::MAX));
        let (label, text) = laid_out.strip_prefix(label).map_or(("", &*laid_out), |text| (label, text));
        // There is nowhere left to report a failure to write to stderr.
        let _ = if !label.is_empty() && self.colors(&io::stderr()) {
            writeln!(io::stderr(), "{}{text}", label.with(color).bold())
        } else {
            writeln!(io::stderr(), "{label}{text}")
        };
    }

    pub fn can_ask(self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Goes on with `--yes` or a typed yes. Anything else, and no terminal, is an error.
    pub fn confirm(self, question: &str) -> Result<(), Problem> {
        if self.yes {
            return Ok(());
        }
        match self.ask(&format!("{question} [y/N]"))?.to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Problem::new(Code::Failed, "Cancelled. Nothing was changed.")),
        }
    }

    /// One line from the terminal, which does not show it.
    pub fn ask_hidden(self, request: &str) -> io::Result<String> {
        let (stdin, mut line) = (io::stdin(), String::new());
        let echoing = termios::tcgetattr(&stdin)?;
        let mut silent = echoing.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        termios::tcsetattr(&stdin, OptionalActions::Flush, &silent)?;
        self.note(request);
        let read = stdin.read_line(&mut line);
        // Flushed, so that the rest of a paste of several lines does not reach the shell.
        termios::tcsetattr(&stdin, OptionalActions::Flush, &echoing)?;
        read.map(|_| line)
    }

    /// One line, typed after the question appeared.
    pub fn ask(self, question: &str) -> Result<String, Problem> {
        if !self.can_ask() {
            let message = "This needs a confirmation, and there is no terminal to ask on.";
            return Err(Problem::new(Code::Usage, message).hint("Run it again with --yes."));
        }
        let prompt = || {
            rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush)?;
            write!(io::stderr(), "{} ", Shown::block(question))?;
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            Ok(answer.trim().to_owned())
        };
        prompt().map_err(|error| crate::home::io_problem("read the answer", &error))
    }
}

/// The width of the terminal that stderr goes to, if it does.
pub fn columns() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stderr()).ok().map(|size| size.ws_col.into()).filter(|&width| width > 0)
}

/// Any other line may end in a command, which must stay in one piece to be copied.
fn fold_sentences(text: &str, columns: usize) -> String {
    let fold =
        |line: &str| if line.ends_with('.') { folded(line, columns).join("\n") } else { line.to_owned() };
    text.lines().map(fold).collect::<Vec<_>>().join("\n")
}

/// Spells as `\u` escapes what JSON allows raw but a terminal would obey. The value is the same.
struct HarmlessJson;

impl serde_json::ser::Formatter for HarmlessJson {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || Shown::line(text).as_str() == text {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => out.write_all(&[byte]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_folded_and_commands_are_not() {
        let text = "No server is set up.\nStart one: recant up";
        assert_eq!(fold_sentences(text, 14), "No server is \nset up.\nStart one: recant up");
    }

    #[test]
    fn json_keeps_its_value_but_cannot_drive_a_terminal() {
        let (value, mut out) = (["a\u{9b}2J\u{202e}😀", "雪"], Vec::new());
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, HarmlessJson)).unwrap();
        assert_eq!(str::from_utf8(&out).unwrap(), r#"["a\u009b2J\u202e\ud83d\ude00","雪"]"#);
        assert_eq!(serde_json::from_slice::<[String; 2]>(&out).unwrap(), value);
    }
}
