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

/// What INFO says of one database's live keys with a TTL. Times are in seconds.
#[derive(Default)]
pub(super) struct Observed {
    pub count: f64,
    /// The mean time left.
    pub left: Option<f64>,
    /// Keys a second; None if the server does not count them.
    pub expired: Option<f64>,
    pub evicted: f64,
    /// None unless two replies show it.
    pub growth: Option<f64>,
    pub uptime: f64,
}

/// Why a cohort is told from the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Expiring,
    ShortLived,
    LongLived,
    /// Its writes go to its keys before they expire, rather than to new ones.
    Renewed,
    Lasting,
    Stale,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Expiring => "expiring",
            Self::ShortLived => "short_lived",
            Self::LongLived => "long_lived",
            Self::Renewed => "renewed",
            Self::Lasting => "lasting",
            Self::Stale => "stale",
        }
    }
}

/// Keys with one TTL, and the writes that keep up their number.
#[derive(Debug, Clone)]
pub(super) struct Cohort {
    pub kind: Kind,
    pub count: f64,
    pub ttl: Option<f64>,
    /// The least and most time left at the start, if the keys are too young for a steady state.
    pub left: Option<(f64, f64)>,
    pub writes: f64,
}

impl Cohort {
    pub fn new(kind: Kind, count: f64, ttl: Option<f64>, writes: f64) -> Self {
        Self { kind, count, ttl, left: None, writes }
    }
}

impl Observed {
    pub fn cohorts(&self) -> Vec<Cohort> {
        let count = self.count;
        let others = self.evicted + self.growth.unwrap_or(0.0);
        // Little's law.
        let from_rate = self.expired.filter(|&rate| rate > 0.0).map(|rate| count / rate);
        let ttl = self.left.map(|left| 2.0 * left).or(from_rate).unwrap_or(DEFAULT_TTL);
        let steady = count / ttl;
        // A server younger than the TTL has not yet seen these keys expire.
        let expired = match self.expired {
            Some(rate) if self.growth.is_some() || self.uptime > ttl || rate > steady => rate,
            _ => (steady - others).max(0.0),
        };
        if expired > steady * AGREEMENT {
            let short = (count * SHORT_SHARE).ceil();
            let long = count - short;
            if long < 1.0 {
                return vec![self.cohort(Kind::Expiring, count, count / expired, expired, others)];
            }
            let is_young = self.growth.is_some() && self.uptime < ttl / 2.0;
            let long_expired = |ttl: f64| if is_young { 0.0 } else { long / ttl };
            // Each TTL depends a little on the other; a few rounds settle both.
            let (mut short_ttl, mut long_ttl) = (0.0, ttl);
            for _ in 0..8 {
                long_ttl = (count * ttl - short * short_ttl) / long;
                short_ttl = short / (expired - long_expired(long_ttl));
            }
            return vec![
                Cohort::new(Kind::ShortLived, short, Some(short_ttl), short / short_ttl),
                self.cohort(Kind::LongLived, long, long_ttl, long_expired(long_ttl), others),
            ];
        }
        let created = expired + others;
        if created * AGREEMENT >= steady {
            return vec![self.cohort(Kind::Expiring, count, ttl, expired, others)];
        }
        let expiring = (created * ttl).ceil();
        let (renewed, renewed_ttl) = (count - expiring, ttl / (2.0 - RENEWAL));
        let renewals = renewed / (renewed_ttl * RENEWAL);
        vec![
            Cohort::new(Kind::Expiring, expiring, Some(ttl), created),
            Cohort::new(Kind::Renewed, renewed, Some(renewed_ttl), renewals),
        ]
    }

    /// Keys that have half of `span` left on average. Those that are evicted or still piling up
    /// are younger than that, so their TTL is less than all of it.
    fn cohort(&self, kind: Kind, count: f64, span: f64, expired: f64, others: f64) -> Cohort {
        let (left, writes) = (span / 2.0, expired + others);
        let age = count / writes / 2.0;
        if age * AGREEMENT >= left {
            return Cohort::new(kind, count, Some(span), writes);
        }
        let spread = if expired > 0.0 { left } else { age };
        let ttl = Some(left + age);
        Cohort {
            left: Some((left - spread, left + spread)),
            ..Cohort::new(kind, count, ttl, writes)
        }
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
                Observed { count, left: Some(ttl / 2.0), expired: Some(expired), uptime: 1e7, ..Observed::default() };
            let (mut keys, mut left, mut new) = (0.0, 0.0, 0.0);
            for cohort in observed.cohorts() {
                let mean_age = if cohort.kind == Kind::Renewed { RENEWAL / 2.0 } else { 0.5 };
                keys += cohort.count;
                left += cohort.count * cohort.ttl.unwrap() * (1.0 - mean_age);
                new += if cohort.kind == Kind::Renewed { 0.0 } else { cohort.writes };
            }
            prop_assert_eq!(keys, count);
            prop_assert!((left / count / (ttl / 2.0) - 1.0).abs() < 0.02);
            prop_assert!((new / expired - 1.0).abs() < 0.001);
        }
    }
}
