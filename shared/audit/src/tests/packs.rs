//! What someone could do to a pack, with no key, with another key, or with the right one.

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use recant_shared::id::Digest;
use recant_shared::ledger::{Event, Keyring};
use recant_shared::problem::{Code, Problem};
use tempfile::TempDir;

use super::log::{Log, ORG, SECRET_LITERAL, key, public, write};
use crate::pack::{Sealed, Signers, Trust, Verified, write_sealed};

fn log() -> Log {
    Log::eventful(["acme-corp", "helper-bot", "webshop"])
}

fn verify(folder: &Path) -> Result<Verified, Problem> {
    Sealed::open(folder)?.verify(&[])
}

fn files(folder: &Path) -> Vec<(String, String)> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files = Vec::from_iter(
        names
            .map(|name| (fs::read_to_string(folder.join(&name)).unwrap(), name))
            .map(|(text, name)| (name, text)),
    );
    files.sort();
    files
}

#[track_caller]
fn fails(folder: &Path, saying: &str) {
    let problem = verify(folder).unwrap_err();
    assert!(problem.code == Code::VerificationFailed && problem.message.contains(saying), "{problem}");
}

fn edit(folder: &Path, name: &str, change: impl FnOnce(String) -> String) {
    let before = fs::read_to_string(folder.join(name)).unwrap();
    let after = change(before.clone());
    assert_ne!(before, after);
    fs::write(folder.join(name), after).unwrap();
}

fn reseal(folder: &Path, signer: u8) {
    let sums = files(folder).into_iter().filter(|(name, _)| !name.starts_with("SHA256SUMS"));
    write_sealed(
        folder,
        vec![],
        sums.map(|(name, text)| (name, Digest::of(text.as_bytes()))).collect(),
        &key(signer),
    )
    .unwrap();
}

/// Edited, and sealed again with the right key.
fn forged(name: &str, change: impl FnOnce(String) -> String) -> TempDir {
    let pack = log().pack(false);
    edit(pack.path(), name, change);
    reseal(pack.path(), 1);
    pack
}

fn with_lines(change: impl FnOnce(&mut Vec<&str>)) -> impl FnOnce(String) -> String {
    |text| {
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        change(&mut lines);
        lines.concat()
    }
}

/// If this fails, packs that people hold no longer verify. Give the change a new format, and keep this one.
#[test]
fn a_pack_of_format_1_still_verifies() {
    let verified = verify(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../snapshots/pack-1")).unwrap();
    assert_eq!(verified.readiness.unwrap().organisation, "acme-corp");
}

#[test]
fn a_pack_is_reproducible_and_holds_only_the_names_that_it_shows() {
    let all = files(log().pack(false).path());
    assert_eq!(all, files(log().pack(false).path()));
    let holds =
        |files: &[(String, String)], text: &str| files.iter().any(|(_, content)| content.contains(text));
    assert!(holds(&all, "helper-bot") && !holds(&all, SECRET_LITERAL) && !holds(&all, "a note"));

    let aliased = log().pack(true);
    for name in ["acme-corp", "helper-bot", "webshop", "shop", "orders", "\"salt\""] {
        assert!(holds(&all, name) && !holds(&files(aliased.path()), name), "{name}");
    }
    let statuses = |folder| {
        Vec::from_iter(
            verify(folder).unwrap().readiness.unwrap().answers.into_iter().map(|answer| answer.status),
        )
    };
    assert_eq!(statuses(aliased.path()), statuses(log().pack(false).path()));
}

#[test]
fn a_changed_missing_or_extra_file_is_named() {
    let pack = log().pack(false);
    for (name, text) in files(pack.path()) {
        let path = pack.path().join(&name);
        for at in (0..text.len()).step_by(text.len() / 23).chain([text.len() - 1]) {
            let mut bytes = text.clone().into_bytes();
            bytes[at] ^= 1;
            fs::write(&path, bytes).unwrap();
            fails(pack.path(), &name);
        }
        fs::remove_file(&path).unwrap();
        fails(pack.path(), &format!("{name} is missing"));
        fs::write(&path, text).unwrap();
    }
    fs::write(pack.path().join("extra\x1b.txt"), "later").unwrap();
    fails(pack.path(), r"extra\u{1b}.txt was added");
}

#[test]
fn a_link_in_the_place_of_a_file_is_refused() {
    let (pack, other) = (log().pack(false), log().pack(false));
    fs::remove_file(pack.path().join("index.html")).unwrap();
    std::os::unix::fs::symlink(other.path().join("index.html"), pack.path().join("index.html")).unwrap();
    fails(pack.path(), "index.html is a link");
}

#[test]
fn the_right_key_cannot_drop_or_reorder_records() {
    fails(
        forged("records.jsonl", with_lines(|lines| lines.truncate(lines.len() - 1))).path(),
        "The chain in records.jsonl breaks",
    );
    fails(forged("records.jsonl", with_lines(|lines| lines.swap(6, 7))).path(), "breaks after 6 records");
    fails(
        forged("records.jsonl", with_lines(|lines| lines.drain(..1).for_each(drop))).path(),
        "records.jsonl cannot be read at entry 0",
    );
    fails(
        forged("records.jsonl", |text| text.replace("\"updated\":300", "\"updated\":0")).path(),
        "The chain in records.jsonl breaks",
    );
}

#[test]
fn the_right_key_cannot_seal_an_untrue_answer() {
    let untrue = forged("answers.json", |text| text.replacen("not_set_up", "in_place", 1));
    fails(untrue.path(), "not what follows from the records: answers.json. To \"Do sensitive");
    fails(
        forged("index.html", |text| text.replace(">not set up<", ">in place<")).path(),
        "the records: index.html",
    );
    fails(
        forged("answers.md", |text| text.replace("NOT declared", "Declared")).path(),
        "the records: answers.md",
    );
    fails(forged("README.txt", |text| text + "All is well.").path(), "the records: README.txt");
    fails(forged("names.jsonl", |text| text.replace("helper-bot", "other-bot")).path(), "names.jsonl");
    fails(
        forged("manifest.json", |text| text.replace("\"as_of\": \"2026", "\"as_of\": \"2027")).path(),
        "the records: manifest.json",
    );
    fails(
        forged("manifest.json", |text| text.replace("\"pack\"", "\"report\"")).path(),
        "files that no report has",
    );
    let padded = log().pack(false);
    fs::write(padded.path().join("certificate.html"), "Certified").unwrap();
    reseal(padded.path(), 1);
    fails(padded.path(), "the records: certificate.html");
}

#[test]
fn another_key_either_fails_or_is_not_trusted() {
    let pack = log().pack(false);
    reseal(pack.path(), 2);
    fails(pack.path(), "another key than the one that signs the log");

    let signers = Signers::parse(&Signers::file_of(ORG, &Keyring::new(public(1))), &TimeZone::UTC).unwrap();
    let trust = |log: Log| {
        verify(log.pack(false).path())
            .map(|verified| signers.trust(ORG, &verified.keys, verified.manifest.as_of))
    };
    assert_eq!(trust(Log::signed_by(2, "acme-corp")), Ok(Trust::Unknown));
    assert_eq!(trust(log()), Ok(Trust::Listed(ORG.to_string())));
}

#[test]
fn trust_follows_a_rotation_and_ends_with_a_retirement_or_a_revocation() {
    let verified = |log: &Log| verify(log.pack(false).path()).unwrap();
    let trust = |listed: &Log, sealed: &Log| {
        let (file, sealed) = (Signers::file_of(ORG, &verified(listed).keys), verified(sealed));
        Signers::parse(&file, &TimeZone::UTC).unwrap().trust(ORG, &sealed.keys, sealed.manifest.as_of)
    };
    let (before, mut after) = (log(), log());
    after.rotate(2);
    assert!(matches!(trust(&before, &after), Trust::Succeeds(_)));
    assert!(matches!(trust(&after, &before), Trust::Listed(_)));

    // A thief of the retired key carries on with it, or hands over to a key of their own.
    let mut stolen = before.clone();
    stolen.wait_hours(1);
    stolen.add(Event::TimeNoted);
    assert_eq!(trust(&after, &stolen), Trust::OutOfItsTime);
    stolen.rotate(3);
    assert_eq!(trust(&after, &stolen), Trust::Unknown);

    after.add(Event::SigningKeyRevoked { key: public(1), from: after.now, by: "owner".into() });
    assert_eq!([trust(&after, &before), trust(&before, &after)], [Trust::Unknown, Trust::Unknown]);
}

#[test]
fn a_file_of_keys_is_read_as_people_save_it() {
    let (keys, now) = (Keyring::new(public(1)), log().now);
    let line = Signers::file_of(ORG, &keys);
    let bare = &line[line.find("ssh-ed25519").unwrap()..];
    let is_trusted = |file: String| {
        Signers::parse(&file, &TimeZone::UTC).map(|signers| signers.trust(ORG, &keys, now).is_trusted())
    };
    for file in [
        format!("\u{feff}# Acme\r\n\r\n  {}\r\n", line.trim()),
        line.replace(' ', "\t"),
        format!("{} a comment", bare.trim()),
        format!("acme {bare}"),
    ] {
        assert_eq!(is_trusted(file), Ok(true));
    }
    for options in
        ["namespaces=\"git\"", "cert-authority", "valid-before=\"20260101\"", "Valid-After=202701010000Z"]
    {
        assert_eq!(is_trusted(format!("acme {options} {bare}")), Ok(false), "{options}");
    }
    assert_eq!(is_trusted(format!("0909090909090909 {bare}")), Ok(false));
    for file in [format!("\n{}", &line[..line.len() - 9]), format!("\nacme valid-before=soon {bare}")] {
        assert!(is_trusted(file).unwrap_err().message.starts_with("Line 2"));
    }
}

#[test]
fn only_a_log_that_was_extended_extends_an_older_pack() {
    let (older, mut longer, mut rewritten) =
        (log().checkpoint(), log(), Log::eventful(["acme-corp", "helper-bot", "cron"]));
    [&mut longer, &mut rewritten].into_iter().for_each(|log| log.add(Event::TimeNoted));
    let extends =
        |log: Log| Sealed::open(log.pack(true).path()).unwrap().verify(&[&older]).unwrap().extends[0];
    assert_eq!([log(), longer, rewritten, Log::of("acme-corp")].map(extends), [true, true, false, false]);
}

#[test]
fn absurd_counts_do_no_harm() {
    let mut log = log();
    let session = log.open("helper");
    log.call(session, write(1, 1, Some(u64::MAX)));
    for _ in 0..2 {
        log.commit(session, 1, u64::MAX);
        log.commit_counts(session, [u64::MAX; 2]);
    }
    log.seal(session);
    verify(log.pack(false).path()).unwrap();
}
