//! What the sizes of keys and values depend on: the version's layout, its limits and its allocator.

use super::allocator::rounded;
use crate::server::{Profile, Settings};

/// What a key or value takes, beside its share of the dicts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub bytes: u64,
    /// The allocations of the key and its value's header, or its string.
    pub allocations: u32,
    /// The allocations inside a collection.
    pub inner_allocations: u64,
    /// What the server takes for the work of freeing the value (`lazyfreeGetFreeEffort`).
    pub free_effort: u64,
}

/// Something that is freed in one go.
pub(super) fn flat(bytes: u64, allocations: u32) -> Footprint {
    Footprint { bytes, allocations, inner_allocations: 0, free_effort: 1 }
}

/// Works out footprints. It keeps the settings of start-up, so that a key frees what it took.
#[derive(Debug, Clone)]
pub(crate) struct Sizer {
    pub settings: Settings,
    pub profile: &'static Profile,
    /// Shared integers have no LRU field of their own, so a server that needs one does without them.
    pub(super) shares_integers: bool,
    pub(super) slot_index_bytes: u64,
}

impl Sizer {
    pub fn new(settings: &Settings, clustered: bool, evicts_by_access: bool) -> Self {
        Self {
            settings: settings.clone(),
            profile: settings.profile(),
            shares_integers: settings.maxmemory == 0 || !evicts_by_access,
            slot_index_bytes: if clustered { settings.profile().slot_index_bytes } else { 0 },
        }
    }

    /// What a request for `bytes` takes. Every allocation of a key is sized here.
    #[inline]
    pub fn allocation(&self, bytes: u64) -> u64 {
        rounded(self.settings.allocator, bytes)
    }

    #[inline]
    pub fn string(&self, length: u64) -> u64 {
        self.allocation(string_request(length))
    }
}

/// The bytes that a string of this length asks the allocator for (sds.c).
#[inline]
pub(crate) fn string_request(length: u64) -> u64 {
    let header = 2 + 2 * u64::from(!(1..32).contains(&length));
    length + header + 2 * u64::from(length >= 256) + 4 * u64::from(length >= 65_536)
}
