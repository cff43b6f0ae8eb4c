//! Zipf's law over any number of ranks, from a table that fits in the processor's cache.
//!
//! Ranks are gathered into bands so narrow that popularity is nearly flat within each. A draw
//! chooses a band by its first rank's popularity, then a rank in it, and is rejected with the small
//! probability that makes the law exact.

use super::{Random, Weighted};

/// A band is at most this many times narrower than its first rank.
const NARROWNESS: u64 = 64;

/// Draws rank `k`, counted from 0, in proportion to `1 / (k + 1)^alpha`.
#[derive(Debug, Clone)]
pub struct Zipf {
    bands: Weighted<Band>,
    alpha: f64,
    /// Out of 2¹⁶, the chance of acceptance that every rank has at least.
    surely_accepted: u16,
}

#[derive(Debug, Clone, Copy)]
struct Band {
    first: u64,
    width: u64,
}

impl Zipf {
    /// The law over `ranks` ranks, of which there is at least one. `alpha` is not negative.
    pub fn new(ranks: u64, alpha: f64) -> Self {
        let mut bands = Vec::new();
        let mut first = 1;
        while first <= ranks {
            let width = (first / NARROWNESS).clamp(1, ranks + 1 - first);
            bands.push((Band { first, width }, width as f64 * libm::pow(first as f64, -alpha)));
            first += width;
        }
        let flatness = libm::pow(1.0 + 1.0 / NARROWNESS as f64, -alpha);
        Self { bands: Weighted::new(bands), alpha, surely_accepted: (flatness * 65536.0) as u16 }
    }

    /// The next rank.
    #[inline]
    pub fn draw(&self, random: &mut Random) -> u64 {
        loop {
            let bits = random.bits();
            let band = self.bands.choose(bits);
            let rank = band.first + random.below(band.width);
            if (bits as u16) < self.surely_accepted || self.accepts(band, rank, bits as u16) {
                return rank - 1;
            }
        }
    }

    #[cold]
    fn accepts(&self, band: &Band, rank: u64, uniform: u16) -> bool {
        f64::from(uniform) < 65536.0 * libm::pow(band.first as f64 / rank as f64, self.alpha)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Purpose;

    #[test]
    fn each_decade_of_ranks_gets_its_share() {
        const DRAWS: u32 = 1_000_000;
        for alpha in [0.0, 0.8, 1.0, 1.5] {
            let (mut expected, mut seen) = ([0.0; 5], [0.0; 5]);
            for rank in 1..100_000_u64 {
                expected[rank.ilog10() as usize] += (rank as f64).powf(-alpha);
            }
            let (zipf, mut random) =
                (Zipf::new(99_999, alpha), Random::new(1, Purpose::Traffic, 0));
            for _ in 0..DRAWS {
                seen[(zipf.draw(&mut random) + 1).ilog10() as usize] += 1.0;
            }
            let total: f64 = expected.iter().sum();
            for (seen, weight) in seen.into_iter().zip(expected) {
                let expected = weight / total * f64::from(DRAWS);
                assert!((seen - expected).abs() < 4.0 * expected.sqrt(), "{alpha}: {seen}");
            }
        }
    }
}
