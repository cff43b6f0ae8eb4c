//! The textbook LRU, to measure the sampled policies against.

use super::Eviction;
use crate::server::Costs;
use crate::strategy::{Candidate, Context, Hooks, KeyId, KeyQueue, Needs};

pub(super) fn build() -> Box<dyn Eviction> {
    Box::new(ExactLru { by_last_use: KeyQueue::new(0) })
}

struct ExactLru {
    by_last_use: KeyQueue,
}

impl Eviction for ExactLru {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        self.by_last_use.pop(cx).map(|key| key.id)
    }
}

impl Hooks for ExactLru {
    fn needs(&self, _: &Costs) -> Needs {
        Needs { inserts: true, hits: true, ..Needs::default() }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.by_last_use.push(cx, key.id, 0);
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        self.by_last_use.push(cx, key.id, 0);
    }
}
