//! Writes a small scenario that behaves like a server, from its dump, trace, INFO and settings.
//!
//! What the application does is learnt in `workload::forecast`. This module only puts that in the
//! words of a scenario.

mod amounts;
mod application;
mod builder;
mod family;
mod files;
mod info;
mod largest;
mod picks;
mod plan;
mod steps;
mod streams;
mod turnover;
mod values;

pub use files::ServerFiles;

use tempfile::NamedTempFile;

use self::builder::ScenarioBuilder;
use crate::scenario::Scenario;
use crate::scenario::config::Config;
use crate::server::{Directive, Settings, Version};
use crate::workload::Input;
use crate::workload::info::ServerInfo;
use crate::workload::stream::read_text;
use crate::{Error, Result};

/// The text of a scenario that behaves like the server of these `files`. It holds none of their
/// keys or values, beyond the patterns that many keys share. `load` makes the scenario that replays
/// a dump or a trace.
pub fn infer(
    files: &ServerFiles,
    load: impl FnOnce(&ServerFiles) -> Result<Scenario>,
) -> Result<String> {
    let builder = if files.dump.is_some() || files.trace.is_some() {
        load(files).and_then(application::infer)
    } else if files.infos.is_empty() {
        Err(Error::input("settings alone describe no keys; add a dump, a trace or saved INFO"))
    } else {
        from_info(files)
    };
    builder.map(|it| it.to_string()).map_err(|error| files.with_given_names(error))
}

/// A scenario with the totals of INFO, and with any settings beside it.
fn from_info(files: &ServerFiles) -> Result<ScenarioBuilder> {
    let inputs = files.infos.iter().map(|path| Input::new(path)?.keep());
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let mut builder = match &inputs[..] {
        [only] => info::infer(only)?,
        several => {
            ServerInfo::read(several)?;
            let texts = several.iter().map(read_text).collect::<Result<Vec<_>>>()?;
            let unwritable = |cause| Error::writing(&std::env::temp_dir(), cause);
            let joined = NamedTempFile::new().map_err(unwritable)?;
            std::fs::write(joined.path(), texts.join("\n")).map_err(unwritable)?;
            info::infer(&Input::new(joined.path())?)?
        }
    };
    if let Some(path) = &files.config {
        let version = builder.server["version"].as_str().unwrap_or_default().parse::<Version>()?;
        let mut settings = Settings::new(version);
        for setting in Config::read(path)?.settings {
            if Directive::named(setting.name)?.releases.contains(version) {
                settings.set(setting.name, &setting.value)?;
            }
        }
        builder.configure(&settings);
    }
    Ok(builder)
}
