//! `session rows`.

use std::collections::BTreeMap;
use std::ops::Range;

use recant_shared::chunk::Value;
use recant_shared::id::{RelationId, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Transaction, Writer};
use recant_shared::text::{Shown, counted, grouped};
use serde::Serialize;

use crate::context::Context;
use crate::sessions::rows::{self, Kind, RowChange, Window};
use crate::sessions::{Detail, targets, words};
use crate::store::{Cached, Member, Store};
use crate::sync;

const TEXT_VALUE_BYTES: usize = 200;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// One transaction, by any writer; without it, all of the agent's
    #[arg(value_name = "TX")]
    transaction: Option<Xid>,
    /// Only this table
    #[arg(long)]
    table: Option<String>,
    /// Rows to pass over
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: u64,
    /// Rows to show, up to 10000
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
}

#[derive(Serialize)]
struct Report<'a> {
    total: u64,
    offset: u64,
    rows: Vec<RowReport<'a>>,
}

#[derive(Serialize)]
struct RowReport<'a> {
    transaction: String,
    row: u64,
    schema: &'a str,
    table: &'a str,
    change: Kind,
    left_out: bool,
    key: Vec<&'a str>,
    before: Option<BTreeMap<&'a str, &'a Value>>,
    after: Option<BTreeMap<&'a str, &'a Value>>,
}

pub fn rows(context: &Context, store: &Store, detail: &Detail, args: &Args) -> Result<(), Problem> {
    let console = context.console;
    let relation = args.table.as_deref().map(|name| targets::table(detail, name)).transpose()?;
    let (writer, members) = match args.transaction {
        Some(xid) => targets::member(detail, xid).map(|member| (member.writer, vec![member]))?,
        None => {
            (Writer::Agent, detail.members.iter().filter(|member| member.writer == Writer::Agent).collect())
        }
    };
    let value_bytes = if console.json { usize::MAX } else { TEXT_VALUE_BYTES };
    let (mut total, mut page) = (0, Vec::new());
    for member in members {
        let transaction = store.transaction(member.position)?;
        let offset = args.offset.saturating_sub(total);
        let offsets = offset..offset.saturating_add(u64::from(args.limit) - page.len() as u64);
        page.extend(fetching(context, store, &transaction, Window { relation, value_bytes }, offsets)?);
        total += rows::count(&transaction, relation);
    }

    let included = |row: &RowChange| detail.selection.includes_row(row.xid, writer, row.relation, row.number);
    if console.json {
        let rows = page.iter().map(|row| RowReport::new(row, !included(row))).collect();
        return console.print_json(&Report { total, offset: args.offset, rows });
    }
    console.stream(|out| {
        for group in page.chunk_by(|a, b| (a.xid, a.relation) == (b.xid, b.relation)) {
            writeln!(
                out,
                "{}",
                Shown::line(&format!("{}, in transaction {}", group[0].table, group[0].xid))
            )?;
            for row in group {
                let undo = words::checkbox(included(row).into(), 1);
                writeln!(
                    out,
                    "{undo} {:>7}  {:9}{}",
                    row.number,
                    row.kind.past(),
                    Shown::line(&words::row(row))
                )?;
            }
        }
        Ok(())
    })?;
    let next = args.offset.saturating_add(page.len() as u64);
    if next < total {
        console.note(format!("{} more. Go on with --offset {next}", grouped(total - next)));
    } else if page.is_empty() {
        console.note(format!("Nothing to show: {} in all.", counted(total, "row")));
    }
    Ok(())
}

/// The table of a numbered change. Rows are opened only if the transaction changed several tables.
pub fn table_of(
    context: &Context,
    store: &Store,
    detail: &Detail,
    member: &Member,
    row: u64,
) -> Result<RelationId, Problem> {
    let transaction = store.transaction(member.position)?;
    let absent = || targets::not_found(detail, &format!("no row {row} in transaction {}", member.xid));
    match &transaction.tables[..] {
        _ if row >= member.rows => Err(absent()),
        [only] => Ok(only.relation),
        _ => {
            let window = Window { relation: None, value_bytes: 0 };
            fetching(context, store, &transaction, window, row..row + 1)?
                .first()
                .map(|row| row.relation)
                .ok_or_else(absent)
        }
    }
}

/// Reads rows, first fetching the chunks that are not here.
fn fetching(
    context: &Context,
    store: &Store,
    transaction: &Transaction,
    window: Window,
    offsets: Range<u64>,
) -> Result<Vec<RowChange>, Problem> {
    for _ in 0..=transaction.chunks.len() {
        match rows::read(store, transaction, window, offsets.clone())? {
            Cached::Here(rows) => return Ok(rows),
            Cached::Missing(digest) => {
                sync::fetch_chunk(store, &context.remote()?, digest).map_err(|problem| Problem {
                    message: format!("These rows are not on this machine. {problem}"),
                    ..problem
                })?
            }
            Cached::Expired => {
                let message = format!("The row values of transaction {} have expired.", transaction.xid);
                return Err(
                    Problem::new(Code::Expired, message).hint("Its counts are kept: recant session show")
                );
            }
        }
    }
    Err(Problem::new(Code::Failed, "The rows were fetched, but cannot be read back.").hint("Run it again."))
}

impl<'a> RowReport<'a> {
    fn new(row: &'a RowChange, left_out: bool) -> Self {
        let cells = row.cells.iter();
        let before = cells.clone().map(|cell| (&*cell.column, cell.was.as_ref().unwrap_or(&cell.value)));
        let after = cells.clone().map(|cell| (&*cell.column, &cell.value));
        Self {
            transaction: row.xid.to_string(),
            row: row.number,
            schema: &row.table.schema,
            table: &row.table.name,
            change: row.kind,
            left_out,
            key: cells.filter(|cell| cell.is_key).map(|cell| &*cell.column).collect(),
            before: (row.kind != Kind::Insert).then(|| before.collect()),
            after: (row.kind != Kind::Delete).then(|| after.collect()),
        }
    }
}
