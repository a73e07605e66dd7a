//! What a wrapper and the server send each other, in the two bodies of one long request. Each frame
//! is its length in four bytes, big-endian, and then postcard.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Fault, Heading, MAX_MESSAGE_BYTES};

pub const PIPE_TYPE: &str = "application/vnd.recant.pipe.v1";
/// Scrubbing can lengthen a message.
pub const MAX_FRAME_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
pub const BEAT_EVERY: Duration = Duration::from_secs(3);
/// After this long without a frame, the other end counts as gone.
pub const PIPE_PATIENCE: Duration = Duration::from_secs(15);

/// One end of an MCP conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Client,
    Server,
}

/// What the governor is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Heard {
    Message(Side, String),
    Unreadable(Side, Fault, Option<Heading>),
    /// That side will say no more.
    Ended(Side),
    Beat,
    /// The client's `initialize` to a remote server, from before the pipe last broke.
    Greeted(String),
}

/// What the governor wants done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Told {
    /// One line of JSON, for that side.
    Message(Side, String),
    /// For the person who runs the server. It is escaped already.
    Notice(String),
    /// The other side has ended, and this one has been sent all that it will be.
    Close(Side),
    Beat,
}

impl Side {
    #[must_use]
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

pub trait Frame: Serialize + DeserializeOwned {
    fn encode(&self) -> std::io::Result<Vec<u8>> {
        let mut frame = postcard::to_extend(self, vec![0; 4]).map_err(std::io::Error::other)?;
        let length = u32::try_from(frame.len() - 4).map_err(std::io::Error::other)?;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame)
    }

    /// From a frame without its length.
    fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

impl Frame for Heard {}
impl Frame for Told {}

/// A JSON-RPC error, for a request whose `id` is given as JSON.
pub fn rpc_error(id: &str, code: i32, message: &str) -> String {
    let message = serde_json::Value::from(message);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{message}}}}}"#)
}

pub const INTERNAL_ERROR: i32 = -32603;
