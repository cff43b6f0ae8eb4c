//! The scenarios that are built into the program.

use crate::{Error, Result};

macro_rules! texts {
    ($($name:literal,)+) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $name, ".json")))),+]
    };
}

/// The name and text of each shipped scenario.
pub static SHIPPED: &[(&str, &str)] = texts![
    "mass_expiry",
    "jittered_ttl",
    "cold_keys",
    "hz_sweep",
    "guided_expiry",
    "eviction_policies",
    "modern_policies",
    "textbook",
    "cache_avalanche",
    "session_store",
    "locks",
    "daily_cycle",
    "late_notifications",
    "big_keys",
    "hash_packing",
    "field_ttls",
    "fragmentation",
    "container_limit",
    "restart",
    "replica_failover",
    "cluster_reshard",
    "clock_jump",
    "twitter_hot_reads",
    "twitter_mixed_ttls",
    "twitter_write_once",
    "twitter_spread_ttl",
];

/// A commented scenario to start from.
pub static STARTER: &str = include_str!("starter.json");

/// The entry of [`SHIPPED`] with this name, which may end in `.json`.
pub fn shipped(name: &str) -> Result<(&'static str, &'static str)> {
    let lowercase = name.to_lowercase();
    let wanted = lowercase.trim_end_matches(".json");
    let found = SHIPPED.iter().copied().find(|(name, _)| *name == wanted);
    found.ok_or_else(|| Error::unknown("scenario", wanted, SHIPPED.iter().map(|(name, _)| *name)))
}
