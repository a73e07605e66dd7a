//! A log's records, a line each. They are chained here, so that odd ones get as far as the answers.

use recant_audit::readiness::Readiness;
use recant_audit::{Books, Period};
use recant_shared::id::Digest;
use recant_shared::ledger::{Chain, Entry, Record};

pub fn check(input: &[u8]) {
    let (mut books, mut previous, mut began) = (Books::default(), Digest([0; 32]), None);
    for line in String::from_utf8_lossy(input).lines() {
        let Ok(record) = Record::parse(line) else { continue };
        if let Ok(slowly) = serde_json::from_str::<Record>(line) {
            assert!(slowly.version != 1 || slowly == record, "the quick reading differs");
        }
        let record = Record { position: books.size(), previous, ..record };
        let Ok(body) = serde_json::to_string(&record) else { continue };
        let leaf = Chain::leaf(&body);
        if books.add(&Entry { body, names: Vec::new() }).is_err() {
            break;
        }
        (previous, began) = (leaf, began.or(Some(record.at)));
    }
    let Some(from) = began else { return };
    let _concerns = books.concerns(books.last_record_at());
    if let Ok(readiness) = Readiness::of(&books, Period { from, to: books.last_record_at() }) {
        assert!(!readiness.document().html().contains("<script"));
    }
}
