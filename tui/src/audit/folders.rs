//! Sealed folders on disk: put in place whole or not at all, and as one file, encrypted or not.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use age::{Decryptor, Encryptor, IdentityFile, Recipient};
use recant_audit::pack::archive;
use recant_shared::problem::{Code, Problem};
use tempfile::{NamedTempFile, TempDir};

use crate::home::io_problem;

const AGE_HEADER: &[u8] = b"age-encryption.org/";

/// A folder that was named, or a private one that an archive was unpacked into.
pub enum Opened {
    Folder(PathBuf),
    Unpacked(TempDir),
}

impl Opened {
    pub fn new(path: &Path, identity: Option<&Path>) -> Result<Self, Problem> {
        if path.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        Self::within(
            TempDir::new().map_err(|error| io_problem("make a temporary folder", &error))?,
            path,
            identity,
        )
    }

    pub fn within(folder: TempDir, archive: &Path, identity: Option<&Path>) -> Result<Self, Problem> {
        let unreadable = |error| io_problem(&format!("read {}", archive.display()), &error);
        let mut file = BufReader::new(File::open(archive).map_err(unreadable)?);
        if file.fill_buf().map_err(unreadable)?.starts_with(AGE_HEADER) {
            archive::unpack(decrypted(file, identity)?, folder.path())?;
        } else {
            archive::unpack(file, folder.path())?;
        }
        Ok(Self::Unpacked(folder))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Folder(path) => path,
            Self::Unpacked(folder) => folder.path(),
        }
    }
}

/// A private folder beside `out`, which must not be in use.
pub fn staging(out: &Path) -> Result<TempDir, Problem> {
    if out.exists() && fs::read_dir(out).map_or(true, |mut entries| entries.next().is_some()) {
        return Err(Problem::new(Code::AlreadyExists, format!("{} exists already.", out.display()))
            .hint("Name a new or empty folder."));
    }
    let stage =
        || fs::create_dir_all(parent(out)).and_then(|()| TempDir::with_prefix_in(".recant-", parent(out)));
    stage().map_err(|error| unwritable(out, &error))
}

pub fn publish(mut staged: TempDir, out: &Path) -> Result<(), Problem> {
    (fs::set_permissions(&staged, Permissions::from_mode(0o755)).and_then(|()| fs::rename(&staged, out)))
        .map_err(|error| unwritable(out, &error))?;
    staged.disable_cleanup(true);
    Ok(())
}

/// With no recipient, it is not encrypted.
pub fn publish_as_file(folder: &Path, out: &Path, recipients: &[Box<dyn Recipient>]) -> Result<(), Problem> {
    let write = || {
        let file = BufWriter::new(NamedTempFile::new_in(parent(out))?);
        let mut file = match recipients {
            [] => archive::pack(folder, file)?,
            _ => {
                let encryptor = Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref))
                    .map_err(io::Error::other)?;
                archive::pack(folder, encryptor.wrap_output(file)?)?.finish()?
            }
        };
        file.flush()?;
        file.into_inner()?.persist_noclobber(out)?;
        Ok(())
    };
    write().map_err(|error| unwritable(out, &error))
}

#[expect(deprecated, reason = "most people's age-keygen still makes classic keys")]
pub fn recipient(text: &str) -> Result<Box<dyn Recipient>, Problem> {
    fn parsed<R: Recipient + std::str::FromStr + 'static>(text: &str) -> Option<Box<dyn Recipient>> {
        Some(Box::new(text.trim().parse::<R>().ok()?))
    }
    parsed::<age::pq::Recipient>(text).or_else(|| parsed::<age::x25519::Recipient>(text)).ok_or_else(|| {
        Problem::new(Code::InvalidInput, "That is not an age recipient.")
            .hint("It starts with age1. Whoever is to read the pack gets one from: age-keygen")
    })
}

fn decrypted(file: impl BufRead, identity: Option<&Path>) -> Result<impl Read, Problem> {
    let identity = identity.ok_or_else(|| {
        Problem::new(Code::Usage, "This pack is encrypted.").hint("Give your age key with: --identity FILE")
    })?;
    let keys = fs::read_to_string(identity)
        .and_then(|text| IdentityFile::from_buffer(recant_shared::text::plain_lines(&text).as_bytes()));
    let keys =
        keys.map_err(|error| io_problem(&format!("use {}", identity.display()), &error))?.into_identities();
    let open = || Decryptor::new_buffered(file)?.decrypt(keys?.iter().map(|key| key.as_ref() as _));
    open().map_err(|error| match error {
        age::DecryptError::NoMatchingKeys => {
            Problem::new(Code::Failed, "This pack was not encrypted to that key, or its header is damaged.")
        }
        other => Problem::new(Code::VerificationFailed, format!("The pack cannot be decrypted: {other}.")),
    })
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unwritable(path: &Path, error: &io::Error) -> Problem {
    io_problem(&format!("write {}", path.display()), error)
}
