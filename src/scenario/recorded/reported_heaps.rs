//! How fragmented each primary's heap starts, from its own INFO.

use super::Recorded;
use crate::engine::{ReportedHeap, Setup};
use crate::workload::dump::Dump;
use crate::workload::info::{ServerInfo, Snapshot};

/// One for each primary, or none. Keys that are spread over other nodes than the real ones have
/// been loaded afresh.
pub(in crate::scenario) fn reported_heaps(recorded: &Recorded, setup: &Setup) -> Vec<ReportedHeap> {
    let Some((info, dump)) = recorded.info.as_ref().zip(recorded.dump.as_ref()) else {
        return Vec::new();
    };
    if [info.nodes().len(), dump.parts().len()] != [setup.topology.primaries; 2] {
        return Vec::new();
    }
    let own = |(node, dump): (&ServerInfo, &Dump)| heap_of(node.nearest_to(dump.written));
    info.nodes().iter().zip(dump.parts()).map(own).collect::<Option<_>>().unwrap_or_default()
}

/// None under another allocator than jemalloc, and for a server that is partly swapped out.
fn heap_of(reply: &Snapshot) -> Option<ReportedHeap> {
    let bytes = |name| reply.number(name).map(|bytes| bytes as u64);
    let (used, active) = (bytes("used_memory")?, bytes("allocator_active")?);
    let rss = bytes("used_memory_rss")?;
    let is_jemalloc = match reply.text("mem_allocator") {
        Some(name) => name.starts_with("jemalloc"),
        // The exporter leaves the name out. Other allocators give one figure for both of these.
        None => bytes("allocator_resident") != Some(active),
    };
    (is_jemalloc && rss >= used).then(|| ReportedHeap {
        waste: active.saturating_sub(used),
        beyond_active: rss.saturating_sub(active.max(used)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap(text: &str) -> Option<(u64, u64)> {
        heap_of(&Snapshot::parse_all(text).unwrap()[0]).map(|it| (it.waste, it.beyond_active))
    }

    #[test]
    fn only_a_resident_heap_of_jemalloc_is_taken() {
        let info = |allocator: &str, rss: u64| {
            heap(&format!(
                "used_memory:100\nallocator_active:160\nused_memory_rss:{rss}\n\
                 mem_allocator:{allocator}\n"
            ))
        };
        assert_eq!(info("jemalloc-5.3.0", 190), Some((60, 30)));
        assert_eq!(info("jemalloc-5.3.0", 150), Some((60, 0)));
        assert_eq!(info("jemalloc-5.3.0", 90), None);
        assert_eq!(info("libc", 190), None);
        assert_eq!(heap("used_memory:100\n"), None);
    }

    #[test]
    fn the_exporters_metrics_tell_the_same() {
        let metrics = |resident: u64| {
            heap(&format!(
                "redis_memory_used_bytes 100\nredis_allocator_active_bytes 160\n\
                 redis_allocator_resident_bytes {resident}\nredis_memory_used_rss_bytes 190\n"
            ))
        };
        assert_eq!((metrics(170), metrics(160)), (Some((60, 30)), None));
    }
}
