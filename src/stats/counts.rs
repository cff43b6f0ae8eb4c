//! The counts that a server keeps, in all and for each key group.

use super::group_memory::GroupMemory;
use super::miss_causes::{MissCauses, Removal};
use super::{KeyNaming, StaleKeys};
use crate::command::{GroupId, Key, KeyHasher};
use crate::measure::{Count, Counts, Histogram};
use crate::server::Settings;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// Why a key leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RemovalCause {
    ExpiredActively,
    ExpiredLazily,
    Evicted,
    Deleted,
    Migrated,
}

impl RemovalCause {
    #[inline]
    pub fn is_expiry(self) -> bool {
        matches!(self, Self::ExpiredActively | Self::ExpiredLazily)
    }
}

/// An `expired` or `evicted` event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Notification {
    /// When it was published.
    pub at: Nanos,
    /// The key's group.
    pub group: GroupId,
    /// Whether the key was evicted rather than expired.
    pub evicted: bool,
    /// Milliseconds since the key's deadline, if that had passed.
    pub lag_ms: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct GroupStats {
    pub counts: Counts,
    pub expiry_lag: Histogram,
    pub idle_at_eviction: Histogram,
    /// Seconds, filled at the end of the run.
    pub ttl_left: Histogram,
    pub first_rejected_write: Option<Nanos>,
}

#[derive(Debug)]
pub(crate) struct Stats {
    /// What belongs to no group, such as time.
    pub server: Counts,
    pub groups: Vec<GroupStats>,
    pub stale: StaleKeys,
    pub memory: GroupMemory,
    pub notifications: Option<Vec<Notification>>,
    /// Whether there has been a miss since this was last cleared.
    pub has_new_misses: bool,
    miss_causes: MissCauses,
    listeners: Listeners,
}

/// Who hears of an expiry or eviction.
#[derive(Debug, Default)]
struct Listeners {
    anyone: bool,
    expired_channels: u64,
    evicted_channels: u64,
    aof: bool,
    replicas: bool,
    on_time_ms: u64,
}

impl Stats {
    pub fn new(
        namings: &[KeyNaming],
        hasher: KeyHasher,
        now: UnixMillis,
        log_notifications: bool,
    ) -> Self {
        Self {
            server: Counts::default(),
            groups: vec![GroupStats::default(); namings.len()],
            memory: GroupMemory::new(namings.len()),
            stale: StaleKeys::new(namings.len(), now),
            notifications: log_notifications.then(Vec::new),
            has_new_misses: false,
            miss_causes: MissCauses::new(namings, hasher),
            listeners: Listeners::default(),
        }
    }

    pub fn configure(&mut self, settings: &Settings, has_replicas: bool) {
        let [expired_channels, evicted_channels] =
            ['x', 'e'].map(|class| settings.notifications_per_event(class));
        let is_published = expired_channels + evicted_channels > 0 || self.notifications.is_some();
        self.listeners = Listeners {
            anyone: is_published || settings.appendonly || has_replicas,
            expired_channels,
            evicted_channels,
            aof: settings.appendonly,
            replicas: has_replicas,
            on_time_ms: settings.notify_within / MILLISECOND,
        };
    }

    #[inline]
    pub fn count(&mut self, group: GroupId, count: Count) {
        self.add(group, count, 1);
    }

    #[inline]
    pub fn add(&mut self, group: GroupId, count: Count, amount: u64) {
        self.groups[usize::from(group)].counts[count] += amount;
    }

    /// Counts a read of a key that is not there.
    #[inline(always)]
    pub fn count_miss(&mut self, key: Key) {
        self.count_miss_of(key.group, self.miss_causes.explain_miss(key));
    }

    /// Counts a miss, and adds a weight to the count of its cause if that is known.
    #[inline(always)]
    pub fn count_miss_of(&mut self, group: GroupId, cause: Option<(Count, u64)>) {
        let counts = &mut self.groups[usize::from(group)].counts;
        counts[Count::Misses] += 1;
        self.has_new_misses = true;
        if let Some((count, weight)) = cause {
            counts[count] += weight;
        }
    }

    pub fn count_rejection(&mut self, group: GroupId, at: Nanos) {
        self.count(group, Count::RejectedWrites);
        self.groups[usize::from(group)].first_rejected_write.get_or_insert(at);
    }

    /// Counts a key that has left. `idle_seconds` matters only for an eviction.
    #[inline(always)]
    pub fn count_removal(
        &mut self,
        (key, deadline): (Key, UnixMillis),
        cause: RemovalCause,
        now: UnixMillis,
        idle_seconds: u32,
    ) {
        let (stale, group) = (now > deadline, &mut self.groups[usize::from(key.group)]);
        let (count, removal) = match cause {
            RemovalCause::ExpiredActively => (Count::ExpiredActive, Removal::Expired),
            RemovalCause::ExpiredLazily => (Count::ExpiredLazy, Removal::Expired),
            RemovalCause::Evicted if stale => (Count::EvictedStale, Removal::Expired),
            RemovalCause::Evicted => (Count::EvictedLive, Removal::Evicted),
            RemovalCause::Migrated => (Count::Migrated, Removal::Deleted),
            RemovalCause::Deleted if stale => (Count::Deleted, Removal::Expired),
            RemovalCause::Deleted => (Count::Deleted, Removal::Deleted),
        };
        group.counts[count] += 1;
        if cause == RemovalCause::Evicted {
            group.idle_at_eviction.record(idle_seconds.into());
        }
        if cause.is_expiry() {
            let lag = (now - deadline).max(0) as u64;
            group.expiry_lag.record(lag);
            let on_time = lag <= self.listeners.on_time_ms;
            group.counts[if on_time { Count::ExpiredOnTime } else { Count::NotExpiredOnTime }] += 1;
        } else if stale {
            // It leaves without an `expired` event.
            group.counts[Count::NotExpiredOnTime] += 1;
        }
        self.miss_causes.remember(key, removal);
    }

    /// Counts a key that is still stale at the end of the run, `lag` milliseconds after its deadline.
    pub fn count_stale_at_end(&mut self, group: GroupId, lag: u64) {
        self.groups[usize::from(group)].expiry_lag.record(lag);
        self.add(group, Count::NotExpiredOnTime, (lag > self.listeners.on_time_ms).into());
    }

    #[inline]
    pub fn has_listeners(&self) -> bool {
        self.listeners.anyone
    }

    /// Tells subscribers, the AOF and replicas of an expiry or eviction. Gives the number of
    /// messages published.
    pub fn announce(&mut self, key: Key, event: Notification, unlink: bool) -> u64 {
        let (listeners, counts) =
            (&self.listeners, &mut self.groups[usize::from(key.group)].counts);
        let (channels, events) = match event.evicted {
            true => (listeners.evicted_channels, Count::EvictedEvents),
            false => (listeners.expired_channels, Count::ExpiredEvents),
        };
        counts[events] += u64::from(channels > 0);
        let command =
            if unlink { "*2\r\n$6\r\nUNLINK\r\n$\r\n\r\n" } else { "*2\r\n$3\r\nDEL\r\n$\r\n\r\n" };
        let bytes =
            command.len() as u64 + u64::from(key.size) + u64::from(key.size.max(1).ilog10() + 1);
        counts[Count::AofDeleteBytes] += if listeners.aof { bytes } else { 0 };
        counts[Count::ReplicatedDeleteBytes] += if listeners.replicas { bytes } else { 0 };
        counts[Count::ReplicatedDeletes] += u64::from(listeners.replicas);
        if let Some(log) = &mut self.notifications {
            log.push(event);
        }
        channels
    }
}
