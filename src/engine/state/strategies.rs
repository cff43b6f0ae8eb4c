//! A node's two strategies, and what they have asked to hear of.

use crate::eviction::Eviction;
use crate::expiration::Expiration;
use crate::memory::StrategyBytes;
use crate::server::Costs;
use crate::store::Store;
use crate::strategy::{ExpiryContext, Hooks, Needs, Owner};

pub const OWNERS: [Owner; 2] = [Owner::Expiration, Owner::Eviction];

/// A node's two strategies.
pub struct NodeStrategies {
    pub expiration: Box<dyn Expiration>,
    pub eviction: Box<dyn Eviction>,
    /// By [`Owner`].
    pub needs: [Needs; 2],
    /// What either of them needs.
    pub any: Needs,
}

impl NodeStrategies {
    pub fn new(expiration: Box<dyn Expiration>, eviction: Box<dyn Eviction>) -> Self {
        Self { expiration, eviction, needs: Default::default(), any: Needs::default() }
    }

    pub fn hooks(&mut self, owner: Owner) -> Option<&mut dyn Hooks> {
        if owner == Owner::Expiration { self.expiration.hooks() } else { self.eviction.hooks() }
    }

    /// Asks both what they need, and gives the memory of that.
    pub fn update_needs(&mut self, costs: &Costs) -> StrategyBytes {
        self.needs =
            OWNERS.map(|owner| self.hooks(owner).map(|it| it.needs(costs)).unwrap_or_default());
        let [one, other] = self.needs;
        self.any = Needs {
            inserts: one.inserts || other.inserts,
            hits: one.hits || other.hits,
            deadline_changes: one.deadline_changes || other.deadline_changes,
            removals: one.removals || other.removals,
            bytes_per_key: one.bytes_per_key + other.bytes_per_key,
            bytes_per_deadline: one.bytes_per_deadline + other.bytes_per_deadline,
        };
        StrategyBytes { per_key: self.any.bytes_per_key, per_deadline: self.any.bytes_per_deadline }
    }

    /// Calls the strategy of expiration with its context.
    #[inline]
    pub fn expire(&mut self, store: &mut Store, call: fn(&mut dyn Expiration, &mut ExpiryContext)) {
        let policy =
            self.eviction.hooks().filter(|_| self.needs[Owner::Eviction as usize].removals);
        call(&mut *self.expiration, &mut ExpiryContext::new(store, policy));
    }
}
