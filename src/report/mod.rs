//! Everything that a user sees of a run: files, tables, charts, findings and reports.

pub mod chart;
mod data;
mod folder;
pub mod text;

pub use data::{read_results, spreadsheet_text, write_results};
pub use folder::Folder;
