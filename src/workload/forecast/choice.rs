//! Decides, for one pattern, which keys are asked for next.

use std::collections::{BTreeMap, BTreeSet};

use super::episodes::longest_gap_ms;
use super::history::{BACKEND_DELAY, History, KeyHistory, State, Visit};
use super::learn::RealServer;
use super::model::{Choice, KeySource};
use super::popularity::{HOT, Popularity, Seen};
use super::presence::{Presence, Retention};
use super::reactions::Reactions;
use crate::command::{Key, KeyHasher};
use crate::random::{Random, Weighted};
use crate::units::{MILLISECOND, SECOND};

/// With fewer keys than this, a pattern is those keys.
const FEWEST_KEYS: usize = 20;
/// A command brings new keys if at most this share of its visits go to known ones.
const MOST_REPEATED: f64 = 0.02;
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
        KeyHasher::UNSALTED.numbered(self.number << 48 | u64::from(tier) << 40 | nth, size, group)
    }
}

/// A key from before the capture, in a pattern that brings new keys. In each lap its visits go to
/// the key that is then as old as it was.
#[derive(Debug, Clone, Copy)]
pub(super) struct Heir {
    pub slot: u32,
    pub pattern: usize,
    /// Its age at the start of the capture, in seconds.
    pub age: f32,
    /// The key that takes its place, and how many laps after its own.
    pub from: (KeySource, Key),
    pub laps: u64,
}

/// Where the keys of all visits come from.
#[derive(Default)]
pub(super) struct Sources {
    pub of_visits: Vec<KeySource>,
    pub slots: Vec<Key>,
    pub heirs: Vec<Heir>,
    /// The rate of each key of the dump that belongs to a population, in visits a second.
    pub dumped_rates: Vec<f32>,
}

impl Sources {
    fn slot_for(&mut self, key: Key) -> u32 {
        self.slots.push(key);
        self.slots.len() as u32 - 1
    }
}

/// One pattern's part of the history.
pub(super) struct Chooser<'a> {
    history: &'a History,
    reactions: &'a Reactions,
    server: &'a RealServer,
    pattern: usize,
    burst_gap_ms: u32,
}

/// What a [`Chooser`] found.
pub(super) struct Chosen {
    pub choice: Choice,
    pub pool: Option<Pool>,
    /// Keys that were not seen but must have been there at time zero, to give the hits that were.
    pub unseen_at_start: Vec<Key>,
}

impl<'a> Chooser<'a> {
    pub fn new(
        history: &'a History,
        reactions: &'a Reactions,
        server: &'a RealServer,
        pattern: usize,
    ) -> Self {
        let burst_gap_ms = longest_gap_ms(history, pattern);
        Self { history, reactions, server, pattern, burst_gap_ms }
    }

    pub fn choose(&self, sources: &mut Sources, random: &mut Random) -> Chosen {
        let own = &self.history.patterns[self.pattern];
        let plain = |choice| Chosen { choice, pool: None, unseen_at_start: Vec::new() };
        let same = Choice::Same { keys: own.keys.len() as u64 };
        if own.window.is_some() {
            self.assign(sources, |sources, key| KeySource::Slot(sources.slot_for(key.key)));
        } else if self.is_loaded_once() {
            for &index in &own.visits {
                let visit = &self.history.visits[index as usize];
                if visit.creates() && visit.is_first() {
                    sources.of_visits[index as usize] = KeySource::Once;
                }
            }
            return plain(same);
        } else if self.is_exhausted() {
            return plain(same);
        } else if self.brings_new_keys() {
            return plain(self.new_keys(sources, random));
        }
        if self.keys().filter(|key| !self.stays(key)).count() < FEWEST_KEYS {
            return plain(same);
        }
        self.population(sources, random)
    }

    fn keys(&self) -> impl Iterator<Item = &'a KeyHistory> + Clone + use<'a> {
        self.history.keys_of(self.pattern)
    }

    fn visits(&self) -> impl Iterator<Item = &'a Visit> + Clone + use<'a> {
        self.history.visits_of(self.pattern)
    }

    fn begins_burst(&self, visit: &Visit) -> bool {
        visit.gap_ms >= self.burst_gap_ms
    }

    /// Gives all visits of each key one source.
    fn assign(
        &self,
        sources: &mut Sources,
        mut of: impl FnMut(&mut Sources, &KeyHistory) -> KeySource,
    ) {
        for &index in &self.history.patterns[self.pattern].visits {
            let key = &self.history.keys[self.history.visits[index as usize].key as usize];
            sources.of_visits[index as usize] = if key.first_visit == index {
                of(sources, key)
            } else {
                sources.of_visits[key.first_visit as usize]
            };
        }
    }

    /// Whether nearly all of its keys were written in one short stretch, as by a job that warms a
    /// cache. Nothing tells when that would happen again.
    fn is_loaded_once(&self) -> bool {
        let is_load = |visit: &&Visit| {
            let opening = self.history.sequences[visit.sequence].opening;
            visit.creates() && visit.is_first() && !self.history.sequences[opening].is_read()
        };
        let times = Vec::from_iter(self.visits().filter(is_load).map(|visit| visit.at));
        let Some(&first) = times.get(times.len() / 100).filter(|_| times.len() >= 100) else {
            return false;
        };
        let stretch = (times[times.len() - 1 - times.len() / 100] - first) as f64 / SECOND as f64;
        // The keys of a busy population are also all met early, but their visits go on.
        let openings = |visit: &Visit| self.history.sequences[visit.sequence].opening;
        let loading = self.visits().find(is_load).map(openings);
        let alike = self.visits().filter(|visit| Some(openings(visit)) == loading).count();
        stretch < self.history.seconds() / 5.0 && alike < times.len() * 3 / 2
    }

    /// Whether the first half of the capture has met all of its keys, as in a loop over them.
    fn is_exhausted(&self) -> bool {
        let is_late =
            |visit: &&Visit| self.history.seconds_to(visit.at) > self.history.seconds() / 2.0;
        let late = self.visits().filter(is_late);
        late.clone().count() > 100 * (1 + late.filter(|visit| visit.is_first()).count())
            && !self.keys().any(|key| key.visits == 1)
    }

    /// Whether the command that creates most of its keys almost never meets a key again, or the
    /// keys are deleted when their work is done.
    fn brings_new_keys(&self) -> bool {
        let mut by_opening: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        let (mut created, mut created_again, mut deleted) = (0.0, 0.0, 0.0);
        for visit in self.visits() {
            let is_new = visit.is_first() && visit.before != State::Present;
            if self.begins_burst(visit) && u64::from(visit.gap_ms) * MILLISECOND > BACKEND_DELAY {
                let counts = by_opening.entry(self.history.sequences[visit.sequence].opening);
                let (new, known) = counts.or_default();
                *new += f64::from(visit.creates() && is_new);
                *known += f64::from(visit.before == State::Present);
            }
            let key = &self.history.keys[visit.key as usize];
            let follows_creation = !visit.is_first() && self.history.first_visit(key).leaves_key;
            created += f64::from(visit.creates());
            created_again += f64::from(visit.creates() && follows_creation);
            deleted += f64::from(visit.deletes());
        }
        let most = by_opening.into_values().max_by(|one, other| one.0.total_cmp(&other.0));
        let (new, known) = most.unwrap_or_default();
        created >= 5.0
            && created_again <= MOST_REPEATED * created
            && (known <= MOST_REPEATED * new || deleted > created / 2.0)
    }

    fn is_hot(&self, key: &KeyHistory) -> bool {
        let span = self.history.last_visit(key).at - self.history.first_visit(key).at;
        key.visits as usize >= HOT && span as f64 / SECOND as f64 > self.history.seconds() / 2.0
    }

    /// Whether a key keeps its own visits: a hot one, or one that the backend lacks too.
    fn stays(&self, key: &KeyHistory) -> bool {
        let (first, last) = (self.history.first_visit(key), self.history.last_visit(key));
        let opening = self.history.sequences[last.sequence].opening;
        let is_refilled = self.reactions.after[opening as usize].on_miss.is_some();
        let is_missed = |visit: &Visit| visit.before == State::Absent && !visit.leaves_key;
        self.is_hot(key) || (is_refilled && is_missed(first) && is_missed(last))
    }

    /// The seconds since a key of the dump was last given its TTL, or else used.
    fn age_of(&self, key: &KeyHistory) -> Option<f64> {
        super::idle::age(self.history, &self.history.dumped[key.dumped? as usize])
    }

    fn new_keys(&self, sources: &mut Sources, random: &mut Random) -> Choice {
        let history = self.history;
        let is_old = |key: &KeyHistory| history.first_visit(key).before == State::Present;
        self.assign(sources, |sources, key| match is_old(key) {
            true if self.is_hot(key) && history.last_visit(key).leaves_key => KeySource::Same,
            true => KeySource::Slot(sources.slot_for(key.key)),
            false => KeySource::Fresh,
        });
        // When each key was last renewed, in seconds from the start of the capture.
        let has_ttl = history.patterns[self.pattern].ttls.mean().is_some();
        let (mut renewed, mut gaps) = (BTreeMap::new(), Vec::new());
        for visit in self.visits() {
            let (key, now) = (&history.keys[visit.key as usize], history.seconds_to(visit.at));
            let since = renewed.get(&visit.key).copied().or_else(|| Some(-self.age_of(key)?));
            gaps.extend(
                since.filter(|_| visit.before == State::Present).map(|it| (now - it) as f32),
            );
            if !visit.leaves_key {
                renewed.remove(&visit.key);
            } else if visit.renews || !has_ttl {
                renewed.insert(visit.key, now);
            }
        }
        self.find_heirs(&renewed, sources, random);
        let born = self.keys().filter(|key| !is_old(key)).count() as f64;
        let per_second = self.pooled_rate(born).unwrap_or(born / history.seconds());
        let needed = BTreeSet::from_iter(sources.heirs.iter().map(|heir| heir.from.1.hash));
        let is_spare = |key: &KeyHistory| !is_old(key) && !needed.contains(&{ key.key.hash });
        let spare = self.keys().filter(|key| is_spare(key)).count() as f64;
        let change = ((per_second * history.seconds() - born) / spare.max(1.0)).clamp(-1.0, 1.0);
        for &index in &history.patterns[self.pattern].visits {
            if is_spare(&history.keys[history.visits[index as usize].key as usize]) {
                sources.of_visits[index as usize] = KeySource::Spare;
            }
        }
        let gaps = gaps.iter().step_by(gaps.len() / 1000 + 1).copied().collect();
        Choice::New { per_second, change, gaps }
    }

    /// The rate of new keys over the capture and the dump together. A dump holds those of a whole
    /// TTL, and so evens out the chance in a short capture, unless keys go early or are renewed, or
    /// the rate has changed by more than chance.
    fn pooled_rate(&self, born: f64) -> Option<f64> {
        let (history, length) = (self.history, self.history.seconds());
        let stands_alone = |visit: &Visit| {
            let opening = history.sequences[visit.sequence].opening;
            history.sequences[opening].stands_alone()
        };
        let is_plain =
            |it: &Visit| !it.deletes() && (it.creates() || !it.renews) && stands_alone(it);
        if self.server.evicts == Some(true) || !self.visits().all(is_plain) {
            return None;
        }
        let span = match self.retention(1.0)? {
            Retention::Recent(span) => span,
            Retention::Ttl { ttl, uptime } => ttl.min(uptime),
            Retention::Fixed => return None,
        };
        let live =
            history.dumped_of(self.pattern).filter(|key| key.left.is_some_and(|it| it > 0.0));
        let pooled = (born + live.count() as f64) / (length + span);
        ((born - pooled * length).abs() < 3.0 * born.sqrt()).then_some(pooled)
    }

    /// Pairs each key from before the capture with one that the capture leaves behind, and that will
    /// be as old at the start of a later lap. That keeps the gaps between the visits to a key, and
    /// with them its lifetime and its chance to be evicted.
    fn find_heirs(&self, renewed: &BTreeMap<u32, f64>, sources: &mut Sources, random: &mut Random) {
        let history = self.history;
        let (length, ttl) = (history.seconds(), history.patterns[self.pattern].ttls.mean());
        let source_of = |sources: &Sources, key: u32| {
            let key = &history.keys[key as usize];
            (sources.of_visits[key.first_visit as usize], key.key)
        };
        let micros = |seconds: f64| (seconds * 1e6) as u64;
        let left = renewed.iter().filter(|(key, _)| source_of(sources, **key).0 != KeySource::Same);
        let all: BTreeSet<_> = left.map(|(&key, &at)| (micros(at), key)).collect();
        let mut unclaimed = all.clone();
        for &index in history.patterns[self.pattern].keys.iter().rev() {
            let (KeySource::Slot(slot), _) = source_of(sources, index) else { continue };
            let (key, is_renewed) = (&history.keys[index as usize], renewed.contains_key(&index));
            let last = history.last_visit(key);
            let age = self.age_of(key).unwrap_or_else(|| {
                let room = ttl.map_or(length, |ttl| ttl - history.seconds_to(last.at));
                random.fraction() * room.clamp(0.0, length)
            });
            let laps = (age / length).ceil().max(1.0);
            let wanted = (micros(laps * length - age), 0);
            // A key that is renewed or deleted has only one future. One that is only read may have many.
            let is_exclusive = (is_renewed || !last.leaves_key) && !unclaimed.is_empty();
            let among = if is_exclusive { &unclaimed } else { &all };
            let beside = [among.range(..wanted).next_back(), among.range(wanted..).next()];
            let nearest = beside.into_iter().flatten().min_by_key(|it| it.0.abs_diff(wanted.0));
            if let Some(&found) = nearest {
                if is_exclusive {
                    unclaimed.remove(&found);
                }
                let from = source_of(sources, found.1);
                let pattern = self.pattern;
                sources.heirs.push(Heir {
                    slot,
                    pattern,
                    age: age as f32,
                    from,
                    laps: laps as u64,
                });
            }
        }
    }

    fn population(&self, sources: &mut Sources, random: &mut Random) -> Chosen {
        let (history, own) = (self.history, &self.history.patterns[self.pattern]);
        let mut bursts: BTreeMap<u32, (usize, u32)> = BTreeMap::new();
        for &index in &own.visits {
            let visit = &history.visits[index as usize];
            let key = &history.keys[visit.key as usize];
            if !self.stays(key) {
                let (count, slot) = bursts.entry(visit.key).or_default();
                sources.of_visits[index as usize] = if self.begins_burst(visit) {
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
        let visited = bursts.iter().map(|(&key, &(count, _))| {
            let key = &history.keys[key as usize];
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
        let hot = self.keys().filter(|key| self.is_hot(key));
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
        let pool = Pool {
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
        let misses = self.visits().filter(|it| it.before == State::Absent);
        let misses = misses.filter(|visit| !self.stays(&history.keys[visit.key as usize]));
        let creating =
            misses.clone().filter(|it| it.leaves_key).count() as f64 / misses.count().max(1) as f64;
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
    fn retention(&self, length: f64) -> Option<Retention> {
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

/// Whether most visits that find a key renew its TTL.
pub(super) fn slides(history: &History, pattern: usize) -> bool {
    let hits = history.visits_of(pattern).filter(|visit| visit.before == State::Present);
    2 * hits.clone().filter(|visit| visit.renews).count() > hits.count()
}
