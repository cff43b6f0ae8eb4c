//! `sim calibrate`.

use std::path::{Path, PathBuf};

use clap::ValueHint;

use super::progress::ProgressDisplay;
use super::verify::{ServerOptions, note_client_delay};
use super::{Verdict, terminal};
use crate::files::AtomicFile;
use crate::real::{Calibration, ServerBinary, calibrate};
use crate::report::text::{TextTable, printable};
use crate::scenario::CostFile;
use crate::server::COSTS;
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  sim calibrate --server-binary /usr/bin/redis-server --out costs.json
  sim --scenario mass_expiry --costs costs.json

Run it on a quiet machine like the one whose server you want to predict.";

/// Start a real server, and measure what its work costs on this machine
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CalibrateOptions {
    #[command(flatten)]
    server: ServerOptions,
    /// Write the costs to this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, default_value = "costs.json")]
    out: PathBuf,
}

impl CalibrateOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let binary = self.server.detect()?;
        // Finds out before the slow part whether the file can be written.
        cost_file(&self.out)?.probe()?;
        terminal::note(format!("measuring {} takes under a minute", binary.release()));
        let progress = ProgressDisplay::new("measuring");
        let calibration = calibrate(&binary, &|done| progress.set(done))?;
        drop(progress);
        note_client_delay(calibration.client_delay, "calibrate again when the machine is quiet");
        if !calibration.missed.is_empty() {
            let missed = calibration.missed.join(", ");
            terminal::note(format!("these could not be measured and keep their default: {missed}"));
        }
        self.save(&binary, &calibration)?;
        let (table, path) = (table(&binary, &calibration).terminal(), self.out.display());
        let advice = printable(&format!("Wrote {path}; use it with --costs {path}"));
        terminal::print(format!("Costs of {}\n\n{table}\n\n{advice}", binary.release()))?;
        Ok(Verdict::Passed)
    }

    fn save(&self, binary: &ServerBinary, calibration: &Calibration) -> Result<()> {
        let about = format!("Measured by `sim calibrate` with {}", binary.release());
        let costs = COSTS.iter().map(|cost| (cost.name, cost.get(calibration.costs)));
        let text = CostFile::new(binary.version(), Some(about), costs).to_json();
        cost_file(&self.out)?.replace(&text)
    }
}

/// Only a cost file is ever replaced.
fn cost_file(path: &Path) -> Result<AtomicFile> {
    if path.metadata().is_ok_and(|it| !it.is_file() || it.len() > 0)
        && CostFile::read(path).is_err()
    {
        let cause = "it exists and is no cost file; give --out the name of a new file";
        return Err(Error::input(cause).at(path.display()));
    }
    Ok(AtomicFile::at(path))
}

fn table(binary: &ServerBinary, calibration: &Calibration) -> TextTable {
    let mut table = TextTable::new(["Cost", "Default", "Measured"], 1);
    for cost in &calibration.measured {
        let value = cost.get(calibration.costs);
        let default = cost.get(binary.version().profile().costs);
        table.push([cost.name.to_owned(), default.to_string(), value.to_string()]);
    }
    table
}
