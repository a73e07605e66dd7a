//! An agent's other tools: the record of a call, pins, and the messages of a wrapper.

mod outline;
mod pin;
mod pipe;
mod record;

pub use outline::{Fault, Heading, MAX_MESSAGE_BYTES, MAX_MESSAGE_SECONDS, Outline};
pub use pin::{Definition, Flag, Hiding, Offer, Pin, PinChange, PinStep, Review};
pub use pipe::{
    BEAT_EVERY, Frame, Heard, INTERNAL_ERROR, MAX_FRAME_BYTES, PIPE_PATIENCE, PIPE_TYPE, Side, Told,
    rpc_error,
};
pub use record::{Exchange, Fate, Money, Obstacle, ToolChunk, ToolRecord};
