//! Plays the inputs that fuzzing starts from, and those that it once failed on.

use std::fs;
use std::path::Path;

use recant_fuzz::{chunks, mcp, packs, records, text, wire};

fn play(target: &str, check: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    let inputs = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!inputs.is_empty(), "{target}");
    for input in inputs {
        println!("{}", input.display());
        check(&fs::read(input).unwrap());
    }
}

#[test]
fn every_target_gets_through_its_corpus() {
    play("wire", wire::check);
    play("mcp", mcp::check);
    play("records", records::check);
    play("chunks", chunks::check);
    play("packs", packs::check);
    play("text", text::check);
}

#[test]
fn the_genuine_pack_gets_through() {
    let archive = recant_audit::pack::archive::pack(Path::new(packs::GENUINE), Vec::new()).unwrap();
    packs::check(&zstd::decode_all(&archive[..]).unwrap());
    records::check(&fs::read(Path::new(packs::GENUINE).join("records.jsonl")).unwrap());
}
