//! A blocking Postgres connection, so that a test reads from top to bottom.

use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, Error, NoTls, SimpleQueryMessage};

pub struct Connection {
    client: Client,
    runtime: Runtime,
}

impl Connection {
    #[track_caller]
    pub fn open(url: &str) -> Self {
        Self::try_open(url).expect("a connection")
    }

    pub fn try_open(url: &str) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls))?;
        runtime.spawn(connection);
        Ok(Self { client, runtime })
    }

    /// Sends `sql` as one simple query, and gives every row as text.
    pub fn try_query(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Error> {
        let messages = self.runtime.block_on(self.client.simple_query(sql))?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|column| row.get(column).map(str::to_owned)).collect())
            }
            _ => None,
        });
        Ok(rows.collect())
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        match self.try_query(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nfailed: {error:?}"),
        }
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.query(sql);
    }

    /// The result on one line: `1|a, 2|NULL`.
    #[track_caller]
    pub fn text(&self, sql: &str) -> String {
        let line = |row: &Vec<Option<String>>| {
            row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
        };
        self.query(sql).iter().map(line).collect::<Vec<_>>().join(", ")
    }

    /// Runs `sql` as a prepared statement of one parameter, and gives its first column.
    pub fn try_prepared(&self, sql: &str, parameter: i32) -> Result<Vec<i32>, Error> {
        let rows = self.runtime.block_on(self.client.query(sql, &[&parameter]))?;
        rows.iter().map(|row| row.try_get(0)).collect()
    }

    pub fn try_copy_in(&self, sql: &str, data: &str) -> Result<u64, Error> {
        self.runtime.block_on(async {
            let mut sink = pin!(self.client.copy_in(sql).await?);
            sink.send(Bytes::from(data.to_owned())).await?;
            sink.finish().await
        })
    }
}
