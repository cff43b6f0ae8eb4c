//! `sim plot`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::run::{commit, note_missing_characters};
use super::{Verdict, terminal};
use crate::report::chart::ChartStyle;
use crate::report::{Folder, Plot, RUN_JOB, read_results};
use crate::study::Results;
use crate::{Error, Result};

/// Draw charts again from saved results
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim plot results/mass_expiry
  sim plot results/mass_expiry --metric stale_keys --runs 2,4 --log
  sim plot results/hz_sweep --metric latency_p99_ms --size 1200x800 --title 'Tail latency'")]
pub struct PlotOptions {
    /// Read this results folder
    dir: PathBuf,
    /// Draw these columns of timeseries.csv or summary.csv [default: the usual charts]
    #[arg(long, alias = "metrics", value_name = "NAME,...", value_delimiter = ',')]
    metric: Vec<String>,
    /// Draw these runs, by number or range: 1,3,5-8 [default: all]
    #[arg(long, alias = "run", value_name = "LIST", value_delimiter = ',', value_parser = parse_runs)]
    runs: Vec<(usize, usize)>,
    /// Set the width and height in pixels
    #[arg(long, value_name = "WxH", default_value = "1600x900", value_parser = parse_size)]
    size: (u32, u32),
    /// Replace each chart's title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Put the values on a logarithmic axis
    #[arg(long)]
    log: bool,
    /// Use this font in PNG for characters that the built-in one lacks, such as Chinese
    #[arg(long, value_name = "FILE")]
    font: Option<PathBuf>,
    /// Write to charts/ in this folder [default: DIR]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl PlotOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let mut chart_style = ChartStyle::with_font(self.font.as_deref())?;
        chart_style.size = self.size;
        let plots = self.plots(&self.chosen_runs()?)?;
        let out = self.out.as_ref().unwrap_or(&self.dir);
        let files_of = |plot: &Plot| ["svg", "png"].map(|it| format!("{}.{it}", plot.name));
        let files: Vec<String> = plots.iter().flat_map(files_of).collect();
        let mut folder = Folder::open_to_add(out, RUN_JOB, &files)?;
        Plot::save_all(&plots, &mut folder, &chart_style)?;
        commit(folder)?;
        note_missing_characters(plots.iter().map(|plot| &plot.chart), &chart_style);
        for plot in &plots {
            terminal::print(format_args!("{}.svg and .png", out.join(&plot.name).display()))?;
        }
        Ok(Verdict::Passed)
    }

    fn chosen_runs(&self) -> Result<Results> {
        if !self.dir.join("summary.csv").exists() {
            let why = "it is not a folder with a summary.csv; give the --out folder of a run";
            return Err(Error::reading(&self.dir, why));
        }
        let mut results = read_results(&self.dir)?;
        let numbers: BTreeSet<usize> = results.runs.iter().map(|run| run.number).collect();
        let mut ends = self.runs.iter().flat_map(|&(first, last)| [first, last]);
        if let Some(absent) = ends.find(|end| !numbers.contains(end)) {
            return Err(Error::input(format!(
                "--runs: there is no run {absent}; summary.csv lists the {} that there are",
                numbers.len()
            )));
        }
        let is_chosen = |number| self.runs.iter().any(|run| (run.0..=run.1).contains(&number));
        results.runs.retain(|run| self.runs.is_empty() || is_chosen(run.number));
        Ok(results)
    }

    fn plots(&self, results: &Results) -> Result<Vec<Plot>> {
        let path = self.dir.canonicalize().unwrap_or_default();
        let source = path.file_name().map(Path::new).unwrap_or(&path).display().to_string();
        let mut plots =
            if self.metric.is_empty() { Plot::standard(results, &source) } else { vec![] };
        for metric in &self.metric {
            let mut more = Plot::of_metric(results, &source, metric.trim())?;
            more.retain(|new| plots.iter().all(|old| old.name != new.name));
            plots.append(&mut more);
        }
        if plots.is_empty() {
            return Err(Error::input("nothing changes in these runs; name a column with --metric"));
        }
        for plot in &mut plots {
            plot.chart.title = self.title.clone().unwrap_or_else(|| plot.chart.title.clone());
            if self.log {
                plot.use_log_scale();
            }
        }
        Ok(plots)
    }
}

fn parse_runs(text: &str) -> Result<(usize, usize), String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let ends = first.trim().parse().ok().zip(last.trim().parse().ok());
    ends.filter(|(first, last)| first <= last)
        .ok_or_else(|| "write run numbers, as in 1,3,5-8".into())
}

fn parse_size(text: &str) -> Result<(u32, u32), String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (240..=8000).contains(side));
    let size =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    size.ok_or_else(|| "write a width and a height from 240 to 8000, as in 1200x800".into())
}
