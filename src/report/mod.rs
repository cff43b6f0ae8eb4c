//! Everything that a user sees of a run: files, tables, charts, findings and reports.

mod algorithms;
mod answer;
pub(crate) mod chart;
mod data;
mod document;
mod evidence;
mod findings;
mod folder;
mod group_table;
mod json;
mod node_table;
mod notifications;
mod overview;
mod plots;
mod point;
mod publish;
mod scenario_info;
mod series;
mod shards;
mod start;
mod swept_columns;
mod tables;
mod terminal;
pub mod text;
mod verdicts;

pub use data::read_results;
pub(crate) use data::spreadsheet_text;
pub(crate) use evidence::Evidence;
pub(crate) use findings::{Finding, Place, Remedy, set_options};
pub(crate) use folder::Folder;
pub(crate) use notifications::{NotificationLog, join_notifications};
pub(crate) use overview::Overview;
pub(crate) use plots::Plot;
pub(crate) use point::{PointRuns, summary_metric};
pub(crate) use publish::{
    OptionalFiles, RUN_JOB, open_results_folder, write_data, write_report, write_shard,
};
pub(crate) use scenario_info::{PointSettings, ScenarioInfo, doubts};
pub(crate) use shards::join_shards;
pub(crate) use start::StartPlan;
pub(crate) use swept_columns::SweptColumns;
pub(crate) use verdicts::{Change, change};
