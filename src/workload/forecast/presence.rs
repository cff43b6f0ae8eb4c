//! The chance that a key is on the server at time zero, given how often it is asked for.
//!
//! Times are in lengths of the capture, so a rate is the number of visits expected in it.

/// After this many TTLs, keys no longer expire in step with the server's start.
const SETTLED: f64 = 6.0;

/// What decides whether a key is there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Retention {
    /// It is there if it was asked for within this time: under LRU, with a sliding TTL, or on a
    /// server that has been filling for so long.
    Recent(f64),
    /// It stays for `ttl` after each miss, on a server that started empty `uptime` ago.
    Ttl { ttl: f64, uptime: f64 },
    /// Visits neither create nor remove keys.
    Fixed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Presence {
    pub retention: Retention,
    /// The share of visits that create or delete a key.
    pub deciding: f64,
    /// The chance for a key that is asked for all the time.
    pub most: f64,
}

impl Presence {
    /// On an empty server, or where nothing tells.
    pub const NONE: Self = Self { retention: Retention::Fixed, deciding: 1.0, most: 0.0 };

    pub fn chance(&self, rate: f64) -> f64 {
        let rate = rate * self.deciding;
        self.most
            * match self.retention {
                Retention::Fixed => 1.0,
                Retention::Recent(span) => -libm::expm1(-rate * span),
                Retention::Ttl { ttl, uptime } if uptime > SETTLED * ttl => {
                    rate * ttl / (1.0 + rate * ttl)
                }
                // The nth refill comes after n waits and n − 1 TTLs, and must be within the last TTL.
                Retention::Ttl { ttl, uptime } => (1..=SETTLED as u32 + 1)
                    .map(|nth| {
                        let by = |ttls: u32| at_least(nth, rate * (uptime - f64::from(ttls) * ttl));
                        by(nth - 1) - by(nth)
                    })
                    .sum(),
            }
    }

    /// How far back the keys that are there bear witness.
    pub fn span(&self) -> f64 {
        match self.retention {
            Retention::Recent(span) => span,
            Retention::Ttl { ttl, uptime } => ttl.min(uptime),
            Retention::Fixed if self.most > 0.0 => f64::INFINITY,
            Retention::Fixed => 0.0,
        }
    }
}

/// The chance of at least `count` arrivals where `mean` are expected.
fn at_least(count: u32, mean: f64) -> f64 {
    let mean = mean.max(0.0);
    let terms = (1..count).scan(libm::exp(-mean), |term, nth| {
        *term *= mean / f64::from(nth);
        Some(*term)
    });
    (-libm::expm1(-mean) - terms.sum::<f64>()).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn the_chance_under_a_ttl_is_that_of_keys_followed_one_by_one() {
        let mut random = Random::new(1, Purpose::Traffic, 0);
        for (rate, uptime) in [(0.3, 0.8), (1.0, 1.2), (4.0, 2.5), (0.7, 20.0)] {
            let is_there = |_: &u32| {
                let mut deadline = 0.0;
                loop {
                    let refilled = deadline + random.exponential() / rate;
                    if refilled > uptime {
                        return deadline > uptime;
                    }
                    deadline = refilled + 1.0;
                }
            };
            let followed = (0..40_000).filter(is_there).count() as f64 / 40_000.0;
            let retention = Retention::Ttl { ttl: 1.0, uptime };
            let chance = Presence { retention, deciding: 1.0, most: 1.0 }.chance(rate);
            assert!((chance - followed).abs() < 0.01, "{rate} {uptime}: {chance} {followed}");
        }
    }
}
