//! Runs an agent's SQL as any client of the gateway would. It speaks the protocol itself, since a
//! driver gives neither the command tags nor whether a transaction was left open.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use bytes::BytesMut;
use postgres_protocol::message::backend::{ErrorFields, Header, Message};
use postgres_protocol::message::frontend;
use recant_connect::{Canceller, Stream, Wire};
use recant_shared::api::{QueryAnswer, QueryResult};
use recant_shared::conninfo::{ConnInfo, SslMode};
use recant_shared::gate::ToolCall;
use recant_shared::problem::Code;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_postgres::fallible_iterator::FallibleIterator;

use super::OwnTools;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::passes::Pass;
use crate::tools::Actor;

/// Of rows and notices in one answer. More would only fill the model's context.
const MOST_BYTES: usize = 128 << 10;
/// A longer message is passed over unread.
const MOST_MESSAGE_BYTES: usize = 1 << 20;

/// Cancels the statement if the agent stops waiting for it.
struct Running(Option<Canceller>);

#[derive(Default)]
struct Reading {
    answer: QueryAnswer,
    result: QueryResult,
    bytes: usize,
}

impl OwnTools {
    pub(super) async fn query(&self, actor: &Actor, pass: &Pass, sql: &str) -> Result<QueryAnswer> {
        let database = Database::load(&self.sessions.ledger.store, pass.org, pass.database).await?;
        let scrubber = self.tools.vault.scrubber(pass.org).await?;
        let name = [("application_name".to_owned(), "recant mcp serve".to_owned())];
        let wire = recant_connect::wire(&login(self.gateway, pass, &database), &name).await?;
        let answer = run(wire, sql).await.map_err(|_| {
            Error::new(
                Code::OutcomeUnknown,
                "The connection broke while the SQL ran, so it may have committed.",
            )
        })?;

        let text = serde_json::to_string(&answer)?;
        let text = scrubber.scrub(&text);
        let mut answer: QueryAnswer = serde_json::from_str(&text)?;
        let call = ToolCall { server: database.name, name: "sql".to_owned(), ..ToolCall::default() };
        if let Err(refusal) = self.tools.screen(actor, &call, &serde_json::from_str(&text)?, text.len()).await
        {
            let tags = answer
                .results
                .into_iter()
                .map(|result| QueryResult { tag: result.tag, ..QueryResult::default() });
            answer = QueryAnswer {
                results: tags.collect(),
                notices: Vec::new(),
                error: answer.error.map(|_| "A statement failed.".to_owned()),
                withheld: Some(format!("{} Repeat only the statements that read.", refusal.text)),
                ..answer
            };
        }
        Ok(answer)
    }
}

fn login(mut gateway: SocketAddr, pass: &Pass, database: &Database) -> ConnInfo {
    if gateway.ip().is_unspecified() {
        gateway.set_ip(if gateway.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let agent = &database.logins.agent;
    ConnInfo {
        host: gateway.ip().to_string(),
        port: gateway.port(),
        database: agent.database.clone(),
        user: recant_gateway::user_name(pass.id),
        password: Some(pass.secrets.password.clone()),
        ssl_mode: if gateway.ip().is_loopback() { SslMode::Disable } else { SslMode::Require },
        ssl_root_cert: None,
        require_channel_binding: false,
        options: None,
        schema: None,
        pooled: false,
    }
}

async fn run(Wire { stream, buffer, canceller, .. }: Wire, sql: &str) -> io::Result<QueryAnswer> {
    let (reader, mut writer) = tokio::io::split::<Box<dyn Stream>>(stream);
    let mut reader = tokio::io::BufReader::new(AsyncReadExt::chain(&buffer[..], reader));
    let (mut running, mut reading, mut out) = (Running(Some(canceller)), Reading::default(), BytesMut::new());
    frontend::query(sql, &mut out)?;
    loop {
        if !out.is_empty() {
            writer.write_all(&out.split()).await?;
            writer.flush().await?;
        }
        match next(&mut reader).await {
            Ok(Ok((Message::ReadyForQuery(ready), _))) => {
                (running.0, reading.answer.rolled_back) = (None, ready.status() != b'I');
                frontend::terminate(&mut out);
                let _it_has_run = writer.write_all(&out).await;
                return Ok(reading.answer);
            }
            Ok(Ok((Message::CopyInResponse(_), _))) => {
                frontend::copy_fail("this tool has no input for COPY", &mut out)?
            }
            Ok(Ok((message, bytes))) => reading.take(message, bytes)?,
            Ok(Err(b'D' | b'd')) => {
                (reading.bytes, reading.result.rows_left_out) = (MOST_BYTES, reading.result.rows_left_out + 1)
            }
            Ok(Err(b'E')) => {
                reading.answer.error = Some("A statement failed, with a message too long to show.".to_owned())
            }
            Ok(Err(_)) => {}
            Err(broken) => {
                // Stop ends a connection, and says so first.
                let was_told = reading.answer.error.is_some();
                return was_told.then_some(QueryAnswer { was_cut_off: true, ..reading.answer }).ok_or(broken);
            }
        }
    }
}

/// A message and its size or, if it is too long, only its tag.
async fn next(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Result<(Message, usize), u8>> {
    let mut whole = BytesMut::zeroed(5);
    reader.read_exact(&mut whole).await?;
    let header = Header::parse(&whole)?.ok_or(io::ErrorKind::InvalidData)?;
    let size = 1 + header.len().unsigned_abs() as usize;
    if size > MOST_MESSAGE_BYTES {
        tokio::io::copy(&mut reader.take(size as u64 - 5), &mut tokio::io::sink()).await?;
        return Ok(Err(header.tag()));
    }
    whole.resize(size, 0);
    reader.read_exact(&mut whole[5..]).await?;
    Ok(Ok((Message::parse(&mut whole)?.ok_or(io::ErrorKind::InvalidData)?, size)))
}

impl Reading {
    fn take(&mut self, message: Message, bytes: usize) -> io::Result<()> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.bytes += bytes;
        let fits = self.bytes <= MOST_BYTES;
        match message {
            Message::RowDescription(row) if fits => {
                self.result.columns = row.fields().map(|field| Ok(field.name().to_owned())).collect()?;
            }
            Message::DataRow(row) if fits => {
                self.result
                    .rows
                    .push(row.ranges().map(|cell| Ok(cell.map(|cell| text(&row.buffer()[cell])))).collect()?);
            }
            Message::CopyData(line) if fits => self.result.rows.push(vec![Some(text(line.data()))]),
            Message::DataRow(_) | Message::CopyData(_) => self.result.rows_left_out += 1,
            Message::CommandComplete(done) => {
                let result = QueryResult { tag: done.tag()?.to_owned(), ..std::mem::take(&mut self.result) };
                self.answer.results.push(result);
            }
            Message::NoticeResponse(notice) if fits => self.answer.notices.push(report(notice.fields())?),
            Message::ErrorResponse(error) => self.answer.error = Some(report(error.fields())?),
            _ => {}
        }
        Ok(())
    }
}

/// As psql prints it.
fn report(mut fields: ErrorFields<'_>) -> io::Result<String> {
    let mut parts = [(b'V', ""), (b'C', " "), (b'M', ": "), (b'D', "\nDETAIL: "), (b'H', "\nHINT: ")]
        .map(|(kind, label)| (kind, label, None));
    while let Some(field) = fields.next()? {
        if let Some((_, label, part)) = parts.iter_mut().find(|(kind, ..)| *kind == field.type_()) {
            *part = Some(format!("{label}{}", String::from_utf8_lossy(field.value_bytes())));
        }
    }
    Ok(parts.into_iter().filter_map(|(.., part)| part).collect())
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(canceller) = self.0.take() {
            tokio::spawn(async move { canceller.cancel().await });
        }
    }
}
