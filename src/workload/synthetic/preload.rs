//! The keys that exist at time zero.

use std::ops::RangeInclusive;

use super::keys::{Keys, millis};
use crate::command::Ttl;
use crate::engine::{Setup, StoredKey};
use crate::random::{Purpose, Random, Weighted};
use crate::units::{Nanos, SECOND};
use crate::workload::spec::{KeyGroup, Lifetime, Preload};

pub(super) fn stored_keys<'a>(
    keys: Keys<'a>,
    name: &str,
    setup: &Setup,
) -> impl Iterator<Item = StoredKey> + use<'a> {
    let mut random = Random::named(setup.seed, Purpose::Preload, name, 0);
    let (group, started) = (keys.group, setup.started);
    let population = Population::of(group);
    (0..group.preloaded()).map(move |index| {
        let (ttl, age) = match &population {
            Some(population) => population.draw(&keys, index, &mut random),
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

/// The TTLs met on a server that has run for long. A key is met in proportion to how long it
/// lives, and at any point of its life.
struct Population {
    lifetimes: Weighted<RangeInclusive<Nanos>>,
}

impl Population {
    /// None unless the group is steady. Aligned deadlines come in waves on any server.
    fn of(group: &KeyGroup) -> Option<Self> {
        let steady = group.preload == Preload::Steady && group.expire_at.is_none();
        let ranges = group.ttl.as_ref().filter(|_| steady)?.ranges();
        let life = |range: &RangeInclusive<Nanos>| {
            (*range.end() < Lifetime::KEEP)
                .then(|| (range.start() + range.end() + group.jitter.0) as f64)
        };
        let mortal = || ranges.iter().filter_map(|(range, weight)| Some((life(range)?, weight)));
        let mean = mortal().map(|(life, weight)| life * weight).sum::<f64>()
            / mortal().map(|(_, weight)| weight).sum::<f64>();
        // Keys that never expire keep their share.
        let met = ranges.iter().map(|(range, weight)| {
            (range.clone(), weight * life(range).map_or(1.0, |life| life / mean))
        });
        Some(Self { lifetimes: Weighted::new(met.collect()) })
    }

    /// A key's remaining TTL and its age.
    fn draw(&self, keys: &Keys, index: u64, random: &mut Random) -> (Ttl, Nanos) {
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
