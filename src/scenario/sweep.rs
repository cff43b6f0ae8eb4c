//! The points of a scenario's sweep.
//!
//! A swept name has a list of values. Or it is a title that the user chose for a set of variants,
//! each of which sets several names.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::document::{Document, OverrideSource};
use super::fault::{Checked, Path, Within, require};
use super::names::{label, path_of};
use super::rules::{SettingsCheck, check_name};
use super::{Point, Scenario};
use crate::{Error, Result};

const MOST_RUNS: f64 = 100_000.0;
const NOT_SWEEPABLE: [&str; 7] =
    ["sweep", "metrics", "repeats", "expect", "name", "description", "format"];

/// One value of a swept name.
struct SweepValue<'a> {
    label: String,
    edits: Vec<SweepEdit<'a>>,
}

struct SweepEdit<'a> {
    target: Path,
    value: &'a Value,
    /// Where the value stands in the document.
    source: Path,
}

impl Point {
    /// `NAME=VALUE` for each name that its scenario sweeps.
    pub(crate) fn assignments(&self, scenario: &Scenario) -> Vec<String> {
        let swept = scenario.swept().into_iter().zip(&self.labels);
        swept.map(|(name, value)| format!("{name}={value}")).collect()
    }
}

impl Scenario {
    /// Every point of the sweep, checked. The first swept name changes slowest.
    pub fn points(&self) -> Result<Vec<Point>> {
        self.points_checked_by(&|_| Ok(()))
    }

    /// The same, where `check` must accept the servers' settings at all times.
    pub(crate) fn points_checked_by(&self, check: SettingsCheck) -> Result<Vec<Point>> {
        let axes = self.axes().map_err(|fault| self.document.explain(fault))?;
        let count = axes.iter().map(Vec::len).product();
        let mut base = self.document.clone();
        base.tree["sweep"] = Map::new().into();
        let point = |number: usize| {
            let choices = axes.iter().scan(count, |stride, axis| {
                *stride /= axis.len();
                Some(&axis[number / *stride % axis.len()])
            });
            self.point(base.clone(), &choices.collect::<Vec<_>>(), check)
        };
        (0..count).map(point).collect()
    }

    fn point(
        &self,
        mut document: Document,
        choices: &[&SweepValue],
        check: SettingsCheck,
    ) -> Result<Point> {
        for SweepEdit { target, value, source } in choices.iter().flat_map(|choice| &choice.edits) {
            document.edit(
                target.clone(),
                (*value).clone(),
                OverrideSource::Inside(source.clone()),
            )?;
        }
        let mut remarks = Vec::new();
        let spec = self.file_context.read(&mut document, &mut remarks)?;
        let point = self.file_context.resolve(spec, &mut document.tree, check);
        let mut point = point.map_err(|fault| document.explain(fault))?;
        point.labels = choices.iter().map(|choice| choice.label.clone()).collect();
        point.remarks.extend(remarks);
        Ok(point)
    }

    fn axes(&self) -> Checked<Vec<Vec<SweepValue<'_>>>> {
        let (mut axes, mut taken) = (Vec::new(), HashSet::new());
        for (name, values) in self.spec.sweep.iter() {
            let axis = self.choices(name, values).within(&["sweep", name])?;
            let edits = axis.iter().flat_map(|choice| &choice.edits);
            for target in edits.map(|edit| edit.target.join(".")).collect::<HashSet<_>>() {
                require!(taken.insert(target), "sweep", "`{name}` sweeps what is swept already");
            }
            axes.push(axis);
        }
        let runs = axes.iter().fold(self.spec.repeats.0 as f64, |runs, it| runs * it.len() as f64);
        require!(
            runs <= MOST_RUNS,
            "",
            "the sweep and its repeats make {runs} runs, above the limit of {MOST_RUNS}; make \
             fewer, or let `sim tune` search"
        );
        Ok(axes)
    }

    fn choices<'a>(&self, name: &str, values: &'a Value) -> Checked<Vec<SweepValue<'a>>> {
        let choices: Vec<SweepValue> = match values {
            Value::Array(values) => (values.iter().enumerate())
                .map(|(position, value)| {
                    let edit = self.edit(name, value, &[name, &position.to_string()])?;
                    Ok(SweepValue { label: label(value), edits: vec![edit] })
                })
                .collect::<Checked<_>>()?,
            Value::Object(variants) => (variants.iter())
                .map(|(label, values)| self.variant(name, label, values).within(&[label]))
                .collect::<Checked<_>>()?,
            _ => return Err(Error::input("expected a list of values, as in [10, 100]").into()),
        };
        check_name(name)?;
        require!(!choices.is_empty(), "", "give at least one value");
        let mut seen = HashSet::new();
        for SweepValue { label, .. } in &choices {
            require!(seen.insert(label), "", "`{label}` is listed twice");
        }
        Ok(choices)
    }

    fn variant<'a>(&self, title: &str, label: &str, values: &'a Value) -> Checked<SweepValue<'a>> {
        let values = values.as_object().ok_or_else(|| {
            Error::input("expected the names and values of a variant, as in { \"hz\": 100 }")
        })?;
        let edits = (values.iter())
            .map(|(name, value)| self.edit(name, value, &[title, label, name]).within(&[name]));
        Ok(SweepValue { label: label.to_owned(), edits: edits.collect::<Checked<_>>()? })
    }

    fn edit<'a>(&self, name: &str, value: &'a Value, source: &[&str]) -> Checked<SweepEdit<'a>> {
        let target = path_of(name, &self.document.tree)?;
        require!(target[0] != "seed", "", "for several seeds use `--repeats N`");
        require!(!NOT_SWEEPABLE.contains(&target[0].as_str()), "", "`{name}` cannot be swept");
        let source = ["sweep"].iter().chain(source).map(|&name| name.to_owned()).collect();
        Ok(SweepEdit { target, value, source })
    }

    /// Takes whatever would change the value at `path` out of the sweep.
    pub(super) fn remove_from_sweep(&mut self, path: &[String]) {
        let Some(Value::Object(mut sweep)) = self.document.tree.get("sweep").cloned() else {
            return;
        };
        let is_unrelated = |name: &String| {
            let swept = path_of(name, &self.document.tree);
            !swept.is_ok_and(|swept| swept.starts_with(path) || path.starts_with(&swept))
        };
        sweep.retain(|name, _| is_unrelated(name));
        let variants =
            sweep.values_mut().filter_map(Value::as_object_mut).flat_map(Map::values_mut);
        for values in variants.filter_map(Value::as_object_mut) {
            values.retain(|name, _| is_unrelated(name));
        }
        self.document.tree["sweep"] = sweep.into();
    }
}
