//! The scenarios that are built into the program.

macro_rules! shipped {
    ($($name:literal,)+) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $name, ".json")))),+]
    };
}

/// The name and text of each shipped scenario.
pub static SHIPPED: &[(&str, &str)] =
    shipped!["mass_expiry", "jittered_ttl", "cold_keys", "hz_sweep", "eviction_policies",];

/// A commented scenario to start from.
pub static STARTER: &str = include_str!("starter.json");
