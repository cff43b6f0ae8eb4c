//! `sim init`.

use std::path::{Path, PathBuf};

use super::scenario_options::{InputOptions, Overrides, assignment};
use super::{Verdict, terminal};
use crate::files::AtomicFile;
use crate::infer::{ServerFiles, infer};
use crate::scenario::{STARTER, Scenario, shipped};
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  sim init mine.json                        write a commented example
  sim init --like session_store mine.json   copy a shipped scenario
  sim init --from monitor.log mine.json     imitate your traffic
  sim init --from dump.rdb --from monitor.log --from info.txt --from redis.conf mine.json";

/// Write a scenario to edit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InitOptions {
    /// Write this file, which must not exist yet [default: the standard output]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE", conflicts_with = "file", hide = true)]
    out: Option<PathBuf>,
    /// Copy this shipped scenario
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "dump", "trace", "info", "config"])]
    like: Option<String>,
    /// Imitate this dump, trace, saved INFO or redis.conf, without holding its keys or values.
    /// Give it once for each file, in any order
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Imitate this RDB file
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    dump: Option<PathBuf>,
    /// Imitate this trace
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    trace: Option<PathBuf>,
    /// Imitate this saved output of INFO
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    info: Vec<PathBuf>,
    /// Take settings from this redis.conf, or from saved output of CONFIG GET *
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    config: Option<PathBuf>,
    /// Give what a dump or trace does not say, such as version=7.4 or dump_time
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Your own server")]
    set: Vec<(String, String)>,
    #[command(flatten)]
    inputs: InputOptions,
}

impl InitOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let target = self.file.as_ref().or(self.out.as_ref());
        if let Some(path) = target.filter(|path| path.symlink_metadata().is_ok()) {
            let why = "exists already; remove it or choose another name";
            return Err(Error::input(format!("{} {why}", path.display())));
        }
        let mut files = ServerFiles::default();
        (files.dump, files.trace) = (self.dump.clone(), self.trace.clone());
        (files.infos, files.config) = (self.info.clone(), self.config.clone());
        self.from.iter().try_for_each(|path| files.add(path))?;
        let has_options = self.inputs != InputOptions::default() || !self.set.is_empty();
        if self.inputs.trace.ttl.is_some() || self.inputs.trace.jitter.is_some() {
            terminal::note(
                "--ttl and --jitter are left out, since the scenario imitates the files as they are",
            );
        }
        let text = match &self.like {
            _ if has_options && files.dump.is_none() && files.trace.is_none() => {
                return Err(Error::input("options for reading a trace need `--from FILE`"));
            }
            _ if !files.is_empty() => infer(&files, |files| self.replay_of(files))?,
            Some(name) => shipped(name)?.1.to_owned(),
            None => STARTER.to_owned(),
        };
        match target {
            Some(path) => save(path, &text)?,
            None => terminal::print(text.trim_end())?,
        }
        Ok(Verdict::Passed)
    }

    fn replay_of(&self, files: &ServerFiles) -> Result<Scenario> {
        let overrides = Overrides {
            dump: Vec::from_iter(files.dump.clone()),
            trace: Vec::from_iter(files.trace.clone()),
            info: files.infos.clone(),
            config: files.config.clone(),
            set: self.set.clone(),
            inputs: self.inputs.clone(),
            ..Overrides::default()
        };
        overrides.load(None)
    }
}

fn save(path: &Path, text: &str) -> Result<()> {
    AtomicFile::at(path).create_new(text)?;
    terminal::note(format!("wrote {0}; run it with `sim --scenario {0}`", path.display()));
    Ok(())
}
