//! Reads a document's fields, once what it takes from other files has been copied into it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::CostFile;
use super::config::Config;
use super::document::{Document, OverrideSource};
use super::fault::{Checked, Within, require, typed};
use super::names::setting_name;
use super::old_costs;
use super::recorded::Files;
use super::spec::{Paths, Spec, check_format, to_json};
use crate::server::Version;
use crate::workload::info::Snapshot;
use crate::workload::spec::Text;
use crate::{Error, Result};

/// Where a scenario finds the files that it names.
#[derive(Debug, Clone, Default)]
pub(super) struct FileContext {
    /// What relative paths start from.
    pub folder: PathBuf,
    pub files: Files,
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
        let infos = spec.info_file.iter_mut().flat_map(Paths::as_mut_slice);
        for path in [&mut spec.trace_file, &mut spec.dump_file].into_iter().flatten().chain(infos) {
            *path = if path == "-" { continue } else { absolute(&self.folder.join(&path))? };
        }
        let dump = spec.dump_file.as_ref().map(|path| self.files.dump(path)).transpose();
        let writer = dump.within(&["dump_file"])?.and_then(|dump| dump.version);
        let info = self.files.info(&spec)?;
        let reported = info.as_ref().map(|info| &info.first);
        spec.resolve_version(writer, reported.and_then(|it| it.version().ok().flatten()));
        reported.into_iter().for_each(|reported| spec.take_defaults(reported));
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
