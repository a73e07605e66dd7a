//! Who Postgres runs as: the caller, unless that is root, which Postgres refuses.

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, io};

#[derive(Clone, Copy)]
pub(crate) enum Account {
    Caller,
    Unprivileged { uid: u32, gid: u32 },
}

impl Account {
    pub fn for_new_cluster() -> Result<Self, Error> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Caller);
        }
        ["postgres", "nobody"]
            .into_iter()
            .find_map(|name| Some(Self::Unprivileged { uid: id("-u", name)?, gid: id("-g", name)? }))
            .ok_or(Error::NoAccount)
    }

    pub fn owner_of(path: &Path) -> Result<Self, Error> {
        let metadata = path.metadata().map_err(io("open", path))?;
        Ok(match rustix::process::geteuid().is_root() {
            true => Self::Unprivileged { uid: metadata.uid(), gid: metadata.gid() },
            false => Self::Caller,
        })
    }

    /// A command in a process group of its own that sees none of the caller's secrets or `PG*` settings.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let kept = ["PATH", "LD_LIBRARY_PATH"].map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command.env_clear().envs(kept.into_iter().flatten()).env("LC_ALL", "C");
        command.current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Self::Unprivileged { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }

    pub fn can_enter(self, folder: &Path) -> bool {
        self.command("/bin/sh").args(["-c", ":"]).current_dir(folder).status().is_ok()
    }

    pub fn take(self, path: &Path) -> Result<(), Error> {
        match self {
            Self::Caller => Ok(()),
            Self::Unprivileged { uid, gid } => {
                lchown(path, Some(uid), Some(gid)).map_err(io("hand over", path))
            }
        }
    }
}

fn id(which: &str, name: &str) -> Option<u32> {
    let output = Command::new("id").args([which, name]).output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}
