//! The counts that a server keeps, in all and for each key group.

use super::Entry;
use super::changes::Cause;
use super::fates::{Fate, Fates};
use crate::command::{GroupId, Key};
use crate::measure::{Count, Counts, Histogram};
use crate::server::Settings;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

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
pub(crate) struct GroupBooks {
    pub counts: Counts,
    pub expiry_lag: Histogram,
    pub idle_at_eviction: Histogram,
    pub first_rejected_write: Option<Nanos>,
}

#[derive(Debug)]
pub(crate) struct Books {
    /// What belongs to no group, such as time.
    pub server: Counts,
    pub groups: Vec<GroupBooks>,
    pub notifications: Option<Vec<Notification>>,
    /// Whether there has been a miss since this was last cleared.
    pub missed_lately: bool,
    fates: Fates,
    audience: Audience,
}

/// Who hears of an expiry or eviction.
#[derive(Debug, Default)]
struct Audience {
    anyone: bool,
    expired_channels: u64,
    evicted_channels: u64,
    aof: bool,
    replicas: bool,
    on_time_ms: u64,
}

impl Books {
    pub(super) fn new(groups: usize, fates: Fates, log_notifications: bool) -> Self {
        Self {
            server: Counts::default(),
            groups: vec![GroupBooks::default(); groups],
            notifications: log_notifications.then(Vec::new),
            missed_lately: false,
            fates,
            audience: Audience::default(),
        }
    }

    pub(super) fn configure(&mut self, settings: &Settings, has_replicas: bool) {
        let [expired_channels, evicted_channels] =
            ['x', 'e'].map(|class| settings.notifications_per_event(class));
        let listeners = expired_channels + evicted_channels > 0 || self.notifications.is_some();
        self.audience = Audience {
            anyone: listeners || settings.appendonly || has_replicas,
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

    /// Counts a read of a key that is not there, or is there but `hidden` because it is stale.
    #[inline(always)]
    pub fn count_miss(&mut self, key: Key, hidden: bool) {
        let cause =
            if hidden { Some((Count::MissesOfExpired, 1)) } else { self.fates.explain_miss(key) };
        let counts = &mut self.groups[usize::from(key.group)].counts;
        counts[Count::Misses] += 1;
        self.missed_lately = true;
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
    pub(super) fn count_removal(
        &mut self,
        entry: &Entry,
        cause: Cause,
        now: UnixMillis,
        idle_seconds: u32,
    ) {
        let (stale, group) = (entry.is_stale(now), &mut self.groups[usize::from(entry.group)]);
        let (count, fate) = match cause {
            Cause::ExpiredActively => (Count::ExpiredActive, Fate::Expired),
            Cause::ExpiredLazily => (Count::ExpiredLazy, Fate::Expired),
            Cause::Evicted if stale => (Count::EvictedStale, Fate::Expired),
            Cause::Evicted => (Count::EvictedLive, Fate::Evicted),
            Cause::Migrated => (Count::Migrated, Fate::Deleted),
            Cause::Deleted if stale => (Count::Deleted, Fate::Expired),
            Cause::Deleted => (Count::Deleted, Fate::Deleted),
        };
        group.counts[count] += 1;
        if cause == Cause::Evicted {
            group.idle_at_eviction.record(idle_seconds.into());
        }
        if cause.is_expiry() {
            let lag = (now - entry.deadline()).max(0) as u64;
            group.expiry_lag.record(lag);
            let on_time = lag <= self.audience.on_time_ms;
            group.counts[if on_time { Count::ExpiredOnTime } else { Count::NotExpiredOnTime }] += 1;
        } else if stale {
            // It leaves without an `expired` event.
            group.counts[Count::NotExpiredOnTime] += 1;
        }
        self.fates.remember(entry.key(), fate);
    }

    /// Counts a key that is still stale at the end of the run, `lag` milliseconds after its deadline.
    pub(super) fn count_stale_at_end(&mut self, group: GroupId, lag: u64) {
        self.groups[usize::from(group)].expiry_lag.record(lag);
        self.add(group, Count::NotExpiredOnTime, (lag > self.audience.on_time_ms).into());
    }

    #[inline]
    pub(super) fn has_audience(&self) -> bool {
        self.audience.anyone
    }

    /// Tells subscribers, the AOF and replicas of an expiry or eviction. Gives the number of
    /// messages published.
    pub(super) fn announce(&mut self, key: Key, event: Notification, unlink: bool) -> u64 {
        let (audience, counts) = (&self.audience, &mut self.groups[usize::from(key.group)].counts);
        let (channels, events) = match event.evicted {
            true => (audience.evicted_channels, Count::EvictedEvents),
            false => (audience.expired_channels, Count::ExpiredEvents),
        };
        counts[events] += u64::from(channels > 0);
        let command =
            if unlink { "*2\r\n$6\r\nUNLINK\r\n$\r\n\r\n" } else { "*2\r\n$3\r\nDEL\r\n$\r\n\r\n" };
        let bytes =
            command.len() as u64 + u64::from(key.size) + u64::from(key.size.max(1).ilog10() + 1);
        counts[Count::AofDeleteBytes] += if audience.aof { bytes } else { 0 };
        counts[Count::ReplicatedDeleteBytes] += if audience.replicas { bytes } else { 0 };
        counts[Count::ReplicatedDeletes] += u64::from(audience.replicas);
        if let Some(log) = &mut self.notifications {
            log.push(event);
        }
        channels
    }
}
