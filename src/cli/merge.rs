//! `sim merge`.

use std::path::PathBuf;

use super::Verdict;
use super::run::Presentation;
use crate::Result;
use crate::report::{Extras, join_notifications, join_shards};

/// Joins the shards of a sweep into the results of one whole run
#[derive(clap::Args)]
#[command(after_help = "Example:
  sim --scenario hz_sweep --shard 1/2 --out parts/1
  sim --scenario hz_sweep --shard 2/2 --out parts/2
  sim merge parts/1 parts/2 --out results/hz_sweep")]
pub struct Options {
    /// The folder of each shard, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    presentation: Presentation,
}

impl Options {
    pub(super) fn execute(self) -> Result<Verdict> {
        let (subject, results) = join_shards(&self.shards)?;
        let out = self.presentation.path(&subject.name);
        let (mut folder, look) = self.presentation.prepare(&out, &subject, Extras::default())?;
        join_notifications(&self.shards, &mut folder)?;
        self.presentation.present(&subject, &results, folder, &look)
    }
}
