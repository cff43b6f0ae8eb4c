//! Where active defragmentation has got to.

use crate::memory::KeyAddress;
use crate::units::Nanos;

#[derive(Default)]
pub struct Defrag {
    /// The keys that the pass has yet to visit, if one is under way.
    pub left: std::vec::IntoIter<KeyAddress>,
    /// The percentage of the thread's time that the pass takes.
    pub effort: u64,
    /// The work that is done but not paid for, as one followed key stands for many.
    pub owed: Nanos,
    pub next_check: Nanos,
    /// When the next slice is due, in the versions that have a timer for it.
    pub next_slice: Option<Nanos>,
}
