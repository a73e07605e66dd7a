//! What the borrowed files expect to find around them.
#![allow(dead_code, reason = "only their parsers are called")]

pub mod error {
    pub struct Error;
}

#[path = "../../../sync-server/src/tools/json.rs"]
pub mod json;

pub mod tools {
    pub(crate) use super::json;

    #[derive(Clone, Debug)]
    pub struct Refusal {
        pub text: String,
    }

    impl From<super::error::Error> for Refusal {
        fn from(_: super::error::Error) -> Self {
            Self { text: String::new() }
        }
    }
}

#[path = "../../../sync-server/src/mcp/message.rs"]
pub mod message;

#[path = "../../../sync-server/gateway/src/protocol/mod.rs"]
pub mod protocol;

#[path = "../../../sync-server/src/capture/record_text.rs"]
pub mod record_text;

#[path = "../../../sync-server/src/egress/events.rs"]
mod events;

mod reply {
    #[derive(Clone, Copy, Default)]
    pub struct Progress {}
}

type Failure = std::convert::Infallible;

struct Arriving(std::vec::IntoIter<bytes::Bytes>);

impl Arriving {
    async fn chunk(&mut self, _: reply::Progress) -> Result<Option<bytes::Bytes>, Failure> {
        Ok(self.0.next())
    }

    fn count(&self, _: &mut reply::Progress, _: usize) -> Result<(), Failure> {
        Ok(())
    }
}

/// The server-sent events in `stream`, when it arrives `step` bytes at a time.
pub fn events(stream: &[u8], step: usize) -> Vec<events::Event> {
    let parts = Vec::from_iter(stream.chunks(step).map(bytes::Bytes::copy_from_slice));
    let mut events = events::Events::new(Arriving(parts.into_iter()));
    std::iter::from_fn(|| futures_util::FutureExt::now_or_never(events.next())?.ok()?).collect()
}
