//! The files of a results folder.

use std::path::Path;

use rayon::prelude::*;

use super::chart::ChartStyle;
use super::data::{CsvFile, write_csv_files};
use super::document::{Figure, ReportContents};
use super::plots::ReportPlots;
use super::shards::{SHARD_FILE, write_shard_record};
use super::{Folder, Overview, Plot, ScenarioInfo, notifications};
use crate::Result;
use crate::measure::MOST_NODE_SERIES;
use crate::study::Results;

/// The job that owns the files of a run, whether it was whole, merged or drawn again.
pub const RUN_JOB: &str = "run";

const RUN_FILE: &str = "run.json";
const HTML_FILE: &str = "report.html";
const MARKDOWN_FILE: &str = "report.md";

/// What a results folder is to hold besides the files that it always has.
#[derive(Debug, Clone, Copy, Default)]
pub struct OptionalFiles {
    /// The charts and reports.
    pub report: bool,
    /// The log of notifications.
    pub notifications: bool,
    /// The record of a shard.
    pub shard: bool,
}

/// Opens a folder for the results of `info`.
pub fn open_results_folder(
    path: &Path,
    info: &ScenarioInfo,
    optional_files: OptionalFiles,
) -> Result<Folder> {
    let has_nodes = info.points.iter().any(|point| point.has_nodes);
    let is_written = |csv_file| match csv_file {
        CsvFile::Nodes => has_nodes,
        CsvFile::NodeSeries => {
            info.points.iter().any(|it| (2..=MOST_NODE_SERIES).contains(&it.primaries))
        }
        _ => true,
    };
    let csv_files = CsvFile::ALL.map(|csv_file| (csv_file.file_name(), is_written(csv_file)));
    let others = [
        (RUN_FILE, true),
        (SHARD_FILE, optional_files.shard),
        (notifications::FILE, optional_files.notifications),
        (HTML_FILE, optional_files.report),
        (MARKDOWN_FILE, optional_files.report),
    ];
    let wanted = csv_files.into_iter().chain(others).filter(|(_, is_wanted)| *is_wanted);
    let charts = Plot::report_files(info).filter(|_| optional_files.report);
    let names: Vec<String> = wanted.map(|(name, _)| name.to_owned()).chain(charts).collect();
    Folder::open(path, RUN_JOB, &names)
}

/// Stages the CSV files and `run.json`.
pub fn write_data(info: &ScenarioInfo, results: &Results, folder: &mut Folder) -> Result<()> {
    write_csv_files(results, folder)?;
    folder.write(RUN_FILE, &info.run_json)
}

/// Stages the same for shard `I` of `N`, and the record that a merge needs. Call it last.
pub fn write_shard(
    info: &ScenarioInfo,
    results: &Results,
    shard: (usize, usize),
    folder: &mut Folder,
) -> Result<()> {
    write_data(info, results, folder)?;
    write_shard_record(info, shard, folder)
}

/// Stages the charts, `report.html` and `report.md`, and gives the charts.
pub fn write_report(
    overview: &Overview,
    chart_style: &ChartStyle,
    folder: &mut Folder,
) -> Result<Vec<Plot>> {
    let ReportPlots { all: mut plots, leading } = ReportPlots::new(overview);
    let mut evidence = overview.info.points.iter().filter_map(|point| point.evidence);
    if let Some(evidence) = evidence.find(|evidence| evidence.is_exceeded()) {
        let charts = plots.iter_mut().filter(|plot| plot.is_hit_rate_against_memory());
        charts.for_each(|plot| evidence.mark(&mut plot.chart));
    }
    let svgs = Plot::save_all(&plots, folder, chart_style)?;
    let narrow_svgs: Vec<_> = plots.par_iter().map(|it| it.chart.narrow_svg(chart_style)).collect();
    let figures = plots.iter().zip(svgs).zip(narrow_svgs);
    let figures =
        Vec::from_iter(figures.map(|((plot, svg), narrow_svg)| Figure { plot, svg, narrow_svg }));
    let document = ReportContents::new(overview, figures.split_at(leading));
    folder.write(HTML_FILE, document.html())?;
    folder.write(MARKDOWN_FILE, document.markdown())?;
    Ok(plots)
}
