//! The books, taken up where they stopped. So every entry is checked again as it lies here, but only once.

use recant_audit::Books;
use recant_shared::ledger::{Entry, Flaw};
use recant_shared::problem::{Code, Problem};

use super::columns::{Columns, Json};
use super::{Result, Store};

const BATCH: i64 = 2000;

impl Store {
    pub fn books(&self) -> Result<Books> {
        let (books, has_grown) = self.snapshot(|| {
            let saved: Vec<String> = self.all("SELECT books FROM books", [], |row| row.get(0))?;
            let (mut books, mut has_grown) =
                (saved.first().map(|json| Books::saved(json)).unwrap_or_default(), false);
            loop {
                let entries = self.entries(books.size(), BATCH)?;
                entries.iter().try_for_each(|entry| books.add(entry)).map_err(damaged)?;
                has_grown |= !entries.is_empty();
                if entries.is_empty() && !books.start_over_if_misdated() {
                    break;
                }
            }
            if let Some(checkpoint) = self.witness()?.and_then(|witness| witness.checkpoint) {
                books.confirm(&checkpoint).map_err(damaged)?;
            }
            Ok((books, has_grown))
        })?;
        if has_grown {
            self.execute("INSERT OR REPLACE INTO books VALUES (1, ?)", [Json(&books)])?;
        }
        Ok(books)
    }

    pub fn entries(&self, from: u64, limit: i64) -> Result<Vec<Entry>> {
        let sql = "SELECT body, names FROM entries WHERE position >= ? ORDER BY position LIMIT ?";
        self.all(sql, [from.cast_signed(), limit], |row| Ok(Entry { body: row.get(0)?, names: row.json(1)? }))
    }
}

pub(super) fn damaged(flaw: Flaw) -> Problem {
    Problem::new(Code::VerificationFailed, format!("This machine's copy of the log {flaw}."))
        .hint("Its store was changed or damaged. Keep the file, and sign in again with another RECANT_HOME.")
}
