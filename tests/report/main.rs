//! What a user sees of a run: its files, tables, charts, findings and reports.

mod browser;
mod charts;
mod files;
mod findings;
mod reruns;
mod shards;
mod table;
mod user;
