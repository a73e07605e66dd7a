//! Applies the messages about DDL and saved rows to the transaction being read. No I/O.

use std::io;

use recant_shared::session::{Gap, Verb};

use super::draft::Draft;
use super::shapes::Shapes;
use super::spool::Row;
use crate::watched::{Message, TableInfo};

pub fn read_schema_message(message: Message, draft: &mut Draft, shapes: &mut Shapes) -> io::Result<()> {
    let after = draft.moment()?;
    match message {
        Message::Ddl(ddl) => {
            let reshaped = learn(&ddl.tables, draft, shapes);
            draft.schema.ddl(&ddl, &reshaped, after);
            // The application's own refreshes are never reported.
            let refreshed = ddl.objects.iter().filter(|object| object.verb == Verb::Refreshed);
            draft.gaps.extend(refreshed.map(|view| Gap::Refreshed { view: view.name.clone() }));
        }
        Message::Tables { tables } => {
            for (old, new) in learn(&tables, draft, shapes) {
                draft.schema.reshape(&old, new, true, after);
            }
        }
        Message::Retyping { relation, plainly, columns } => {
            columns.iter().for_each(|column| draft.schema.retyping(relation, column, plainly, after));
        }
        Message::Saving { table, emptied, horizon } => {
            draft.start_saving(&table, emptied, horizon)?;
            for (old, new) in learn(std::slice::from_ref(&table), draft, shapes) {
                draft.schema.reshape(&old, new, true, after);
            }
        }
        Message::Saved { rows } => save(&rows, draft, shapes)?,
        Message::Unsaved(unsaved) => {
            if unsaved.emptied {
                draft.note_emptied(unsaved.relation, unsaved.table.clone());
            }
            draft.schema.work.unsaved.push(unsaved);
        }
        Message::Positions { positions } => draft.schema.work.positions.extend(positions),
        Message::Stamp(_) | Message::Row { .. } | Message::Fence(_) => {}
    }
    Ok(())
}

/// Gives each table that has changed, as it was and as it is.
fn learn<'a>(
    tables: &'a [TableInfo],
    draft: &mut Draft,
    shapes: &mut Shapes,
) -> Vec<(TableInfo, &'a TableInfo)> {
    let news: Vec<&TableInfo> = tables.iter().filter(|table| !shapes.knows(table)).collect();
    draft.learnt.extend(news.iter().copied().cloned());
    news.into_iter().filter_map(|table| Some((shapes.learn(table.clone())?, table))).collect()
}

fn save(rows: &[String], draft: &mut Draft, shapes: &mut Shapes) -> io::Result<()> {
    let Some(relation) = draft.saving() else { return Ok(()) };
    let layout = shapes.triggered(relation);
    for text in rows {
        match layout
            .as_ref()
            .and_then(|layout| Some(Row { shape: layout.shape.clone(), values: layout.record(text)? }))
        {
            Some(row) => draft.save(row)?,
            None => drop(draft.gaps.insert(Gap::Unreadable { table: shapes.name(relation) })),
        }
    }
    Ok(())
}
