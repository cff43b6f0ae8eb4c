//! Commands that name no key (db.c).

use crate::engine::node::Node;
use crate::expiration::StaleAccess;
use crate::keyspace::{KeyId, KeySet, ScanBatch};

/// SCAN passes at most this many buckets for each key of its COUNT.
const STEPS_PER_KEY: u64 = 10;

impl Node {
    /// The next keys of an iteration, which is known by its database and a hash of its filters.
    pub(in crate::engine) fn scan_on(&mut self, iteration: (u16, u64), count: u32) -> Vec<KeyId> {
        let mut found = ScanBatch::new(count.max(1) as usize, u64::from(count) * STEPS_PER_KEY + 1);
        let cursor = self.scan_cursors.entry(iteration).or_default();
        self.store.scan(iteration.0.into(), KeySet::AllKeys, cursor, &mut found);
        // Each key is looked up once more, for its deadline.
        self.store.spend_on_checks(found.keys.len(), 0);
        found.keys
    }

    /// SCAN without filters. It expires the stale keys that it meets.
    pub(in crate::engine) fn scan(&mut self, db: u16, count: u32) -> Option<()> {
        for id in self.scan_on((db, 0), count) {
            if let Some(place) = self.store.keyspace.find_id(id)
                && self.store.is_stale(place)
            {
                self.expire_if_needed(place);
            }
        }
        Some(())
    }

    /// KEYS. Only its time is modelled: it expires nothing.
    pub(in crate::engine) fn list_keys(&mut self, db: u16) -> Option<()> {
        self.store
            .spend_on_checks(self.store.keyspace.len_of(db.into(), KeySet::AllKeys) as usize, 0);
        Some(())
    }

    /// Draws again for as long as it finds stale keys to expire.
    pub(in crate::engine) fn random_key(&mut self, db: u16) -> Option<()> {
        loop {
            let place = self.store.draw(db.into(), KeySet::AllKeys)?;
            if !self.store.is_stale(place) || self.stale_access != StaleAccess::Expire {
                return Some(());
            }
            self.expire_if_needed(place);
        }
    }

    pub(in crate::engine) fn flush(&mut self, db: Option<u16>, lazily: bool) -> Option<()> {
        let before = self.store.memory.used();
        let work = self.off_the_clock(|node| {
            node.delete_where(|of, _| db.is_none_or(|db| db == of));
            node.store.settle_dicts(db);
        });
        self.store.heap.flush_caches();
        self.store.purge();
        if lazily {
            let bytes = before.saturating_sub(self.store.memory.used());
            self.store.memory.free_in_background(self.store.clock.now(), bytes, work);
        } else {
            self.store.clock.spend(work);
        }
        Some(())
    }
}
