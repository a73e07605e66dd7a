//! Reads a pack's records once, in little memory. Hashing and parsing are spread over the cores.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use recant_shared::id::Digest;
use recant_shared::ledger::{Chain, Record};
use recant_shared::problem::Problem;
use sha2::{Digest as _, Sha256};

use super::contents::RECORDS;
use super::failed;

const BLOCK_BYTES: u64 = 128 << 10;
const MOST_RECORD_BYTES: u64 = 64 << 20;
const MOST_PARSERS: usize = 4;

/// Whole lines, and what each holds, up to the first that holds no record.
struct Parsed {
    text: String,
    records: Vec<(Digest, Record)>,
    is_whole: bool,
}

/// Hands `each` record over in order, with its leaf hash and its text. Gives the digest of the file.
pub fn read(
    file: impl Read + Send,
    mut each: impl FnMut(Digest, Record, &str) -> Result<(), Problem>,
) -> Result<Digest, Problem> {
    let parsers = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_PARSERS));
    thread::scope(|scope| {
        let start = |_| {
            let ((blocks, unparsed), (parsed, results)) = (sync_channel(2), sync_channel(2));
            scope.spawn(move || unparsed.into_iter().try_for_each(|block| parsed.send(parse(block)).ok()));
            (blocks, results)
        };
        let (inboxes, outboxes): (Vec<_>, Vec<_>) = (0..parsers).map(start).unzip();
        let reader = scope.spawn(move || deal(file, &inboxes));
        let mut line = 1_u64;
        for block in outboxes.iter().cycle().map_while(|outbox| outbox.recv().ok()) {
            for ((leaf, record), body) in block.records.into_iter().zip(block.text.split_terminator('\n')) {
                each(leaf, record, body)?;
                line += 1;
            }
            if !block.is_whole {
                return Err(failed(format!(
                    "{RECORDS} has no record that can be read at or after line {line}."
                )));
            }
        }
        let read = reader.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        read.map_err(|error| failed(format!("{RECORDS} cannot be read: {error}.")))
    })
}

/// Gives the parsers a block each in turn, so that their results can be taken in order.
fn deal(file: impl Read, parsers: &[SyncSender<Vec<u8>>]) -> io::Result<Digest> {
    let (mut file, mut digest) = (BufReader::new(file), Sha256::new());
    for parser in parsers.iter().cycle() {
        let mut block = Vec::with_capacity(2 * BLOCK_BYTES as usize);
        file.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
        if file.by_ref().take(MOST_RECORD_BYTES).read_until(b'\n', &mut block)? as u64 == MOST_RECORD_BYTES {
            return Err(io::Error::other(format!("a record is longer than {} MiB", MOST_RECORD_BYTES >> 20)));
        }
        digest.update(&block);
        if block.is_empty() || parser.send(block).is_err() {
            break;
        }
    }
    Ok(Digest(digest.finalize().into()))
}

fn parse(block: Vec<u8>) -> Parsed {
    let (text, mut records) = (String::from_utf8(block).unwrap_or_default(), Vec::new());
    let is_read = text
        .split_terminator('\n')
        .all(|body| Record::parse(body).map(|record| records.push((Chain::leaf(body), record))).is_ok());
    Parsed { is_whole: is_read && text.ends_with('\n'), text, records }
}
