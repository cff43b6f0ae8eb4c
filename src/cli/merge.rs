//! `sim merge`.

use std::path::PathBuf;

use super::Verdict;
use super::run::{OutputOptions, Verbosity};
use crate::Result;
use crate::report::{OptionalFiles, join_notifications, join_shards};

/// Join the shards of a sweep into the results of one whole run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim --scenario hz_sweep --shard 1/2 --out parts/1
  sim --scenario hz_sweep --shard 2/2 --out parts/2
  sim merge parts/1 parts/2 --out results/hz_sweep")]
pub struct MergeOptions {
    /// Read the folder of each shard, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl MergeOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let (info, results) = join_shards(&self.shards)?;
        let out = self.output.path(&info.name);
        let (mut folder, chart_style) =
            self.output.prepare(&out, &info, OptionalFiles::default())?;
        join_notifications(&self.shards, &mut folder)?;
        self.output.present(&info, &results, folder, &chart_style, self.verbosity)
    }
}
