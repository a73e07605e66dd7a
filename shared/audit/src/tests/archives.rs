//! Archives that no builder would write.

use std::fs;
use std::io::{Read, repeat};

use tar::{Builder, EntryType, Header};
use tempfile::TempDir;

use super::log::Log;
use crate::pack::{Sealed, archive};

/// Of files full of zeros.
fn tar(entries: &[(&str, EntryType, u64)]) -> Vec<u8> {
    let mut archive = Builder::new(zstd::Encoder::new(Vec::new(), 1).unwrap());
    for &(name, kind, size) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_link_name("../outside").unwrap();
        header.set_size(size);
        header.set_cksum();
        archive.append(&header, repeat(0).take(size.min(100 << 20))).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_pack_comes_out_as_it_went_in() {
    let (pack, out) = (Log::of("acme").pack(false), TempDir::new().unwrap());
    let packed = archive::pack(pack.path(), Vec::new()).unwrap();
    archive::unpack(&packed[..], out.path()).unwrap();
    Sealed::open(out.path()).unwrap().verify(&[]).unwrap();
    assert_eq!(archive::pack(out.path(), Vec::new()).unwrap(), packed);
}

#[test]
fn a_hostile_archive_is_refused_and_writes_nothing_outside() {
    let (file, names) = (EntryType::Regular, Vec::from_iter((0..40).map(|number| format!("file{number}"))));
    let whole = tar(&[("a", file, 5000)]);
    for (bytes, why) in [
        (tar(&[("../outside", file, 1)]), "not a plain file name"),
        (tar(&[("a/../../outside", file, 1)]), "not a plain file name"),
        (tar(&[("/outside", file, 1)]), "not a plain file name"),
        (tar(&[("..", file, 1)]), "not a plain file name"),
        (tar(&[("a", EntryType::Symlink, 0), ("a", file, 1)]), "a is not a plain file"),
        (tar(&[("a", EntryType::Link, 0)]), "a is not a plain file"),
        (tar(&[("a", EntryType::GNULongName, 9)]), "a is not a plain file"),
        (tar(&[("a", EntryType::Fifo, 0)]), "a is not a plain file"),
        (tar(&[("a", file, 1), ("a", file, 2)]), "a is in it twice"),
        (tar(&[("index.html", file, 17 << 20)]), "too large"),
        (tar(&[("records.jsonl", file, 100 << 30)]), "expands over 200 times"),
        (tar(&Vec::from_iter(names.iter().map(|name| (name.as_str(), file, 1)))), "one file too many"),
        ([&whole[..], &tar(&[("b", file, 1)])].concat(), "follows its end"),
        (whole[..whole.len() / 2].to_vec(), "cannot be read"),
        (b"not an archive".to_vec(), "cannot be read"),
    ] {
        let around = TempDir::new().unwrap();
        let folder = TempDir::new_in(&around).unwrap();
        let problem = archive::unpack(&bytes[..], folder.path()).unwrap_err();
        assert!(problem.message.contains(why), "{why}: {problem}");
        assert_eq!(fs::read_dir(&around).unwrap().count(), 1);
    }
}
