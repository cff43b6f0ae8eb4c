//! `sim init`.

use std::path::{Path, PathBuf};

use super::scenario_options::InputOptions;
use super::{Verdict, terminal};
use crate::files::AtomicFile;
use crate::infer::infer;
use crate::scenario::{STARTER, shipped};
use crate::workload::Input;
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  sim init mine.json                        a commented example
  sim init --like session_store mine.json   a copy of a shipped scenario
  sim init --from monitor.log mine.json     one that behaves like your traffic";

/// Write a scenario to edit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InitOptions {
    /// The file to write, which must not exist yet [default: the standard output]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE", conflicts_with = "file", hide = true)]
    out: Option<PathBuf>,
    /// Copy this shipped scenario
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    like: Option<String>,
    /// Behave like this trace, dump or saved INFO, without holding its keys or values
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputOptions,
}

impl InitOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let InputOptions { group_by, trace } = &self.inputs;
        let target = self.file.as_ref().or(self.out.as_ref());
        if let Some(path) = target.filter(|path| path.symlink_metadata().is_ok()) {
            let why = "exists already; remove it or choose another name";
            return Err(Error::input(format!("{} {why}", path.display())));
        }
        let text = match (&self.from, &self.like) {
            (Some(path), _) => infer(&Input::new(path)?, trace, group_by)?,
            _ if self.inputs != InputOptions::default() => {
                return Err(Error::input("options for reading a trace need `--from FILE`"));
            }
            (None, Some(name)) => shipped(name)?.1.to_owned(),
            (None, None) => STARTER.to_owned(),
        };
        match target {
            Some(path) => save(path, &text)?,
            None => terminal::print(text.trim_end())?,
        }
        Ok(Verdict::Passed)
    }
}

fn save(path: &Path, text: &str) -> Result<()> {
    AtomicFile::at(path).create_new(text)?;
    terminal::note(format!("wrote {0}; run it with `sim --scenario {0}`", path.display()));
    Ok(())
}
