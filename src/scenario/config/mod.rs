//! Reads what a real server says of itself: redis.conf and `CONFIG GET *`.
//!
//! These hold passwords, so no message repeats a line: only the values of modelled settings.

mod conf;
mod listing;
mod words;

use std::path::Path;

use crate::server::{Directive, Settings, Unmodelled, Version};
use crate::workload::stream::read_text;
use crate::workload::{Input, counted};
use crate::{Error, Result};

/// The settings in a redis.conf, a valkey.conf or the saved output of `CONFIG GET *`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    /// Those that bear on the model, each once and with a valid value.
    pub settings: Vec<Setting>,
    /// What to tell the user.
    pub remarks: Vec<String>,
    /// The release, if the file shows that it is not one of Redis.
    pub version: Option<Version>,
    /// Whether it is a file without `save` lines, which leaves a server its built-in rules.
    pub default_save: bool,
    /// Those that differ from their defaults, each with its place.
    unmodelled: Vec<(&'static Unmodelled, String)>,
    ignored: u64,
}

/// One setting of a [`Config`].
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    /// The name of its [`Directive`].
    pub name: &'static str,
    /// Its value, as [`Settings::set`] takes it.
    pub value: String,
    /// The file and line that gave it.
    pub place: String,
}

impl Config {
    /// Reads the file at `path`, and those that it includes.
    pub fn read(path: &Path) -> Result<Self> {
        let input = Input::new(path)?;
        let text = read_text(&input)?;
        let mut config = Self::default();
        match listing::pairs(&text).map_err(|error| error.at(&input))? {
            Some(pairs) => pairs.into_iter().try_for_each(|(line, name, value)| {
                config.take(&name, value, format!("{input}: line {line}"))
            })?,
            None => {
                conf::read(path, &text, &mut config)?;
                config.default_save = config.settings.iter().all(|it| it.name != "save");
            }
        }
        if config.settings.is_empty() && config.ignored == 0 {
            return Err(Error::input(format!(
                "{input} holds no directives; give a redis.conf or the output of `CONFIG GET *`"
            )));
        }
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("valkey")) {
            config.version = Some(newest_valkey());
        }
        for (Unmodelled { name, changes, .. }, place) in &config.unmodelled {
            config.remarks.push(format!(
                "{place}: `{name}` is not modelled; on your server it changes {changes}"
            ));
        }
        let summary = format!(
            "{input}: {} taken; {} ignored, as they change no result",
            counted(config.settings.len() as u64, "setting"),
            counted(config.ignored - config.unmodelled.len() as u64, "directive"),
        );
        config.remarks.insert(0, summary);
        Ok(config)
    }

    /// Takes in one directive. The last of a name wins.
    fn take(&mut self, name: &str, value: String, place: String) -> Result<()> {
        let Some(directive) = modelled(name) else {
            self.ignore(name, &value, &place);
            return Ok(());
        };
        // Whether the version has the setting is for the run to say, once it knows its version.
        let version = Version::modelled().find(|&version| directive.releases.contains(version));
        Settings::new(version.unwrap_or_default())
            .set(directive.name, &value)
            .map_err(|error| error.at(directive.name).at(&place))?;
        self.settings.retain(|setting| setting.name != directive.name);
        self.settings.push(Setting { name: directive.name, value, place });
        Ok(())
    }

    fn ignore(&mut self, name: &str, value: &str, place: &str) {
        const ONLY_IN_VALKEY: [&str; 3] =
            ["extended-redis-compatibility", "dual-channel-replication-enabled", "import-mode"];
        self.ignored += 1;
        let is_near = |other: &&Directive| {
            other.real
                && strsim::damerau_levenshtein(name, other.name) <= (other.name.len() / 6).min(2)
        };
        if let Some(directive) = Unmodelled::named(name) {
            self.unmodelled.retain(|(earlier, _)| *earlier != directive);
            if !directive.is_default(value) {
                self.unmodelled.push((directive, place.to_owned()));
            }
        } else if ONLY_IN_VALKEY.contains(&name) {
            self.version = Some(newest_valkey());
        } else if name == "cluster-enabled" && value.eq_ignore_ascii_case("yes") {
            self.remarks.push(format!("{place}: a cluster is simulated only with `--set nodes=N`"));
        } else if ["replicaof", "slaveof"].contains(&name) && value.contains(char::is_numeric) {
            self.remarks.push(format!("{place}: this is a replica, but is simulated as a primary"));
        } else if name.len() < 64
            && let Some(meant) = crate::server::DIRECTIVES.iter().find(is_near)
        {
            let meant = meant.name;
            self.remarks.push(format!("{place}: unknown directive ignored; is `{meant}` meant?"));
        }
    }
}

/// The directive with this name, if real servers have it and it bears on the model.
fn modelled(name: &str) -> Option<&'static Directive> {
    Directive::named(name).ok().filter(|directive| directive.real)
}

fn newest_valkey() -> Version {
    Version::modelled().last().unwrap_or_default()
}
