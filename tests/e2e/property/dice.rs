//! Choices that depend on the seed alone.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub struct Dice {
    random: Xoshiro256PlusPlus,
    issued: u32,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), issued: 1000 }
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.random.random_range(0..limit)
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == 0
    }

    pub fn any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.choose(&mut self.random).cloned()
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.any(choices).unwrap()
    }

    /// A number that nothing has used yet.
    pub fn fresh(&mut self) -> u32 {
        self.issued += 1;
        self.issued
    }
}
