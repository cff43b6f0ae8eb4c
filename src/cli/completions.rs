//! `sim completions`.

use super::Verdict;
use crate::{Error, Result};

#[derive(clap::Args)]
pub struct Options {}

impl Options {
    pub(super) fn execute(self) -> Result<Verdict> {
        Err(Error::input("not built yet"))
    }
}
