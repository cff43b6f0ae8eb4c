//! Independent streams of random numbers from one seed.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Who draws from a stream. Streams are apart so that no setting can change the requests.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    /// The salt of key hashes.
    Hashing,
    /// One node's choices of keys.
    Server,
    /// One key group's preloaded keys.
    Preload,
    /// One source of traffic.
    Traffic,
    /// One event's draws.
    Event,
}

/// A stream of random numbers.
#[derive(Debug, Clone)]
pub struct Random(ChaCha8Rng);

impl Random {
    /// The `index`th stream for `purpose` under `seed`.
    pub fn new(seed: u64, purpose: Purpose, index: usize) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream((purpose as u64) << 32 | index as u64);
        Self(generator)
    }

    /// 64 uniform bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A uniform number in `0..bound`, or 0 if that is empty.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }

    /// A uniform number in `0.0..1.0`.
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }
}
