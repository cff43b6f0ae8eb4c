//! Real directives that change a server's memory or speed, but not the model's.

use crate::units::parse_bytes;

/// One such directive.
#[derive(Debug, PartialEq, Eq)]
pub struct Unmodelled {
    /// Its current name.
    pub name: &'static str,
    /// The value that the model stands for.
    default: &'static str,
    /// What it changes on a real server.
    pub changes: &'static str,
}

#[rustfmt::skip]
static UNMODELLED: &[Unmodelled] = &[
    entry("list-compress-depth", "0", "the memory of lists"),
    entry("list-max-listpack-size", "-2", "the memory of lists"),
    entry("stream-node-max-bytes", "4096", "the memory of streams"),
    entry("stream-node-max-entries", "100", "the memory of streams"),
    entry("stream-idmp-duration", "100", "the memory of streams"),
    entry("stream-idmp-maxsize", "100", "the memory of streams"),
    entry("array-slice-size", "4096", "the memory of arrays"),
    entry("array-sparse-kmax", "10", "the memory of arrays"),
    entry("array-sparse-kmin", "5", "the memory of arrays"),
    entry("hll-sparse-max-bytes", "3000", "the memory of HyperLogLogs"),
    entry("maxmemory-clients", "0", "the memory that clients may hold"),
    entry("tracking-table-max-keys", "1000000", "the memory for client-side caching"),
    entry("latency-tracking", "yes", "the memory for statistics"),
    entry("key-memory-histograms", "no", "the memory for statistics"),
    entry("cluster-slot-stats-enabled", "no", "the memory for statistics"),
    entry("jemalloc-bg-thread", "yes", "how soon free pages are given back"),
    entry("io-threads", "1", "throughput and the memory of an empty server"),
    entry("loadmodule", "", "the memory of an empty server and of the module's keys"),
];

const fn entry(name: &'static str, default: &'static str, changes: &'static str) -> Unmodelled {
    Unmodelled { name, default, changes }
}

impl Unmodelled {
    /// The directive with this name or its older spelling, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let current = name.to_lowercase().replace("ziplist", "listpack");
        UNMODELLED.iter().find(|directive| directive.name == current)
    }

    /// Whether a server with this value is the one that the model stands for.
    pub fn is_default(&self, value: &str) -> bool {
        value.eq_ignore_ascii_case(self.default)
            || parse_bytes(value.trim_end_matches('%'))
                .is_ok_and(|bytes| parse_bytes(self.default) == Ok(bytes))
    }
}
