//! Picks the sample of a scaled run from keys that come whole, as those of traces and dumps do.
//!
//! A few hot keys take much of a trace, so a sample has far more or fewer requests than its share.
//! The difference is made up with hits, since that is what hot keys get (Waldspurger et al.,
//! "Efficient MRC construction with SHARDS", FAST 2015).

use super::{KeyNaming, Setup};
use crate::command::{Command, Framing, Key, Request};
use crate::keyspace::Books;
use crate::measure::Count;

pub(super) struct Sampler {
    scale: u64,
    /// For each group that comes whole, the requests and reads that the sample does not stand for.
    shortfalls: Vec<Option<[i64; 2]>>,
    keyless: u64,
}

impl Sampler {
    /// None if every key that is given belongs to the run.
    pub fn of(setup: &Setup) -> Option<Self> {
        let whole = setup.groups.iter().map(|group| group.naming == KeyNaming::Arbitrary);
        let shortfalls: Vec<_> = whole.map(|whole| whole.then_some([0; 2])).collect();
        (setup.scale > 1 && shortfalls.iter().any(Option::is_some)).then_some(Self {
            scale: setup.scale,
            shortfalls,
            keyless: 0,
        })
    }

    /// Goes by all bits of the hash, so that the sample is spread evenly over buckets and slots.
    #[inline]
    pub fn has(&self, key: Key) -> bool {
        self.shortfalls[usize::from(key.group)].is_none()
            || key.hash.rotate_left(24).wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / self.scale
    }

    /// The requests that the sample serves.
    pub fn pick(&mut self, requests: &[Request]) -> Vec<Request> {
        requests.iter().filter(|request| self.takes(request)).copied().collect()
    }

    #[inline]
    fn takes(&mut self, request: &Request) -> bool {
        let by_hash = self.has(request.key);
        let Some(shortfall) = &mut self.shortfalls[usize::from(request.key.group)] else {
            return true;
        };
        let taken = match request.command {
            Command::Keys | Command::Flush { .. } => true,
            Command::Scan { .. } | Command::RandomKey | Command::Other => {
                self.keyless += 1;
                self.keyless.is_multiple_of(self.scale)
            }
            _ => by_hash,
        };
        let unexplained = if taken { 1 - self.scale as i64 } else { 1 };
        let reads = matches!(
            request.command,
            Command::Get(_) | Command::GetDel | Command::Exists | Command::Inspect
        );
        shortfall[0] += unexplained * i64::from(request.framing != Framing::SameCommand);
        shortfall[1] += unexplained * i64::from(reads);
        taken
    }

    /// Brings the counts of requests and hits into line with all that was offered.
    pub fn make_up(&mut self, books: &mut Books) {
        for (shortfall, group) in self.shortfalls.iter_mut().zip(&mut books.groups) {
            for (owed, count) in shortfall.iter_mut().flatten().zip([Count::Requests, Count::Hits])
            {
                let change = (*owed / self.scale as i64).max(-(group.counts[count] as i64));
                group.counts[count] = group.counts[count].saturating_add_signed(change);
                *owed -= change * self.scale as i64;
            }
        }
    }
}
