//! From the client to Postgres.

use std::io;

use jiff::Timestamp;
use recant_connect::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use super::{Relay, recycle};
use crate::lock;
use crate::protocol::frame::{Framer, client_need};
use crate::protocol::message::Fatal;

pub async fn carry(
    relay: &Relay,
    mut client: ReadHalf<Box<dyn Stream>>,
    mut server: WriteHalf<Box<dyn Stream>>,
) {
    tokio::select! {
        biased;
        () = relay.dismissed.cancelled() => {}
        _ = forward(relay, &mut client, &mut server) => {}
    }
    // The backend finishes what it has been sent, and then finds that its client has gone.
    let _ = server.shutdown().await;
}

async fn forward(
    relay: &Relay,
    client: &mut ReadHalf<Box<dyn Stream>>,
    server: &mut WriteHalf<Box<dyn Stream>>,
) -> io::Result<()> {
    let (mut framer, mut buffer) = (Framer::new(client_need), Vec::new());
    let mut used = 0;
    loop {
        recycle(&mut buffer, used);
        if client.read_buf(&mut buffer).await? == 0 {
            return Ok(());
        }
        while lock(&relay.tracker).is_backlogged() {
            relay.backlog_eased.notified().await;
        }
        let gate = relay.gate.lock().await;
        used = 0;
        let refusal = admit(relay, &mut framer, &buffer, &mut used).err();
        drop(gate);
        server.write_all(&buffer[..used]).await?;
        server.flush().await?;
        if let Some(reason) = refusal {
            relay.dismiss(reason);
            return Ok(());
        }
    }
}

/// Counts in `used` the bytes that may go on. Every message passes here before Postgres sees it.
fn admit(relay: &Relay, framer: &mut Framer, input: &[u8], used: &mut usize) -> Result<(), Fatal> {
    let (mut tracker, now) = (lock(&relay.tracker), Timestamp::now());
    while let Some(piece) = framer.next(&input[*used..])? {
        if let Some(frame) = piece.frame {
            tracker.client_sent(frame, now);
        }
        *used += piece.bytes.len();
    }
    Ok(())
}
