//! The timers of a node's event loop.

use crate::server::Settings;
use crate::units::{MILLISECOND, Nanos};

pub struct EventLoop {
    pub next_tick: Nanos,
    /// When the pass of the loop began, if its end has work to do. A pass serves the requests that
    /// were waiting when it began.
    pub pass: Option<Nanos>,
    /// Whether eviction ran out of time, and goes on a slice at the end of each pass.
    pub evicting: bool,
    /// Requests that arrive before this find the server down.
    pub down_until: Nanos,
}

impl EventLoop {
    pub fn new(settings: &Settings) -> Self {
        Self { next_tick: tick_period(settings), pass: None, evicting: false, down_until: 0 }
    }
}

/// The timer counts whole milliseconds, from the end of the tick before.
pub fn tick_period(settings: &Settings) -> Nanos {
    1000 / settings.effective_hz() * MILLISECOND + settings.costs.tick_delay_ns
}
