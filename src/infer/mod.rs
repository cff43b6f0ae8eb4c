//! Writes a small scenario that behaves like a server, from its dump, trace, INFO and settings.
//!
//! What the application does is learnt in `workload::forecast`, or estimated in
//! `workload::estimate`. This module only puts that in the words of a scenario.

mod amounts;
mod application;
mod builder;
mod family;
mod files;
mod largest;
mod picks;
mod plan;
mod steps;
mod streams;
mod values;

pub use files::ServerFiles;

use self::builder::ScenarioBuilder;
use crate::scenario::Scenario;
use crate::scenario::config::Config;
use crate::server::Directive;
use crate::workload::Input;
use crate::workload::estimate::{Estimate, settings_of};
use crate::workload::info::ServerInfo;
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
    let inputs = files.infos.iter().map(|path| Input::new(path)).collect::<Result<Vec<_>>>()?;
    let info = ServerInfo::read_nodes(&inputs)?;
    let estimate = Estimate::from_info(&info).map_err(|error| error.at(&inputs[0]))?;
    let mut settings = settings_of(&info)?;
    settings.other_memory = estimate.other_memory;
    settings.databases = estimate.databases().unwrap_or(settings.databases);
    for setting in
        files.config.as_deref().map(Config::read).transpose()?.iter().flat_map(|it| &it.settings)
    {
        if Directive::named(setting.name)?.releases.contains(settings.version) {
            settings.set(setting.name, &setting.value)?;
        }
    }
    let mut builder = ScenarioBuilder {
        preface: [vec!["Made from INFO. Much is GUESSED:".to_owned()], estimate.doubts].concat(),
        description: "The totals of a server's INFO".to_owned(),
        duration: estimate.duration,
        nodes: info.nodes().len(),
        keys: estimate.keys,
        traffic: estimate.traffic,
        ..ScenarioBuilder::default()
    };
    builder.configure(&settings);
    Ok(builder)
}
