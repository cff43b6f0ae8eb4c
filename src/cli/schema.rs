//! `sim schema`.

use super::{Verdict, terminal};
use crate::{Result, scenario};

const EXAMPLES: &str = "\
Save it with `sim schema > scenario.schema.json`, and start a scenario with
  \"$schema\": \"scenario.schema.json\",";

/// Print the JSON Schema of scenario files, for editors
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SchemaOptions {}

impl SchemaOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        terminal::print(format_args!("{:#}", scenario::schema()))?;
        Ok(Verdict::Passed)
    }
}
