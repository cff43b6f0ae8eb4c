//! A hierarchical timing wheel with the dimensions of Caffeine's, under the active cycle's budget.
//! No real server has one. See Varghese and Lauck, "Hashed and hierarchical timing wheels" (1987).
//!
//! A key is linked into the finest of five wheels that reaches its deadline. When time enters a
//! bucket of a coarse wheel, its keys move to finer ones; when it leaves a bucket of the finest,
//! they expire. So a key goes up to 1.07 s late, and has been moved at most once for each wheel.

use std::collections::VecDeque;

use super::schedule::{Budget, Cycle, CycleLimits, CycleResult, Scheduled};
use super::{Expiration, StaleAccess, scaled};
use crate::server::{Costs, Settings};
use crate::strategy::{Candidate, Context, ExpiryContext, Hooks, KeyId, KeySet, Needs};
use crate::units::{MILLISECOND, UnixMillis};

/// A bucket of each wheel spans 2 to this power of steps: 1.07 s, 1.14 min, 1.22 h, 1.63 days
/// and 6.5 days. A wheel reaches as far as one bucket of the next.
const SPAN_BITS: [u32; 5] = [0, 6, 12, 17, 19];
const BUCKETS: [u64; 5] = [64, 64, 32, 4, 1];
/// A step is 2 to this power of nanoseconds.
const STEP_BITS: u32 = 30;

pub(super) fn build() -> Box<dyn Expiration> {
    let scaled_variant = |access, scale| scaled::schedule(Wheels::new(), access, scale);
    Box::new(Scheduled::new(Wheels::new(), StaleAccess::Expire).with_scaled_variant(scaled_variant))
}

fn step_of(instant: UnixMillis) -> u64 {
    ((instant as u128 * u128::from(MILLISECOND)) >> STEP_BITS) as u64
}

/// A server unlinks a key that changes or goes, and that is paid for at once. Here its link stays,
/// and is found to be void when it comes up.
type Link = (KeyId, UnixMillis);

fn key_of(cx: &Context, (id, deadline): Link) -> Option<Candidate> {
    cx.get(id).filter(|key| key.deadline() == Some(deadline))
}

/// A key that gets the same deadline twice has two links here.
fn drop_repeats(links: &mut Vec<Link>) {
    let identity = |&(id, deadline): &Link| (id.shard_and_hash(), deadline);
    links.sort_unstable_by_key(identity);
    links.dedup_by_key(|link| identity(link));
}

struct Wheels {
    buckets: [Vec<Vec<Link>>; 5],
    /// The step that the wheels have been turned to, once they are in use.
    step: Option<u64>,
    /// Buckets that time has come to, whose keys have yet to expire or move.
    opened: VecDeque<Vec<Link>>,
    links_since_tidying: u64,
}

impl Wheels {
    fn new() -> Self {
        let buckets = BUCKETS.map(|count| vec![Vec::new(); count as usize]);
        Self { buckets, step: None, opened: VecDeque::new(), links_since_tidying: 0 }
    }

    fn link(&mut self, cx: &Context, link: Link) {
        let now = *self.step.get_or_insert_with(|| step_of(cx.wall_clock()));
        let due = step_of(link.1).max(now);
        let wheel = SPAN_BITS[1..].iter().take_while(|&&bits| due - now >= 1 << bits).count();
        self.buckets[wheel][((due >> SPAN_BITS[wheel]) % BUCKETS[wheel]) as usize].push(link);
    }

    /// Opens the buckets that time has come to. If the clock has gone back, that is all of them.
    fn turn_to(&mut self, now: u64) {
        let Some(before) = self.step.replace(now).filter(|&before| before != now) else { return };
        for (wheel, buckets) in self.buckets.iter_mut().enumerate() {
            let (from, to) = (before >> SPAN_BITS[wheel], now >> SPAN_BITS[wheel]);
            let count = if now < before { BUCKETS[wheel] } else { BUCKETS[wheel].min(to - from) };
            for position in (from + u64::from(wheel > 0)..).take(count as usize) {
                let mut links = std::mem::take(&mut buckets[(position % BUCKETS[wheel]) as usize]);
                drop_repeats(&mut links);
                self.opened.extend(Some(links).filter(|links| !links.is_empty()));
            }
        }
    }

    fn next_opened(&mut self) -> Option<Link> {
        loop {
            match self.opened.front_mut()?.pop() {
                Some(link) => return Some(link),
                None => _ = self.opened.pop_front(),
            }
        }
    }

    /// Keeps the simulator's memory in proportion to the keys.
    fn drop_void_links(&mut self, cx: &Context) {
        for links in self.buckets.iter_mut().flatten().chain(&mut self.opened) {
            links.retain(|&link| key_of(cx, link).is_some());
            drop_repeats(links);
        }
        self.links_since_tidying = 0;
    }
}

impl Cycle for Wheels {
    fn describe(&self, _: &Settings, _: &CycleLimits) -> String {
        "five timing wheels, in steps of 1.07 s".to_owned()
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn run(&mut self, cx: &mut ExpiryContext, _: &CycleLimits, budget: Budget) -> CycleResult {
        self.turn_to(step_of(cx.wall_clock()));
        let mut timed_out = false;
        while !timed_out && let Some(link) = self.next_opened() {
            let Some(key) = key_of(cx, link) else { continue };
            if !cx.expire_if_stale(key.id) {
                self.link(cx, link);
            }
            let cost = cx.settings().costs.wheel_turn_ns;
            cx.spend_on(&key, cost);
            timed_out = budget.is_spent(cx);
        }
        CycleResult { timed_out, stale_share: None }
    }
}

impl Hooks for Wheels {
    fn needs(&self, costs: &Costs) -> Needs {
        Needs::of_deadlines(costs.wheel_bytes)
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        let Some(deadline) = key.deadline() else { return };
        self.link(cx, (key.id, deadline));
        cx.spend_on(key, cx.settings().costs.wheel_link_ns);
        self.links_since_tidying += 1;
        if self.links_since_tidying > 3 * cx.len(KeySet::Volatile) + 4096 {
            self.drop_void_links(cx);
        }
    }

    fn on_deadline_change(&mut self, cx: &mut Context, key: &Candidate, old: Option<UnixMillis>) {
        if old.is_some() {
            cx.spend_on(key, cx.settings().costs.wheel_unlink_ns);
        }
        self.on_insert(cx, key);
    }

    fn on_remove(&mut self, cx: &mut Context, key: &Candidate) {
        if key.deadline().is_some() {
            cx.spend_on(key, cx.settings().costs.wheel_unlink_ns);
        }
    }
}
