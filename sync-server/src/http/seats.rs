//! A connection that has shown a valid credential leaves the lobby, and can no longer be crowded out.

use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use recant_gateway::Place;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::limits;
use crate::mutex::lock;

/// Apart, so that an agent with a key cannot take those that people need to stop it.
#[derive(Clone)]
pub struct Seats {
    people: Arc<Semaphore>,
    agents: Arc<Semaphore>,
}

/// One connection's. Each of its requests has it as an extension.
#[derive(Clone)]
pub struct Seat {
    seats: Seats,
    held: Arc<Mutex<Held>>,
}

enum Held {
    Lobby { _place: Place },
    Seat { _permit: OwnedSemaphorePermit },
}

impl Seats {
    pub fn new() -> Self {
        Self { people: Semaphore::new(limits::SEATS).into(), agents: Semaphore::new(limits::SEATS).into() }
    }

    pub fn await_at(&self, place: Place) -> Seat {
        Seat { seats: self.clone(), held: Mutex::new(Held::Lobby { _place: place }).into() }
    }
}

/// For a request whose credential has been found valid.
pub fn offer_seat(parts: &Parts, is_agent: bool) {
    let Some(Seat { seats, held }) = parts.extensions.get() else { return };
    let (mut held, free) = (lock(held), if is_agent { &seats.agents } else { &seats.people });
    if matches!(*held, Held::Lobby { .. })
        && let Ok(permit) = free.clone().try_acquire_owned()
    {
        *held = Held::Seat { _permit: permit };
    }
}
