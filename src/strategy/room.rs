//! What an eviction policy can know of the limit that it works under, and of keys that have gone.

use super::{Candidate, Context, KeyId, KeySet};

impl Context<'_> {
    /// What a key takes of the limit: 1 where `maxkeys` is the only one, and otherwise its bytes.
    #[inline(always)]
    pub fn size(&self, key: &Candidate) -> u64 {
        if self.settings().limits_keys_only() { 1 } else { self.bytes(key).max(1) }
    }

    /// The total [`size`](Self::size) that would fit, given that of the keys that are there. It
    /// moves a little as the server's tables and buffers do.
    #[inline(always)]
    pub fn capacity(&self, held: u64) -> u64 {
        const UNLIMITED: u64 = 1 << 54;
        let (memory, keys_left) = (&self.store.memory, self.store.keys_left());
        let left = match keys_left {
            Some(keys) if self.settings().limits_keys_only() => keys,
            _ => {
                let mean = || (held / self.len(KeySet::AllKeys).max(1)) as i64;
                let by_keys = keys_left.map_or(i64::MAX, |keys| keys.saturating_mul(mean()));
                by_keys.min(memory.limit.min(UNLIMITED) as i64 - memory.used() as i64)
            }
        };
        held.saturating_add_signed(left)
    }

    /// A hash of the key's name and database, by which it can be known when it comes back.
    #[inline(always)]
    pub fn fingerprint(&self, id: KeyId) -> u64 {
        self.store.keyspace.fingerprint(id)
    }
}
