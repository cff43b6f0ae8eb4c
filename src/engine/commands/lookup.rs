//! The look-ups that commands start with (`lookupKey` in db.c), and lazy expiry.

use crate::command::{Key, Ttl};
use crate::engine::node::Node;
use crate::expiration::StaleAccess;
use crate::keyspace::{NO_DEADLINE, Place, deadline_at};
use crate::measure::Count;
use crate::stats::RemovalCause;
use crate::units::UnixMillis;

impl Node {
    /// The key, unless it is absent or is found to have expired.
    #[inline(always)]
    pub(in crate::engine) fn find_live(&mut self, db: u16, key: Key) -> Option<Place> {
        let place = self.store.look_up(db, key)?;
        if self.store.is_stale(place) { self.expire_if_needed(place) } else { Some(place) }
    }

    /// What a command makes of a stale key (`expireIfNeeded`): the key, if it is served all the same.
    #[inline(never)]
    pub(in crate::engine) fn expire_if_needed(&mut self, place: Place) -> Option<Place> {
        if self.stale_access == StaleAccess::Expire {
            let lazily = self.store.settings.lazyfree_expire;
            self.count_as_expiry(|node| node.remove(place, RemovalCause::ExpiredLazily, lazily));
        }
        (self.stale_access == StaleAccess::Serve).then_some(place)
    }

    /// A look-up that counts as a hit or a miss.
    #[inline(always)]
    pub(in crate::engine) fn read_no_touch(&mut self, db: u16, key: Key) -> Option<Place> {
        let Some(place) = self.store.look_up(db, key) else {
            self.store.stats.count_miss(key);
            return None;
        };
        if self.store.is_stale(place) {
            return self.read_stale(place, key);
        }
        self.store.stats.count(key.group, Count::Hits);
        Some(place)
    }

    #[inline(never)]
    fn read_stale(&mut self, place: Place, key: Key) -> Option<Place> {
        let served = self.expire_if_needed(place);
        let stats = &mut self.store.stats;
        match self.stale_access {
            StaleAccess::Expire => stats.count_miss(key),
            StaleAccess::Hide => stats.count_miss_of(key.group, Some((Count::MissesOfExpired, 1))),
            StaleAccess::Serve => {
                stats.count(key.group, Count::Hits);
                stats.count(key.group, Count::StaleReads);
            }
        }
        served
    }

    /// `lookupKeyRead`: counts a hit or a miss, and updates the LRU or LFU state.
    pub(in crate::engine) fn read(&mut self, db: u16, key: Key) -> Option<Place> {
        self.read_no_touch(db, key).inspect(|&place| self.touch(place))
    }

    /// A write's look-up: an access, but neither a hit nor a miss.
    #[inline(always)]
    pub(in crate::engine) fn find_for_write(&mut self, db: u16, key: Key) -> Option<Place> {
        let place = self.find_live(db, key)?;
        self.touch(place);
        Some(place)
    }

    /// The deadline that `ttl` gives a key whose own is `current`.
    #[inline(always)]
    pub(in crate::engine) fn deadline_from(&self, ttl: Ttl, current: UnixMillis) -> UnixMillis {
        match ttl {
            Ttl::Keep => current,
            Ttl::Clear => NO_DEADLINE,
            Ttl::In(span) => deadline_at(self.store.clock.wall().saturating_add(span)),
            Ttl::At(instant) => deadline_at(instant),
        }
    }

    /// Unlike the test for a stale key, this includes the present millisecond.
    #[inline(always)]
    pub(in crate::engine) fn has_passed(&self, deadline: UnixMillis) -> bool {
        deadline <= self.store.clock.wall()
    }
}
