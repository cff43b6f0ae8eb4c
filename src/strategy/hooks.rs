//! How a strategy hears of changes to keys.

use super::{Candidate, Context};
use crate::server::Costs;
use crate::units::UnixMillis;

/// Which [`Hooks`] a strategy wants called, and the memory that its state would take on a server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs {
    /// Call [`Hooks::on_insert`].
    pub inserts: bool,
    /// Call [`Hooks::on_hit`].
    pub hits: bool,
    /// Call [`Hooks::on_deadline_change`].
    pub deadline_changes: bool,
    /// Call [`Hooks::on_remove`].
    pub removals: bool,
    /// Added to the memory of every key.
    pub bytes_per_key: u64,
    /// Added to the memory of every key that has a TTL.
    pub bytes_per_deadline: u64,
}

impl Needs {
    /// Those of a strategy that follows every deadline, and keeps this many bytes for each.
    pub(crate) fn of_deadlines(bytes_per_deadline: u64) -> Self {
        Self {
            inserts: true,
            deadline_changes: true,
            removals: true,
            bytes_per_deadline,
            ..Self::default()
        }
    }
}

/// The calls that tell a strategy what happens to keys. The time that they spend counts as that
/// strategy's CPU time, unless it is part of the other strategy's work. A hook that no strategy
/// needs costs nothing.
pub trait Hooks {
    /// Which of the other methods to call. They may not change while the strategy runs.
    fn needs(&self, costs: &Costs) -> Needs;

    /// A key has been added. A strategy that starts on a server with keys gets this call for each
    /// of them, the longest idle first and free of charge.
    fn on_insert(&mut self, _cx: &mut Context, _key: &Candidate) {}

    /// A command has read or written a key that was there.
    fn on_hit(&mut self, _cx: &mut Context, _key: &Candidate) {}

    /// A key has been given a deadline, or has lost one. `old` is what it had.
    fn on_deadline_change(
        &mut self,
        _cx: &mut Context,
        _key: &Candidate,
        _old: Option<UnixMillis>,
    ) {
    }

    /// A key has been removed. A strategy is not told of those that it expires or evicts itself.
    fn on_remove(&mut self, _cx: &mut Context, _key: &Candidate) {}
}
