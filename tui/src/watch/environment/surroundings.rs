//! The places where a command may find its database: the environment, and `.env` files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use recant_shared::problem::{Code, Problem};

use super::{Variables, dotenv};
use crate::home::io_problem;

const MAX_FILE_BYTES: u64 = 1 << 20;
const TEMPLATES: [&str; 4] = ["dist", "example", "sample", "template"];

pub struct Source {
    /// Absent for the environment itself.
    pub file: Option<String>,
    pub variables: Variables,
}

pub struct Surroundings {
    pub environment: Source,
    files: Vec<Source>,
}

impl Surroundings {
    /// `files` are names and texts, with `.env` first.
    pub fn new(environment: Variables, files: &[(String, String)]) -> Self {
        let mut surroundings =
            Self { environment: Source { file: None, variables: environment }, files: vec![] };
        for (name, text) in files {
            let outside = |name: &str| surroundings.sources().find_map(|source| source.variables.get(name));
            let variables = dotenv::parse(text, |name| outside(name).map(String::as_str));
            surroundings.files.push(Source { file: Some(name.clone()), variables });
        }
        surroundings
    }

    pub fn of_this_process(folder: &Path) -> Result<Self, Problem> {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let listed =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| lossy(entry.file_name()));
        let mut names: Vec<_> = listed.filter(|name| is_env_file(name)).collect();
        names.sort();
        names.push("prisma/.env".to_owned());

        let mut files = Vec::new();
        // `.env` is also a common name for a Python environment, and a secret manager may make it a pipe.
        for name in names.into_iter().filter(|name| folder.join(name).is_file()) {
            files.extend(read(&folder.join(&name), &name)?.map(|text| (name, text)));
        }
        Ok(Self::new(std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect(), &files))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.environment).chain(&self.files)
    }
}

fn is_env_file(name: &str) -> bool {
    let is_template = name.to_lowercase().split(['.', '-', '_']).any(|word| TEMPLATES.contains(&word));
    name.starts_with(".env") && !is_template
}

fn read(path: &Path, name: &str) -> Result<Option<String>, Problem> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(Problem::new(
            Code::TooLarge,
            format!("{name} is over 1 MB, too large to check for databases."),
        )
        .hint("Give it a name that does not start with .env, or run this from another folder.")),
        Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        // Then the command cannot read it either.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        Err(error) => Err(io_problem(&format!("read {name}"), &error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_files_are_read_and_templates_are_not() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["prisma", ".env.venv"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        for name in [".env.test", ".env", ".envrc", ".env.example", ".env.local.Sample", "env", "prisma/.env"]
        {
            fs::write(folder.path().join(name), b"# caf\xe9\nA=1").unwrap();
        }
        let found = Surroundings::of_this_process(folder.path()).unwrap().files;
        let names: Vec<_> = found.iter().filter_map(|source| source.file.as_deref()).collect();
        assert_eq!(names, [".env", ".env.test", ".envrc", "prisma/.env"]);
        assert_eq!(found[0].variables["A"], "1");

        fs::write(folder.path().join(".env"), vec![b'\n'; 2 << 20]).unwrap();
        assert_eq!(Surroundings::of_this_process(folder.path()).err().unwrap().code, Code::TooLarge);
    }
}
