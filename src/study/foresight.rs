//! Reads a run's requests beforehand, for a policy that needs the future.

use std::sync::Arc;

use super::feed::{Batch, Feed};
use crate::command::{NextUses, NextUsesBuilder};
use crate::engine::Strategies;
use crate::scenario::Point;
use crate::units::{NEVER, Nanos};
use crate::workload::{Consumer, broadcast};
use crate::{Error, Result};

/// Whether the point starts with such a policy, or changes to one.
pub(super) fn is_needed(point: &Point, strategies: &Strategies) -> bool {
    point.all_settings().any(|settings| strategies.needs_next_uses(settings))
}

/// Refuses a point whose requests are not known beforehand.
pub(super) fn check_is_known(point: &Point) -> Result<()> {
    if point.workload.closed_loop(&point.setup).next_at() != NEVER {
        return Err(Error::input(
            "`belady` must know the requests beforehand, but those of `clients` depend on the \
             server's replies; give that traffic a `rate` instead",
        ));
    }
    Ok(())
}

pub(super) fn read(point: &Point, seed: u64, threads: usize) -> Result<Arc<NextUses>> {
    check_is_known(point)?;
    let mut feed = Feed::open(point, seed)?;
    let start = |_| Ok(Reader { uses: NextUsesBuilder::default(), end: point.workload.end });
    let mut read = broadcast(threads, |send| feed.send_all(send), 1, start)?;
    Ok(Arc::new(read.remove(0)))
}

struct Reader {
    uses: NextUsesBuilder,
    end: Nanos,
}

impl Consumer<Batch> for Reader {
    type Output = NextUses;

    fn consume(&mut self, batch: &Batch) -> Result<bool> {
        let in_time = batch.requests.partition_point(|request| request.at < self.end);
        self.uses.add(&batch.requests[..in_time], &batch.calls)?;
        Ok(in_time == batch.requests.len())
    }

    fn finish(self) -> Result<NextUses> {
        Ok(self.uses.finish())
    }
}
