//! The replication protocol: frames in, confirmations out.

use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use postgres_protocol::message::backend::Message as Backend;
use postgres_protocol::message::frontend;
use recant_connect::Wire;
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::Lsn;
use recant_shared::problem::Code;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio_postgres::fallible_iterator::FallibleIterator;
use tokio_util::task::AbortOnDropHandle;

use super::repair::PUBLICATION_CHANGED;
use crate::error::Error;
use crate::watched::{PINNED_SETTINGS, PUBLICATION, Slot};

const READ_BYTES: usize = 256 << 10;
/// How many reads Postgres may run ahead of the store.
const READS_AHEAD: usize = 32;
const CONFIRM_EVERY: Duration = Duration::from_secs(1);

pub enum Frame {
    /// One pgoutput message.
    Data(Bytes),
    /// Everything that committed before this has been sent.
    SentUpTo(Lsn),
}

pub enum Break {
    /// Reading again from the last stored position loses nothing.
    Passing(Error),
    /// Postgres will never send what comes next.
    Lost(String),
}

impl<E: Into<Error>> From<E> for Break {
    fn from(error: E) -> Self {
        Self::Passing(error.into())
    }
}

pub struct Stream {
    frames: mpsc::Receiver<Result<Vec<Frame>, Break>>,
    confirmed: watch::Sender<Lsn>,
    _pump: AbortOnDropHandle<()>,
}

impl Stream {
    pub async fn start(info: &ConnInfo, slot: &Slot, from: Lsn) -> Result<Self, Break> {
        let parameters: Vec<(String, String)> = [
            ("replication", "database"),
            ("application_name", "recant"),
            ("client_encoding", "UTF8"),
            ("client_min_messages", "warning"),
        ]
        .iter()
        .chain(PINNED_SETTINGS)
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
        .collect();
        let mut wire = recant_connect::wire(info, &parameters).await?;
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {from} (proto_version '1', publication_names '{PUBLICATION}', messages 'true')",
            slot.0
        );
        let mut query = BytesMut::new();
        frontend::query(&command, &mut query)?;
        send(&mut wire, &query).await?;

        let (sender, frames) = mpsc::channel(READS_AHEAD);
        let (confirmed, position) = watch::channel(from);
        let pump = tokio::spawn(async move {
            if let Err(broken) = pump(wire, &sender, &position).await {
                let _reader_gone = sender.send(Err(broken)).await;
            }
        });
        Ok(Self { frames, confirmed, _pump: AbortOnDropHandle::new(pump) })
    }

    pub async fn next(&mut self) -> Result<Vec<Frame>, Break> {
        self.frames.recv().await.unwrap_or_else(|| Err(disconnected()))
    }

    /// What has arrived already is given even after the deadline.
    pub async fn next_by(&mut self, deadline: Instant) -> Result<Option<Vec<Frame>>, Break> {
        tokio::time::timeout_at(deadline.into(), self.next()).await.ok().transpose()
    }

    /// Lets Postgres forget everything before `lsn`.
    pub fn confirm(&self, lsn: Lsn) {
        self.confirmed.send_modify(|confirmed| *confirmed = lsn.max(*confirmed));
    }
}

/// Keeps answering Postgres while the reader is behind, so that a slow store is no timeout.
async fn pump(
    mut wire: Wire,
    sender: &mpsc::Sender<Result<Vec<Frame>, Break>>,
    confirmed: &watch::Receiver<Lsn>,
) -> Result<(), Break> {
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + CONFIRM_EVERY, CONFIRM_EVERY);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut received = Lsn::default();
    loop {
        wire.buffer.reserve(READ_BYTES / 2);
        let read = async {
            let room = sender.reserve().await.map_err(|_| disconnected())?;
            match wire.stream.read_buf(&mut (&mut wire.buffer).limit(READ_BYTES)).await {
                Ok(1..) => Ok(room),
                _ => Err(disconnected()),
            }
        };
        let reply = tokio::select! {
            _ = ticks.tick() => true,
            room = read => {
                let (room, mut frames) = (room?, Vec::new());
                let outcome = split(&mut wire.buffer, &mut frames, &mut received);
                room.send(Ok(frames));
                outcome?
            }
        };
        if reply {
            let status = status_update(*confirmed.borrow());
            send(&mut wire, &status).await?;
        }
    }
}

/// Moves the whole messages out of `buffer`, and says whether Postgres wants a reply.
fn split(buffer: &mut BytesMut, frames: &mut Vec<Frame>, received: &mut Lsn) -> Result<bool, Break> {
    let mut wants_reply = false;
    while let Some(&[tag, a, b, c, d]) = buffer.first_chunk() {
        let length = 1 + u32::from_be_bytes([a, b, c, d]) as usize;
        if buffer.len() < length {
            break;
        }
        let mut message = buffer.split_to(length);
        match (tag, message.get(5), length) {
            (b'd', Some(b'w'), 31..) => frames.push(Frame::Data(message.freeze().slice(30..))),
            (b'd', Some(b'k'), 23) => {
                message.advance(6);
                let sent = Lsn(message.get_u64());
                // Answering a repeat would spin while Postgres waits to shut down.
                wants_reply |= message.ends_with(&[1]) && sent != *received;
                *received = sent;
                frames.push(Frame::SentUpTo(sent));
            }
            (b'E', ..) => return Err(Report::read(message).into_break()),
            (b'N', ..) if Report::read(message.clone()).misses_publication() => {
                return Err(Break::Lost(PUBLICATION_CHANGED.to_owned()));
            }
            (b'c' | b'C' | b'Z', ..) => return Err(disconnected()),
            (b'W' | b'N' | b'S', ..) => {}
            _ => return Err(Break::Lost("Postgres sent a malformed replication message".to_owned())),
        }
    }
    Ok(wants_reply)
}

/// An error or a warning from Postgres.
#[derive(Default)]
struct Report {
    state: String,
    text: String,
    /// The function that raised it, which unlike the text is the same in every language.
    routine: String,
}

impl Report {
    fn read(mut message: BytesMut) -> Self {
        let parsed = Backend::parse(&mut message).ok().flatten();
        let fields = match &parsed {
            Some(Backend::ErrorResponse(body)) => body.fields(),
            Some(Backend::NoticeResponse(body)) => body.fields(),
            _ => return Self::default(),
        };
        let mut report = Self::default();
        for field in fields.iterator().map_while(Result::ok) {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => report.state = value,
                b'M' => report.text = value,
                b'R' => report.routine = value,
                _ => {}
            }
        }
        report
    }

    /// Up to Postgres 17 that is an error. From 18 it is a warning, and changes are left out.
    fn misses_publication(&self) -> bool {
        matches!(self.routine.as_str(), "get_publication_oid" | "LoadPublications")
    }

    fn into_break(self) -> Break {
        if self.misses_publication() {
            return Break::Lost(PUBLICATION_CHANGED.to_owned());
        }
        let Self { state, text, .. } = self;
        // A missing or invalidated slot, a missing file of the log, or a value that cannot be sent.
        let is_final = matches!(state.as_str(), "42704" | "55000" | "58P01")
            || ["22", "54", "0A", "XX"].iter().any(|class| state.starts_with(class));
        match state.as_str() {
            _ if is_final => Break::Lost(text),
            "53100" => {
                Error::new(Code::DiskFull, "The watched database's disk is full. Free some space there.")
                    .into()
            }
            _ if state.starts_with("57") => disconnected(),
            _ => Error::new(Code::DatabaseFailed, format!("The change stream stopped: {text}.")).into(),
        }
    }
}

fn disconnected() -> Break {
    Error::new(
        Code::DatabaseUnreachable,
        "The watched database closed the change stream. Check that it is running.",
    )
    .into()
}

fn status_update(confirmed: Lsn) -> BytesMut {
    let mut message = BytesMut::new();
    message.put_u8(b'd');
    message.put_u32(38);
    message.put_u8(b'r');
    // Written, flushed and applied; then the clock, which only feeds statistics; then "no reply".
    for field in [confirmed.0, confirmed.0, confirmed.0, 0] {
        message.put_u64(field);
    }
    message.put_u8(0);
    message
}

async fn send(wire: &mut Wire, message: &[u8]) -> Result<(), Break> {
    let sent = async {
        wire.stream.write_all(message).await?;
        wire.stream.flush().await
    };
    sent.await.map_err(|_| disconnected())
}
