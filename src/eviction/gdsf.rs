//! Greedy-Dual-Size-Frequency (Cherkasova, 1998).
//!
//! At each use a key's priority becomes its uses over its size, plus the priority of the last
//! victim, which ages the keys that are not used. The lowest goes, and that may be the newest key.

use super::Eviction;
use crate::server::Costs;
use crate::strategy::{Candidate, Context, Hooks, KeyHeap, KeyId, Needs};

pub(super) fn build() -> Box<dyn Eviction> {
    Box::new(Gdsf::default())
}

#[derive(Default)]
struct Gdsf {
    by_priority: KeyHeap,
    /// The priority of the last victim: the paper's clock.
    floor: f64,
}

impl Gdsf {
    #[inline(always)]
    fn rank(&mut self, cx: &mut Context, key: &Candidate, uses: u64) {
        let priority = self.floor + uses as f64 / cx.size(key) as f64;
        // Positive numbers are in the order of their bits.
        self.by_priority.push(cx, key.id, priority.to_bits(), uses);
        // A server would keep the order in a tree, as `indexed` does, and each entry is taken out once.
        let costs = &cx.settings().costs;
        cx.spend_on(key, costs.index_insert_ns + costs.index_remove_ns);
    }
}

impl Eviction for Gdsf {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        let (id, priority) = self.by_priority.pop(cx)?;
        self.floor = f64::from_bits(priority);
        Some(id)
    }
}

impl Hooks for Gdsf {
    fn needs(&self, costs: &Costs) -> Needs {
        // The key keeps its priority, by which its entry is found, and its count of uses.
        let bytes_per_key = costs.index_bytes + 12;
        Needs { inserts: true, hits: true, bytes_per_key, ..Needs::default() }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.rank(cx, key, 1);
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        self.rank(cx, key, KeyHeap::count(key) + 1);
    }
}
