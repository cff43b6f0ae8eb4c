//! The policies that keep keys in queues, and what they share.
//!
//! Their papers make room for a key and then insert it. A server stores the key first, and the next
//! command makes room. So the newest key waits outside the queues until another key is used.

pub(super) mod arc;
pub(super) mod clock;
pub(super) mod exact_lru;
pub(super) mod fifo;
pub(super) mod lirs;
pub(super) mod s3_fifo;
pub(super) mod sieve;
mod sketch;
pub(super) mod two_q;
pub(super) mod w_tinylfu;

use super::Eviction;
use crate::command::Request;
use crate::server::{Costs, Settings};
use crate::strategy::{Candidate, Context, Hooks, KeyId, KeyQueues, Needs};

/// Two links, with the flags in their spare bits.
const LINK_BYTES: u64 = 16;

/// A policy as its paper gives it. For a key that is not there, the calls are `miss`, `evict` until
/// there is room, and `insert`.
pub(super) trait QueuePolicy: Default + Send + 'static {
    /// Whether the server pays for the links, and for each change to them.
    const IS_CHARGED: bool = true;
    /// What it keeps with each key apart from the links.
    const BYTES_PER_KEY: u64 = 0;
    /// Whether `hit` is to be called.
    const HEARS_HITS: bool = true;

    /// Starts to load what it keeps of a key apart from the queues.
    fn prefetch(&self, _fingerprint: u64) {}

    fn miss(&mut self, _cache: &mut Cache, _key: &Candidate) {}

    /// The queue that new keys enter, as a percentage of the capacity. A key that is larger is not
    /// admitted to a full server.
    fn entry_percent(_settings: &Settings) -> u64 {
        100
    }

    /// Takes the next victim from the front of its queue. `incoming` is the size that waits.
    fn evict(&mut self, cache: &mut Cache, incoming: u64) -> Option<Candidate>;

    fn insert(&mut self, cache: &mut Cache, key: &Candidate);

    fn hit(&mut self, _cache: &mut Cache, _key: &Candidate) {}
}

/// The queues, and the server that they are on.
pub(super) struct Cache<'a, 'b> {
    pub cx: &'a mut Context<'b>,
    pub queues: &'a mut KeyQueues,
    /// The size of the keys that wait outside them.
    waiting: u64,
    is_charged: bool,
}

impl Cache<'_, '_> {
    #[inline(always)]
    pub fn settings(&self) -> &Settings {
        self.cx.settings()
    }

    /// The size of all keys.
    #[inline(always)]
    pub fn held(&self) -> u64 {
        self.queues.total_size() + self.waiting
    }

    #[inline(always)]
    pub fn capacity(&self) -> u64 {
        self.cx.capacity(self.held())
    }

    /// A percentage of the capacity, rounded down, and at least 1.
    #[inline(always)]
    pub fn share(&self, percent: u64) -> u64 {
        (self.capacity().saturating_mul(percent) / 100).max(1)
    }

    #[inline(always)]
    pub fn size(&self, queue: usize) -> u64 {
        self.queues.size(queue)
    }

    #[inline(always)]
    pub fn push(&mut self, queue: usize, key: &Candidate, flags: u64) {
        if KeyQueues::queue_of(key).is_none() {
            self.waiting = self.waiting.saturating_sub(self.cx.size(key));
        }
        self.queues.push(self.cx, queue, key, flags);
        self.pay_for_links(key);
    }

    /// The flags lie in the key that the command has just found, so this takes no time.
    #[inline(always)]
    pub fn set_flags(&mut self, key: &Candidate, flags: u64) {
        self.queues.set_flags(self.cx, key, flags);
    }

    #[inline(always)]
    pub fn oldest(&mut self, queue: usize) -> Option<Candidate> {
        self.queues.oldest(self.cx, queue)
    }

    /// The oldest key, which must be pushed or evicted next.
    #[inline(always)]
    pub fn take_oldest(&mut self, queue: usize) -> Option<Candidate> {
        self.queues.take_oldest(self.cx, queue)
    }

    #[inline(always)]
    fn remove(&mut self, key: &Candidate) {
        self.queues.remove(key);
        self.pay_for_links(key);
    }

    /// Relinking a key waits for memory, as looking at one does.
    #[inline(always)]
    fn pay_for_links(&mut self, key: &Candidate) {
        if self.is_charged {
            self.cx.spend_on(key, self.settings().costs.key_check_ns);
        }
    }
}

pub(super) fn build<P: QueuePolicy>() -> Box<dyn Eviction> {
    Box::new(Queued::<P>::default())
}

#[derive(Default)]
struct Queued<P> {
    policy: P,
    queues: KeyQueues,
    /// The key that waits, and its size.
    newest: Option<(KeyId, u64)>,
}

impl<P: QueuePolicy> Queued<P> {
    #[inline(always)]
    fn parts<'a, 'b>(&'a mut self, cx: &'a mut Context<'b>) -> (&'a mut P, Cache<'a, 'b>) {
        let waiting = self.newest.map_or(0, |(_, size)| size);
        let cache = Cache { cx, queues: &mut self.queues, waiting, is_charged: P::IS_CHARGED };
        (&mut self.policy, cache)
    }

    /// `next_size` is that of a key that the server has stored since.
    #[inline(always)]
    fn insert_newest(&mut self, cx: &mut Context, next_size: u64) {
        if let Some(key) = self.newest.and_then(|(id, _)| cx.get(id)) {
            let (policy, mut cache) = self.parts(cx);
            cache.waiting += next_size;
            policy.insert(&mut cache, &key);
        }
        self.newest = None;
    }
}

impl<P: QueuePolicy> Eviction for Queued<P> {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn prefetch(&self, later: &[Request]) {
        later.iter().for_each(|request| self.policy.prefetch(request.fingerprint()));
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        let (policy, mut cache) = self.parts(cx);
        let incoming = cache.waiting;
        let fits = incoming <= 1 || incoming <= cache.share(P::entry_percent(cache.settings()));
        if fits && let Some(victim) = policy.evict(&mut cache, incoming) {
            cache.remove(&victim);
            let queue = KeyQueues::queue_of(&victim);
            if let Some(later) = queue.and_then(|it| cache.queues.upcoming(it)) {
                policy.prefetch(cache.cx.fingerprint(later));
            }
            return Some(victim.id);
        }
        self.newest.take().map(|(id, _)| id)
    }
}

impl<P: QueuePolicy> Hooks for Queued<P> {
    fn needs(&self, _: &Costs) -> Needs {
        let bytes_per_key = if P::IS_CHARGED { LINK_BYTES + P::BYTES_PER_KEY } else { 0 };
        Needs {
            inserts: true,
            hits: P::HEARS_HITS,
            removals: true,
            bytes_per_key,
            ..Needs::default()
        }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        let size = cx.size(key);
        self.insert_newest(cx, size);
        // It has the word of another policy if this one has just taken over.
        if key.word != 0 {
            cx.set_word(key.id, 0);
        }
        self.newest = Some((key.id, size));
        let (policy, mut cache) = self.parts(cx);
        policy.miss(&mut cache, key);
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        let mut key = *key;
        if self.newest.is_some() {
            self.insert_newest(cx, 0);
            key = cx.get(key.id).unwrap_or(key);
        }
        let (policy, mut cache) = self.parts(cx);
        policy.hit(&mut cache, &key);
    }

    fn on_remove(&mut self, cx: &mut Context, key: &Candidate) {
        if KeyQueues::queue_of(key).is_some() {
            self.parts(cx).1.remove(key);
        } else {
            self.newest = None;
        }
    }
}
