//! Who changed this row? A search through every session, newest first, made a step at a time.

pub mod cli;
mod query;

use recant_shared::chunk::RowChunk;
use recant_shared::id::SessionId;
use recant_shared::session::{Transaction, Writer};
use recant_shared::text::counted;

pub use self::query::Query;
use crate::sessions::rows::RowChange;
use crate::sessions::{Statements, words};
use crate::store::{self, Cached, Member, Store};

/// A step reads about this many rows, or a fiftieth as many transactions.
const STEP: u64 = 5_000;
const VALUE_BYTES: usize = 1024;

/// A transaction that matches.
pub struct Hit {
    /// The session whose agent made it, or else the first that saw it.
    pub session: SessionId,
    pub agent: Option<String>,
    pub member: Member,
    /// How many of its rows match, and the first of them.
    pub rows: u64,
    pub first_row: Option<RowChange>,
    pub statement: Option<String>,
}

pub struct Search {
    query: Query,
    most: usize,
    /// Transactions at this position and after have been begun. None once there are no more.
    before: Option<u64>,
    reading: Option<Reading>,
    pub hits: Vec<Hit>,
    pub searched: usize,
    /// Transactions whose rows are on the server only, and those whose rows have expired.
    pub unfetched: u64,
    pub expired: u64,
    /// Those that dropped, emptied or rewrote a table, whose rows are not among their changes.
    pub restructured: u64,
    /// Those with a statement that is not here.
    pub unread: u64,
}

struct Reading {
    position: u64,
    transaction: Transaction,
    next_chunk: usize,
    has_text: bool,
    lacks_a_statement: bool,
    statement: Option<String>,
    rows: u64,
    first_row: Option<RowChange>,
}

impl Search {
    pub fn new(query: Query, most: usize) -> Self {
        let before = (!query.is_empty()).then_some(i64::MAX.cast_unsigned());
        Self {
            query,
            most,
            before,
            reading: None,
            hits: Vec::new(),
            searched: 0,
            unfetched: 0,
            expired: 0,
            restructured: 0,
            unread: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.hits.len() >= self.most
    }

    pub fn is_done(&self) -> bool {
        self.before.is_none() || self.is_full()
    }

    /// What kept it from being whole, since no hit would otherwise read as nobody having done it.
    pub fn shortfalls(&self) -> Vec<String> {
        let of = |count| counted(count, "transaction");
        let shortfalls = [
            (self.unfetched > 0).then(|| {
                format!("{} not searched: fetch their rows with `recant sync --all`.", of(self.unfetched))
            }),
            (self.expired > 0)
                .then(|| format!("{} not searched: their rows have expired.", of(self.expired))),
            (self.restructured > 0).then(|| {
                format!(
                    "{} dropped, emptied or rewrote a table; its rows were not searched.",
                    of(self.restructured)
                )
            }),
            (self.unread > 0)
                .then(|| format!("The statements of {} are not here to search.", of(self.unread))),
            self.is_full().then(|| format!("It stopped at the newest {}.", of(self.most as u64))),
        ];
        shortfalls.into_iter().flatten().collect()
    }

    pub fn step(&mut self, store: &Store) -> store::Result<()> {
        let (mut spent, mut statements) = (0, Statements::new(store));
        while let Some(before) = self.before.filter(|_| spent < STEP && !self.is_full()) {
            spent += match self.reading.take() {
                Some(reading) => self.read_on(store, reading)?,
                None => {
                    self.before = store.transaction_before(before, self.query.table.as_deref())?;
                    self.reading =
                        self.before.map(|at| self.begin(store, &mut statements, at)).transpose()?;
                    50
                }
            };
        }
        Ok(())
    }

    fn begin(&self, store: &Store, statements: &mut Statements<'_>, position: u64) -> store::Result<Reading> {
        let (transaction, mut statement, mut has_text) =
            (store.transaction(position)?, None, self.query.text.is_empty());
        let mut lacks_a_statement = false;
        if let Some(pass) = transaction.stamp.as_ref().and_then(|stamp| stamp.pass) {
            for place in store.account(pass, &transaction)?.1 {
                let Some(sent) = statements.get(place)? else {
                    lacks_a_statement = true;
                    continue;
                };
                has_text |=
                    sent.parameters.iter().flatten().chain([&sent.sql]).any(|text| self.query.is_in(text));
                if has_text || statement.is_none() {
                    statement = Some(sent.sql.clone());
                }
                if has_text {
                    break;
                }
            }
        }
        Ok(Reading {
            position,
            transaction,
            next_chunk: 0,
            has_text,
            lacks_a_statement,
            statement,
            rows: 0,
            first_row: None,
        })
    }

    /// Reads one more chunk, or else ends the transaction. Gives how many rows it read.
    fn read_on(&mut self, store: &Store, mut reading: Reading) -> store::Result<u64> {
        // With no row named, the log's counts say it all.
        let is_settled = reading.has_text && !self.query.names_a_row();
        let next = reading.transaction.chunks.get(reading.next_chunk).filter(|_| !is_settled);
        let is_read_out = next.is_none();
        match next.map(|chunk| store.chunk::<RowChunk>(chunk.digest)).transpose()? {
            Some(Cached::Here(chunk)) => {
                for (number, change) in (chunk.first..).zip(&chunk.changes) {
                    if self.query.takes_row(&chunk, change, reading.has_text) {
                        reading.rows += 1;
                        reading
                            .first_row
                            .get_or_insert_with(|| RowChange::new(&chunk, number, change, VALUE_BYTES));
                    }
                }
                self.reading = Some(Reading { next_chunk: reading.next_chunk + 1, ..reading });
                return Ok(chunk.changes.len() as u64);
            }
            Some(Cached::Missing(_)) => self.unfetched += 1,
            Some(Cached::Expired) => self.expired += 1,
            None => {}
        }
        let saved = reading.transaction.schema.iter().flat_map(|work| &work.saved);
        let saved_rows: u64 = saved
            .filter(|saved| self.query.takes_table(&saved.table.schema, &saved.table.name))
            .map(|saved| saved.rows)
            .sum();
        if is_settled {
            let tables = reading.transaction.tables.iter();
            let taken =
                tables.filter(|changes| self.query.takes_table(&changes.table.schema, &changes.table.name));
            reading.rows = taken.map(|changes| changes.rows()).sum::<u64>() + saved_rows;
        } else if is_read_out && reading.rows == 0 {
            self.restructured += u64::from(saved_rows > 0);
            self.unread += u64::from(reading.lacks_a_statement && !reading.has_text);
        }
        self.searched += 1;
        if is_settled || reading.rows > 0 {
            self.hits.extend(hit(store, reading)?);
        }
        Ok(0)
    }
}

fn hit(
    store: &Store,
    Reading { position, transaction, statement, rows, first_row, .. }: Reading,
) -> store::Result<Option<Hit>> {
    let mut seen = Vec::new();
    for &session in &transaction.sessions {
        seen.extend(store.member(session, position)?.map(|member| (session, member)));
    }
    let Some((session, member)) = seen.into_iter().min_by_key(|(_, member)| member.writer != Writer::Agent)
    else {
        return Ok(None);
    };
    let agent = (member.writer == Writer::Agent).then(|| store.agent_of(session)).transpose()?;
    Ok(Some(Hit { session, agent, member, rows, first_row, statement }))
}

impl Hit {
    pub fn writer(&self) -> String {
        self.agent.clone().unwrap_or_else(|| words::writer([&self.member].into_iter()))
    }

    /// The row if one was looked for, or else the statement.
    pub fn gist(&self) -> String {
        let more = if self.rows > 1 { format!("{}: ", counted(self.rows, "row")) } else { String::new() };
        match (&self.first_row, &self.statement) {
            (Some(row), _) => format!("{more}{} {}", row.kind.past(), words::row(&row.masked())),
            (None, Some(sql)) => format!("{more}{}", words::gist(sql)),
            (None, None) => counted(self.rows, "row"),
        }
    }
}
