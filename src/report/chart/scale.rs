//! An axis fitted to its data: a range, and round ticks in the unit that people would use.

use std::ops::Range;

use libm::{exp10, log10};
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::Axis;
use crate::units::Unit;

#[derive(Debug, Clone)]
pub struct AxisScale {
    /// May run backwards.
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
    log: bool,
}

impl AxisScale {
    /// A scale for `values` with at most about `intervals` between ticks. If it is `rounded`, it
    /// ends on ticks; otherwise where the data does.
    pub fn fit(axis: &Axis, values: &[f64], intervals: f64, rounded: bool) -> Self {
        let usable = || values.iter().copied().filter(|v| v.is_finite() && (*v > 0.0 || !axis.log));
        let low = usable().reduce(f64::min).unwrap_or(if axis.log { 1.0 } else { 0.0 });
        let data = axis.range.clone().unwrap_or(low..usable().fold(low, f64::max));
        let mut scale = if !axis.ticks.is_empty() {
            Self { range: data, ticks: axis.ticks.clone(), log: axis.log }
        } else if axis.log {
            Self::logarithmic(axis.unit, data, intervals)
        } else {
            let start = if axis.from_zero { data.start.min(0.0) } else { data.start };
            Self::linear(axis.unit, start..data.end, intervals, rounded)
        };
        if scale.range.start == scale.range.end {
            scale.range = scale.range.start / 2.0..scale.range.end * 2.0 + 1.0;
        }
        scale
    }

    /// Widens the range by a share of it at each end.
    pub fn pad(&mut self, before: f64, after: f64) {
        self.range = self.value_at(-before)..self.value_at(1.0 + after);
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let straight = |value: f64| if self.log { log10(value.max(1e-300)) } else { value };
        let (start, end) = (straight(self.range.start), straight(self.range.end));
        ((straight(value) - start) / (end - start)).clamp(0.0, 1.0)
    }

    pub fn label(&self, value: f64) -> String {
        let tick = self.ticks.iter().find(|(at, _)| *at == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }

    fn value_at(&self, share: f64) -> f64 {
        let Range { start, end } = self.range;
        if self.log { start * libm::pow(end / start, share) } else { start + (end - start) * share }
    }

    fn linear(unit: Unit, mut data: Range<f64>, intervals: f64, rounded: bool) -> Self {
        if data.end - data.start <= data.end.abs() * 1e-6 {
            data = data.start.min(0.0)..if data.end > 0.0 { data.end } else { 1.0 };
        }
        // Ninety seconds read better than one and a half minutes.
        let is_minutes = matches!(unit.scale_for(data.end).1, "min" | "h" | "d");
        let (divisor, symbol) = unit.scale_for(data.end / if is_minutes { 4.5 } else { 1.0 });
        let is_whole = matches!(symbol, "" | "B") && data.end >= 1.0;
        let least = (data.end - data.start) / divisor / intervals;
        let step = round_step(if is_whole { least.max(1.0) } else { least }, symbol);
        let (first, last) = (data.start / divisor / step + 1e-9, data.end / divisor / step - 1e-9);
        let (first, last) = (first.floor(), last.ceil());
        let range = if rounded { first * step * divisor..last * step * divisor } else { data };
        let ticks = (first as i64..=last as i64)
            .map(|index| index as f64 * step)
            .map(|scaled| (scaled * divisor, tick_label(unit, scaled, symbol)))
            .filter(|(at, _)| (range.start..=range.end * (1.0 + 1e-9)).contains(at));
        Self { ticks: ticks.collect(), range, log: false }
    }

    fn logarithmic(unit: Unit, data: Range<f64>, intervals: f64) -> Self {
        let decades = log10(data.end / data.start);
        let multiples: &[f64] = if decades * 3.0 < intervals { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let mut ticks = Vec::new();
        for power in log10(data.start) as i32 - 2..=log10(data.end) as i32 + 2 {
            // A decade starts at the nearest round figure of its unit: 1 MiB, 10 min.
            let (divisor, symbol) = unit.scale_for(exp10(f64::from(power)) * 1.1);
            let round = exp10((f64::from(power) - log10(divisor)).round());
            let tick =
                |multiple| (round * multiple * divisor, tick_label(unit, round * multiple, symbol));
            ticks.extend(multiples.iter().map(tick));
        }
        ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        ticks.dedup_by(|later, earlier| later.0 < earlier.0 * 1.5);
        let first = ticks.iter().rposition(|(at, _)| *at <= data.start).unwrap_or(0);
        let last = ticks.iter().position(|(at, _)| *at >= data.end).unwrap_or(ticks.len() - 1);
        let range = ticks[first].0..ticks[last].0;
        let stride = ((last - first) as f64 / intervals / 1.5).ceil().max(1.0) as usize;
        Self { range, ticks: ticks.drain(first..=last).step_by(stride).collect(), log: true }
    }
}

impl Ranged for AxisScale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (f64::from(end - start) * self.share(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_minor = hint.weight().allow_light_points();
        self.ticks.iter().map(|(at, _)| *at).filter(|_| !is_minor).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// The smallest round step of at least `least`, in a unit with this symbol.
fn round_step(least: f64, symbol: &str) -> f64 {
    let on_the_clock: &[f64] = match symbol {
        "s" | "min" if least > 10.0 => &[15.0, 30.0, 60.0],
        "h" if least > 2.0 => &[3.0, 6.0, 12.0],
        _ => &[],
    };
    let decade = exp10(log10(least).floor());
    let decimal = [1.0, 2.0, 5.0].map(|multiple| multiple * decade);
    let mut steps = on_the_clock.iter().copied().chain(decimal);
    steps.find(|&step| step >= least * (1.0 - 1e-9)).unwrap_or(10.0 * decade)
}

fn tick_label(unit: Unit, scaled: f64, symbol: &str) -> String {
    let number = format!("{scaled:.9}");
    let number = number.trim_end_matches('0').trim_end_matches('.');
    match unit {
        Unit::Share | Unit::Percent => format!("{number}{symbol}"),
        _ if scaled == 0.0 => "0".to_owned(),
        Unit::Count | Unit::PerSecond => format!("{number}{symbol}"),
        Unit::Bytes | Unit::Millis | Unit::Seconds => format!("{number} {symbol}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn labels(axis: &Axis, values: &[f64]) -> String {
        let ticks = AxisScale::fit(axis, values, 5.0, true).ticks;
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_in_the_unit_shown() {
        let linear = |unit, high| labels(&Axis::new("", unit), &[high]);
        assert_eq!(linear(Unit::Bytes, 200e6), "0, 50 MiB, 100 MiB, 150 MiB, 200 MiB");
        assert_eq!(linear(Unit::Seconds, 86_400.0), "0, 6 h, 12 h, 18 h, 24 h");
        assert_eq!(linear(Unit::Seconds, 120.0), "0, 30 s, 60 s, 90 s, 120 s");
        assert_eq!(linear(Unit::Count, 2.0), "0, 1, 2");
        let log = Axis { log: true, ..Axis::new("", Unit::Bytes) };
        assert_eq!(labels(&log, &[0.0, 2e4, 5e6]), "10 KiB, 100 KiB, 1 MiB, 10 MiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_data_fits_a_finite_range_with_a_few_ticks(
            powers in prop::collection::vec(-6.0..15.0f64, 0..4),
            unit in prop::sample::select(vec![Unit::Bytes, Unit::Millis, Unit::Share, Unit::Count]),
            log: bool,
            from_zero: bool,
        ) {
            let values: Vec<f64> = powers.into_iter().map(exp10).collect();
            let axis = Axis { log, from_zero, ..Axis::new("", unit) };
            let all = [values.clone(), vec![f64::NAN, f64::INFINITY]].concat();
            let AxisScale { range, ticks, .. } = AxisScale::fit(&axis, &all, 5.0, true);
            prop_assert!(range.start < range.end && range.end.is_finite());
            prop_assert!((1..=10).contains(&ticks.len()), "{ticks:?}");
            prop_assert!(values.iter().all(|v| (range.start * 0.999..range.end * 1.001).contains(v)));
        }
    }
}
