//! SIEVE (Zhang et al., NSDI 2024). No server has it.
//!
//! Keys stay in order of insertion, and a hit only marks its key. A hand goes from the oldest key
//! to the newest, clears the marks that it passes, and evicts the first key without one. It then
//! rests there, and starts again from the oldest once it has passed the newest.

use crate::eviction::Eviction;
use crate::server::Costs;
use crate::strategy::{Candidate, Context, Hooks, KeyId, KeyQueue, Needs};

const VISITED: u32 = 1;

pub(super) fn build() -> Box<dyn Eviction> {
    Box::new(Sieve { ahead: KeyQueue::new(0), passed: KeyQueue::new(1), newest: None })
}

struct Sieve {
    /// The keys from the hand on.
    ahead: KeyQueue,
    /// The keys that the hand has passed, which are all older.
    passed: KeyQueue,
    /// SIEVE evicts before it inserts, and a server after. So the newest key is not queued until
    /// the next insertion.
    newest: Option<KeyId>,
}

impl Sieve {
    fn wrap_around_if_at_end(&mut self, cx: &Context) {
        if self.ahead.front(cx).is_none() {
            std::mem::swap(&mut self.ahead, &mut self.passed);
        }
    }
}

impl Eviction for Sieve {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        loop {
            self.wrap_around_if_at_end(cx);
            match self.ahead.pop(cx) {
                Some(key) if KeyQueue::flags(&key) == VISITED => self.passed.push(cx, key.id, 0),
                Some(key) => return Some(key.id),
                None => return self.newest.take().filter(|&id| cx.get(id).is_some()),
            }
        }
    }
}

impl Hooks for Sieve {
    fn needs(&self, _: &Costs) -> Needs {
        Needs { inserts: true, hits: true, ..Needs::default() }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.wrap_around_if_at_end(cx);
        if let Some(previous) = self.newest.replace(key.id).and_then(|id| cx.get(id)) {
            self.ahead.push(cx, previous.id, KeyQueue::flags(&previous));
        }
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        KeyQueue::set_flags(cx, key, VISITED);
    }
}
