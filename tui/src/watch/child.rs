//! Runs the watched command as if Recant were not there.
//!
//! It shares Recant's terminal and process group, so the keyboard's signals reach it directly.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::process::Command;

use recant_shared::problem::{Code, Problem};
use rustix::process::{Pid, Signal, WaitOptions, getpgrp, kill_process, waitpid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGSTOP, SIGTERM, SIGTSTP};

use super::signals::{self, Signals};

/// A command that could not be run, and the exit code that a shell gives for that.
pub struct NotRun {
    pub exit_code: u8,
    pub problem: Problem,
}

pub fn run(command: &mut Command, signals: &mut Signals) -> Result<u8, NotRun> {
    let outcome = command.spawn().and_then(|child| supervise(Pid::from_child(&child), signals));
    signals.clear();
    outcome.map_err(|error| NotRun::new(command, &error))
}

impl NotRun {
    pub fn new(command: &Command, error: &io::Error) -> Self {
        let program = command.get_program().to_string_lossy();
        let (exit_code, hint) = match error.kind() {
            ErrorKind::NotFound => {
                (127, "Check its spelling and PATH. For an alias or a pipeline: -- sh -c '…'")
            }
            _ => (126, "Check that it is a program that you may run."),
        };
        let problem = Problem::new(Code::Failed, format!("Could not run {program}: {error}.")).hint(hint);
        Self { exit_code, problem }
    }
}

pub fn exit_code_for(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}

fn supervise(child: Pid, signals: &mut Signals) -> io::Result<u8> {
    // Until it has been waited for, its pid cannot go to another process. It may be setuid, and refuse.
    let send = |signal| _ = kill_process(child, signal);
    loop {
        if let Some((_, status)) = waitpid(Some(child), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            if let Some(code) = status.exit_status() {
                return Ok(u8::try_from(code).unwrap_or(u8::MAX));
            }
            if let Some(signal) = status.terminating_signal() {
                return Ok(exit_code_for(signal));
            }
            // The shell takes the terminal back when Recant stops, so that waits until the command has put the
            // terminal in order and stopped. A SIGSTOP in the background is not job control.
            if status.stopping_signal() != Some(SIGSTOP) || has_the_keyboard() {
                signals::suspend();
                send(Signal::CONT);
            }
        }
        for signal in signals.wait().filter(|signal| *signal != SIGCHLD) {
            let typed = !matches!(signal, SIGTERM | SIGHUP) && has_the_keyboard();
            // A Ctrl-Z can be seen here only after `fg`, and must not stop the command a second time.
            if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !typed && signal != SIGTSTP) {
                send(signal);
            }
        }
    }
}

fn has_the_keyboard() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
}
