//! The future of a run: every use of a key, each linked to that key's next one.

use rustc_hash::FxHashMap;

use super::{Call, Command, Key, Presence, Request, fingerprint};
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
    /// By fingerprint: the position of the first use, and whether that needs the value.
    first: FxHashMap<u64, (u32, bool)>,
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
        self.first.get(&fingerprint).map_or(Self::NONE, |&(position, _)| position)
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
        let (mut uses, mut first) = (self.0, FxHashMap::default());
        for (position, this) in uses.iter_mut().enumerate().rev() {
            let key = fingerprint(this.db, this.hash);
            if let Some(next) = first.insert(key, (position as u32, this.needs_value)) {
                (this.next, this.next_needs_value) = next;
            }
        }
        NextUses { uses, first }
    }
}
