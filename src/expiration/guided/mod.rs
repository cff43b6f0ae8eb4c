//! A search for stale keys that is told where to look, for at most a byte a key. No real server has
//! it; docs/guided.md describes it.
//!
//! Each table of deadlines is divided into short runs of buckets, and a tree keeps the earliest
//! deadline of each. Cron visits only the runs that are due, in slices that give way to clients.

mod guide;
mod min_tree;
mod pace;
mod runs;

use self::guide::Guide;
use self::pace::{Pause, SLICE};
use super::schedule::{Budget, Cycle, CycleLimits, CycleResult, Scheduled};
use super::{Expiration, StaleAccess, scaled};
use crate::measure::Count;
use crate::server::Settings;
use crate::strategy::{Context, ExpiryContext, Hooks};
use crate::units::{NEVER, Nanos, Unit};

pub(super) fn build() -> Box<dyn Expiration> {
    Guided::beside(Box::new(Scheduled::new(FieldsOnly, StaleAccess::Expire)))
}

struct Guided {
    guide: Guide,
    /// None while nothing is known to be due.
    pause: Option<Pause>,
    /// Hash fields have an index of their own, and expire as on the real server.
    fields: Box<dyn Expiration>,
}

impl Guided {
    fn beside(fields: Box<dyn Expiration>) -> Box<dyn Expiration> {
        Box::new(Self { guide: Guide::new(), pause: None, fields })
    }

    fn run_slice(&mut self, cx: &mut ExpiryContext) {
        let began = cx.now();
        self.guide.work(cx, began + SLICE);
        let length = cx.now() - began;
        cx.store.stats.server[Count::CycleNanos] += length;
        let pause = || Pause::after(length, cx.now(), cx.store.clock.idle());
        self.pause = self.guide.has_work(cx.wall_clock()).then(pause);
    }

    fn resume_if(&mut self, cx: &mut ExpiryContext, ends: fn(&mut Pause, Nanos, Nanos) -> bool) {
        if self.pause.as_mut().is_some_and(|pause| ends(pause, cx.now(), cx.store.clock.idle())) {
            self.run_slice(cx);
        }
    }
}

impl Expiration for Guided {
    fn describe(&self, _: &Settings) -> String {
        let slice = Unit::Millis.show(SLICE as f64 / 1e6);
        format!("visits to the runs of buckets that are due, in slices of {slice}")
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(&mut self.guide)
    }

    fn tick(&mut self, cx: &mut ExpiryContext) {
        self.fields.tick(cx);
        self.guide.review_detail(cx);
        if self.pause.is_none() && self.guide.has_work(cx.wall_clock()) {
            self.run_slice(cx);
        }
        if let Some(pause) = &mut self.pause {
            pause.note_cron();
        }
    }

    fn is_behind(&self) -> bool {
        self.pause.is_some() || self.fields.is_behind()
    }

    fn before_sleep(&mut self, cx: &mut ExpiryContext) {
        if self.fields.is_behind() {
            self.fields.before_sleep(cx);
        }
        self.resume_if(cx, Pause::ends_with_pass);
    }

    fn next_wake(&self, _: &Context) -> Nanos {
        self.pause.as_ref().map_or(NEVER, |pause| pause.wake)
    }

    fn wake(&mut self, cx: &mut ExpiryContext) {
        self.resume_if(cx, Pause::ends_on_wake);
    }

    /// A replica visits no runs, so its times have only ever gone down.
    fn take_over(&mut self) {
        self.guide.forget_times();
    }

    fn for_scaled_run(&self, scale: u64) -> Option<Box<dyn Expiration>> {
        Some(Self::beside(scaled::schedule(FieldsOnly, StaleAccess::Expire, scale)))
    }
}

/// The server's cycle without its search for keys.
struct FieldsOnly;

impl Cycle for FieldsOnly {
    fn describe(&self, _: &Settings, _: &CycleLimits) -> String {
        "hash fields only".to_owned()
    }

    fn run(&mut self, _: &mut ExpiryContext, _: &CycleLimits, _: Budget) -> CycleResult {
        CycleResult { timed_out: false, stale_share: None }
    }
}
