//! What the commands on one consumer group do.

use super::StreamId;
use super::entries::Entries;
use super::group::{ConsumerId, Delivery, Group, References};
use crate::memory::Sizer;
use crate::server::Releases;
use crate::units::UnixMillis;

/// Who takes pending entries over, and which.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub consumer: &'a [u8],
    /// Entries that were delivered after this stay with their owners.
    pub delivered_by: UnixMillis,
    /// The time of delivery that the others get.
    pub at: UnixMillis,
}

/// A group that is being changed, with the parts of its stream that it needs.
pub(crate) struct GroupEditor<'a> {
    pub(super) group: &'a mut Group,
    pub(super) entries: &'a Entries,
    pub(super) references: &'a mut References,
    pub(super) first_stamped: StreamId,
    pub(super) sizer: &'a Sizer,
}

impl GroupEditor<'_> {
    pub fn last_id(&mut self) -> &mut StreamId {
        &mut self.group.last_id
    }

    pub fn add_consumer(&mut self, name: &[u8]) -> ConsumerId {
        self.group.add_consumer(name, self.sizer)
    }

    pub fn remove_consumer(&mut self, name: &[u8]) {
        self.group.remove_consumer(name, self.references, self.sizer);
    }

    fn deliver(&mut self, id: StreamId, owner: Option<ConsumerId>, at: UnixMillis) {
        self.group.deliver(id, Delivery { owner, at }, self.references, self.sizer);
    }

    /// Reads up to `count` entries that the group has not had. They are pending if they have an `owner`.
    pub fn read_new(&mut self, owner: Option<ConsumerId>, count: usize, now: UnixMillis) {
        for _ in 0..count {
            let next = self.group.last_id.next().and_then(|id| self.entries.first_from(id));
            let Some(id) = next else { return };
            self.group.last_id = id;
            if owner.is_some() {
                self.deliver(id, owner, now);
            }
        }
    }

    /// Delivers a consumer's pending entries after `id` again.
    pub fn read_history(&mut self, owner: ConsumerId, id: StreamId, count: usize, now: UnixMillis) {
        let Some((owned, from)) = self.group.pending_of(owner).zip(id.next()) else { return };
        let ids = owned.iter_from(from).take(count).map(|(id, ())| id);
        for id in ids.filter(|&id| self.entries.contains(id)).collect::<Vec<_>>() {
            self.deliver(id, Some(owner), now);
        }
    }

    /// The pending entry that a client means by `id`.
    fn pending(&self, id: StreamId) -> Option<(StreamId, Delivery)> {
        let (found, delivery) = self.group.pending().first_from(id)?;
        id.means(found, self.first_stamped).then_some((found, *delivery))
    }

    /// Gives the entry that was pending.
    pub fn acknowledge(&mut self, id: StreamId) -> Option<StreamId> {
        let (id, _) = self.pending(id)?;
        self.group.acknowledge(id, self.references, self.sizer);
        Some(id)
    }

    /// XNACK: leaves an entry pending without an owner, for anyone to claim at once.
    pub fn release(&mut self, id: StreamId, force: bool) {
        let forced = || Some(id).filter(|&id| force && self.entries.contains(id));
        if let Some(id) = self.pending(id).map(|(id, _)| id).or_else(forced) {
            self.deliver(id, None, 0);
        }
    }

    /// XCLAIM. With `force`, the entry need not be pending.
    pub fn claim(&mut self, id: StreamId, claim: Claim, force: bool) {
        match self.pending(id) {
            Some((id, delivery)) => _ = self.take_over(id, delivery, claim),
            None if force && self.entries.contains(id) => {
                let owner = self.add_consumer(claim.consumer);
                self.deliver(id, Some(owner), claim.at);
            }
            None => {}
        }
    }

    /// XAUTOCLAIM.
    pub fn claim_from(&mut self, mut from: StreamId, claim: Claim, mut count: usize) {
        const ATTEMPTS_PER_ENTRY: usize = 10;
        for _ in 0..count.saturating_mul(ATTEMPTS_PER_ENTRY) {
            let next = self.group.pending().first_from(from).filter(|_| count > 0);
            let Some((id, &delivery)) = next else { return };
            count -= usize::from(self.take_over(id, delivery, claim));
            let Some(after) = id.next() else { return };
            from = after;
        }
    }

    /// XREADGROUP's CLAIM, which takes the longest idle first. Gives their number.
    pub fn claim_idle(&mut self, claim: Claim, count: usize) -> usize {
        let idle = self.group.delivered_by(claim.delivered_by);
        let idle: Vec<_> = idle.filter(|&id| self.entries.contains(id)).take(count).collect();
        let owner = self.add_consumer(claim.consumer);
        idle.iter().for_each(|&id| self.deliver(id, Some(owner), claim.at));
        idle.len()
    }

    /// Whether the entry was claimed, or from 7.0 dropped because it has been deleted.
    fn take_over(&mut self, id: StreamId, delivery: Delivery, claim: Claim) -> bool {
        let drops_deleted = Releases::since_redis(7, 0).contains(self.sizer.settings.version);
        if drops_deleted && !self.entries.contains(id) {
            self.group.acknowledge(id, self.references, self.sizer);
        } else if delivery.at <= claim.delivered_by {
            let owner = self.add_consumer(claim.consumer);
            self.deliver(id, Some(owner), claim.at);
        } else {
            return false;
        }
        true
    }
}
