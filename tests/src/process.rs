//! Running programs, and waiting for things without waiting for ever.

use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;

/// Long enough that only a hang reaches it, even on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > patience {
            return found;
        }
        sleep((start.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(50)));
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, || holds().then_some(())).is_some(), "gave up waiting for {what}");
}

/// Says that a test did not run. It writes past the test runner's capture, so it shows on a pass too.
pub fn skip(why: &str) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap_or_default());
}

/// `path`, if it exists. A test is skipped without it, except in CI.
pub fn installed(path: PathBuf, advice: &str) -> Option<PathBuf> {
    if path.exists() {
        return Some(path);
    }
    let why = format!("{} is missing: {advice}", path.display());
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    skip(&why);
    None
}

#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    Running::start(command, "").finish()
}

/// A child process that is killed if it is dropped unfinished.
///
/// Its output goes to files: a daemon that it leaves behind would keep a pipe open.
pub struct Running {
    line: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command, input: &str) -> Self {
        let file = || tempfile::tempfile().expect("a temporary file");
        let shared = |file: &File| file.try_clone().expect("a file descriptor");
        let (mut stdin, stdout, stderr) = (file(), file(), file());
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("room for the input");
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        match command.stdin(stdin).stdout(shared(&stdout)).stderr(shared(&stderr)).spawn() {
            Ok(child) => Self { line, child, stdout, stderr },
            Err(error) => panic!("cannot run {line}: {error}"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a running child");
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("a child of this process").is_some()
    }

    /// Waits until it has printed `text`, on either stream.
    #[track_caller]
    pub fn wait_to_say(&mut self, text: &str) {
        poll(PATIENCE, || (self.has_ended() || self.so_far().said(text)).then_some(()));
        self.so_far().says(text);
    }

    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    pub fn finish_within(mut self, patience: Duration) -> Outcome {
        let ended = poll(patience, || self.has_ended().then_some(())).is_some();
        let outcome = self.so_far();
        assert!(ended, "it hung: {outcome}");
        outcome
    }

    pub fn so_far(&mut self) -> Outcome {
        let code = self.child.try_wait().ok().flatten().and_then(|status| status.code());
        Outcome { line: self.line.clone(), code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads without moving the offset, which the child shares.
fn read(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().map_or(0, |about| about.len() as usize)];
    file.read_exact_at(&mut bytes, 0).expect("readable output");
    String::from_utf8_lossy(&bytes).into_owned()
}

pub struct Outcome {
    line: String,
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}: {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Whether either stream holds `text`, in any case.
    pub fn said(&self, text: &str) -> bool {
        [&self.stdout, &self.stderr].iter().any(|said| said.to_lowercase().contains(&text.to_lowercase()))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.said(text), "expected {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.said(text), "did not expect {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("unexpected JSON ({error}): {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` gave {:?}\nstdout: {}\nstderr: {}", self.line, self.code, self.stdout, self.stderr)
    }
}
