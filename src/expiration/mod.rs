//! What happens to keys that pass their deadline. A strategy is one file and one entry in
//! [`STRATEGIES`].

mod active_cycle;
mod combined;
mod deadline_queue;
mod fields;
mod guided;
mod indexed;
mod lazy;
mod periodic;
mod scaled;
mod schedule;
mod timer;
mod wheel;

use crate::server::{Registered, Settings};
use crate::strategy::{Context, ExpiryContext, Hooks};
use crate::units::{NEVER, Nanos};

/// What a command does with a stale key that it meets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StaleAccess {
    /// Removes it and goes on as if it had been absent.
    Expire,
    /// Takes it for alive.
    Serve,
    /// Leaves it and goes on as if it were absent, as a replica does.
    Hide,
}

/// An expiration strategy. The time that its calls spend counts as expiry CPU time.
pub trait Expiration: Send {
    /// The algorithm, in a phrase.
    fn describe(&self, settings: &Settings) -> String;

    /// What commands do with stale keys.
    fn stale_access(&self) -> StaleAccess {
        StaleAccess::Expire
    }

    /// The strategy itself, if it needs to hear what happens to keys.
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        None
    }

    /// Called on each cron tick.
    fn tick(&mut self, _cx: &mut ExpiryContext) {}

    /// Whether there is work for [`before_sleep`](Self::before_sleep).
    fn is_behind(&self) -> bool {
        false
    }

    /// Called at the end of each pass of the event loop, while the strategy is behind.
    fn before_sleep(&mut self, _cx: &mut ExpiryContext) {}

    /// When [`wake`](Self::wake) is next due.
    fn next_wake(&self, _cx: &Context) -> Nanos {
        NEVER
    }

    /// Called when that time has come, ahead of any command.
    fn wake(&mut self, _cx: &mut ExpiryContext) {}

    /// Called when a replica has taken over, with the keys that it had.
    fn take_over(&mut self) {}

    /// What runs in this strategy's place on one key in `scale`. A strategy needs this only if its
    /// work goes by fixed numbers of keys, and so does not shrink with the keyspace.
    fn for_scaled_run(&self, _scale: u64) -> Option<Box<dyn Expiration>> {
        None
    }

    /// The strategy's own estimate of the stale share of keys with a TTL.
    fn stale_estimate(&self) -> Option<f64> {
        None
    }
}

/// The values of the `expiration` setting.
#[rustfmt::skip]
pub static STRATEGIES: &[Registered<dyn Expiration>] = &[
    Registered::new("timer", "Each by a timer of its own", timer::build).simulated(),
    Registered::new("lazy", "Only when a command meets them", lazy::build).simulated(),
    Registered::new("periodic", "Only by a background sweep", periodic::build).simulated(),
    Registered::new("combined", "Lazy plus periodic, as Redis does", combined::build),
    Registered::new("indexed", "In order, from a sorted index", indexed::build).simulated(),
    Registered::new("wheel", "From a timing wheel, as in Caffeine", wheel::build).simulated(),
    Registered::new("guided", "By a sweep of just the parts that are due", guided::build).simulated(),
];
