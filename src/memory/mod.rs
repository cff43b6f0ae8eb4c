//! Memory as the server counts it: the sum of its allocations, each rounded up to a size class.

mod allocations;
mod allocator;
mod backlog;
mod collections;
mod heap;
mod histograms;
mod layout;
mod lazyfree;
mod listpack;
mod shapes;
mod strings;
mod used_memory;

pub(crate) use allocations::Allocations;
pub(crate) use collections::SKIPLIST_SHARES;
pub use heap::ReportedHeap;
pub(crate) use heap::{Heap, KeyAddress, Resident};
pub(crate) use histograms::CommandSet;
pub(crate) use layout::{Footprint, Sizer, string_request};
pub(crate) use lazyfree::LAZYFREE_THRESHOLD;
pub(crate) use listpack::{LISTPACK_HEADER, listpack_integer, listpack_item, listpack_text};
pub(crate) use shapes::{ExactGroups, Shape, StrategyBytes};
pub use strings::key_bytes;
pub(crate) use used_memory::{Memory, MemoryPeaks};

/// A key's part of a table that is some two thirds full.
pub(crate) const TABLE_BYTES_PER_KEY: u64 = 12;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::{Kind, Value};
    use crate::server::Settings;

    const VERSIONS: [&str; 4] = ["7.2", "7.0", "8.8", "9.1"];

    /// The 7.0 that was measured is Debian's build.
    fn settings(version: &str) -> Settings {
        let mut settings = Settings::new(version.parse().unwrap());
        if version == "7.0" {
            settings.set("allocator", "system-jemalloc").unwrap();
        }
        settings
    }

    #[test]
    fn a_stock_7_0_has_the_size_classes_of_7_2() {
        let stock = Settings::new("7.0".parse().unwrap());
        assert_eq!(key_bytes(&stock, 16, Value::text(20), true), 112);
    }

    #[test]
    fn strings_take_what_they_do_on_real_servers() {
        let measured = [
            (16, Value::integer(5), [(48, 72), (64, 96), (40, 48), (40, 48)]),
            (16, Value::integer(123_456), [(64, 88), (80, 112), (40, 48), (40, 48)]),
            (16, Value::text(8), [(80, 104), (96, 128), (48, 56), (40, 48)]),
            (16, Value::text(20), [(88, 112), (112, 144), (64, 80), (56, 64)]),
            (16, Value::text(32), [(104, 128), (128, 160), (80, 88), (64, 80)]),
            (16, Value::text(64), [(144, 168), (160, 192), (120, 128), (96, 112)]),
            (40, Value::text(100), [(200, 224), (208, 240), (176, 192), (176, 192)]),
            (16, Value::text(1024), [(1344, 1368), (1360, 1392), (1320, 1328), (1320, 1328)]),
        ];
        for (key_size, value, by_version) in measured {
            for (version, real) in VERSIONS.into_iter().zip(by_version) {
                let bytes = |has_ttl| key_bytes(&settings(version), key_size, value, has_ttl);
                assert_eq!((bytes(false), bytes(true)), real, "{version} {value:?}");
            }
        }
    }

    #[test]
    fn big_collections_take_what_they_do_on_real_servers() {
        let measured = [
            (Value::hash(100_000, 16, 16), [82, 106, 55, 53]),
            (Value::collection(Kind::Set, 100_000, 16), [39, 74, 39, 37]),
            (Value::collection(Kind::SortedSet, 100_000, 16), [104, 128, 79, 77]),
            (Value::collection(Kind::List, 100_000, 16), [18, 18, 18, 18]),
        ];
        for (value, by_version) in measured {
            for (version, real) in VERSIONS.into_iter().zip(by_version) {
                let per_element = key_bytes(&settings(version), 16, value, false) as f64 / 1e5;
                assert!((per_element - f64::from(real)).abs() < 1.0, "{version} {per_element}");
            }
        }
    }
}
