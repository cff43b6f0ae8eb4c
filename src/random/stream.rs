//! Independent streams of random numbers from one seed.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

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

/// A stream of random numbers. ChaCha keeps the streams apart; xoshiro makes each one fast.
#[derive(Debug, Clone)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    /// The `index`th stream for `purpose` under `seed`.
    pub fn new(seed: u64, purpose: Purpose, index: usize) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream((purpose as u64) << 32 | index as u64);
        Self(Xoshiro256PlusPlus::from_rng(&mut generator))
    }

    /// The `index`th stream of whatever has this name. It stays the same when others are added.
    pub fn named(seed: u64, purpose: Purpose, name: &str, index: usize) -> Self {
        Self::new(xxh3_64_with_seed(name.as_bytes(), seed), purpose, index)
    }

    /// 64 uniform bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A uniform number in `0..bound`, or 0 if that is empty.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        scale(self.bits(), bound)
    }

    /// A uniform number in `0.0..1.0`.
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// An exponential number with mean 1.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        -quick_log(1.0 - self.fraction())
    }
}

/// Maps 64 uniform bits to `0..bound`.
#[inline]
pub(crate) fn scale(bits: u64, bound: u64) -> u64 {
    ((u128::from(bits) * u128::from(bound)) >> 64) as u64
}

/// The natural logarithm to seven digits, from arithmetic that every platform rounds alike.
#[inline]
fn quick_log(number: f64) -> f64 {
    use std::f64::consts::{FRAC_1_SQRT_2, LN_2};
    let bits = number.to_bits() as i64;
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let near_one = f64::from_bits((bits - (exponent << 52)) as u64);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as f64 * LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_logarithm_is_close_to_the_true_one() {
        for number in [1.0, 0.999, 0.75, 0.707, 0.5, 0.3, 1e-3, 1e-16] {
            assert!((quick_log(number) - libm::log(number)).abs() < 1e-7, "{number}");
        }
    }

    #[test]
    fn streams_differ_by_seed_purpose_name_and_index() {
        let mut firsts = [
            Random::named(1, Purpose::Traffic, "a", 0),
            Random::named(2, Purpose::Traffic, "a", 0),
            Random::named(1, Purpose::Preload, "a", 0),
            Random::named(1, Purpose::Traffic, "b", 0),
            Random::named(1, Purpose::Traffic, "a", 1),
        ]
        .map(|mut stream| stream.bits());
        firsts.sort_unstable();
        assert!(firsts.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
