//! A temporary table of steps, and the lines that COPY fills it with.

use std::io::{self, Write};

use bytes::Bytes;
use futures_util::SinkExt;

use crate::error::Result;
use crate::watched::{Connection, Failure};

pub struct Staging<'a> {
    pub name: String,
    pub create: String,
    pub copy: String,
    pub lines: Box<dyn Iterator<Item = io::Result<String>> + Send + 'a>,
}

impl Staging<'_> {
    pub async fn send(self, connection: &Connection) -> Result<()> {
        connection.run(&self.create).await?;
        let mut sink = std::pin::pin!(connection.client.copy_in(&self.copy).await.map_err(Failure)?);
        for lines in self.lines {
            sink.feed(Bytes::from(lines?)).await.map_err(Failure)?;
        }
        sink.finish().await.map_err(Failure)?;
        Ok(connection.run(&format!("ANALYZE {}", self.name)).await?)
    }

    pub fn write(self, script: &mut impl Write) -> io::Result<()> {
        writeln!(script, "\n{} ON COMMIT DROP;\n{};", self.create, self.copy)?;
        for lines in self.lines {
            script.write_all(lines?.as_bytes())?;
        }
        writeln!(script, "\\.\nANALYZE {};", self.name)
    }
}
