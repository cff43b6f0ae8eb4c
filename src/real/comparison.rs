//! Compares predictions with what real servers did.
//!
//! A curve is compared as its means over ten equal windows, and a total at the end. The error is
//! the mean difference as a percentage of the real peak, or of a floor where that is tiny. To each
//! allowance is added twice the mean error between runs that differ only by chance.

use crate::measure::{Measurements, Metric, Row, SERIES, SUMMARY};
use crate::study::statistics::mean;

const WINDOWS: usize = 10;
const LONGEST_STALLS: usize = 5;
/// The least allowance, in percent, where the pace of the machine shapes the run.
const ALLOWED_WHEN_CPU_BOUND: f64 = 5.0;

/// How a run is reduced to the numbers that are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reduction {
    /// The means of a sampled level over equal windows.
    Curve,
    /// The last sample of a running total.
    Total,
    /// Hits per read, at the last sample.
    HitRate,
    /// The median of the highest few samples.
    Stalls,
    /// A figure of the summary.
    Summary,
    /// A figure of the summary, for each node.
    Nodes,
}

/// Something that is compared, and how closely it must agree.
#[derive(Debug, PartialEq)]
pub struct Measure {
    /// The metric's name.
    pub name: &'static str,
    /// The error allowed before noise, in percent; for the hit rate, in points.
    pub allowed: f64,
    /// Whether it is a time that only calibrated costs can predict.
    pub needs_calibration: bool,
    /// The least value that an error is a percentage of.
    floor: f64,
    reduction: Reduction,
}

const fn count(name: &'static str, reduction: Reduction, allowed: f64) -> Measure {
    Measure { name, allowed, needs_calibration: false, floor: 1000.0, reduction }
}

const fn time(name: &'static str, reduction: Reduction, allowed: f64, floor: f64) -> Measure {
    Measure { name, allowed, needs_calibration: true, floor, reduction }
}

/// A lag comes in whole cron ticks, whatever the machine.
const fn lag(name: &'static str) -> Measure {
    Measure { floor: 100.0, ..count(name, Reduction::Summary, 15.0) }
}

/// A process's own code, stacks and caches vary by a MiB or two, whatever its keys.
const fn pages(name: &'static str, reduction: Reduction, allowed: f64, floor_mib: f64) -> Measure {
    Measure { floor: floor_mib * 1_048_576.0, ..count(name, reduction, allowed) }
}

/// Every measure.
pub static MEASURES: &[Measure] = &[
    count("stale_keys", Reduction::Curve, 3.0),
    count("keys", Reduction::Curve, 2.0),
    count("used_memory", Reduction::Curve, 2.0),
    pages("allocator_active", Reduction::Curve, 6.0, 32.0),
    pages("used_memory_rss", Reduction::Curve, 5.0, 64.0),
    pages("cow_bytes", Reduction::Total, 15.0, 16.0),
    count("expired_keys", Reduction::Total, 2.0),
    count("evicted_keys", Reduction::Total, 2.0),
    count("rejected_writes", Reduction::Total, 2.0),
    Measure { floor: 1.0, ..count("hit_rate", Reduction::HitRate, 0.5) },
    time("expire_cycle_cpu_ms", Reduction::Total, 15.0, 100.0),
    time("latency_max_ms", Reduction::Stalls, 15.0, 20.0),
    time("downtime_ms", Reduction::Summary, 30.0, 20.0),
    time("stall_fork_ms", Reduction::Summary, 30.0, 20.0),
    lag("expiry_lag_p50_ms"),
    lag("expiry_lag_p99_ms"),
    count("migrated_keys", Reduction::Summary, 3.0),
    count("keys_end", Reduction::Nodes, 3.0),
    count("expired_keys", Reduction::Nodes, 3.0),
    count("keyspace_misses", Reduction::Nodes, 3.0),
];

impl Measure {
    /// The metric, for its label and unit.
    pub fn metric(&self) -> &'static Metric {
        let metric = SUMMARY.metric(self.name).or_else(|_| SERIES.metric(self.name));
        metric.expect("every measure is a metric")
    }

    /// Its name in a table. A comparison shows the mean of a curve or of the nodes.
    pub fn label(&self) -> String {
        let label = self.metric().label;
        match self.reduction {
            Reduction::Curve => format!("{label} (mean)"),
            Reduction::Nodes => format!("{label} (per node)"),
            Reduction::Stalls => "Longest stalls".to_owned(),
            _ => label.to_owned(),
        }
    }

    /// Its name in a file.
    pub fn column(&self) -> String {
        let prefix = if self.reduction == Reduction::Nodes { "node_" } else { "" };
        format!("{prefix}{}", self.name)
    }

    /// None if the run did not measure this.
    fn reduce(&self, run: &Measurements) -> Option<Vec<f64>> {
        let (last, rows) = (run.series.last()?, &run.series[1..]);
        let column = |rows: &[Row]| -> Vec<f64> {
            rows.iter().filter_map(|row| row.get(self.name)).collect()
        };
        let values: Vec<f64> = match self.reduction {
            Reduction::Curve => {
                last.get(self.name)?;
                let cut = |window| rows.len() * window / WINDOWS;
                let windows = (0..WINDOWS).map(|window| &rows[cut(window)..cut(window + 1)]);
                windows.filter_map(|window| mean(column(window))).collect()
            }
            Reduction::Total => vec![last.get(self.name)?],
            Reduction::HitRate => {
                let (hits, misses) = (last.get("keyspace_hits")?, last.get("keyspace_misses")?);
                (hits + misses > 0.0).then(|| vec![hits / (hits + misses)])?
            }
            Reduction::Stalls => vec![median_of_highest(column(rows))?],
            Reduction::Summary => vec![run.summary.get(self.name)?],
            Reduction::Nodes => run.nodes.iter().filter_map(|n| n.1.get(self.name)).collect(),
        };
        (!values.is_empty()).then_some(values)
    }

    /// The mean of the runs' reductions, unless one lacks it.
    fn reduce_all(&self, runs: &[Measurements]) -> Option<Vec<f64>> {
        let reduced: Vec<_> = runs.iter().map(|run| self.reduce(run)).collect::<Option<_>>()?;
        let places = 0..reduced.iter().map(Vec::len).min()?;
        places.map(|place| mean(reduced.iter().map(|run| run[place]))).collect()
    }

    fn error(&self, predicted: &[f64], real: &[f64]) -> f64 {
        let differences = predicted.iter().zip(real).map(|(a, b)| (a - b).abs());
        mean(differences).map_or(100.0, |difference| 100.0 * difference / self.base(real))
    }

    /// What an error is a percentage of.
    fn base(&self, real: &[f64]) -> f64 {
        real.iter().copied().fold(self.floor, f64::max)
    }

    /// Whether it is compared in parts, so that the error can exceed that of the two means.
    pub fn has_parts(&self) -> bool {
        matches!(self.reduction, Reduction::Curve | Reduction::Nodes)
    }

    /// The mean error between two runs of one set.
    fn noise(&self, sets: &[&[Measurements]]) -> f64 {
        let mut errors = Vec::new();
        for set in sets {
            let runs: Vec<_> = set.iter().filter_map(|run| self.reduce(run)).collect();
            for (place, first) in runs.iter().enumerate() {
                errors.extend(runs[place + 1..].iter().map(|second| self.error(first, second)));
            }
        }
        mean(errors).unwrap_or(0.0)
    }
}

fn median_of_highest(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(|a, b| b.total_cmp(a));
    let count = values.len().min(LONGEST_STALLS);
    Some(values.get(count / 2)?.midpoint(values[(count - 1) / 2]))
}

/// What widens the allowances of one case.
#[derive(Debug, Clone, Copy)]
pub struct AllowanceInputs<'a> {
    /// Sets of runs, within each of which only chance differs.
    pub repeats: &'a [&'a [Measurements]],
    /// Whether the pace of the machine shapes the run.
    pub cpu_bound: bool,
}

/// One measure, predicted and real.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// What was compared.
    pub measure: &'static Measure,
    /// The prediction, as a mean over windows or nodes where there are several.
    pub predicted: Option<f64>,
    /// The same of the real server.
    pub real: f64,
    /// The error in percent; for the hit rate, in points.
    pub error: f64,
    /// The error allowed, noise included.
    pub allowed: f64,
    /// What those two are percentages of, in the metric's unit.
    pub base: f64,
}

impl Comparison {
    /// Whether the error is within its allowance.
    pub fn holds(&self) -> bool {
        self.error <= self.allowed
    }
}

/// Compares the mean of `predicted` with the mean of `real`, in every measure that the real runs
/// have and that is not zero on both sides.
pub fn compare(
    predicted: &[Measurements],
    real: &[Measurements],
    inputs: AllowanceInputs,
) -> Vec<Comparison> {
    let least_allowed = if inputs.cpu_bound { ALLOWED_WHEN_CPU_BOUND } else { 0.0 };
    let compare_in = |measure: &'static Measure| {
        let real = measure.reduce_all(real)?;
        let predicted = measure.reduce_all(predicted).unwrap_or_default();
        let error = measure.error(&predicted, &real);
        let allowed = measure.allowed.max(least_allowed) + 2.0 * measure.noise(inputs.repeats);
        let base = measure.base(&real);
        let real = mean(real).filter(|&real| real > 0.0 || error > 0.0)?;
        Some(Comparison { measure, predicted: mean(predicted), real, error, allowed, base })
    };
    MEASURES.iter().filter_map(compare_in).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run whose samples after time zero have these values of one metric.
    fn run(name: &str, values: &[f64]) -> Measurements {
        let row = |&value| SERIES.row(|metric| (metric.name == name).then_some(value));
        let series = [0.0].iter().chain(values).map(row).collect();
        Measurements {
            summary: SUMMARY.row(|_| None),
            series,
            checkpoints: Vec::new(),
            node_series: Vec::new(),
            node_checkpoints: Vec::new(),
            groups: vec![],
            nodes: vec![],
        }
    }

    fn only(predicted: Measurements, real: Measurements, inputs: AllowanceInputs) -> Comparison {
        let [comparison] = compare(&[predicted], &[real], inputs).try_into().unwrap();
        comparison
    }

    const NONE: AllowanceInputs = AllowanceInputs { repeats: &[], cpu_bound: false };

    #[test]
    fn a_curve_is_off_by_its_windows_as_a_share_of_the_peak() {
        let real = [[4000.0; 10], [8000.0; 10]].concat();
        let mut predicted = real.clone();
        // These two cancel within their window; the third lifts its window by 2000.
        (predicted[0], predicted[1], predicted[2]) = (3000.0, 5000.0, 8000.0);
        let comparison = only(run("keys", &predicted), run("keys", &real), NONE);
        assert_eq!((comparison.error, comparison.allowed), (2.5, 2.0));
        assert!(!comparison.holds());
    }

    #[test]
    fn a_small_count_is_held_to_the_floor() {
        let comparison = only(run("evicted_keys", &[15.0]), run("evicted_keys", &[5.0]), NONE);
        assert_eq!(comparison.error, 1.0);
    }

    #[test]
    fn resident_memory_is_held_to_its_floor_only_in_a_small_process() {
        let rss = |mib: f64| run("used_memory_rss", &[mib * 1_048_576.0]);
        assert!(only(rss(14.0), rss(12.0), NONE).holds());
        assert!(!only(rss(106.0), rss(100.0), NONE).holds());
    }

    #[test]
    fn noise_and_a_busy_processor_widen_the_allowance() {
        let total = |value| run("expired_keys", &[value]);
        let repeats = [total(9900.0), total(10_000.0)];
        let inputs = AllowanceInputs { repeats: &[&repeats], cpu_bound: true };
        assert_eq!(only(total(1.0), total(1.0), inputs).allowed, 5.0 + 2.0 * 1.0);
    }

    #[test]
    fn stalls_are_the_median_of_the_five_longest() {
        let stalls = run("latency_max_ms", &[1.0, 90.0, 25.0, 26.0, 2.0, 27.0, 24.0]);
        assert_eq!(only(stalls.clone(), stalls, NONE).real, 26.0);
    }

    #[test]
    fn a_measure_that_the_prediction_lacks_is_a_miss() {
        assert!(!only(run("time_s", &[1.0]), run("keys", &[5.0]), NONE).holds());
    }

    #[test]
    fn every_measure_names_a_metric() {
        assert!(MEASURES.iter().all(|measure| measure.metric().name == measure.name));
    }
}
