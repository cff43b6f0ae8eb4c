//! How versions differ in their commands on strings and in SCAN.

/// One version's rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StringRules {
    /// Whether a string may grow into what the allocator has added to its request.
    pub uses_whole_allocation: bool,
    /// How a sparse HyperLogLog makes room.
    pub sparse_growth: SparseGrowth,
    /// Whether PFCOUNT of one key counts a hit or a miss.
    pub pfcount_counts_as_read: bool,
    /// Whether it has SET's IFEQ.
    pub compares_values: bool,
    /// Whether that comparison counts as a hit.
    pub comparison_counts_as_read: bool,
    /// What SCAN's TYPE does to the keys that it meets.
    pub scan_type: ScanType,
}

/// How a sparse HyperLogLog makes room (`hllSparseSet`).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SparseGrowth {
    /// As any string does.
    Doubling,
    /// By at most 300 bytes.
    Steps,
    /// The same, and then into the rest of its allocation.
    RoundedSteps,
}

/// What SCAN's TYPE does to the keys that it meets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScanType {
    /// Each counts as a hit or a miss.
    Reads,
    /// Stale keys of any type expire.
    ExpiresAll,
    /// Only stale keys of that type expire.
    FiltersFirst,
}

impl StringRules {
    pub(super) const REDIS_5_0: Self = Self {
        uses_whole_allocation: false,
        sparse_growth: SparseGrowth::Doubling,
        pfcount_counts_as_read: false,
        compares_values: false,
        comparison_counts_as_read: false,
        scan_type: ScanType::Reads,
    };
    pub(super) const REDIS_6_2: Self = Self { uses_whole_allocation: true, ..Self::REDIS_5_0 };
    pub(super) const REDIS_7_0: Self = Self { pfcount_counts_as_read: true, ..Self::REDIS_6_2 };
    pub(super) const REDIS_7_2: Self =
        Self { sparse_growth: SparseGrowth::Steps, ..Self::REDIS_7_0 };
    pub(super) const REDIS_8_8: Self = Self {
        sparse_growth: SparseGrowth::RoundedSteps,
        compares_values: true,
        comparison_counts_as_read: true,
        scan_type: ScanType::ExpiresAll,
        ..Self::REDIS_7_2
    };
    pub(super) const VALKEY_9_1: Self = Self {
        comparison_counts_as_read: false,
        scan_type: ScanType::FiltersFirst,
        ..Self::REDIS_8_8
    };
}
