//! Belady's MIN (1966): the key whose next use is furthest away goes. It needs the future, so it is
//! a bound for other policies, and takes no memory and no time.
//!
//! A key that will expire, or be overwritten or deleted, before it is read again has no next use.
//! The newest key is always admitted. Sizes play no part, so with keys of mixed sizes a policy that
//! prefers small ones can do better.

use rustc_hash::FxHashMap;

use super::Eviction;
use crate::command::NextUses;
use crate::server::Costs;
use crate::strategy::{Candidate, Context, Hooks, KeyHeap, KeyId, Needs};

pub(super) fn build() -> Box<dyn Eviction> {
    Box::new(Belady::default())
}

#[derive(Default)]
struct Belady {
    furthest_first: KeyHeap,
    /// How many of the uses have been served.
    served: u32,
    /// It stays out of the heap until the next insertion. With it is its rank, once it has been used.
    newest: Option<(KeyId, Option<u64>)>,
    /// By fingerprint: how far the uses of keys that were created without one have been followed.
    followed: FxHashMap<u64, u32>,
}

/// The lowest goes first. `next` is the position of the key's next use, if that needs its value.
#[inline(always)]
fn rank(cx: &Context, key: &Candidate, next: Option<u32>) -> u64 {
    let lives_until = |&next: &u32| {
        let is_in_time =
            |deadline| cx.next_uses().get(next).is_some_and(|it| it.at < cx.when_stale(deadline));
        key.deadline().is_none_or(is_in_time)
    };
    next.filter(lives_until).map_or(0, |next| u64::from(NextUses::NONE - next))
}

impl Belady {
    /// Ranks the key of each use that has been served. Hooks would miss some, such as those by TTL.
    #[inline(always)]
    fn catch_up(&mut self, cx: &mut Context) {
        while let Some(&past) = cx.next_uses().get(self.served).filter(|it| it.at < cx.arrival()) {
            self.served += 1;
            let Some(key) = cx.key_of(&past) else { continue };
            let rank = rank(cx, &key, past.next_needs_value.then_some(past.next));
            match &mut self.newest {
                Some((id, known)) if cx.fingerprint(*id) == cx.fingerprint(key.id) => {
                    *known = Some(rank)
                }
                _ => self.furthest_first.push(cx, key.id, rank, 0),
            }
        }
        self.furthest_first.ceiling = Some(u64::from(NextUses::NONE - self.served));
    }

    /// The rank of a key that was loaded, renamed, or refilled after a delay.
    fn search_for_rank(&mut self, cx: &Context, key: &Candidate) -> u64 {
        let (future, fingerprint) = (cx.next_uses(), cx.fingerprint(key.id));
        let next = self.followed.entry(fingerprint).or_insert_with(|| future.first(fingerprint));
        while let Some(past) = future.get(*next).filter(|_| *next < self.served) {
            *next = past.next;
        }
        let needs_value = future.get(*next).is_some_and(|it| it.needs_value);
        rank(cx, key, needs_value.then_some(*next))
    }
}

impl Eviction for Belady {
    fn needs_next_uses(&self) -> bool {
        true
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        self.catch_up(cx);
        let furthest = self.furthest_first.pop(cx).map(|(id, _)| id);
        furthest.or_else(|| Some(cx.get(self.newest.take()?.0)?.id))
    }
}

impl Hooks for Belady {
    fn needs(&self, _: &Costs) -> Needs {
        Needs { inserts: true, ..Needs::default() }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.catch_up(cx);
        // The catching up may have ranked it by a use from before it was last removed.
        cx.set_word(key.id, 0);
        if let Some((id, rank)) = self.newest.replace((key.id, None))
            && cx.fingerprint(id) != cx.fingerprint(key.id)
            && let Some(previous) = cx.get(id)
        {
            let rank = rank.unwrap_or_else(|| self.search_for_rank(cx, &previous));
            self.furthest_first.push(cx, id, rank, 0);
        }
    }
}
