//! An archive from a stranger, before its compression; and a file of trusted keys.

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use recant_audit::pack::{Sealed, Signers, archive};

pub fn check(input: &[u8]) {
    let _signers = Signers::parse(&String::from_utf8_lossy(input), &TimeZone::UTC);
    let around = tempfile::tempdir().unwrap();
    let folder = around.path().join("pack");
    fs::create_dir(&folder).unwrap();
    let unpacked = archive::unpack(&zstd::bulk::compress(input, 1).unwrap()[..], &folder);
    assert_eq!(fs::read_dir(around.path()).unwrap().count(), 1, "something left the folder");
    assert!(fs::read_dir(&folder).unwrap().all(|entry| entry.unwrap().file_type().unwrap().is_file()));

    // The fuzzer has no key, so the only pack that may verify is the one that it was given.
    if unpacked.and_then(|()| Sealed::open(&folder)?.verify(&[])).is_ok() {
        for name in ["answers.json", "answers.md", "index.html", "names.jsonl", "records.jsonl"] {
            assert_eq!(
                fs::read(folder.join(name)).unwrap(),
                fs::read(Path::new(GENUINE).join(name)).unwrap()
            );
        }
    }
}

pub const GENUINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../snapshots/pack-1");
