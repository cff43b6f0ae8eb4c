//! A swept name as an axis.

use std::collections::{HashMap, HashSet};

use crate::report::chart::Axis;
use crate::report::point::PointRuns;
use crate::units::{Unit, parse_bytes, parse_number, parse_span};

pub struct Dimension {
    /// Its place among the swept names.
    pub place: usize,
    pub name: String,
    /// Its values: by size if they are amounts, else in the order of the sweep.
    pub values: Vec<String>,
    amounts: Option<Vec<f64>>,
    indexes: HashMap<String, usize>,
}

impl Dimension {
    /// The swept names that take more than one value among these points.
    pub fn all_of(points: &[PointRuns]) -> Vec<Self> {
        let names = points.first().map_or(0, |point| point.swept.len());
        (0..names).map(|place| Self::new(points, place)).filter(|it| it.values.len() > 1).collect()
    }

    fn new(points: &[PointRuns], place: usize) -> Self {
        let name = points[0].swept[place].clone();
        let mut seen = HashSet::new();
        let values = points.iter().map(|point| &point.values()[place]);
        let mut values: Vec<String> = values.filter(|&value| seen.insert(value)).cloned().collect();
        let amounts_of = |values: &[String]| -> Option<Vec<f64>> {
            values.iter().map(|it| amount(&name, it)).collect()
        };
        if amounts_of(&values).is_some() {
            let size = |value: &String| amount(&name, value).unwrap_or(0.0);
            values.sort_by(|a, b| size(a).total_cmp(&size(b)));
        }
        let indexes = values.iter().cloned().zip(0..).collect();
        Self { place, amounts: amounts_of(&values), name, values, indexes }
    }

    pub fn is_numeric(&self) -> bool {
        self.amounts.is_some()
    }

    pub fn is_memory(&self) -> bool {
        is_limit(&self.name)
    }

    /// Which of the values a point has.
    pub fn index_of(&self, point: &PointRuns) -> usize {
        self.indexes[&point.values()[self.place]]
    }

    /// An axis with a tick for each value. Where true distances would crowd them it is
    /// logarithmic, or failing that evenly spaced.
    pub fn axis(&self) -> Axis {
        let names = Axis::of_names(&self.name, self.values.clone());
        let amounts = self.amounts.as_ref().filter(|all| all.iter().all(|it| it.is_finite()));
        let Some(amounts @ [first, second, ..]) = amounts.map(Vec::as_slice) else { return names };
        let is_crowded =
            (second - first) * 4.0 * (amounts.len() as f64) < amounts[amounts.len() - 1];
        let log = is_crowded && amounts[amounts.len() - 1] >= 10.0 * first;
        if log && *first <= 0.0 {
            return names;
        }
        let ticks = amounts.iter().copied().zip(self.values.clone()).collect();
        let mut axis = Axis { ticks, ..Axis::new(&self.name, Unit::Count) };
        if log {
            axis.use_log_scale();
        }
        axis
    }
}

fn is_limit(name: &str) -> bool {
    name.ends_with("maxmemory") || name.ends_with("maxkeys")
}

/// The size of a value, if it has one. `5m` is a span unless the name speaks of memory.
fn amount(name: &str, value: &str) -> Option<f64> {
    let bytes = || parse_bytes(value).ok().map(|bytes| bytes as f64);
    let span = || parse_span(value).ok().map(|span| span as f64);
    match name {
        _ if name.ends_with("version") => None,
        _ if is_limit(name) => {
            bytes().map(|limit| if limit == 0.0 { f64::INFINITY } else { limit })
        }
        _ if name.ends_with("size") || name.ends_with("memory") => bytes(),
        _ => parse_number(value).ok().or_else(span).or_else(bytes),
    }
}
