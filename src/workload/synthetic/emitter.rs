//! What open-loop streams and jobs have in common.

use super::shared::SharedState;
use crate::command::Request;
use crate::units::Nanos;

/// Something that sends requests at instants of its own.
pub(super) trait Emitter: Send {
    /// When its next command arrives, or [`NEVER`](crate::units::NEVER).
    fn next_at(&self) -> Nanos;

    /// Appends that command, and perhaps more that arrive before `before`. Gives the new `next_at`.
    fn emit(&mut self, before: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) -> Nanos;
}
