//! A plan as a script for psql.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use postgres_protocol::escape::escape_literal;
use recant_shared::text::counted;
use tokio::task::block_in_place;

use super::prepare::Prepared;
use super::schema;
use super::scope::Scope;
use super::sql::GUARD;
use crate::error::Result;
use crate::watched::PINNED_SETTINGS;

/// Gives a temporary file, ready to be read.
pub async fn write(prepared: &Prepared, scope: &Scope) -> Result<File> {
    let statements = prepared.transaction().await?;
    block_in_place(|| {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        writeln!(out, "-- Undoes session {}: {}.", scope.opened.session, counted(prepared.rows(), "row"))?;
        writeln!(out, "-- Plan {}.", prepared.digest(scope)?)?;
        writeln!(out, "-- It changes nothing unless every row is still as the session left it.")?;
        writeln!(out, "-- Recant keeps no record of a script that you run yourself, so run it once only.")?;
        writeln!(out, "BEGIN ISOLATION LEVEL READ COMMITTED;\nSET LOCAL client_encoding = 'UTF8';")?;
        for (name, value) in PINNED_SETTINGS {
            writeln!(out, "SET LOCAL {name} = {};", escape_literal(value))?;
        }
        writeln!(out, "\n{GUARD};")?;
        if prepared.restructuring.is_some() {
            writeln!(out, "\n{}", schema::helpers())?;
        }
        prepared.stagings().into_iter().try_for_each(|staging| staging.write(&mut out))?;
        for statement in statements {
            writeln!(out, "\n{};", statement.sql)?;
        }
        writeln!(out, "\nCOMMIT;")?;
        let mut file = out.into_inner().map_err(|error| error.into_error())?;
        file.rewind()?;
        Ok(file)
    })
}
