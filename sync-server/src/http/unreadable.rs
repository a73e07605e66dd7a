//! Hyper answers by itself what it cannot read as HTTP, with no body and no way to give it one. This holds
//! that answer back, so that the envelope can be sent in its place.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use recant_shared::problem::Code;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::error::Error;

/// Hyper's has a status line and three short headers.
const LONGEST_BARE_REFUSAL: usize = 200;

pub struct Enveloping<S> {
    stream: S,
    withheld: Option<Code>,
}

impl<S: AsyncWrite + Unpin> Enveloping<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, withheld: None }
    }

    /// For when hyper has finished with the connection.
    pub async fn finish(mut self) -> io::Result<()> {
        let Some(code) = self.withheld else { return Ok(()) };
        let message = if code == Code::TooLarge {
            "The request's URL or headers are too long."
        } else {
            "The request cannot be read as HTTP."
        };
        let (head, body) = Error::new(code, message).into_response().into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
        let head = format!(
            "HTTP/1.1 {}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
            head.status,
            body.len()
        );
        self.stream.write_all(&[head.as_bytes(), &body].concat()).await?;
        self.stream.shutdown().await
    }
}

/// Every refusal of the router's has a body.
fn bare_refusal(written: &[u8]) -> Option<Code> {
    let text = str::from_utf8(Some(written).filter(|written| written.len() <= LONGEST_BARE_REFUSAL)?).ok()?;
    let is_bare = text.contains("\r\ncontent-length: 0\r\n") && text.ends_with("\r\n\r\n");
    match text.strip_prefix("HTTP/1.1 ").filter(|_| is_bare)?.get(..3)? {
        "400" => Some(Code::InvalidInput),
        "414" | "431" => Some(Code::TooLarge),
        _ => None,
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Enveloping<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Enveloping<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.withheld = self.withheld.or(bare_refusal(bytes));
        if self.withheld.is_some() {
            Poll::Ready(Ok(bytes.len()))
        } else {
            Pin::new(&mut self.stream).poll_write(context, bytes)
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.withheld.is_some() {
            Poll::Ready(Ok(()))
        } else {
            Pin::new(&mut self.stream).poll_shutdown(context)
        }
    }
}
