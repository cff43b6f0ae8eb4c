//! How much of a trace could touch keys but cannot be modelled.

use super::commands::shapes::{Shape, shape_of};
use crate::command::CommandSpec;
use crate::units::Unit;

/// Begins the line of a trace's description that says that its results cannot be relied on.
pub(crate) const INCOMPLETE_REPLAY: &str = "incomplete replay: ";

/// Above this share of the writes or of the bytes, they bear on the results.
const NEGLIGIBLE_SHARE: f64 = 0.001;

/// What the replay makes of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    /// It reads keys, or touches none.
    NoWrite,
    Write,
    /// It can touch a key, but only takes time: a module's command, or one with unreadable arguments.
    Unmodelled,
}

/// Whether a command may read or change a key. A script's own commands follow it in a capture.
pub(super) fn can_touch_keys(words: &[&[u8]]) -> bool {
    let spec = words.first().and_then(|name| CommandSpec::named(name));
    spec.is_none_or(|spec| {
        !matches!(shape_of(spec.name.as_bytes()), Some(Shape::Harmless))
            && spec.key_positions(words).next().is_some()
    })
}

#[derive(Default)]
pub(super) struct UnmodelledShare {
    /// The unmodelled commands count among these, since any of them may write.
    writes: u64,
    bytes: u64,
    unmodelled: u64,
    unmodelled_bytes: u64,
}

impl UnmodelledShare {
    #[inline]
    pub fn count(&mut self, handling: Handling, bytes: u32) {
        self.writes += u64::from(handling != Handling::NoWrite);
        self.bytes += u64::from(bytes);
        if handling == Handling::Unmodelled {
            self.unmodelled += 1;
            self.unmodelled_bytes += u64::from(bytes);
        }
    }

    /// The line on the commands with these `names`.
    pub fn describe(&self, names: &str) -> Option<String> {
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        let (of_writes, of_bytes) =
            (share(self.unmodelled, self.writes), share(self.unmodelled_bytes, self.bytes));
        if of_writes.max(of_bytes) <= NEGLIGIBLE_SHARE {
            return (self.unmodelled > 0)
                .then(|| format!("not modelled, so they only take time: {names}"));
        }
        Some(format!(
            "{INCOMPLETE_REPLAY}{} of the trace's writes and {} of its bytes are commands that are \
             not modelled: {names}",
            Unit::Share.show(of_writes),
            Unit::Share.show(of_bytes),
        ))
    }
}
