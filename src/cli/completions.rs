//! `sim completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Verdict, terminal};
use crate::Result;

const EXAMPLES: &str = "\
Examples:
  source <(sim completions bash)
  sim completions fish > ~/.config/fish/completions/sim.fish";

/// Print a script that completes sim's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsOptions {
    /// Write it for this shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl CompletionsOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sim", &mut script);
        terminal::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(Verdict::Passed)
    }
}
