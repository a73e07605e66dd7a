//! The write-ahead log that a slot holds, in words.

use bytesize::ByteSize;
use recant_shared::api::{Finding, RetainedWal, Severity};

const FIX: &str = "Look for a stalled session, or a transaction left open anywhere on that server.\n\
                   To allow more: recant settings --max-wal SIZE";

/// `holds 1.2 MiB of WAL; the limit is 10.0 GiB`.
pub fn held(wal: &RetainedWal) -> String {
    match wal.bytes {
        Some(bytes) => format!("holds {} of WAL; the limit is {}", ByteSize(bytes), ByteSize(wal.limit)),
        None => "may hold WAL; the database did not answer".to_owned(),
    }
}

pub fn finding(wal: &RetainedWal) -> Finding {
    let message = format!("Recant's slot on {} {}.", wal.name, held(wal));
    if !wal.is_high() {
        return Finding { severity: Severity::Note, message, fix: None };
    }
    let message = format!("{message} Past it, open sessions become incomplete.");
    Finding { severity: Severity::Warning, message, fix: Some(FIX.to_owned()) }
}
