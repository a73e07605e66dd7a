//! A sealed folder as one stream: tar, compressed with zstd.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use tar::{Archive, Builder, EntryType, Header};

use super::contents::{MOST_FILE_BYTES, MOST_FILES, RECORDS, is_plain_name, unwritable};
use super::failed;

const MOST_RECORDS_BYTES: u64 = 256 << 30;
/// Digests do not compress, so real packs shrink about tenfold.
const MOST_EXPANSION: u64 = 200;
const FREE_EXPANSION_BYTES: u64 = 32 << 20;
/// 8 MiB. A frame may ask for any amount of memory.
const MOST_WINDOW_LOG: u32 = 23;

/// The same folder gives the same bytes.
pub fn pack<W: Write>(folder: &Path, out: W) -> io::Result<W> {
    let mut names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    let mut archive = Builder::new(zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?);
    for name in names {
        let (file, mut header) = (File::open(folder.join(&name))?, Header::new_gnu());
        header.set_size(file.metadata()?.len());
        header.set_mode(0o644);
        archive.append_data(&mut header, name, file)?;
    }
    archive.into_inner()?.finish()
}

/// Into an empty folder. It takes only what [`pack`] writes: plain files with plain names, each once.
pub fn unpack(stream: impl Read, folder: &Path) -> Result<(), Problem> {
    let (read, damaged) =
        (Cell::new(0), |error: io::Error| failed(format!("The archive cannot be read: {error}.")));
    let mut decoder = zstd::Decoder::new(Counted { inner: stream, bytes: &read }).map_err(damaged)?;
    decoder.window_log_max(MOST_WINDOW_LOG).map_err(damaged)?;
    let mut archive = Archive::new(Bounded { inner: decoder, bytes: 0, compressed: &read });
    // Raw, or the library would read a long name of any length into memory.
    for (number, entry) in archive.entries().map_err(damaged)?.raw(true).enumerate() {
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let refused =
            |why: &str| Err(failed(format!("The archive was refused: {} {why}.", Shown::line(&name))));
        match entry.header().entry_type() {
            _ if !is_plain_name(&name) => return refused("is not a plain file name"),
            _ if number == MOST_FILES => return refused("is one file too many"),
            _ if entry.size() > if name == RECORDS { MOST_RECORDS_BYTES } else { MOST_FILE_BYTES } => {
                return refused("is too large");
            }
            EntryType::Regular => {}
            _ => return refused("is not a plain file"),
        }
        let mut file = match File::create_new(folder.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return refused("is in it twice"),
            created => created.map_err(unwritable)?,
        };
        io::copy(&mut entry, &mut file).map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull => {
                Problem::new(Code::DiskFull, "The disk is full.").hint("Free some space, or set TMPDIR.")
            }
            _ => damaged(error),
        })?;
    }
    // Another tool might unpack what follows the end, and show a reader files that were never checked.
    let mut rest = Vec::new();
    archive.into_inner().take(MOST_FILE_BYTES).read_to_end(&mut rest).map_err(damaged)?;
    if rest.len() as u64 == MOST_FILE_BYTES || rest.iter().any(|byte| *byte != 0) {
        return Err(failed("The archive was refused: something follows its end."));
    }
    Ok(())
}

struct Counted<'a, R> {
    inner: R,
    bytes: &'a Cell<u64>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|length| self.bytes.set(self.bytes.get() + *length as u64))
    }
}

struct Bounded<'a, R> {
    inner: R,
    bytes: u64,
    compressed: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes > FREE_EXPANSION_BYTES + MOST_EXPANSION * self.compressed.get() {
            return Err(io::Error::other(format!("it expands over {MOST_EXPANSION} times")));
        }
        self.inner.read(buffer).inspect(|length| self.bytes += *length as u64)
    }
}
