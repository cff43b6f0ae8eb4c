//! The secret behind all pseudonyms, as a keyed hash and a keyed permutation.

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher24};

use crate::{Error, Result};

/// What a hash is for. The same text has unrelated hashes in two of them.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    Key,
    Word,
    Round,
    Client,
    Script,
    Coordinate,
}

pub(super) struct Salt(pub [u8; 16]);

impl Salt {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|cause| {
            Error::input(format!("the system gives no random bytes to hide names with: {cause}"))
        })?;
        Ok(Self(bytes))
    }

    pub fn hash(&self, domain: Domain, parts: &[&[u8]]) -> u128 {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        hasher.write_u8(domain as u8);
        for part in parts {
            hasher.write_usize(part.len());
            hasher.write(part);
        }
        hasher.finish128().as_u128()
    }

    /// Permutes the numbers below `count` that `fits` accepts, of which `number` is one. Each
    /// `tweak` gives another permutation. It is a Feistel network with cycle walking.
    pub fn permute(&self, number: u64, count: u64, tweak: u64, fits: impl Fn(u64) -> bool) -> u64 {
        const ROUNDS: u64 = 8;
        let half = (count.ilog2() + 1).div_ceil(2);
        let mask = (1 << half) - 1;
        let (mut high, mut low) = (number >> half, number & mask);
        loop {
            for round in 0..ROUNDS {
                let input = [count, tweak, low << 8 | round].map(u64::to_le_bytes);
                let hash = self.hash(Domain::Round, &[input.as_flattened()]);
                (high, low) = (low, high ^ hash as u64 & mask);
            }
            let next = high << half | low;
            if next < count && fits(next) {
                return next;
            }
        }
    }
}
