//! The future of a run: every use of a key, each linked to that key's next one.

use super::{Call, Command, Key, Presence, Request, fingerprint};
use crate::host_memory::{HashTable, on_huge_pages};
use crate::units::Nanos;
use crate::{Error, Result};

const BLOCK: usize = 1 << 20;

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
    /// All but the last have [`BLOCK`] uses, so that none is copied as more are added.
    blocks: Vec<Vec<Use>>,
    /// By fingerprint: twice the position of the first use, plus 1 if that needs the value.
    first: HashTable,
}

impl NextUses {
    /// The position of a use that never comes. It is after all others.
    pub const NONE: u32 = u32::MAX;
    /// The most uses that are kept. They take 12 GB.
    pub const MOST: usize = 500_000_000;

    /// The use at a position, unless that is past the last.
    #[inline(always)]
    pub fn get(&self, position: u32) -> Option<&Use> {
        self.blocks.get(position as usize / BLOCK)?.get(position as usize % BLOCK)
    }

    fn len(&self) -> usize {
        self.blocks.iter().map(Vec::len).sum()
    }

    #[inline(always)]
    fn push(&mut self, new: Use) {
        if self.blocks.last().is_none_or(|block| block.len() == BLOCK) {
            self.blocks.push(on_huge_pages(BLOCK));
        }
        let last = self.blocks.len() - 1;
        self.blocks[last].push(new);
    }

    /// The position of the first use of the key with this fingerprint.
    pub fn first(&self, fingerprint: u64) -> u32 {
        self.first.get(fingerprint).map_or(Self::NONE, |first| (first / 2) as u32)
    }
}

impl std::fmt::Debug for NextUses {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "NextUses({} uses)", self.len())
    }
}

/// Collects a run's requests into [`NextUses`].
#[derive(Default)]
pub struct NextUsesBuilder(NextUses);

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
        const PREFETCH_AHEAD: usize = 16;
        let NextUses { mut blocks, mut first } = self.0;
        for (number, block) in blocks.iter_mut().enumerate().rev() {
            for index in (0..block.len()).rev() {
                let earlier = &block[index.saturating_sub(PREFETCH_AHEAD)];
                first.prefetch(fingerprint(earlier.db, earlier.hash));
                let this = &mut block[index];
                let own = 2 * (number * BLOCK + index) as u64 + u64::from(this.needs_value);
                if let Some(next) = first.insert(fingerprint(this.db, this.hash), own) {
                    (this.next, this.next_needs_value) = ((next / 2) as u32, next % 2 == 1);
                }
            }
        }
        NextUses { blocks, first }
    }
}
