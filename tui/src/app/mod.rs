//! The terminal UI's loop. It alone touches the terminal and starts threads.

mod frame;
mod live;
mod loan;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod typing;
mod worker;

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers, MouseEventKind};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::id::{OrgId, SessionId};
use recant_shared::problem::{Code, Problem};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use self::loan::Loan;
use self::state::App;
use self::terminal::Terminal;
use self::worker::Worker;
use crate::audit::check::Checked;
use crate::context::Context;
use crate::home::{Home, io_problem};
use crate::screens::{Reply, Route};
use crate::store::Store;
use crate::ui::keys::{Command, Keymap};
use crate::watched_tree;

/// How often to look for changes that another process made to the store.
const TICK: Duration = Duration::from_secs(1);
const LOOK_FOR_LOANS: Duration = Duration::from_millis(250);
/// Keys closer together than this were pasted or replayed, not typed.
const FASTEST_TYPING: Duration = Duration::from_millis(15);

enum Message {
    /// With whether it came long enough after the one before to have been typed.
    Input(Event, bool),
    Signal(i32),
    Loan(Loan),
    Reply(Box<Reply>),
}

pub fn run(context: &Context, session: Option<SessionId>) -> Result<(), Problem> {
    let Some(org) = show(context, Route::Sessions(session), || context.store())? else { return Ok(()) };
    watched_tree::refuse_inside()?;
    context.home.change_sign_ins(|all| all.current = Some(org))?;
    // Starting afresh leaves no thread that still follows the other organisation.
    let again = std::env::current_exe()
        .map(|own| process::Command::new(own).arg(format!("--color={}", context.console.color)).exec());
    Err(io_problem("open the other organisation", &again.unwrap_or_else(|error| error)))
}

/// An auditor has no home, and is not given one.
pub fn browse(context: &Context, checked: Checked) -> Result<(), Problem> {
    let scratch = tempfile::tempdir().map_err(|error| io_problem("make a temporary folder", &error))?;
    show(context, Route::Pack(checked.into()), || Ok(Store::open(&Home::at(scratch.path().to_owned()))?))
        .map(drop)
}

/// Gives the organisation to go on to, if one was chosen.
fn show(
    context: &Context,
    start: Route,
    store: impl FnOnce() -> Result<Store, Problem>,
) -> Result<Option<OrgId>, Problem> {
    if context.console.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Problem::new(Code::Usage, "The terminal UI needs a terminal, and prints no JSON.")
            .hint("Use `recant session list` and `recant session show last`, or see `recant --help`."));
    }
    let keymap = context.home.read(Keymap::FILE)?.map(|json| Keymap::parse(&json)).transpose()?;
    let mut app = App::new(store()?, keymap.unwrap_or_default(), TimeZone::system(), start)?;
    let ended = attend(context, &mut app).map_err(|error| io_problem("use the terminal", &error));
    let unanswered = app.undo_in_flight().map(|id| {
        Problem::new(Code::OutcomeUnknown, "An undo was still running.")
            .hint(format!("Ask how it ended: recant undo --status {id}"))
    });
    if let Some(problem) = unanswered {
        return Err(problem);
    }
    ended?.map_or(Ok(()), emulate_default_handler).map_err(|error| io_problem("stop", &error))?;
    Ok(app.next_org)
}

/// Runs until the reviewer quits or a signal, which it gives, ends it. The terminal is then as before.
fn attend(context: &Context, app: &mut App) -> io::Result<Option<i32>> {
    let (sender, messages) = mpsc::channel();
    forward_signals(sender.clone())?;
    let mut terminal = Terminal::enter(context.console.colors(&io::stdout()))?;
    forward_input(sender.clone(), loan::offer());
    let worker = (!app.is_on_a_pack()).then(|| Worker::start(context.home.clone(), sender));
    while !app.has_quit() {
        terminal.draw(app.frame(terminal.size()?, Timestamp::now()))?;
        app.copied.take().map_or(Ok(()), |text| terminal.copy(&text))?;
        if std::mem::take(&mut app.bell) {
            terminal.ring()?;
        }
        for (request, worker) in app.take_requests().into_iter().zip(worker.iter().cycle()) {
            worker.send(request);
        }
        let patience = if app.screen.is_busy() { Duration::ZERO } else { TICK };
        // Everything that has arrived is handled before the next drawing.
        for message in messages.recv_timeout(patience).into_iter().chain(messages.try_iter()) {
            match message {
                Message::Input(Event::Key(key), _)
                    if key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char('z') =>
                {
                    terminal.suspend()?;
                }
                Message::Input(Event::Key(key), typed) if key.kind == KeyEventKind::Press => {
                    app.press(key, typed)
                }
                Message::Input(Event::Paste(text), _) => app.paste(&text),
                Message::Input(Event::Mouse(mouse), _) => match mouse.kind {
                    MouseEventKind::ScrollUp => app.scroll(Command::Up),
                    MouseEventKind::ScrollDown => app.scroll(Command::Down),
                    _ => {}
                },
                Message::Input(..) => {}
                Message::Signal(SIGTSTP) => terminal.suspend()?,
                Message::Signal(SIGCONT) => terminal.resume()?,
                Message::Signal(signal) => return Ok(Some(signal)),
                Message::Loan(loan) => terminal.lend(|| loan.sit_out())?,
                Message::Reply(reply) => app.hear(&reply),
            }
        }
    }
    Ok(None)
}

fn forward_signals(sender: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        // A Ctrl-C at a borrower's prompt is for the borrower.
        let mut ours = signals.forever().filter(|signal| *signal != SIGINT || !loan::is_out());
        ours.try_for_each(|signal| sender.send(Message::Signal(signal)).ok())
    });
    Ok(())
}

fn forward_input(sender: Sender<Message>, loans: Receiver<Loan>) {
    std::thread::spawn(move || {
        let mut previous = Instant::now();
        while let Ok(has_event) = crossterm::event::poll(LOOK_FOR_LOANS) {
            if has_event {
                let Ok(event) = crossterm::event::read() else { break };
                loan::note_a_key();
                let typed = std::mem::replace(&mut previous, Instant::now()).elapsed() >= FASTEST_TYPING;
                sender.send(Message::Input(event, typed)).ok()?;
            }
            if let Ok(loan) = loans.try_recv() {
                sender.send(Message::Loan(loan.clone())).ok()?;
                loan.sit_out();
            }
        }
        sender.send(Message::Signal(SIGHUP)).ok()
    });
}
