//! The virtual time of a server's thread, on a monotonic and a wall clock.

use crate::units::{MILLISECOND, NEVER, Nanos, UnixMillis};

#[derive(Debug, Clone)]
pub(crate) struct Clock {
    /// The thread's next free moment.
    now: Nanos,
    /// The time spent waiting so far.
    idle: Nanos,
    /// The wall clock at time zero, after any jumps.
    origin: UnixMillis,
    /// The wall clock when it was last read. A command or a round sees one time throughout.
    wall: UnixMillis,
    /// The event loop has no task before this, so an earlier request need not ask it.
    alarm: Nanos,
    /// When the work that is being done outside the thread began, if any is.
    paused_at: Nanos,
}

impl Clock {
    pub fn new(origin: UnixMillis) -> Self {
        Self { now: 0, idle: 0, origin, wall: origin, alarm: 0, paused_at: NEVER }
    }

    #[inline(always)]
    pub fn now(&self) -> Nanos {
        self.now
    }

    #[inline(always)]
    pub fn spend(&mut self, span: Nanos) {
        self.now += span;
    }

    /// Makes the work since `began` take this fraction of the time that it did.
    #[inline]
    pub fn scale_since(&mut self, began: Nanos, numerator: u64, denominator: u64) {
        self.now = began + (self.now - began) * numerator / denominator;
    }

    #[inline(always)]
    pub fn wait_until(&mut self, instant: Nanos) {
        let now = self.now.max(instant);
        self.idle += now - self.now;
        self.now = now;
    }

    pub fn idle(&self) -> Nanos {
        self.idle
    }

    /// Begins work that is not the thread's. Gives the clock to [`resume`](Self::resume) with.
    pub fn pause(&mut self) -> Self {
        let before = self.clone();
        self.paused_at = self.instant();
        before
    }

    /// Gives the time that was spent meanwhile, and takes it back.
    pub fn resume(&mut self, before: Self) -> Nanos {
        let spent = self.now - before.now;
        *self = Self { alarm: 0, ..before };
        spent
    }

    /// When the change that is being made takes effect: now, or when the clock was paused.
    #[inline(always)]
    pub fn instant(&self) -> Nanos {
        self.now.min(self.paused_at)
    }

    #[inline(always)]
    pub fn wall(&self) -> UnixMillis {
        self.wall
    }

    #[inline(always)]
    pub fn read_wall(&mut self) {
        self.wall = self.origin + (self.now / MILLISECOND) as UnixMillis;
    }

    /// When the wall clock will first be past `deadline`.
    #[inline]
    pub fn when_past(&self, deadline: UnixMillis) -> Nanos {
        ((deadline + 1 - self.origin).max(0) as Nanos).saturating_mul(MILLISECOND)
    }

    pub fn jump(&mut self, millis: i64) {
        self.origin = (self.origin + millis).max(0);
        self.read_wall();
    }

    #[inline(always)]
    pub fn alarm(&self) -> Nanos {
        self.alarm
    }

    pub fn set_alarm(&mut self, instant: Nanos) {
        self.alarm = instant;
    }

    /// Brings the alarm forward to `instant`.
    #[inline]
    pub fn wake_by(&mut self, instant: Nanos) {
        self.alarm = self.alarm.min(instant);
    }
}
