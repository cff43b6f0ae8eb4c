//! Shows results and puts their files in place.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::cli::{Verdict, terminal};
use crate::report::chart::{Chart, ChartStyle};
use crate::report::{self, Folder, OptionalFiles, Overview, ScenarioInfo};
use crate::study::Results;

/// Where and how results are shown. A run, a merge and tuning have the same choices.
#[derive(clap::Args)]
pub struct OutputOptions {
    /// Write the results to this folder [default: results/NAME]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Write the data files only, without charts and reports
    #[arg(long, help_heading = "Output")]
    pub no_charts: bool,
    /// Print the summary as JSON in place of the table
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Use this font in PNG for characters that the built-in one lacks, such as Chinese
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub font: Option<PathBuf>,
}

/// How much of a run's results is printed.
#[derive(Clone, Copy, clap::Args)]
pub struct Verbosity {
    /// Also print the settings, every table and every finding
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
}

impl OutputOptions {
    /// The results folder of a scenario with this name. A run of the `run.json` in there gets
    /// another, so that it does not replace its own input.
    pub fn path(&self, name: &str) -> PathBuf {
        self.out.clone().unwrap_or_else(|| {
            let usual = Path::new("results").join(name);
            let is_rerun = crate::files::is_input(&usual.join("run.json"));
            if is_rerun { usual.with_file_name(format!("{name}-rerun")) } else { usual }
        })
    }

    /// Opens the folder and the font, so that a fault in either shows before the slow part.
    pub fn prepare(
        &self,
        path: &Path,
        info: &ScenarioInfo,
        optional_files: OptionalFiles,
    ) -> Result<(Folder, ChartStyle)> {
        let chart_style = ChartStyle::with_font(self.font.as_deref())?;
        let optional_files =
            OptionalFiles { report: !self.no_charts && !optional_files.shard, ..optional_files };
        Ok((report::open_results_folder(path, info, optional_files)?, chart_style))
    }

    /// Prints the results and writes their files. If either fails, the other is still done.
    pub fn present(
        &self,
        info: &ScenarioInfo,
        results: &Results,
        mut folder: Folder,
        chart_style: &ChartStyle,
        Verbosity { verbose }: Verbosity,
    ) -> Result<Verdict> {
        let overview = Overview::new(info, results);
        let answer =
            if self.json { format!("{:#}", overview.json()) } else { overview.terminal(verbose) };
        let printed = terminal::print(answer);
        report::write_data(info, results, &mut folder)?;
        let mut place = folder.path().to_owned();
        if !self.no_charts {
            let plots = report::write_report(&overview, chart_style, &mut folder)?;
            note_missing_characters(plots.iter().map(|plot| &plot.chart), chart_style);
            place.push("report.html");
        }
        commit(folder)?;
        printed?;
        if !self.json {
            if verbose {
                terminal::print("")?;
            }
            let what = if self.no_charts { "Data" } else { "Report, beside the data and charts" };
            terminal::print(format_args!("{what}: {}", place.display()))?;
        }
        Ok(Verdict::Passed)
    }
}

/// Puts a job's files in place, and says what became of any that the user had edited.
pub fn commit(folder: Folder) -> Result<()> {
    folder.commit()?.into_iter().for_each(terminal::note);
    Ok(())
}

pub fn note_missing_characters<'a>(
    mut charts: impl Iterator<Item = &'a Chart>,
    chart_style: &ChartStyle,
) {
    if !charts.all(|chart| chart.is_covered_by_fonts(chart_style)) {
        terminal::note(
            "the PNG charts show some characters as boxes; give a font that has them with --font FILE",
        );
    }
}
