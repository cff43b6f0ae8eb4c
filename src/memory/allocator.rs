//! Allocators' size classes.

use crate::server::Allocator;

/// The size that a request for `bytes` really takes.
#[inline]
pub(super) fn rounded(allocator: Allocator, bytes: u64) -> u64 {
    let smallest_step = match allocator {
        Allocator::Jemalloc => 8,
        Allocator::SystemJemalloc if bytes <= 8 => 8,
        Allocator::SystemJemalloc => 16,
        Allocator::Libc => return ((bytes + 8).next_multiple_of(16) - 8).max(24),
    };
    // jemalloc has four classes to each doubling.
    let step = ((1 << (bytes - 1).max(1).ilog2()) / 4).max(smallest_step);
    (bytes + step - 1) & !(step - 1)
}
