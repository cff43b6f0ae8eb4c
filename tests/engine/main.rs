//! The engine against cases worked out on paper, and against a plain model.

mod big_keys;
mod clocks;
mod cluster;
mod eviction;
mod expiration;
mod guided;
mod measuring;
mod model;
mod no_key_is_lost;
mod overhead;
mod persistence;
mod plain_policies;
mod policies;
mod replicas;
mod rig;
mod scaling;
mod strategies;
mod tables;
mod wheel;
