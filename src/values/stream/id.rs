//! The IDs of a stream's entries.

use crate::values::SavedId;

/// How much later than the real server the model may have stamped an entry. A capture shows `*` and
/// not the ID that came of it, and its time is from just after the command.
const STAMP_ERROR_MS: u64 = 10;

/// Milliseconds in the high half, and a sequence number in the low.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamId(pub(super) u128);

impl StreamId {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(u128::MAX);

    pub fn new(ms: u64, sequence: u64) -> Self {
        Self(u128::from(ms) << 64 | u128::from(sequence))
    }

    /// `MS-SEQUENCE`, or `MS` for its first.
    pub fn parse(word: &[u8]) -> Option<Self> {
        let text = str::from_utf8(word).ok()?;
        let (ms, sequence) = text.split_once('-').unwrap_or((text, "0"));
        Some(Self::new(ms.parse().ok()?, sequence.parse().ok()?))
    }

    pub fn ms(self) -> u64 {
        (self.0 >> 64) as u64
    }

    pub fn sequence(self) -> u64 {
        self.0 as u64
    }

    pub fn next(self) -> Option<Self> {
        self.0.checked_add(1).map(Self)
    }

    /// Whether a client that names this ID means `candidate`, the first that there is from it on.
    pub(super) fn means(self, candidate: Self, first_stamped: Self) -> bool {
        candidate == self
            || (candidate >= first_stamped && candidate.ms() - self.ms() <= STAMP_ERROR_MS)
    }
}

impl From<SavedId> for StreamId {
    fn from((ms, sequence): SavedId) -> Self {
        Self::new(ms, sequence)
    }
}
