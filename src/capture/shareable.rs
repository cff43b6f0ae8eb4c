//! The parts of INFO and of the configuration that may be shared: no address, path or password.

use redis::Value;

use super::connection::{items, text};
use crate::server::{Directive, Unmodelled};

/// Fields of INFO that are words.
const WORDS: &str = "redis_version valkey_version server_name redis_mode server_mode run_id role \
    maxmemory_policy mem_allocator master_link_status";
/// The starts of the names of fields that are kept if they hold only numbers.
const NUMBERS: &str = "active_defrag allocator_ aof_enabled arch_bits blocked_clients cluster_enabled \
    cmdstat_ configured_hz connected_ db evicted_ expire hz instantaneous_ io_threads_active \
    keyspace_ latest_fork_usec lazyfree loading lru_clock maxmemory mem_ number_of_cached_scripts \
    rdb_bgsave_in_progress rdb_changes_since_last_save repl_backlog_ server_time_usec total_ \
    uptime_in_ used_cpu_ used_memory";
const SECTIONS: &str =
    "Server Clients Memory Persistence Stats Replication CPU Commandstats Cluster Keyspace";

/// The lines of a reply to INFO that bear on the model.
pub fn info(reply: &str) -> String {
    let is_number =
        |part: &str| part.rsplit('=').next().is_some_and(|it| it.parse::<f64>().is_ok());
    let is_kept = |line: &&str| match line.split_once(':') {
        None => SECTIONS.split(' ').any(|section| line.strip_prefix("# ") == Some(section)),
        Some((name, _)) if WORDS.split(' ').any(|word| word == name) => true,
        Some((name, value)) => {
            NUMBERS.split(' ').any(|start| name.starts_with(start))
                && value.split(',').all(is_number)
        }
    };
    reply.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect()
}

/// The directives of a reply to `CONFIG GET *` that bear on the model, as redis-cli prints them.
pub fn config(reply: &Value) -> Option<String> {
    let is_modelled = |name: &str| Directive::named(name).is_ok_and(|directive| directive.real);
    let pairs = items(reply).chunks_exact(2).filter_map(|it| text(&it[0]).zip(text(&it[1])));
    let mut pairs: Vec<_> = pairs
        .filter(|(name, _)| is_modelled(name) || Unmodelled::named(name).is_some())
        .filter(|(_, value)| !value.contains(['/', '\n']))
        .collect();
    pairs.sort();
    let lines = pairs.iter().map(|(name, value)| format!("{name}\n{value}\n"));
    pairs.iter().any(|(name, _)| is_modelled(name)).then(|| lines.collect())
}
