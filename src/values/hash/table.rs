//! The table of an unpacked hash. Cron does not rehash it, so it keeps its old array until enough
//! commands have used it.

use crate::keyspace::{Buckets, collision_bytes};
use crate::memory::Sizer;
use crate::server::Layout;

#[derive(Debug, Clone, Copy)]
pub(super) struct Table {
    buckets: Buckets,
    /// The array being emptied, and the steps that are left.
    old: Option<(Buckets, u64)>,
}

impl Table {
    pub fn for_fields(fields: u64, sizer: &Sizer) -> Self {
        Self { buckets: Buckets::for_keys(fields, &sizer.profile.tables), old: None }
    }

    pub fn is_rehashing(&self) -> bool {
        self.old.is_some()
    }

    /// The rehashing that one look-up does.
    pub fn step(&mut self) {
        self.old = self.old.filter(|&(_, steps)| steps > 1).map(|(old, steps)| (old, steps - 1));
    }

    /// Grows or shrinks, if a table with so many fields would.
    pub fn fit(&mut self, fields: u64, has_grown: bool, sizer: &Sizer) {
        let rules = &sizer.profile.tables;
        let places = self.buckets.count() * rules.bucket_capacity;
        let is_due =
            if has_grown { fields > places } else { fields * 1000 <= places * rules.shrink_load };
        if !is_due || self.is_rehashing() {
            return;
        }
        let old = std::mem::replace(&mut self.buckets, Buckets::for_keys(fields, rules));
        // A step moves one bucket that holds fields, or passes ten empty ones.
        let count = old.count() as f64;
        let filled = count * (1.0 - libm::exp(-(fields as f64) / count));
        self.old = (old != self.buckets).then_some((old, filled.max(count / 10.0).ceil() as u64));
    }

    pub fn bytes(&self, fields: u64, has_ttl_metadata: bool, sizer: &Sizer) -> u64 {
        let layout = sizer.profile.layout;
        let header = match layout {
            Layout::Bucketed => 96,
            _ if has_ttl_metadata || sizer.has_ziplists() => 96,
            Layout::KeyInObject => 64,
            Layout::Separate => 56,
        };
        let arrays = self.buckets.bytes(layout) + self.old.map_or(0, |(old, _)| old.bytes(layout));
        sizer.allocation(header) + arrays + collision_bytes(fields, self.buckets, layout) as u64
    }
}
