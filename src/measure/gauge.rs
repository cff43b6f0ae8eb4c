//! A level with its peak and its mean over time.

use super::Peak;
use crate::units::Nanos;

#[derive(Debug, Clone, Default)]
pub(crate) struct Gauge {
    level: u64,
    peak: Peak,
    /// The highest level since it was last taken.
    recent_peak: u64,
    since: Nanos,
    /// The sum of each change times its instant, which gives the area under the level.
    moment: i128,
}

impl Gauge {
    #[inline]
    pub fn raise(&mut self, amount: u64, at: Nanos) {
        self.level += amount;
        self.moment += i128::from(amount) * i128::from(at);
        self.peak.observe(self.level, at);
        self.recent_peak = self.recent_peak.max(self.level);
    }

    #[inline]
    pub fn lower(&mut self, amount: u64, at: Nanos) {
        self.level -= amount;
        self.moment -= i128::from(amount) * i128::from(at);
    }

    /// Forgets what came before `at`.
    pub fn measure_from(&mut self, at: Nanos) {
        let level = self.level;
        *self = Self { since: at, ..Self::default() };
        self.raise(level, at);
    }

    pub fn level(&self) -> u64 {
        self.level
    }

    pub fn peak(&self) -> Peak {
        self.peak
    }

    pub fn take_recent_peak(&mut self) -> u64 {
        std::mem::replace(&mut self.recent_peak, self.level)
    }

    pub fn mean(&self, until: Nanos) -> Option<f64> {
        let area = i128::from(self.level) * i128::from(until) - self.moment;
        (until > self.since).then(|| area as f64 / (until - self.since) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_weighs_each_level_by_its_time() {
        let mut gauge = Gauge::default();
        gauge.raise(1000, 0);
        gauge.lower(990, 5);
        gauge.measure_from(10);
        gauge.raise(30, 15);
        assert_eq!(gauge.mean(30), Some((10.0 * 5.0 + 40.0 * 15.0) / 20.0));
        assert_eq!(gauge.peak(), Peak { value: 40, at: 15 });
    }
}
