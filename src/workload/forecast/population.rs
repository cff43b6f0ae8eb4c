//! Patterns whose keys are a population, of which the files show a part.

use super::choice::{Chooser, Chosen, MOST_REPEATED, Sources, slides};
use super::history::{KeyHistory, State, Visit};
use super::model::{Choice, KeySource};
use super::placement::unseen_slots;
use super::popularity::{HOT, Popularity, Seen};
use super::presence::{Presence, Retention};
use crate::command::{Key, KeyHasher};
use crate::random::{Random, Weighted};
use crate::units::MILLISECOND;

/// The gain in log-likelihood at which keys are taken to have gone before their time.
const EVICTION_EVIDENCE: f64 = 8.0;

/// The keys that visits are drawn from.
#[derive(Debug)]
pub(super) struct Pool {
    tiers: Weighted<u16>,
    /// For each tier, the keys that were seen, and how many it has in all.
    members: Vec<(Vec<Key>, u64)>,
    /// Unseen keys take their sizes and group from these.
    like: Vec<Key>,
    /// In a cluster, they take their slots from these.
    slots: Option<Weighted<u16>>,
    number: u64,
}

impl Pool {
    #[inline]
    pub fn draw(&self, random: &mut Random) -> Key {
        let tier = *self.tiers.choose(random.bits());
        let (seen, all) = &self.members[usize::from(tier)];
        let nth = random.below(*all);
        seen.get(nth as usize).copied().unwrap_or_else(|| self.unseen(tier, nth))
    }

    #[inline]
    fn unseen(&self, tier: u16, nth: u64) -> Key {
        let Key { size, group, .. } = self.like[nth as usize % self.like.len()];
        let key = KeyHasher::UNSALTED.numbered(
            self.number << 48 | u64::from(tier) << 40 | nth,
            size,
            group,
        );
        // The top bits place a key within its slot, so others choose the slot.
        self.slots.as_ref().map_or(key, |it| key.in_slot(*it.choose(key.hash.rotate_left(40))))
    }
}

impl Chooser<'_> {
    pub(super) fn population(&self, sources: &mut Sources, random: &mut Random) -> Chosen {
        let (history, own) = (self.history, &self.history.patterns[self.pattern]);
        // For each key that is drawn: its bursts, and the slot of the latest.
        let mut bursts =
            Vec::from_iter(self.keys().map(|key| (!self.stays(key)).then_some((0, 0))));
        for (index, visit, key) in history.visits_with_keys(self.pattern) {
            if let Some((count, slot)) = &mut bursts[key.nth as usize] {
                sources.of_visits[index] = if self.begins_burst(visit) {
                    (*count, *slot) = (*count + 1, sources.slot_for(key.key));
                    KeySource::Drawn(*slot)
                } else {
                    KeySource::Slot(*slot)
                };
            }
        }
        // Each key with its class, and its place in the dump.
        let has_dump = self.counts_dump();
        let is_live = |at: u32| history.dumped[at as usize].left.is_none_or(|left| left > 0.0);
        let was_there = |key: &KeyHistory| match own.window {
            Some(_) => has_dump && key.dumped.is_some(),
            None => history.first_visit(key).before == State::Present,
        };
        let visited = self
            .keys()
            .zip(&bursts)
            .filter_map(|(key, it)| Some((key, it.as_ref()?.0)))
            .map(|(key, count): (_, usize)| {
                let is_dumped = has_dump && history.knows_start && key.dumped.is_some_and(is_live);
                (key.key, usize::from(is_dumped || was_there(key)), count.min(HOT - 1), key.dumped)
            });
        let unvisited = own.dumped.iter().filter(|_| has_dump).filter_map(|&at| {
            let dumped = &history.dumped[at as usize];
            (!dumped.is_visited && is_live(at) && self.is_in_window(at)).then_some((
                dumped.key,
                1,
                0,
                Some(at),
            ))
        });
        let classed = visited.chain(unvisited);
        let mut seen = Seen { keys: [[0.0; HOT + 1]; 2], has_dump };
        classed.clone().for_each(|(_, present, count, _)| seen.keys[present][count] += 1.0);
        let hot = self.keys().filter(|key| history.is_hot(key));
        hot.clone().for_each(|key| seen.keys[usize::from(was_there(key))][HOT] += 1.0);
        let popularity = self.fit(&seen);

        let chances = Vec::from_iter(popularity.tiers.iter().map(|it| popularity.chances(it.rate)));
        let posterior = |present: usize, count: usize| {
            let tiers = popularity.tiers.iter().zip(&chances).zip(0_u16..);
            let weights =
                tiers.map(|((tier, it), at)| (at, tier.keys * it[present][count] + 1e-300));
            Weighted::new(weights.collect())
        };
        let posteriors =
            [0, 1].map(|present| Vec::from_iter((0..HOT).map(|it| posterior(present, it))));
        let mut members = vec![(Vec::new(), 0); popularity.tiers.len()];
        for (key, present, count, dumped) in classed {
            let tier = usize::from(*posteriors[present][count].choose(random.bits()));
            members[tier].0.push(key);
            if let Some(at) = dumped {
                sources.dumped_rates[at as usize] =
                    (popularity.tiers[tier].rate / history.seconds()) as f32;
            }
        }
        for key in hot.clone() {
            if let Some(at) = key.dumped {
                sources.dumped_rates[at as usize] = key.visits as f32 / history.seconds() as f32;
            }
        }
        let mut unseen_at_start = Vec::new();
        for (((known, all), tier), at) in members.iter_mut().zip(&popularity.tiers).zip(0_u16..) {
            let [absent, present] =
                popularity.unseen(*tier).map(|it| (it + random.fraction()) as u64);
            *all = (known.len() as u64 + absent + present).min(1 << 40);
            unseen_at_start.push((at, known.len() as u64, present));
        }
        let weights =
            members.iter().zip(&popularity.tiers).map(|((_, all), it)| *all as f64 * it.rate);
        let slots = history.clustered.then(|| {
            let tiers = members.iter().zip(popularity.tiers.iter().map(|it| -(-it.rate).exp_m1()));
            let expected = tiers.clone().map(|((_, all), chance)| *all as f64 * chance).sum();
            let known =
                tiers.flat_map(|((keys, _), chance)| keys.iter().map(move |&it| (it, chance)));
            unseen_slots(
                self.keys().map(|it| it.key),
                known,
                expected,
                self.server.slot_owners.as_deref(),
            )
        });
        let pool = Pool {
            slots: slots.flatten(),
            tiers: Weighted::new((0..).zip(weights).collect()),
            members,
            like: self.keys().take(1024).map(|key| key.key).collect(),
            number: self.pattern as u64,
        };
        // The fewer keys were met twice, the less is known of how many there are.
        let most = 50 * bursts.len() as u64;
        let guessed: u64 = unseen_at_start.iter().map(|(.., keys)| keys).sum();
        let unseen_at_start = unseen_at_start.into_iter().flat_map(|(tier, first, keys)| {
            let pool = &pool;
            (first..first + keys * most.min(guessed) / guessed.max(1))
                .map(move |nth| pool.unseen(tier, nth))
        });
        let unseen_at_start = unseen_at_start.collect();
        let mut hot = Vec::from_iter(hot.map(|key| key.visits));
        hot.sort_unstable_by(|one, other| other.cmp(one));
        Chosen { choice: Choice::Population { popularity, hot }, pool: Some(pool), unseen_at_start }
    }

    /// The seconds from the start of the time window to time zero.
    fn time_into_window(&self) -> Option<f64> {
        let window = self.history.patterns[self.pattern].window? / MILLISECOND;
        Some((self.history.started as u64 % window.max(1)) as f64 / 1e3)
    }

    /// Whether a key of the dump is named after the window of time zero, if after any.
    fn is_in_window(&self, dumped: u32) -> bool {
        let age = super::idle::age(self.history, &self.history.dumped[dumped as usize]);
        self.time_into_window().is_none_or(|time| age.is_some_and(|age| age <= time))
    }

    /// Whether the dump's keys tell anything of the population. Those of a time window do only if
    /// it has gone on for longer than the capture.
    fn counts_dump(&self) -> bool {
        let has_ttl = self.history.patterns[self.pattern].ttls.mean().is_some();
        !self.history.dumped.is_empty()
            && self.time_into_window().is_none_or(|time| has_ttl && time > self.history.seconds())
    }

    fn fit(&self, seen: &Seen) -> Popularity {
        let (history, length) = (self.history, self.history.seconds());
        let share_of = |state, does: fn(&Visit) -> bool| {
            let found = self.visits().filter(move |visit| visit.before == state);
            found.clone().filter(|visit| does(visit)).count() as f64 / found.count().max(1) as f64
        };
        let (mut misses, mut creations) = (0_u64, 0_u64);
        for visit in self.visits().filter(|it| it.before == State::Absent) {
            let is_drawn = !self.stays(&history.keys[visit.key as usize]);
            misses += u64::from(is_drawn);
            creations += u64::from(is_drawn && visit.leaves_key);
        }
        let creating = creations as f64 / misses.max(1) as f64;
        let deciding = creating + share_of(State::Present, Visit::deletes);
        let [absent, present] = seen.keys.map(|counts| counts[1..].iter().sum::<f64>());
        if seen.keys[1].iter().sum::<f64>() == 0.0 {
            return Popularity::fit(seen, Presence::NONE, false).refined(seen);
        } else if creating < MOST_REPEATED || absent == 0.0 {
            let most = (present + 0.5) / (absent + present + 0.5);
            return Popularity::fit(seen, Presence { most, ..Presence::NONE }, false).refined(seen);
        }
        let presence = |retention| Presence { retention, deciding, most: creating / deciding };
        let open = || Popularity::fit(seen, presence(Retention::Fixed), true);
        let known = self.retention(length).map(|it| Popularity::fit(seen, presence(it), false));
        let Some(known) = known.filter(|_| self.server.evicts != Some(true)) else {
            return open().refined(seen);
        };
        // A dump that no population explains was left by other traffic than the capture's.
        let refined = known.clone().refined(seen);
        if self.server.evicts == Some(false) && seen.has_dump && refined.fits(seen) {
            return refined;
        }
        let open = open();
        if open.advantage_over(&known) > EVICTION_EVIDENCE { open.refined(seen) } else { refined }
    }

    /// What keeps a key on a server that does not evict, in units of `length` seconds.
    pub(super) fn retention(&self, length: f64) -> Option<Retention> {
        if let Some(time) = self.time_into_window() {
            return Some(Retention::Recent(time / length));
        }
        let ttls = self.history.patterns[self.pattern].ttls;
        let (ttl, uptime) = (ttls.mean()?, self.server.uptime.unwrap_or(f64::INFINITY));
        let least_left =
            self.history.dumped_of(self.pattern).filter_map(|it| it.left).reduce(f32::min);
        // On a young server, no key is near its deadline yet.
        let least_left = least_left.map(f64::from).filter(|&left| left > ttls.shortest / 10.0);
        let oldest = least_left.map(|left| (ttls.shortest - left).max(1e-3));
        Some(match oldest {
            // Where TTLs vary, the oldest key is older than its deadline shows.
            Some(oldest) => Retention::Recent(
                if uptime < 2.0 * oldest { uptime } else { oldest }.max(oldest) / length,
            ),
            None if slides(self.history, self.pattern) => {
                Retention::Recent(ttl.min(uptime) / length)
            }
            None => Retention::Ttl { ttl: ttl / length, uptime: uptime / length },
        })
    }
}
