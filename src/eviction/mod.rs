//! Which key goes when memory is full. A policy is one file and one entry in [`POLICIES`].
//!
//! No policy tests whether a key is stale (past its deadline, but not yet deleted), so live keys
//! are evicted while stale ones stay. Only volatile-ttl tends to pick stale keys.

mod exact_lru;
mod lfu;
mod lru;
mod noeviction;
mod pool;
mod random;
mod sampled;
mod sieve;
mod ttl;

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

    /// The policy itself, if it needs to hear what happens to keys.
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        None
    }

    /// The next key to evict, which must still exist. None means that writes are refused.
    fn choose(&mut self, cx: &mut Context) -> Option<KeyId>;
}

const WITH_LRM: Releases = Releases::since_redis(8, 6);

/// The values of the `maxmemory-policy` setting.
#[rustfmt::skip]
pub static POLICIES: &[Registered<dyn Eviction>] = &[
    Registered::new("noeviction", "Refuse writes", || Box::new(noeviction::NoEviction)),
    Registered::new("allkeys-lru", "The least recently used of a sample", || lru::by_use(AllKeys)),
    Registered::new("allkeys-lfu", "The least frequently used of a sample", || lfu::build(AllKeys)),
    Registered::new("allkeys-random", "Any key", || random::build(AllKeys)),
    Registered::new("allkeys-lrm", "The least recently modified of a sample", || lru::by_change(AllKeys)).only(WITH_LRM),
    Registered::new("volatile-lru", "As allkeys-lru, among keys with a TTL", || lru::by_use(Volatile)),
    Registered::new("volatile-lfu", "As allkeys-lfu, among keys with a TTL", || lfu::build(Volatile)),
    Registered::new("volatile-random", "Any key with a TTL", || random::build(Volatile)),
    Registered::new("volatile-lrm", "As allkeys-lrm, among keys with a TTL", || lru::by_change(Volatile)).only(WITH_LRM),
    Registered::new("volatile-ttl", "The earliest deadline of a sample", ttl::build),
    Registered::new("exact-lru", "True LRU, as a yardstick; no server has it", exact_lru::build).simulated(),
    Registered::new("sieve", "SIEVE: first in, first out, but keys with a hit stay; no server has it", sieve::build).simulated(),
];
