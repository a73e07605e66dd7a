//! Running `initdb` and `pg_ctl`.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use crate::account::Account;
use crate::error::{Error, io};
use crate::folder::{self, Folder};
use crate::{Programs, postmaster};

/// Below the ports that systems give to outgoing connections, so a remembered one tends to stay free.
const PORTS: Range<u16> = 20_000..32_000;

/// With less free space than a WAL segment, a failure is put down to the disk: the log may be unwritable too.
const WAL_SEGMENT_BYTES: u64 = 16 << 20;

pub(crate) struct Launch<'a> {
    pub programs: &'a Programs,
    pub folder: &'a Folder,
    pub account: Account,
    pub settings: &'a [(&'a str, &'a str)],
}

impl Launch<'_> {
    pub fn create(&self) -> Result<(), Error> {
        let unfinished = self.folder.area().join(format!("unfinished-{}", folder::random_hex()));
        let password_copy = self.folder.area().join("initial-password");
        let password = folder::random_hex();
        self.clear_unfinished()?;
        folder::replace(&self.folder.password(), &password)?;
        self.hand_over(&password_copy, &password)?;

        let mut initdb = self.account.command(self.programs.path("initdb"));
        initdb.args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]);
        initdb.arg("--no-instructions").arg("--pwfile").arg(&password_copy).arg("--pgdata").arg(&unfinished);
        if self.settings.contains(&("fsync", "off")) {
            initdb.arg("--no-sync");
        }
        let outcome = self.run("initdb", initdb);
        folder::gone(fs::remove_file(&password_copy), &password_copy)?;
        outcome?;

        let config = unfinished.join("postgresql.conf");
        let defaults = fs::read_to_string(&config).map_err(io("read", &config))?;
        self.hand_over(&config, &format!("{defaults}\ninclude 'recant.conf'\n"))?;
        let data = self.folder.data();
        fs::rename(&unfinished, &data).and_then(|()| folder::sync_parent(&data)).map_err(io("create", &data))
    }

    /// Starts a cluster that is known to have no process left, and returns its port.
    pub fn start(&self) -> Result<u16, Error> {
        let mut attempts_left = 5;
        loop {
            attempts_left -= 1;
            let port = self.free_port();
            match self.start_on(port) {
                // Another process can take the port between our look and Postgres's bind.
                Err(Error::Failed { cause, .. }) if attempts_left > 0 && cause.contains("TCP/IP sockets") => {
                }
                outcome => return outcome.map(|()| port),
            }
        }
    }

    fn start_on(&self, port: u16) -> Result<(), Error> {
        let data = self.folder.data();
        folder::replace(&self.folder.port(), &port.to_string())?;
        self.hand_over(&data.join("recant.conf"), &config(port, self.settings))?;
        // Postgres would refuse to start if the number in a stale pid file belongs to any live process.
        let pid_file = data.join("postmaster.pid");
        folder::gone(fs::remove_file(&pid_file), &pid_file)?;

        let mut pg_ctl = self.account.command(self.programs.path("pg_ctl"));
        pg_ctl.args(["start", "--wait", "--silent", "--pgdata"]).arg(&data);
        pg_ctl.arg(format!("--timeout={}", postmaster::PATIENCE.as_secs()));
        self.run("Postgres", pg_ctl)
    }

    fn free_port(&self) -> u16 {
        let remembered =
            fs::read_to_string(self.folder.port()).ok().and_then(|port| port.trim().parse().ok());
        remembered
            .into_iter()
            .chain(std::iter::repeat_with(|| rand::random_range(PORTS)).take(100))
            .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
            .unwrap_or(PORTS.start)
    }

    fn clear_unfinished(&self) -> Result<(), Error> {
        let area = self.folder.area();
        for entry in fs::read_dir(&area).map_err(io("read", &area))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with("unfinished-") {
                folder::gone(fs::remove_dir_all(entry.path()), &entry.path())?;
            }
        }
        Ok(())
    }

    fn hand_over(&self, path: &Path, content: &str) -> Result<(), Error> {
        folder::replace(path, content)?;
        self.account.take(path)
    }

    /// Runs a program with the locked log as its output, which is how `postmaster` knows that it lives.
    fn run(&self, program: &'static str, mut command: Command) -> Result<(), Error> {
        let path = self.folder.log();
        let mut log = folder::append_to(&path)?;
        log.lock().map_err(io("lock", &path))?;
        let start = log.seek(SeekFrom::End(0)).map_err(io("open", &path))?;
        command.stdout(log.try_clone().map_err(io("open", &path))?).stderr(log);
        if command.status().map_err(io("run", Path::new(command.get_program())))?.success() {
            return Ok(());
        }

        let output = read_from(&path, start).map_err(io("read", &path))?;
        let space = rustix::fs::statvfs(self.folder.area());
        if output.contains("No space left on device")
            || space.is_ok_and(|space| space.f_bavail.saturating_mul(space.f_frsize) < WAL_SEGMENT_BYTES)
        {
            return Err(Error::DiskFull { path: self.folder.area() });
        }
        Err(Error::Failed { program, cause: cause_in(&output).to_owned(), log: path })
    }
}

fn config(port: u16, settings: &[(&str, &str)]) -> String {
    let port = port.to_string();
    let fixed = [("listen_addresses", "127.0.0.1"), ("port", port.as_str())];
    let mut text = "# Rewritten at every start. Use ALTER SYSTEM for settings of your own.\n".to_owned();
    for (name, value) in [("unix_socket_directories", "")].iter().chain(settings).chain(&fixed) {
        text += &format!("{name} = '{}'\n", value.replace('\\', "\\\\").replace('\'', "''"));
    }
    text
}

fn read_from(path: &Path, start: u64) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cause_in(output: &str) -> &str {
    ["PANIC:", "FATAL:", "error:"]
        .iter()
        .find_map(|level| output.lines().find_map(|line| Some(line.split_once(level)?.1)))
        .or_else(|| output.lines().next())
        .unwrap_or("it gave no reason")
        .trim()
}
