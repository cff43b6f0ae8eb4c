//! Commands that name no key (db.c).

use crate::engine::node::Node;
use crate::expiration::StaleAccess;
use crate::keyspace::{Among, Cursor, Stretch};

/// SCAN passes at most this many buckets for each key of its COUNT.
const STEPS_PER_KEY: u64 = 10;

impl Node {
    /// Expires the stale keys that it would have returned, which makes it a cure for cold keys.
    pub(super) fn scan(&mut self, db: u16, count: u32) -> Option<()> {
        let db = usize::from(db);
        if self.scan_cursors.len() <= db {
            self.scan_cursors.resize(db + 1, Cursor::default());
        }
        let mut found = Stretch::new(count.max(1) as usize, u64::from(count) * STEPS_PER_KEY + 1);
        self.keyspace.scan(db, Among::AllKeys, &mut self.scan_cursors[db], &mut found);
        // Each key is looked up once more, for its deadline.
        self.keyspace.spend_on_looking(found.keys.len(), 0);
        for key in &found.keys {
            if let Some(place) = self.keyspace.find_stale(key) {
                self.meet_stale(place);
            }
        }
        Some(())
    }

    /// Hides stale keys, but leaves them.
    pub(super) fn list_keys(&mut self, db: u16) -> Option<()> {
        self.keyspace.work_on_all_keys();
        self.keyspace.spend_on_looking(self.keyspace.len_of(db.into(), Among::AllKeys) as usize, 0);
        Some(())
    }

    /// Draws again for as long as it finds stale keys to expire.
    pub(super) fn random_key(&mut self, db: u16) -> Option<()> {
        loop {
            let key = self.keyspace.draw(db.into(), Among::AllKeys)?;
            match self.keyspace.find_stale(&key) {
                Some(place) if self.stale_access == StaleAccess::Expire => self.meet_stale(place),
                _ => return Some(()),
            };
        }
    }

    pub(super) fn flush(&mut self, db: Option<u16>, lazily: bool) -> Option<()> {
        self.keyspace.work_on_all_keys();
        let before = self.keyspace.used_memory();
        let work = self.keyspace.off_the_clock(|keyspace| {
            keyspace.delete_where(|of, _| db.is_none_or(|db| db == of));
            keyspace.settle_tables(db);
        });
        if lazily {
            self.keyspace
                .free_in_background(before.saturating_sub(self.keyspace.used_memory()), work);
        } else {
            self.keyspace.spend(work);
        }
        Some(())
    }
}
