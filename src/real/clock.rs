//! The host's clocks, read as the time of a run.

use std::time::{Duration, Instant, SystemTime};

use crate::units::{MILLISECOND, Nanos, UnixMillis};

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) fn unix_millis() -> UnixMillis {
    since_1970().as_millis() as UnixMillis
}

/// Time zero on the host.
#[derive(Debug, Clone, Copy)]
pub(super) struct HostClock {
    zero: Instant,
    started: UnixMillis,
    /// How far the servers' wall clock has been moved.
    pub jumped: i64,
}

impl HostClock {
    /// The clock of a run that begins at `zero`, in the near future, and calls that `started`.
    pub fn new(zero: UnixMillis, started: UnixMillis) -> Self {
        let wait = Duration::from_millis(zero.cast_unsigned()).saturating_sub(since_1970());
        Self { zero: Instant::now() + wait, started, jumped: 0 }
    }

    pub fn now(&self) -> Nanos {
        self.zero.elapsed().as_nanos() as Nanos
    }

    /// The servers' wall clock, on the simulation's date.
    pub fn wall(&self) -> UnixMillis {
        self.wall_at(Instant::now())
    }

    pub fn wall_at(&self, instant: Instant) -> UnixMillis {
        let passed = instant.duration_since(self.zero).as_nanos() as Nanos;
        self.started + self.jumped + (passed / MILLISECOND).cast_signed()
    }

    pub fn sleep_until(&self, at: Nanos) {
        std::thread::sleep((self.zero + Duration::from_nanos(at)).duration_since(Instant::now()));
    }
}
