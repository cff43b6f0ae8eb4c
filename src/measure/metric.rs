//! What a metric is. CSV, tables, charts, checks and docs all read these definitions.

use std::fmt;

use super::{Interval, Totals};
use crate::units::Unit;
use crate::{Error, Result};

/// Which way a metric moves when things get worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Worse {
    /// Up.
    Higher,
    /// Down.
    Lower,
    /// It describes the run, so any change is worth a look.
    Different,
}

#[derive(Clone, Copy)]
pub(super) enum Formula {
    Summary(fn(&Totals) -> Option<f64>),
    Series(fn(&Interval) -> Option<f64>),
}

/// One column of the results.
#[derive(Clone, Copy)]
pub struct Metric {
    /// The column's name.
    pub name: &'static str,
    /// A short title for tables and axes.
    pub label: &'static str,
    /// What it measures, in a line.
    pub about: &'static str,
    /// The unit of its values.
    pub unit: Unit,
    /// Which way is worse.
    pub worse: Worse,
    /// Whether each key group has a value of its own.
    pub per_group: bool,
    /// Whether keys still stale at the end make the value a lower bound.
    pub censored: bool,
    /// Whether a run on a sample of the keys can tell it.
    pub survives_scaling: bool,
    pub(super) formula: Formula,
}

impl Metric {
    pub(super) const fn new(
        name: &'static str,
        label: &'static str,
        unit: Unit,
        about: &'static str,
        formula: Formula,
    ) -> Self {
        Self {
            name,
            label,
            about,
            unit,
            worse: Worse::Higher,
            per_group: false,
            censored: false,
            survives_scaling: true,
            formula,
        }
    }

    pub(super) const fn worse(self, worse: Worse) -> Self {
        Self { worse, ..self }
    }

    pub(super) const fn per_group(self) -> Self {
        Self { per_group: true, ..self }
    }

    pub(super) const fn censored(self) -> Self {
        Self { censored: true, ..self }
    }

    pub(super) const fn full_size_only(self) -> Self {
        Self { survives_scaling: false, ..self }
    }
}

impl fmt::Debug for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The columns of a result file.
#[derive(Debug, PartialEq)]
pub struct Table {
    /// Its metrics, in order.
    pub metrics: &'static [Metric],
}

impl Table {
    /// The metric with this name, in any letter case.
    pub fn metric(&self, name: &str) -> Result<&'static Metric> {
        let found = self.metrics.iter().find(|metric| metric.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::unknown("metric", name, self.metrics.iter().map(|m| m.name)))
    }

    /// The row that has these values, rounded to six decimals so that CSV holds it exactly.
    pub fn row(&'static self, mut value_of: impl FnMut(&'static Metric) -> Option<f64>) -> Row {
        let round =
            |value: f64| if value.fract() == 0.0 { value } else { (value * 1e6).round() / 1e6 };
        Row { table: self, values: self.metrics.iter().map(|m| value_of(m).map(round)).collect() }
    }
}

/// A value, or none, for each metric of a table.
#[derive(Clone, PartialEq)]
pub struct Row {
    table: &'static Table,
    values: Box<[Option<f64>]>,
}

impl Row {
    /// The value of the metric with this name; none if it is undefined.
    ///
    /// # Panics
    /// If the table has no such metric. Look up users' names with [`Table::metric`].
    pub fn get(&self, name: &str) -> Option<f64> {
        let found = self.iter().find(|(metric, _)| metric.name == name);
        found.unwrap_or_else(|| panic!("no metric is named {name}")).1
    }

    /// Every metric with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Metric, Option<f64>)> {
        self.table.metrics.iter().zip(self.values.iter().copied())
    }

    pub(super) fn scale_up(&mut self, scale: f64) {
        let mut values = self.values.iter();
        *self = self.table.row(|metric| {
            let adds_up = matches!(metric.unit, Unit::Count | Unit::Bytes | Unit::PerSecond);
            let value = values.next()?.filter(|_| metric.survives_scaling)?;
            Some(if adds_up { value * scale } else { value })
        });
    }

    /// Whether the true value of a summary's `metric` may be higher than the one given.
    pub fn is_lower_bound(&self, metric: &Metric) -> bool {
        metric.censored && self.get("stale_keys_end") > Some(0.0)
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
