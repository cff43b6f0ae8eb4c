//! What a server is set to, which version it is, and what its work costs.

mod costs;
mod default_costs;
mod directives;
mod forms;
mod profile;
mod registered;
mod scaling;
mod settings;
mod string_rules;
mod unmodelled;
mod version;

pub use costs::{COSTS, CostDefinition, Costs};
pub use directives::{DIRECTIVES, Directive};
pub use profile::{
    Allocator, CronRehash, HeapRules, KeyChoice, Layout, PROFILES, PastDeadline, Profile,
    TableRules,
};
pub use registered::Registered;
pub use settings::{SaveRule, Settings};
pub use string_rules::{ScanType, SparseGrowth, StringRules};
pub use unmodelled::Unmodelled;
pub use version::{Product, Releases, Version};
