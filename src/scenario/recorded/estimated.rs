//! Gives a scenario that has INFO but no trace the keys and traffic which that implies.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::Files;
use crate::scenario::Point;
use crate::scenario::fault::{Checked, Within, typed};
use crate::scenario::names::setting_name;
use crate::scenario::reading::FileContext;
use crate::scenario::rules::SettingsCheck;
use crate::scenario::scale::Scale;
use crate::scenario::spec::Spec;
use crate::units::exact_bytes;
use crate::workload::estimate::{Estimate, duration_for, settings_of};
use crate::workload::spec::{Span, Text};

/// The estimates made so far, by the paths of their INFO.
#[derive(Debug, Clone, Default)]
pub(in crate::scenario) struct Estimates(Arc<Mutex<HashMap<Vec<String>, Arc<Estimate>>>>);

impl Estimates {
    /// The estimate that `spec` runs, unless it has a dump, a trace or only keys of its own.
    pub fn of(&self, spec: &Spec, files: &Files) -> Checked<Option<Arc<Estimate>>> {
        let is_alone = spec.dump_file.is_none() && spec.trace_file.is_none();
        let (Some(paths), Some(info)) = (&spec.info_file, files.info(spec)?.filter(|_| is_alone))
        else {
            return Ok(None);
        };
        let (paths, mut known) =
            (paths.as_slice(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if !known.contains_key(paths) {
            match Estimate::from_info(&info) {
                Err(_) if !spec.keys.is_empty() => return Ok(None),
                estimate => known.insert(paths.to_vec(), estimate.within(&["info_file"])?.into()),
            };
        }
        let estimate = &known[paths];
        let is_estimated = |(name, _): (&str, _)| estimate.keys.iter().any(|it| it.name == name);
        Ok((spec.keys.is_empty() || spec.keys.iter().any(is_estimated)).then(|| estimate.clone()))
    }

    /// Writes the estimate's keys and traffic into a scenario that has none, where overrides and
    /// events can then change them. Those of other files are taken out first.
    pub fn complete(&self, spec: &mut Spec, tree: &mut Value, files: &Files) -> Checked<()> {
        let is_alone = spec.dump_file.is_none() && spec.trace_file.is_none();
        let paths = spec.info_file.as_ref().map(|it| it.as_slice().to_vec()).filter(|_| is_alone);
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for (_, outdated) in known.iter().filter(|(of, _)| Some(*of) != paths.as_ref()) {
            for (section, members) in outdated.sections() {
                if let Some(own) = tree.get_mut(section).and_then(Value::as_object_mut) {
                    own.retain(|name, fields| members.get(name) != Some(fields));
                }
            }
            spec.take_workload(tree)?;
        }
        let Some(estimate) = self.of(spec, files)? else {
            // A day, which suits a dump that only drains, is too long for one with traffic.
            let info =
                files.info(spec)?.filter(|_| spec.trace_file.is_none() && spec.keys.is_empty());
            spec.duration = spec.duration.or(info.and_then(|it| duration_for(&it)).map(Span));
            return Ok(());
        };
        if spec.keys.is_empty() {
            spec.add_estimate(&estimate, tree)?;
        }
        spec.duration.get_or_insert(Span(estimate.duration));
        if tree["scale"].is_null() {
            spec.scale = Scale(estimate.scale);
        }
        let other_memory = (estimate.other_memory > 0).then(|| exact_bytes(estimate.other_memory));
        let databases = estimate.databases().map(|count| count.to_string());
        for (setting, value) in [("other-memory", other_memory), ("databases", databases)] {
            if !spec.config.iter().any(|(name, _)| setting_name(name) == Ok(setting)) {
                spec.config.0.extend(value.map(|value| (setting.to_owned(), Text(value))));
            }
        }
        Ok(())
    }
}

impl FileContext {
    /// The point of `spec`, with what is estimated for it.
    pub fn resolve(
        &self,
        mut spec: Spec,
        tree: &mut Value,
        check: SettingsCheck,
    ) -> Checked<Point> {
        let mut point = Point::resolve(&spec, tree, &self.files, check)?;
        point.recorded.estimate = self.estimates.of(&spec, &self.files)?;
        let recorded = point.recorded.clone();
        let lacks_traffic = spec.trace_file.is_none() && spec.keys.is_empty();
        let files = recorded.info.as_deref().zip(recorded.application.as_deref());
        let estimate = files
            .filter(|_| lacks_traffic)
            .and_then(|(info, dump)| Estimate::beside_dump(info, dump, &settings_of(info).ok()?));
        if let Some(estimate) = estimate {
            spec.add_estimate(&estimate, tree)?;
            point = Point::resolve(&spec, tree, &self.files, check)?;
            point.recorded.departures = recorded.departures;
            point.recorded.estimate = Some(estimate.into());
        }
        point.recorded.what_ifs = point.what_ifs(&spec)?;
        Ok(point)
    }
}

impl Spec {
    fn add_estimate(&mut self, estimate: &Estimate, tree: &mut Value) -> Checked<()> {
        for (section, mut members) in estimate.sections() {
            members.extend(tree[section].as_object().cloned().unwrap_or_default());
            tree[section] = members.into();
        }
        self.take_workload(tree)
    }

    fn take_workload(&mut self, tree: &Value) -> Checked<()> {
        let Self { keys, traffic, .. } = typed(tree)?;
        (self.keys, self.traffic) = (keys, traffic);
        Ok(())
    }
}
