//! The future of a run: every use of a key, each linked to that key's next one.

use super::{Call, Command, Key, Presence, Request, fingerprint};
use crate::host_memory::{HashTable, on_huge_pages};
use crate::units::Nanos;
use crate::{Error, Result};

/// One request's use of one key.
#[derive(Debug, Clone, Copy)]
pub struct Use {
    /// When the request reaches the server.
    pub at: Nanos,
    /// The key's hash.
    pub hash: u64,
    /// The key's database.
    pub db: u16,
    /// The position of the key's next use, or [`NextUses::NONE`].
    pub next: u32,
    /// Whether this use gains from the key being there. A plain SET or a DEL does not.
    pub needs_value: bool,
    /// The same for the next use; false if there is none.
    pub next_needs_value: bool,
}

/// All uses of keys in a run, in order of arrival.
#[derive(Default)]
pub struct NextUses {
    uses: Vec<Use>,
    /// By fingerprint: twice the position of the first use, plus 1 if that needs the value.
    first: HashTable,
}

impl NextUses {
    /// The position of a use that never comes. It is after all others.
    pub const NONE: u32 = u32::MAX;
    /// The most uses that are kept. They take 12 GB.
    pub const MOST: usize = 500_000_000;

    /// The uses.
    #[inline]
    pub fn uses(&self) -> &[Use] {
        &self.uses
    }

    /// The position of the first use of the key with this fingerprint.
    pub fn first(&self, fingerprint: u64) -> u32 {
        self.first.get(fingerprint).map_or(Self::NONE, |first| (first / 2) as u32)
    }
}

impl std::fmt::Debug for NextUses {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "NextUses({} uses)", self.uses.len())
    }
}

/// Collects a run's requests into [`NextUses`].
#[derive(Default)]
pub struct NextUsesBuilder(Vec<Use>);

impl NextUsesBuilder {
    /// Takes the next requests, and the calls that they refer to.
    pub fn add(&mut self, requests: &[Request], calls: &[Call]) -> Result<()> {
        if self.0.capacity() < self.0.len() + requests.len() {
            let earlier = std::mem::take(&mut self.0);
            self.0 = on_huge_pages((4 * earlier.len()).min(NextUses::MOST) + requests.len());
            self.0.extend(earlier);
        }
        for &Request { at, key, db, framing, ref command, .. } in requests {
            let mut add = |Key { hash, .. }, needs_value| {
                let next = NextUses::NONE;
                self.0.push(Use { at, hash, db, next, needs_value, next_needs_value: false });
            };
            match *command {
                // It may not be sent, and the read that decides that is a use already.
                _ if framing.is_guarded() => {}
                Command::Set { only_if: Presence::Any, get: false, .. }
                | Command::Del
                | Command::Unlink => add(key, false),
                Command::Call(index) => {
                    calls[index as usize].keys.iter().for_each(|&key| add(key, true))
                }
                Command::Scan { .. }
                | Command::Keys
                | Command::RandomKey
                | Command::Flush { .. }
                | Command::Purge
                | Command::Other => {}
                _ => add(key, true),
            }
        }
        if self.0.len() > NextUses::MOST {
            return Err(Error::input(format!(
                "`belady` holds every request of the run in memory, and takes at most {}M; \
                 shorten `duration`",
                NextUses::MOST / 1_000_000
            )));
        }
        Ok(())
    }

    /// Links the uses.
    pub fn finish(self) -> NextUses {
        const PREFETCH_AHEAD: usize = 16;
        let (mut uses, mut first) = (self.0, HashTable::default());
        for position in (0..uses.len()).rev() {
            let earlier = &uses[position.saturating_sub(PREFETCH_AHEAD)];
            first.prefetch(fingerprint(earlier.db, earlier.hash));
            let this = &mut uses[position];
            let own = 2 * position as u64 + u64::from(this.needs_value);
            if let Some(next) = first.insert(fingerprint(this.db, this.hash), own) {
                (this.next, this.next_needs_value) = ((next / 2) as u32, next % 2 == 1);
            }
        }
        NextUses { uses, first }
    }
}
