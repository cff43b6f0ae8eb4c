//! The keys that exist at time zero.

use std::ops::RangeInclusive;

use super::Synthetic;
use super::keys::{KeyGenerator, millis};
use super::popularity::{Band, Residents};
use crate::command::Ttl;
use crate::engine::{Setup, StoredKey};
use crate::random::{Purpose, Random, Weighted};
use crate::units::{DAY, Nanos, SECOND};
use crate::workload::spec::{KeyGroup, Lifetime, Preload, WarmStart};

/// A server's LRU clock wraps after 194 days, and its LFU clock after 45.
const LONGEST_IDLE: Nanos = 30 * DAY;

pub(super) fn stored_keys<'a>(
    workload: &Synthetic,
    keys: KeyGenerator<'a>,
    name: &str,
    setup: &Setup,
) -> impl Iterator<Item = StoredKey> + use<'a> {
    let mut random = Random::named(setup.seed, Purpose::Preload, name, 0);
    let (group, started) = (keys.group, setup.started);
    let steady_state = SteadyState::of(group);
    let mut warm = group.preload.warm().map(|start| WarmKeys::new(start, workload, &keys));
    (0..group.preloaded()).map(move |nth| {
        let index = warm.as_mut().map_or(nth, |warm| warm.next_index(&mut random));
        let mut state = match &steady_state {
            Some(steady_state) => steady_state.draw(&keys, index, &mut random),
            None => (keys.ttl(None, index, 0, &mut random), 0),
        };
        if let Some(warm) = &warm {
            state = warm.adjust(state, index, &mut random);
        }
        let (ttl, age) = state;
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

/// Walks the keys of a warm start, in order of index.
struct WarmKeys<'a> {
    start: &'a WarmStart,
    residents: Residents,
    count: u64,
    /// The position of the latest key's band, and the keys taken from that band.
    band: usize,
    taken: u64,
}

impl<'a> WarmKeys<'a> {
    fn new(start: &'a WarmStart, workload: &Synthetic, keys: &KeyGenerator) -> Self {
        let residents = Residents::of(workload, keys.id);
        Self { start, residents, count: keys.group.size(), band: 0, taken: 0 }
    }

    /// A band is cut into a part for each key that it holds, and a key is drawn from each part.
    fn next_index(&mut self, random: &mut Random) -> u64 {
        let bands = &self.residents.bands;
        while self.taken >= bands[self.band].held && self.band + 1 < bands.len() {
            (self.band, self.taken) = (self.band + 1, 0);
        }
        let Band { indexes, held, .. } = &bands[self.band];
        let width = u128::from(indexes.end - indexes.start);
        let edge = |part: u64| (width * u128::from(part) / u128::from(*held.max(&1))) as u64;
        let (from, to) = (edge(self.taken), edge(self.taken + 1));
        self.taken += 1;
        indexes.start + from + random.below(to - from)
    }

    /// The latest key's remaining TTL and idle time, given those of a steady state.
    fn adjust(&self, (ttl, age): (Ttl, Nanos), index: u64, random: &mut Random) -> (Ttl, Nanos) {
        let Residents { bands, span, new_per_second } = &self.residents;
        let (band, is_by_age) = (&bands[self.band], *new_per_second > 0.0);
        let left = self.start.ttl_left.as_ref().map(|left| {
            if is_by_age {
                left.at_share((index as f64 + 0.5) / self.count as f64)
            } else {
                left.draw(|| random.bits())
            }
        });
        let seconds = |seconds: f64| (seconds * SECOND as f64) as Nanos;
        let idle = match &self.start.idle {
            Some(idle) => idle.draw(|| random.bits()),
            // The last of Poisson arrivals, given that there was one within the span.
            None if band.is_asked() => {
                let within = libm::expm1(-band.rate * span);
                seconds(-libm::log1p(random.fraction() * within) / band.rate)
            }
            None if is_by_age => seconds(self.count.saturating_sub(index) as f64 / new_per_second),
            None => age,
        };
        let ttl = left.map_or(ttl, |left| match left {
            Lifetime::KEEP.. => Ttl::Clear,
            left => Ttl::In(millis(left)),
        });
        (ttl, idle.min(LONGEST_IDLE))
    }
}

/// The TTLs of the keys on a server in its steady state. A TTL is present in proportion to its
/// length, and a key's age is uniform over its life.
struct SteadyState {
    lifetimes: Weighted<RangeInclusive<Nanos>>,
}

impl SteadyState {
    /// None unless the group is steady. With `expire_at`, keys share deadlines whatever their age.
    fn of(group: &KeyGroup) -> Option<Self> {
        let steady = matches!(group.preload, Preload::Steady | Preload::Warm(_))
            && group.expire_at.is_none();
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
