//! The `recant-server local` process that belongs to one home.
//!
//! It holds a lock for as long as it lives. That, and never a pid, says whether it is running.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use recant_shared::api::LocalServer;
use recant_shared::problem::{Code, Problem};
use rustix::process::{Pid, Signal, kill_process};

use crate::home::{Home, io_problem};
use crate::remote::Remote;

pub const CRASHED: &str = "The local server has crashed. If a session was open, its slot is holding WAL.";
const PROGRAM: &str = "recant-server";
/// Enough for the store's crash recovery on a slow disk.
const PATIENCE: Duration = Duration::from_secs(180);
const MAX_LOG_BYTES: u64 = 16 << 20;

pub struct Server {
    folder: PathBuf,
}

impl Server {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.path().join("server") }
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("server.log")
    }

    /// Where the store's data really is, which under root may be outside the home.
    pub fn store_data(&self) -> PathBuf {
        self.folder.join("store/v1")
    }

    /// Creates the folder if need be, and keeps other `up`s and `down`s waiting until the file is dropped.
    pub fn take_turn(&self) -> Result<File, Problem> {
        let take = || {
            if !self.exists() {
                fs::create_dir_all(&self.folder)?;
                fs::set_permissions(&self.folder, Permissions::from_mode(0o711))?;
            }
            let file = append_to(&self.folder.join("turn"))?;
            file.lock().map(|()| file)
        };
        take().map_err(|error| io_problem(&format!("write in {}", self.folder.display()), &error))
    }

    pub fn running(&self) -> Option<LocalServer> {
        // In this order, so that looking cannot take the lock from under a server that is just starting.
        self.announcement().filter(|_| self.is_alive())
    }

    /// Whether it was started and has not been seen to stop in good order.
    pub fn is_unfinished(&self) -> bool {
        self.announcement().is_some() || self.is_alive()
    }

    pub fn has_crashed(&self) -> bool {
        self.announcement().is_some() && !self.is_alive()
    }

    pub fn owner_secret(&self) -> Result<String, Problem> {
        let path = self.folder.join("owner.key");
        let secret = fs::read_to_string(&path).map(|secret| secret.trim().to_owned());
        secret.map_err(|error| io_problem(&format!("read {}", path.display()), &error))
    }

    /// Returns once it answers, starting it if it has to.
    pub fn start(&self) -> Result<LocalServer, Problem> {
        let adopted = self.poll("answer", || {
            if !self.is_alive() {
                return Ok(Some(None));
            }
            let Some(server) = self.announcement() else { return Ok(None) };
            Ok(match Remote::at(&crate::sign_ins::Server::plain(&server.url))?.health() {
                Err(problem) if problem.code == Code::ServerUnreachable => None,
                _ => Some(Some(server)),
            })
        })?;
        adopted.map_or_else(|| self.spawn(), Ok)
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(&self, server: &LocalServer) -> Result<(), Problem> {
        let pid = i32::try_from(server.pid).ok().and_then(Pid::from_raw);
        if let Some(pid) = pid.filter(|_| self.is_alive()) {
            match kill_process(pid, Signal::TERM) {
                Ok(()) | Err(rustix::io::Errno::SRCH) => {}
                Err(error) => return Err(io_problem(&format!("stop process {}", server.pid), &error.into())),
            }
        }
        self.poll("stop", || Ok((!self.is_alive()).then_some(())))
    }

    /// Stops a store that a killed server left running.
    pub fn stop_store(&self) -> Result<(), Problem> {
        let (mut command, log_start) = self.command()?;
        let status =
            command.arg("--stop-store").status().map_err(|error| io_problem("run recant-server", &error))?;
        if status.success() {
            self.withdraw_announcement()
        } else {
            Err(self.failure("stop its store", log_start))
        }
    }

    fn spawn(&self) -> Result<LocalServer, Problem> {
        self.withdraw_announcement()?;
        if self.log().metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            let older = self.log().with_extension("log.old");
            fs::rename(self.log(), older).map_err(|error| io_problem("put the old log aside", &error))?;
        }
        let (mut command, log_start) = self.command()?;
        let mut child = command.spawn().map_err(|error| io_problem("run recant-server", &error))?;
        self.poll("start", || match child.try_wait() {
            Ok(None) => Ok(self.announcement()),
            _ => Err(self.failure("start", log_start)),
        })
    }

    /// Also returns where in the log its output will begin.
    ///
    /// It has a process group of its own and none of our pipes, so it outlives the terminal and holds up no reader.
    fn command(&self) -> Result<(Command, u64), Problem> {
        let mut command = Command::new(program()?);
        command.arg("local").arg("--folder").arg(&self.folder).current_dir("/").process_group(0);
        if let Some(folder) =
            std::env::var_os("RECANT_PG_BIN").and_then(|path| std::path::absolute(path).ok())
        {
            command.env("RECANT_PG_BIN", folder);
        }
        let mut attach = || {
            let log = append_to(&self.log())?;
            let start = log.metadata()?.len();
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
            Ok(start)
        };
        let start =
            attach().map_err(|error| io_problem(&format!("write {}", self.log().display()), &error))?;
        Ok((command, start))
    }

    /// The server's last line of output is the cause.
    fn failure(&self, doing: &str, log_start: u64) -> Problem {
        let read = || {
            let (mut log, mut bytes) = (File::open(self.log())?, Vec::new());
            log.seek(SeekFrom::Start(log_start))?;
            log.read_to_end(&mut bytes).map(|_| bytes)
        };
        let output = String::from_utf8_lossy(&read().unwrap_or_default()).into_owned();
        match output.lines().rfind(|line| !line.trim().is_empty()) {
            // On a full disk, it could not write even that.
            None if super::disk::is_full(&self.folder) => Problem::new(
                Code::DiskFull,
                format!("The disk that holds {} is full.", self.folder.display()),
            )
            .hint("Free some space, then run it again."),
            cause => {
                let cause = cause.unwrap_or("it gave no reason.");
                Problem::new(Code::Failed, format!("The server could not {doing}: {cause}"))
                    .hint(self.see_log())
            }
        }
    }

    fn poll<T>(
        &self,
        doing: &str,
        mut step: impl FnMut() -> Result<Option<T>, Problem>,
    ) -> Result<T, Problem> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(outcome) = step()? {
                return Ok(outcome);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        let message = format!("The server did not {doing} within {} seconds.", PATIENCE.as_secs());
        let kill = self.running().map(|server| format!("\nIt is safe to end it: kill -9 {}", server.pid));
        Err(Problem::new(Code::Failed, message).hint(self.see_log() + &kill.unwrap_or_default()))
    }

    fn see_log(&self) -> String {
        format!("Its log is {}", self.log().display())
    }

    fn is_alive(&self) -> bool {
        let lock = File::open(self.folder.join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn announcement(&self) -> Option<LocalServer> {
        serde_json::from_slice(&fs::read(self.folder.join("ready.json")).ok()?).ok()
    }

    fn withdraw_announcement(&self) -> Result<(), Problem> {
        match fs::remove_file(self.folder.join("ready.json")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(io_problem("remove ready.json", &error))
            }
            _ => Ok(()),
        }
    }
}

/// `recant-server`: beside this program, or on `PATH`.
pub fn program() -> Result<PathBuf, Problem> {
    let beside = std::env::current_exe().and_then(fs::canonicalize).map(|own| own.with_file_name(PROGRAM));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path =
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(PROGRAM));
    beside.into_iter().chain(on_path).find(|program| program.is_file()).ok_or_else(|| {
        Problem::new(Code::Failed, "recant-server is neither beside recant nor on PATH.")
            .hint("`make build` makes both. Keep them in the same folder.")
    })
}

fn append_to(path: &std::path::Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}
