//! The server thread's virtual time, on a monotonic and a wall clock.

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
    /// No request may start at or after this before the node has looked at its chores.
    alarm: Nanos,
    /// Above 1 during work on an exact key of a sample, which takes that much less time.
    pub(super) divisor: u64,
    /// When the work that is being done outside the thread began, if any is.
    paused_at: Nanos,
}

impl Clock {
    pub fn new(origin: UnixMillis) -> Self {
        Self { now: 0, idle: 0, origin, wall: origin, alarm: 0, divisor: 1, paused_at: NEVER }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// When the change that is being made takes effect.
    #[inline]
    pub fn instant(&self) -> Nanos {
        self.now.min(self.paused_at)
    }

    /// Makes all further changes take effect now, whatever time is spent on them.
    pub fn pause(&mut self) {
        self.paused_at = self.instant();
    }

    #[inline]
    pub fn spend(&mut self, span: Nanos) {
        self.now += if self.divisor == 1 { span } else { self.divided(span) };
    }

    #[cold]
    fn divided(&self, span: Nanos) -> Nanos {
        span / self.divisor
    }

    /// Makes the work since `began` take `permille` thousandths of the time that it did.
    #[inline]
    pub fn stretch(&mut self, began: Nanos, permille: u64) {
        self.now = began + (self.now - began) * permille / 1000;
    }

    #[inline]
    pub fn wait_until(&mut self, instant: Nanos) {
        self.idle += instant.saturating_sub(self.now);
        self.now = self.now.max(instant);
    }

    pub fn idle(&self) -> Nanos {
        self.idle
    }

    #[inline]
    pub fn wall(&self) -> UnixMillis {
        self.wall
    }

    #[inline]
    pub(super) fn read_wall(&mut self) {
        self.wall = self.origin + (self.now / MILLISECOND) as UnixMillis;
    }

    /// When the wall clock will first be past `deadline`.
    #[inline]
    pub fn when_past(&self, deadline: UnixMillis) -> Nanos {
        ((deadline + 1 - self.origin).max(0) as Nanos).saturating_mul(MILLISECOND)
    }

    pub(super) fn jump(&mut self, millis: i64) {
        self.origin = (self.origin + millis).max(0);
        self.read_wall();
    }

    #[inline]
    pub fn alarm(&self) -> Nanos {
        self.alarm
    }

    pub fn set_alarm(&mut self, instant: Nanos) {
        self.alarm = instant;
    }

    #[inline]
    pub fn wake_by(&mut self, instant: Nanos) {
        self.alarm = self.alarm.min(instant);
    }
}
