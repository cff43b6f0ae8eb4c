//! Scenario files, and the settings that override them.

pub mod config;
pub mod derive;
