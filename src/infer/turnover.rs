//! TTLs and write rates that agree with all of what INFO says of expiring keys.
//!
//! `avg_ttl` is a mean over the keys that are there, so long TTLs dominate it. `expired_keys` counts
//! keys that have gone, so short ones dominate that. One TTL seldom gives both.

/// The share of keys with a short TTL, where there must be some. INFO does not tell it.
const SHORT_SHARE: f64 = 0.1;
/// Rates within this factor of each other are taken to agree.
const AGREEMENT: f64 = 1.1;
/// A renewed key is written again after this part of its TTL.
const RENEWAL: f64 = 0.9;
pub(super) const DEFAULT_TTL: f64 = 3600.0;

/// What INFO says of one database's keys with a TTL. Times are in seconds.
pub(super) struct Observed {
    pub count: f64,
    /// Twice the mean time left.
    pub ttl: Option<f64>,
    /// Keys a second; None if the server does not count them.
    pub expired: Option<f64>,
    pub evicted: f64,
    pub uptime: f64,
}

/// Keys with one TTL, and the writes that keep up their number.
pub(super) struct Cohort {
    pub name: &'static str,
    pub count: f64,
    pub ttl: Option<f64>,
    pub writes: f64,
    /// Whether the writes go to these keys before they expire, rather than to new ones.
    pub renewed: bool,
}

impl Observed {
    pub fn cohorts(&self) -> Vec<Cohort> {
        let &Self { count, evicted, .. } = self;
        let cohort = |name, count, ttl, writes| Cohort {
            name,
            count,
            ttl: Some(ttl),
            writes,
            renewed: false,
        };
        // Little's law.
        let from_rate = self.expired.filter(|&rate| rate > 0.0).map(|rate| count / rate);
        let ttl = self.ttl.or(from_rate).unwrap_or(DEFAULT_TTL);
        let steady = count / ttl;
        // A server younger than the TTL has not yet seen these keys expire.
        let expired = match self.expired {
            Some(rate) if self.uptime > ttl || rate > steady => rate,
            _ => (steady - evicted).max(0.0),
        };
        if expired > steady * AGREEMENT {
            let short = (count * SHORT_SHARE).ceil();
            let long = count - short;
            if long < 1.0 {
                return vec![cohort("expiring", count, count / expired, expired + evicted)];
            }
            // Each TTL depends a little on the other; a few rounds settle both.
            let (mut short_ttl, mut long_ttl) = (0.0, ttl);
            for _ in 0..8 {
                long_ttl = (count * ttl - short * short_ttl) / long;
                short_ttl = short / (expired - long / long_ttl);
            }
            return vec![
                cohort("short lived", short, short_ttl, short / short_ttl),
                cohort("long lived", long, long_ttl, long / long_ttl + evicted),
            ];
        }
        let leaving = expired + evicted;
        if leaving * AGREEMENT >= steady {
            return vec![cohort("expiring", count, ttl, leaving)];
        }
        let expiring = (leaving * ttl).ceil();
        let (renewed, renewed_ttl) = (count - expiring, ttl / (2.0 - RENEWAL));
        let renewals = renewed / (renewed_ttl * RENEWAL);
        vec![
            cohort("expiring", expiring, ttl, leaving),
            Cohort { renewed: true, ..cohort("renewed", renewed, renewed_ttl, renewals) },
        ]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn cohorts_give_back_the_count_the_time_left_and_the_expiries(
            count in 2..1_000_000u32, ttl in 1.0..1e6f64, exponent in -3.0..5.0f64,
        ) {
            let count = f64::from(count);
            let expired = count / ttl * 10f64.powf(exponent);
            let observed =
                Observed { count, ttl: Some(ttl), expired: Some(expired), evicted: 0.0, uptime: 1e7 };
            let (mut keys, mut left, mut new) = (0.0, 0.0, 0.0);
            for cohort in observed.cohorts() {
                let mean_age = if cohort.renewed { RENEWAL / 2.0 } else { 0.5 };
                keys += cohort.count;
                left += cohort.count * cohort.ttl.unwrap() * (1.0 - mean_age);
                new += if cohort.renewed { 0.0 } else { cohort.writes };
            }
            prop_assert_eq!(keys, count);
            prop_assert!((left / count / (ttl / 2.0) - 1.0).abs() < 0.02);
            prop_assert!((new / expired - 1.0).abs() < 0.001);
        }
    }
}
