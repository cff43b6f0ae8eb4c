//! Everything that a user sees of a run: files, tables, charts, findings and reports.

mod algorithms;
pub mod chart;
mod curve;
mod data;
mod document;
mod findings;
mod folder;
mod notifications;
mod overview;
mod plots;
mod point;
mod publish;
mod shards;
mod subject;
mod tables;
pub mod text;
mod verdicts;

pub use data::{read_results, spreadsheet_text};
pub use findings::Finding;
pub use folder::Folder;
pub use notifications::{NotificationLog, join_notifications};
pub use overview::Overview;
pub use plots::Plot;
pub use publish::{Extras, RUN_JOB, open_results_folder, write_data, write_report, write_shard};
pub use shards::join_shards;
pub use subject::{Conditions, GroupConditions, Subject};

/// The program and its version, as results name them.
const PROGRAM: &str = concat!("sim ", env!("CARGO_PKG_VERSION"));
