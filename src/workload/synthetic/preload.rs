//! The keys that exist at time zero.

use std::ops::RangeInclusive;

use super::keys::{KeyGenerator, millis};
use crate::command::Ttl;
use crate::engine::{Setup, StoredKey};
use crate::random::{Purpose, Random, Weighted};
use crate::units::{Nanos, SECOND};
use crate::workload::spec::{KeyGroup, Lifetime, Preload};

pub(super) fn stored_keys<'a>(
    keys: KeyGenerator<'a>,
    name: &str,
    setup: &Setup,
) -> impl Iterator<Item = StoredKey> + use<'a> {
    let mut random = Random::named(setup.seed, Purpose::Preload, name, 0);
    let (group, started) = (keys.group, setup.started);
    let steady_state = SteadyState::of(group);
    (0..group.preloaded()).map(move |index| {
        let (ttl, age) = match &steady_state {
            Some(steady_state) => steady_state.draw(&keys, index, &mut random),
            None => (keys.ttl(None, index, 0, &mut random), 0),
        };
        StoredKey {
            key: keys.key(index),
            db: group.db.0 as u16,
            value: keys.value(index, &mut random),
            deadline: match ttl {
                Ttl::In(span) => Some(started + span),
                Ttl::At(deadline) => Some(deadline),
                Ttl::Keep | Ttl::Clear => None,
            },
            idle_seconds: (age / SECOND) as u32,
            frequency: None,
        }
    })
}

/// The TTLs of the keys on a server in its steady state. A TTL is present in proportion to its
/// length, and a key's age is uniform over its life.
struct SteadyState {
    lifetimes: Weighted<RangeInclusive<Nanos>>,
}

impl SteadyState {
    /// None unless the group is steady. With `expire_at`, keys share deadlines whatever their age.
    fn of(group: &KeyGroup) -> Option<Self> {
        let steady = group.preload == Preload::Steady && group.expire_at.is_none();
        let ranges = group.ttl.as_ref().filter(|_| steady)?.ranges();
        let life = |range: &RangeInclusive<Nanos>| {
            (*range.end() < Lifetime::KEEP)
                .then(|| (range.start() + range.end() + group.jitter.0) as f64)
        };
        let expiring = || ranges.iter().filter_map(|(range, weight)| Some((life(range)?, weight)));
        let mean = expiring().map(|(life, weight)| life * weight).sum::<f64>()
            / expiring().map(|(_, weight)| weight).sum::<f64>();
        // Keys that never expire keep their share.
        let present = ranges.iter().map(|(range, weight)| {
            (range.clone(), weight * life(range).map_or(1.0, |life| life / mean))
        });
        Some(Self { lifetimes: Weighted::new(present.collect()) })
    }

    /// A key's remaining TTL and its age.
    fn draw(&self, keys: &KeyGenerator, index: u64, random: &mut Random) -> (Ttl, Nanos) {
        let group = keys.group;
        let own = group.ttl.as_ref().filter(|_| group.per_key.0);
        let (least, most) = match own.map(|ttl| keys.lifetime(ttl, index, random)) {
            Some(lifetime) => (lifetime, lifetime),
            None => self.lifetimes.choose(random.bits()).clone().into_inner(),
        };
        if most >= Lifetime::KEEP {
            return (Ttl::Clear, 0);
        }
        loop {
            let life = least + random.below(most - least + 1) + random.below(group.jitter.0);
            let age = random.below(most + group.jitter.0);
            if age < life {
                return (Ttl::In(millis(life - age)), age);
            }
        }
    }
}
