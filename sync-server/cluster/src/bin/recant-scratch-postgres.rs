//! A throwaway Postgres for scripts.
//!
//! Prints the path of `psql` and the URL of the `postgres` database, a line each. The cluster is deleted when
//! stdin closes, which happens however the script ends.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use recant_cluster::Scratch;

fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> Result<(), Box<dyn Error>> {
    let scratch = Scratch::start(&[])?;
    writeln!(io::stdout(), "{}\n{}", scratch.programs().path("psql").display(), scratch.url("postgres"))?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
