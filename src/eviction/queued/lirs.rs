//! LIRS (Jiang and Zhang, SIGMETRICS 2002).
//!
//! Most of the room is for LIR keys, whose last two uses were close together. The others (HIR) pass
//! through a short queue, which gives the victims. A HIR key, or its ghost, becomes LIR if its last
//! use was later than that of the oldest LIR key, which is then demoted.
//!
//! The paper's stack is all that was used since the oldest LIR key, so it is not kept as a list:
//! the serial numbers of the last uses are compared instead.

use super::{Cache, QueuePolicy};
use crate::server::Settings;
use crate::strategy::{Candidate, Ghosts, KeyQueues};

const LIR: usize = 0;
const HIR: usize = 1;
/// The flag of a HIR key that has not been used since it was demoted.
const DEMOTED: u64 = 1;

#[derive(Default)]
pub(in crate::eviction) struct Lirs {
    /// Each with the serial number of its last use, so they are in order of that.
    ghosts: Ghosts<1, u64>,
    newest_had_ghost: bool,
}

#[inline(always)]
fn lir_share(cache: &Cache) -> u64 {
    cache.capacity().saturating_sub(cache.share(cache.settings().lirs_hir_percent))
}

/// The age of the bottom of the stack.
#[inline(always)]
fn stack_depth(cache: &mut Cache) -> u64 {
    cache.oldest(LIR).map_or(0, |key| cache.queues.age(KeyQueues::serial(&key)))
}

#[inline(always)]
fn is_in_stack(cache: &mut Cache, key: &Candidate) -> bool {
    KeyQueues::flags(key) != DEMOTED
        && cache.queues.age(KeyQueues::serial(key)) < stack_depth(cache)
}

fn promote(cache: &mut Cache, key: &Candidate) {
    let share = lir_share(cache);
    cache.push(LIR, key, 0);
    while cache.size(LIR) > share
        && let Some(oldest) = cache.take_oldest(LIR)
    {
        cache.push(HIR, &oldest, DEMOTED);
    }
}

impl QueuePolicy for Lirs {
    /// A HIR key is linked in the stack as well as in its queue.
    const BYTES_PER_KEY: u64 = 8;

    fn prefetch(&self, fingerprint: u64) {
        self.ghosts.prefetch(fingerprint);
    }

    #[inline(always)]
    fn miss(&mut self, cache: &mut Cache, key: &Candidate) {
        let ghost = self.ghosts.take(cache.cx, key.id);
        self.newest_had_ghost =
            ghost.is_some_and(|(_, _, serial)| cache.queues.age(serial) < stack_depth(cache));
    }

    fn entry_percent(settings: &Settings) -> u64 {
        settings.lirs_hir_percent
    }

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        let Some(key) = cache.take_oldest(HIR) else { return cache.take_oldest(LIR) };
        if is_in_stack(cache, &key) {
            let (size, serial) = (KeyQueues::size_of(&key), KeyQueues::serial(&key));
            self.ghosts.push(cache.cx, 0, key.id, size, serial);
            let (depth, most) = (stack_depth(cache), cache.capacity());
            self.ghosts.drop_while(cache.cx, 0, |size, serial| {
                size > most || cache.queues.age(serial) > depth
            });
        }
        Some(key)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        if self.newest_had_ghost || cache.size(LIR) + cache.cx.size(key) <= lir_share(cache) {
            promote(cache, key);
        } else {
            cache.push(HIR, key, 0);
        }
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        match KeyQueues::queue_of(key) {
            Some(LIR) => cache.push(LIR, key, 0),
            _ if is_in_stack(cache, key) => promote(cache, key),
            _ => cache.push(HIR, key, 0),
        }
    }
}
