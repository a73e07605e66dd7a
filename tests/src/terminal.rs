//! A program in a pseudo-terminal, and the screen that a person would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::process::{PATIENCE, poll};

const ROWS: u16 = 24;
const COLUMNS: u16 = 80;

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    bells: usize,
}

impl Terminal {
    pub fn start(command: &Command) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().expect("a working directory"));
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }

        let pty = native_pty_system().openpty(size(ROWS, COLUMNS)).expect("a pseudo-terminal");
        let child = pty.slave.spawn_command(builder).expect("a program to run");
        let mut reader = pty.master.try_clone_reader().expect("the terminal's output");
        let (sender, output) = channel();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let keyboard = pty.master.take_writer().expect("the terminal's input");
        Self {
            child,
            master: pty.master,
            keyboard,
            output,
            parser: vt100::Parser::new(cells(ROWS), cells(COLUMNS), 0),
            bells: 0,
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).and_then(|()| self.keyboard.flush()).expect("a keyboard");
    }

    /// For a confirmation, which is ignored when it comes as fast as pasted text.
    pub fn press_after_a_pause(&mut self, keys: &str) {
        thread::sleep(Duration::from_millis(200));
        self.press(keys);
    }

    pub fn pid(&self) -> Pid {
        self.child.process_id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a running program")
    }

    pub fn terminate(&self) {
        kill_process(self.pid(), Signal::TERM).expect("a child of this process");
    }

    pub fn resize(&mut self, rows: u16, columns: u16) {
        self.parser.set_size(cells(rows), cells(columns));
        self.master.resize(size(rows, columns)).expect("a resizable terminal");
    }

    pub fn screen(&mut self) -> &vt100::Screen {
        for bytes in self.output.try_iter() {
            self.bells += bytes.iter().filter(|&&byte| byte == 7).count();
            self.parser.process(&bytes);
        }
        self.parser.screen()
    }

    /// Returns as soon as the screen is as `shows` wants it, for timing.
    #[track_caller]
    pub fn follow_until(&mut self, mut shows: impl FnMut(&str) -> bool) {
        while !shows(&self.screen().contents()) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("the screen stayed as it was:\n{}", self.screen().contents());
            };
            self.parser.process(&bytes);
        }
    }

    pub fn bells(&mut self) -> usize {
        self.screen();
        self.bells
    }

    #[track_caller]
    pub fn wait_to_show(&mut self, text: &str) {
        let shown = poll(PATIENCE, || self.screen().contents().contains(text).then_some(()));
        assert!(shown.is_some(), "{text:?} never appeared:\n{}", self.screen().contents());
    }

    /// Waits for the program to end, and gives its exit code.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let Some(status) = poll(PATIENCE, || self.child.try_wait().expect("a child of this process")) else {
            panic!("it did not end:\n{}", self.screen().contents());
        };
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.parser.process(&bytes);
        }
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a screen with room on it")
}

fn size(rows: u16, cols: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}
