//! Which key goes when memory is full. A policy is one file and one entry in [`POLICIES`].
//!
//! No server's policy tests whether a key is stale (past its deadline, but not yet deleted), so live
//! keys are evicted while stale ones stay. Only volatile-ttl tends to pick stale keys.

mod belady;
mod gdsf;
mod noeviction;
mod queued;
mod random;
mod sampled;

use self::queued::{arc, clock, exact_lru, fifo, lirs, s3_fifo, sieve, two_q, w_tinylfu};
use self::sampled::{lfu, lru, ttl};
use crate::command::Request;
use crate::server::{Registered, Releases};
use crate::strategy::KeySet::{AllKeys, Volatile};
use crate::strategy::{Context, Hooks, KeyId, Tracking};

/// An eviction policy. The time that its calls spend counts as eviction CPU time.
///
/// As on a real server, a write is stored first and the next command makes room. A policy that does
/// not admit a new key therefore chooses that key.
pub trait Eviction: Send {
    /// What the policy reads of each key's `lru` field. If nothing, the server keeps its last access.
    fn tracking(&self) -> Option<Tracking> {
        None
    }

    /// Whether it reads [`Context::next_uses`], for which the input is read once more beforehand.
    fn needs_next_uses(&self) -> bool {
        false
    }

    /// The policy itself, if it needs to hear what happens to keys.
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        None
    }

    /// Is shown requests shortly before they are served, so that it can load its own state for them
    /// into the host's cache. That must change no result.
    fn prefetch(&self, _later: &[Request]) {}

    /// The next key to evict, which must still exist. None means that writes are refused.
    fn choose(&mut self, cx: &mut Context) -> Option<KeyId>;
}

/// The policy that knows the future.
pub(crate) const BELADY: &str = "belady";

const WITH_LRM: Releases = Releases::since_redis(8, 6);

/// The values of the `maxmemory-policy` setting.
#[rustfmt::skip]
pub static POLICIES: &[Registered<dyn Eviction>] = &[
    Registered::new("noeviction", "Refuse writes", || Box::new(noeviction::NoEviction)),
    Registered::new("allkeys-lru", "The least recently used of maxmemory-samples keys", || lru::by_use(AllKeys)),
    Registered::new("allkeys-lfu", "The least frequently used of maxmemory-samples keys", || lfu::build(AllKeys)),
    Registered::new("allkeys-random", "Any key", || random::build(AllKeys)),
    Registered::new("allkeys-lrm", "The least recently modified of maxmemory-samples keys", || lru::by_change(AllKeys)).only(WITH_LRM),
    Registered::new("volatile-lru", "As allkeys-lru, among keys with a TTL", || lru::by_use(Volatile)),
    Registered::new("volatile-lfu", "As allkeys-lfu, among keys with a TTL", || lfu::build(Volatile)),
    Registered::new("volatile-random", "Any key with a TTL", || random::build(Volatile)),
    Registered::new("volatile-lrm", "As allkeys-lrm, among keys with a TTL", || lru::by_change(Volatile)).only(WITH_LRM),
    Registered::new("volatile-ttl", "The earliest expire time of maxmemory-samples keys", ttl::build),
    Registered::new("exact-lru", "The least recently used of all keys, at no cost", queued::build::<exact_lru::ExactLru>).simulated(),
    Registered::new("fifo", "The key that was created first", queued::build::<fifo::Fifo>).simulated(),
    Registered::new("clock", "As fifo, but a key with a hit goes to the back of the queue", queued::build::<clock::Clock>).simulated(),
    Registered::new("sieve", "As fifo, but a key with a hit stays where it is", queued::build::<sieve::Sieve>).simulated(),
    Registered::new("s3-fifo", "New keys must earn hits in a small queue to enter the main one", queued::build::<s3_fifo::S3Fifo>).simulated(),
    Registered::new("arc", "Two LRU lists, for keys used once and more often, whose sizes adapt", queued::build::<arc::Arc>).simulated(),
    Registered::new("2q", "A queue for new keys, and an LRU list for those that come back", queued::build::<two_q::TwoQ>).simulated(),
    Registered::new("lirs", "Keeps the keys whose last two uses were closest together", queued::build::<lirs::Lirs>).simulated(),
    Registered::new("w-tinylfu", "Admits a key only if it is used more often than the one it replaces", queued::build::<w_tinylfu::WTinyLfu>).simulated(),
    Registered::new("gdsf", "The key with the fewest uses for its size, with ageing", gdsf::build).simulated(),
    Registered::new(BELADY, "The key that is needed last; it knows the future, so it is a bound", belady::build).simulated(),
];
