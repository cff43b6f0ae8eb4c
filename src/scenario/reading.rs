//! Reads a document's fields, once what it takes from other files has been copied into it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::CostFile;
use super::config::Config;
use super::document::{Document, OverrideSource};
use super::fault::{Checked, Within, require, typed};
use super::names::setting_name;
use super::old_costs;
use super::point::MOST_NODES;
use super::recorded::Files;
use super::recorded::estimated::Estimates;
use super::spec::{Paths, Spec, check_format, paths, to_json};
use crate::server::{Settings, Version};
use crate::units::exact_bytes;
use crate::workload::info::{ServerInfo, Snapshot};
use crate::workload::spec::{Text, WholeNumber};
use crate::{Error, Result};

/// Where a scenario finds the files that it names.
#[derive(Debug, Clone, Default)]
pub(super) struct FileContext {
    /// What relative paths start from.
    pub folder: PathBuf,
    pub files: Files,
    pub estimates: Estimates,
}

impl FileContext {
    pub fn read(&self, document: &mut Document, remarks: &mut Vec<String>) -> Result<Spec> {
        if let Some(path) = document.tree["config"].as_str() {
            let config = Config::read(&self.folder.join(path))?;
            document.take_config(&config)?;
            remarks.extend(config.remarks);
        }
        self.fields(&mut document.tree).map_err(|fault| document.explain(fault))
    }

    fn fields(&self, tree: &mut Value) -> Checked<Spec> {
        check_format(tree)?;
        if let Some(path) = tree["costs"].as_str() {
            let file = CostFile::read(&self.folder.join(path)).within(&["costs"])?;
            tree["costs"] = to_json(&file.costs);
            tree["calibrated_for"] = file.version.into();
        }
        old_costs::upgrade(tree);
        let mut spec: Spec = typed(tree)?;
        require!(spec.repeats.0 > 0, "repeats", "there must be at least one");
        if let Some(Text(name)) = &spec.name {
            let is_plain = !name.contains(['/', '\\', '\0']) && !name.trim_matches('.').is_empty();
            require!(is_plain, "name", "it names a folder, so it cannot be empty or hold a slash");
        }
        let fields = [&mut spec.trace_file, &mut spec.dump_file, &mut spec.info_file];
        for path in fields.into_iter().flatten().flat_map(Paths::as_mut_slice) {
            *path = if path == "-" { continue } else { absolute(&self.folder.join(&path))? };
        }
        for (name, field) in [("trace_file", &spec.trace_file), ("dump_file", &spec.dump_file)] {
            let all = paths(field);
            require!(field.is_none() || !all.is_empty(), name, "give at least one file");
            require!(all.len() as u64 <= MOST_NODES, name, "at most {MOST_NODES} primaries fit");
            let twice = (0..all.len()).find(|&at| all[..at].contains(&all[at])).map(|at| &all[at]);
            require!(
                twice.is_none(),
                name,
                "{} is given twice; give each file once",
                twice.map_or("", |it| it)
            );
        }
        let dump = paths(&spec.dump_file).first().map(|path| self.files.dump(path)).transpose();
        let writer = dump.within(&["dump_file"])?.and_then(|dump| dump.version);
        let info = self.files.info(&spec)?;
        let reported = info.as_ref().map(|info| &info.first);
        spec.resolve_version(writer, reported.and_then(|it| it.version().ok().flatten()));
        reported.into_iter().for_each(|reported| spec.take_defaults(reported));
        info.iter().for_each(|info| spec.take_mean_limit(info));
        let files = [paths(&spec.dump_file).len(), paths(&spec.trace_file).len(), 1];
        let shown = files.into_iter().chain(info.map(|info| info.nodes().len())).max();
        let primaries = spec.slots.as_ref().map(Vec::len).filter(|&it| it > 0).or(shown);
        spec.nodes = spec.nodes.or(primaries.map(|it| WholeNumber(it as u64)));
        self.estimates.complete(&mut spec, tree, &self.files)?;
        Ok(spec)
    }
}

impl Spec {
    /// Writes out the version: the scenario's own, else the dump's, the config's, INFO's or the
    /// default. A config's file shows only the product, so INFO's release of that product wins.
    fn resolve_version(&mut self, of_dump: Option<Version>, of_info: Option<Version>) {
        let is_version = |name: &str| setting_name(name) == Ok("version");
        let of_config = self.config.0.extract_if(.., |(name, _)| is_version(name)).last();
        let product = |text: &Text| text.0.parse().ok().map(Version::product);
        let of_config = of_config
            .filter(|(_, text)| of_info.is_none_or(|it| product(text) != Some(it.product())));
        if !self.server.iter().any(|(name, _)| is_version(name)) {
            let version = match of_config {
                Some((_, version)) if of_dump.is_none() => version,
                _ => Text(of_dump.or(of_info).unwrap_or_default().to_string()),
            };
            self.server.0.insert(0, ("version".to_owned(), version));
        }
    }

    /// One node's configuration does not speak for a cluster whose limits differ. It is given their
    /// mean, which stands for each node's own.
    fn take_mean_limit(&mut self, info: &ServerInfo) {
        let limits = self.config.0.iter_mut().filter(|it| setting_name(&it.0) == Ok("maxmemory"));
        for (name, value) in limits {
            let mut given = Settings::default();
            if given.set(name, &value.0).is_ok()
                && given.maxmemory != info.first.limit()
                && info.nodes().iter().any(|node| node.first.limit() == given.maxmemory)
            {
                *value = Text(exact_bytes(info.first.limit()));
            }
        }
    }

    /// Adds the settings that INFO shows to `config`, where that lacks them.
    fn take_defaults(&mut self, reported: &Snapshot) {
        for (setting, value) in reported.settings() {
            if !self.config.iter().any(|(name, _)| setting_name(name) == Ok(setting)) {
                self.config.0.push((setting.to_owned(), Text(value)));
            }
        }
    }
}

impl Document {
    /// Makes a server's own settings the document's `config`.
    pub(super) fn take_config(&mut self, config: &Config) -> Result<()> {
        self.tree["config"] = config.version.iter().map(|it| ("version", it.to_string())).collect();
        if config.default_save {
            self.tree["config"]["save"] = "default".into();
        }
        config.settings.iter().try_for_each(|setting| {
            let path = vec!["config".to_owned(), setting.name.to_owned()];
            self.edit(
                path,
                setting.value.as_str().into(),
                OverrideSource::Outside(setting.place.clone()),
            )
        })
    }
}

/// A path in a form that holds in any folder.
pub(super) fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?;
    whole.into_os_string().into_string().map_err(|_| Error::reading(path, "its name is not UTF-8"))
}
