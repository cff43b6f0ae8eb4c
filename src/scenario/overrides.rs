//! Changes to a scenario from outside its file.

use std::path::Path;

use serde_json::{Map, Value};

use super::Scenario;
use super::config::Config;
use super::document::OverrideSource;
use super::names::{label, path_of, typed_value};
use super::point::settings_of;
use super::reading::absolute;
use super::spec::to_json;
use crate::server::{COSTS, Directive};
use crate::workload::trace::TraceOptions;
use crate::{Error, Result};

/// What kind of number a name takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// A span of time.
    Span,
    /// Bytes.
    Size,
    /// Any number.
    Number,
    /// A whole number.
    Count,
}

impl Scenario {
    /// Overrides one value, as `--set NAME=VALUE` does, and takes that name out of the sweep.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.set_from(&format!("--set {name}={value}"), name, value)
    }

    /// The same, with `place` for where errors say that the value came from.
    pub fn set_from(&mut self, place: &str, name: &str, value: &str) -> Result<()> {
        if self.document.tree["sweep"][name].is_object() {
            return self.choose_variant(place, name, value);
        }
        let path = path_of(name, &self.document.tree).map_err(|error| error.at(place))?;
        let mut value = typed_value(value).map_err(|error| error.at(place))?;
        if let ["costs" | "config"] | ["trace_file" | "dump_file" | "info_file", ..] =
            as_strs(&path)[..]
        {
            make_absolute(&mut value)?;
        }
        self.remove_from_sweep(&path);
        self.fixed.push(path.clone());
        self.document.edit(path, value, OverrideSource::Outside(place.to_owned()))?;
        self.reread()
    }

    /// Replaces the variants under a title in the sweep by the values of one of them.
    fn choose_variant(&mut self, place: &str, title: &str, chosen: &str) -> Result<()> {
        let sweep = self.document.tree["sweep"].as_object_mut();
        let variants = sweep.and_then(|sweep| sweep.shift_remove(title)).unwrap_or_default();
        let labels = variants.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let values = variants[chosen].as_object();
        for (name, value) in
            values.ok_or_else(|| Error::unknown("variant", chosen, labels).at(place))?
        {
            let path = path_of(name, &self.document.tree).map_err(|error| error.at(place))?;
            self.document.edit(path, value.clone(), OverrideSource::Outside(place.to_owned()))?;
        }
        self.reread()
    }

    /// Lays the settings of a redis.conf over the scenario's, as `--config` does.
    pub fn configure(&mut self, path: &Path) -> Result<()> {
        let config = Config::read(path)?;
        config.settings.iter().for_each(|setting| self.document.unset_server(setting.name));
        self.document.take_config(&config)?;
        self.remarks.extend(config.remarks);
        self.reread()
    }

    /// Replaces the sweep with these names and values, as `--sweep` does.
    pub fn sweep(&mut self, axes: &[(String, Vec<String>)]) -> Result<()> {
        if !axes.is_empty() && !self.spec.sweep.is_empty() {
            let own = self.swept().join(", ");
            self.remarks.push(format!("--sweep replaces the scenario's own sweep of {own}"));
        }
        self.document.tree["sweep"] = Map::new().into();
        for (name, values) in axes {
            let place = format!("--sweep {name}");
            let values = self.axis(name, values).map_err(|error| error.at(&place))?;
            let path = vec!["sweep".to_owned(), name.clone()];
            self.document.edit(path, values.into(), OverrideSource::Listed(place))?;
        }
        self.reread()
    }

    fn axis(&self, name: &str, values: &[String]) -> Result<Vec<Value>> {
        let path = path_of(name, &self.document.tree)?;
        if self.fixed.iter().any(|fixed| fixed.starts_with(&path)) {
            return Err(Error::input("this name is also given one value; set it or sweep it"));
        }
        if self.document.tree["sweep"].get(name).is_some() {
            return Err(Error::input("this name is swept twice; list all its values at once"));
        }
        values.iter().map(|value| typed_value(value)).collect()
    }

    /// The value of a name outside the sweep, in a form that [`set`](Self::set) takes.
    pub fn get(&self, name: &str) -> Result<Option<String>> {
        let path = path_of(name, &self.document.tree)?;
        let settings = || settings_of(&self.spec).map_err(|fault| self.document.explain(fault));
        Ok(match as_strs(&path)[..] {
            ["server", "version"] => Some(settings()?.version.to_string()),
            ["server", name] => Some(Directive::named(name)?.show(&settings()?)),
            ["costs", name] => {
                let costs = settings()?.costs;
                COSTS.iter().find(|cost| cost.name == name).map(|it| it.get(costs).to_string())
            }
            ref path => {
                let json = to_json(&self.spec);
                let found = path.iter().try_fold(&json, |json, name| {
                    json.get(name).or_else(|| json.get(name.parse::<usize>().ok()?))
                });
                found.map(label)
            }
        })
    }

    /// What kind of number a name takes, found by trying one of each kind. Fails if it takes none.
    pub fn quantity(&self, name: &str) -> Result<Quantity> {
        let try_value = |value| {
            let mut trial = self.clone();
            trial.set_from(name, name, value)?;
            trial.spec.trace.as_ref().map_or(Ok(()), TraceOptions::check)?;
            settings_of(&trial.spec).map(drop).map_err(|fault| fault.error.at(name))
        };
        let trials = [
            ("1s", Quantity::Span),
            ("1kb", Quantity::Size),
            ("1.5", Quantity::Number),
            ("1", Quantity::Count),
        ];
        match (try_value("any words"), trials.iter().find(|(value, _)| try_value(value).is_ok())) {
            (Err(_), Some(&(_, quantity))) => Ok(quantity),
            (Err(error), None) if !error.to_string().contains("any words") => Err(error),
            _ => Err(Error::input(format!("`{name}` does not take a number"))),
        }
    }
}

/// A path from outside a scenario starts from the working folder, not from the scenario's.
fn make_absolute(paths: &mut Value) -> Result<()> {
    match paths {
        Value::String(file) if file != "-" => *file = absolute(Path::new(file))?,
        Value::Array(files) => files.iter_mut().try_for_each(make_absolute)?,
        _ => {}
    }
    Ok(())
}

fn as_strs(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}
