//! Finding an installation of Postgres.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Error;

const OLDEST_MAJOR: u32 = 15;

/// Where packages put one folder per version: the parent, and how those folders' names start.
const VERSIONED_FOLDERS: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// The folder that holds `initdb`, `pg_ctl` and `postgres`.
#[derive(Clone, Debug)]
pub struct Programs {
    folder: PathBuf,
    major: u32,
}

impl Programs {
    /// Looks in `RECANT_PG_BIN`, on `PATH`, where `pg_config` points, then in the usual folders.
    pub fn find() -> Result<Self, Error> {
        if let Some(folder) = env::var_os("RECANT_PG_BIN").filter(|folder| !folder.is_empty()) {
            return Self::at(Path::new(&folder));
        }
        installed().next().ok_or_else(|| Error::NotInstalled {
            wanted: format!("{OLDEST_MAJOR} or newer"),
            install: install_command(None),
        })
    }

    pub fn at(folder: &Path) -> Result<Self, Error> {
        let refuse = |why: String| Error::NotPrograms { folder: folder.to_owned(), why };
        for program in ["initdb", "pg_ctl", "postgres"] {
            if !folder.join(program).is_file() {
                return Err(refuse(format!("{program} is missing")));
            }
        }
        // A folder on PATH may hold links to only a few of an installation's programs.
        let mut folder =
            fs::canonicalize(folder.join("initdb")).map_err(|error| refuse(error.to_string()))?;
        folder.pop();
        let output = Command::new(folder.join("postgres"))
            .arg("--version")
            .output()
            .map_err(|error| refuse(format!("postgres does not run ({error})")))?;
        match major_in(&String::from_utf8_lossy(&output.stdout)) {
            Some(major) if major >= OLDEST_MAJOR => Ok(Self { folder, major }),
            Some(major) => {
                Err(refuse(format!("it is version {major}, and {OLDEST_MAJOR} or newer is needed")))
            }
            None => Err(refuse("postgres does not say its version".to_owned())),
        }
    }

    pub fn path(&self, program: &str) -> PathBuf {
        self.folder.join(program)
    }

    pub fn major(&self) -> u32 {
        self.major
    }

    /// These programs if they can open `data`, which `major` wrote; otherwise an installation that can.
    pub(crate) fn able_to_open(&self, data: &Path, major: u32) -> Result<Self, Error> {
        if self.major == major {
            return Ok(self.clone());
        }
        installed().find(|programs| programs.major == major).ok_or_else(|| Error::OtherMajor {
            data: data.to_owned(),
            major,
            install: install_command(Some(major)),
        })
    }
}

/// The `pg_dump` of one major version, which may be installed without the server's programs.
pub fn pg_dump(major: u32) -> Result<PathBuf, Error> {
    let named = ["RECANT_PG_BIN", "PATH"].into_iter().filter_map(env::var_os);
    let named: Vec<PathBuf> =
        named.flat_map(|folders| env::split_paths(&folders).collect::<Vec<_>>()).collect();
    let is_wanted = |program: &PathBuf| {
        let output = Command::new(program).arg("--version").output();
        output.is_ok_and(|output| major_in(&String::from_utf8_lossy(&output.stdout)) == Some(major))
    };
    // Packagers' own folders come first: what they put on PATH may be a slow wrapper script.
    let folders = package_folders().chain(named).filter(|folder| folder.is_absolute());
    let found = folders.map(|folder| folder.join("pg_dump")).find(is_wanted);
    found.ok_or_else(|| Error::NoDump { major, install: install_command(Some(major)) })
}

/// Every usable installation, most preferred first.
fn installed() -> impl Iterator<Item = Programs> {
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let configured = std::iter::once_with(|| {
        let output = Command::new("pg_config").arg("--bindir").output().ok()?;
        Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim()))
    });
    on_path
        .into_iter()
        .chain(configured.flatten())
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| Programs::at(&folder).ok())
        .chain(std::iter::once_with(packaged).flatten())
}

/// Installations in the packagers' folders, newest first.
fn packaged() -> Vec<Programs> {
    let mut found: Vec<_> = package_folders().filter_map(|folder| Programs::at(&folder).ok()).collect();
    found.sort_by_key(|programs| Reverse(programs.major));
    found
}

fn package_folders() -> impl Iterator<Item = PathBuf> {
    VERSIONED_FOLDERS.into_iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries
            .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
    })
}

fn major_in(version: &str) -> Option<u32> {
    let number = version.split_whitespace().nth(2)?;
    number.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn install_command(major: Option<u32>) -> String {
    let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo " };
    let suffix = |separator: &str| major.map(|major| format!("{separator}{major}")).unwrap_or_default();
    if cfg!(target_os = "macos") {
        format!("brew install postgresql@{}", major.unwrap_or(18))
    } else if Path::new("/usr/bin/dnf").exists() {
        format!("{sudo}dnf install postgresql{}-server", suffix(""))
    } else if Path::new("/usr/bin/pacman").exists() {
        format!("{sudo}pacman -S postgresql")
    } else {
        format!("{sudo}apt-get install postgresql{}", suffix("-"))
    }
}

#[cfg(test)]
mod tests {
    use super::major_in;

    #[test]
    fn reads_the_major_of_releases_and_betas() {
        assert_eq!(major_in("postgres (PostgreSQL) 15.14 (Debian 15.14-0+deb12u1)\n"), Some(15));
        assert_eq!(major_in("postgres (PostgreSQL) 19beta1\n"), Some(19));
        assert_eq!(major_in(""), None);
    }
}
