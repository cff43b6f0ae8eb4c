//! Means and confidence intervals over repeats.

use super::Run;
use crate::measure::Worse;

/// What the repeats of one point say about a metric.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The mean over the repeats.
    pub mean: f64,
    /// Half the width of the mean's 95% interval, by Student's t; none from a single value.
    pub margin: Option<f64>,
}

impl Estimate {
    /// The estimate from these values, if there are any.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        let (first, count) = (*values.first()?, values.len() as f64);
        // Summing the differences keeps the mean of equal values exact.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let margin = (values.len() > 1)
            .then(|| student_t(values.len() - 1) * (squares / (count - 1.0) / count).sqrt());
        Some(Self { mean, margin })
    }

    /// The estimate of a summary metric, from the runs in which it is defined.
    pub fn of_runs(runs: &[Run], metric: &str) -> Option<Self> {
        Self::of(runs.iter().filter_map(|run| run.measured.summary.get(metric)))
    }

    /// The lower end of the interval.
    pub fn low(self) -> f64 {
        self.mean - self.margin.unwrap_or(0.0)
    }

    /// The upper end of the interval.
    pub fn high(self) -> f64 {
        self.mean + self.margin.unwrap_or(0.0)
    }

    /// Whether the difference is beyond the noise: both have intervals, and they do not overlap.
    pub fn differs_from(self, other: Self) -> bool {
        self.margin.and(other.margin).is_some()
            && (self.high() < other.low() || other.high() < self.low())
    }
}

/// The mean of these values, if there are any.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Estimate::of(values).map(|estimate| estimate.mean)
}

/// The places of the best estimate and of all that the noise cannot tell from it, best first.
/// There is a winner only if there is exactly one.
pub fn leaders(estimates: &[Estimate], worse: Worse) -> Vec<usize> {
    let sign = if worse == Worse::Lower { -1.0 } else { 1.0 };
    let mut places: Vec<usize> = (0..estimates.len()).collect();
    places.sort_by(|&a, &b| (sign * estimates[a].mean).total_cmp(&(sign * estimates[b].mean)));
    if let Some(&best) = places.first() {
        places.retain(|&place| !estimates[place].differs_from(estimates[best]));
    }
    places
}

/// The 97.5th percentile of Student's t.
fn student_t(degrees_of_freedom: usize) -> f64 {
    const EXACT: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    // Beyond the table, Fisher's expansion around the normal quantile is good to three decimals.
    let inverse = 1.0 / degrees_of_freedom as f64;
    let expansion = 1.959_96 + inverse * (2.372_27 + inverse * (2.822_5 + inverse * 2.555_8));
    EXACT.get(degrees_of_freedom - 1).copied().unwrap_or(expansion)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around(mean: f64) -> Estimate {
        Estimate { mean, margin: Some(1.0) }
    }

    #[test]
    fn five_values_give_the_interval_worked_by_hand() {
        // The variance is 2.5, so the standard error is 0.7071; t(4) is 2.776.
        let estimate = Estimate::of([1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.margin.unwrap() - 1.963).abs() < 0.001);
    }

    #[test]
    fn the_expansion_agrees_with_printed_tables() {
        for (degrees, printed) in [(10, 2.228), (20, 2.086), (30, 2.042), (120, 1.980)] {
            assert!((student_t(degrees) - printed).abs() < 0.001, "{degrees}");
        }
    }

    #[test]
    fn overlapping_intervals_share_the_lead() {
        let estimates = [around(11.5), around(10.0), around(20.0)];
        assert_eq!(leaders(&estimates, Worse::Higher), [1, 0]);
        assert_eq!(leaders(&estimates, Worse::Lower), [2]);
    }

    #[test]
    fn single_values_have_no_winner() {
        let estimates = [1.0, 100.0].map(|value| Estimate::of([value]).unwrap());
        assert_eq!(leaders(&estimates, Worse::Higher).len(), 2);
    }
}
