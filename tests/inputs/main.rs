//! Reading a user's own server: traces, dumps, configuration and INFO.

mod captures;
mod clusters;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod config;
mod damage;
mod dumps;
mod forecasts;
mod hashes;
mod infer;
mod info;
mod lcs;
mod monitoring;
mod numeric;
mod old_dumps;
mod patterns;
mod queues;
mod resident;
mod saved;
mod saved_info;
mod sets;
mod strings;
mod support;
mod tables;
mod times;
mod traces;
