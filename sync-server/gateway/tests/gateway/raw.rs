//! Messages that drivers do not let a test send or see.

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn query(sql: &str) -> Vec<u8> {
    message(b'Q', &[sql.as_bytes(), b"\0"].concat())
}

pub fn sync() -> Vec<u8> {
    message(b'S', b"")
}

/// Parse, Bind and Execute, all unnamed.
pub fn execute(sql: &str) -> Vec<u8> {
    [parse("", sql), bind(""), run()].concat()
}

pub fn parse(name: &str, sql: &str) -> Vec<u8> {
    let mut parse = BytesMut::new();
    frontend::parse(name, sql, [], &mut parse).unwrap();
    parse.into()
}

/// To the unnamed portal.
pub fn bind(statement: &str) -> Vec<u8> {
    message(b'B', &[b"\0", statement.as_bytes(), &[0; 7]].concat())
}

/// Executes the unnamed portal.
pub fn run() -> Vec<u8> {
    message(b'E', &[0; 5])
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), messages: &[Vec<u8>]) {
    stream.write_all(&messages.concat()).await.unwrap();
    stream.flush().await.unwrap();
}

pub async fn receive(stream: &mut (impl AsyncRead + Unpin)) -> (char, String) {
    let tag = stream.read_u8().await.unwrap();
    let mut body = vec![0; stream.read_u32().await.unwrap() as usize - 4];
    stream.read_exact(&mut body).await.unwrap();
    (tag.into(), String::from_utf8_lossy(&body).into())
}

/// The tags of the messages up to and including the `count`th ReadyForQuery.
pub async fn tags(stream: &mut (impl AsyncRead + Unpin), mut count: usize) -> String {
    let mut tags = String::new();
    while count > 0 {
        tags.push(receive(stream).await.0);
        count -= usize::from(tags.ends_with('Z'));
    }
    tags
}

/// The SQLSTATE of the error that must come next.
pub async fn sqlstate(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let (tag, body) = receive(stream).await;
    assert_eq!(tag, 'E', "{body}");
    body.split('\0').find_map(|field| field.strip_prefix('C')).unwrap().into()
}
