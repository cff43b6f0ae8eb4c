//! Works out how many keys each sampled key stands for, and what the stale keys are like.
//!
//! The server's own counts fix each database's keys with a TTL and without, so these are two strata.
//! Stale keys are a third: drawing one expires it, so only their share is known. Each is divided
//! further where keys were counted by pattern (`patterns`).

use std::collections::BTreeMap;

use super::format::{Bytes, Database, SampledLine};
use super::patterns;
use super::sizes::{Mix, Sizes};
use crate::keyspace::dict_bytes;
use crate::server::Version;
use crate::units::{Unit, UnixMillis};
use crate::workload::counted;

/// About what an empty server with a few clients uses.
const EMPTY_SERVER: f64 = 1.1e6;
/// A margin of this many standard errors holds 19 times in 20.
const MARGIN: f64 = 1.96;
/// Keys that are due within this time show what has just gone stale.
const SOON: UnixMillis = 600_000;
/// Fewer sampled keys than this show little.
const FEWEST: u64 = 10;
/// How many times larger or smaller than those keys the stale ones may be.
const USUAL_LEEWAY: f64 = 3.0;
/// The TTL of keys that are known to have one, where no such key was drawn.
const UNKNOWN_TTL: UnixMillis = 86_400_000;

/// A key, and how many there are like it.
pub(super) struct Template {
    pub key: SampledLine,
    pub value: Mix,
    /// Whether the key was drawn from this stratum, rather than borrowed from another.
    pub is_drawn: bool,
    /// Its part of the stratum, in any unit.
    pub weight: f64,
    bytes: f64,
}

/// Those of a database's keys that have no TTL, a running one, or are stale.
pub(super) struct Stratum {
    pub db: u16,
    pub keys: u64,
    /// In order of deadline.
    pub templates: Vec<Template>,
    /// If the keys are stale, for how many milliseconds they have been on average.
    pub stale_for: Option<f64>,
    /// How many times larger or smaller than the templates its keys may be.
    leeway: f64,
}

/// All the keys that a sample stands for.
pub(super) struct Estimate {
    pub taken: UnixMillis,
    pub strata: Vec<Stratum>,
    sizes: Sizes,
    sampled: u64,
    /// The variance of the number of stale keys.
    stale_variance: f64,
    /// The variance of the live memory that comes from not knowing how many keys each pattern has.
    count_variance: f64,
    /// The memory of the live keys by the sample alone, and its standard error.
    live_bytes: (f64, f64),
    has_unknown_sizes: bool,
}

impl Estimate {
    pub fn new(
        databases: &[Database],
        mut sampled: Vec<SampledLine>,
        version: Option<Version>,
        taken: UnixMillis,
        used_memory: Option<u64>,
    ) -> Self {
        // A key that was drawn was not stale, whatever the two clocks say.
        for deadline in sampled.iter_mut().filter_map(|key| key.deadline_ms.as_mut()) {
            *deadline = taken + (*deadline - taken).abs().max(1);
        }
        sampled.sort_by_key(|key| key.deadline_ms);
        let mut estimate = Self {
            taken,
            strata: Vec::new(),
            sizes: Sizes::new(version),
            sampled: sampled.len() as u64,
            stale_variance: 0.0,
            count_variance: 0.0,
            live_bytes: (0.0, 0.0),
            has_unknown_sizes: !sampled.iter().all(Sizes::is_known),
        };
        let mut by_database = BTreeMap::<_, Vec<_>>::new();
        sampled.iter().for_each(|key| by_database.entry(key.db).or_default().push(key));
        for database in databases {
            let own = by_database.remove(&database.db).unwrap_or_default();
            estimate.add(database, &own, &sampled);
        }
        let profile = estimate.sizes.sizer.profile;
        let dicts = databases.iter().flat_map(|it| [it.keys, it.keys_with_ttl]);
        let dicts: u64 = dicts.map(|keys| dict_bytes(keys, &profile.tables, profile.layout)).sum();
        let room = used_memory.map(|used| used as f64 - EMPTY_SERVER - dicts as f64);
        room.into_iter().for_each(|room| estimate.size_unknown_keys(room));
        let variance =
            estimate.count_variance + estimate.live().map(Stratum::variance).sum::<f64>();
        estimate.live_bytes = (estimate.live().map(Stratum::bytes).sum(), variance.sqrt());
        room.into_iter().for_each(|room| estimate.fit_to(room));
        estimate
    }

    /// Adds the strata of a database, whose `own` keys are among `all`.
    fn add(&mut self, database: &Database, own: &[&SampledLine], all: &[SampledLine]) {
        const MOST_BORROWED: usize = 64;
        let (lasting, expiring) = own.split_at(own.partition_point(|it| it.deadline_ms.is_none()));
        let (met, with_ttl) = (database.stale_met as f64, database.keys_with_ttl as f64);
        let first = Vec::from_iter(expiring.iter().copied().filter(|it| !it.is_extra));
        let drawn = (met + first.len() as f64).max(1.0);
        let stale = (with_ttl * met / drawn).round() as u64;
        // The share is pulled towards a half, so that a sample with none or only stale keys has a margin.
        let (share, undrawn) = ((met + 1.0) / (drawn + 2.0), (with_ttl - drawn).max(0.0));
        self.stale_variance += with_ttl * undrawn * share * (1.0 - share) / drawn;

        let stratum = |keys, templates| Stratum {
            db: database.db,
            keys,
            templates,
            stale_for: None,
            leeway: 1.0,
        };
        let drawn = |keys: &[&SampledLine], deadline_ms| {
            if !keys.is_empty() {
                return Vec::from_iter(keys.iter().map(|&key| self.template(key.clone(), true)));
            }
            // Keys of which none was drawn are like any others, and of no known pattern.
            let others = all.iter().step_by(all.len() / MOST_BORROWED + 1).cloned();
            let unknown =
                SampledLine { kind: "string".into(), name_length: 24, ..Default::default() };
            let like = others.chain(all.is_empty().then_some(unknown));
            Vec::from_iter(like.map(|key| {
                let name = Bytes(vec![b'?'; key.name_length.max(1).into()]);
                self.template(SampledLine { name, deadline_ms, ..key }, false)
            }))
        };
        let later = Some(self.taken + UNKNOWN_TTL);
        let (mut strata, mut count_variance) = (Vec::new(), 0.0);
        let live = [
            (database.keys - database.keys_with_ttl, lasting, None),
            (database.keys_with_ttl - stale, expiring, later),
        ];
        for (keys, sampled, deadline_ms) in live {
            for (nth, (keys, sampled)) in
                patterns::live(database, own, keys, sampled).into_iter().enumerate()
            {
                let part = stratum(keys, drawn(&sampled, deadline_ms));
                if nth > 0 {
                    count_variance += part.bytes().powi(2) / sampled.len() as f64;
                }
                strata.push(part);
            }
        }
        let by_pattern = patterns::stale(database, own, stale);
        let has_unknown = by_pattern.iter().any(|(keys, like)| *keys > 0 && like.is_empty());
        for (keys, like) in &by_pattern {
            let mut templates = drawn(like, later);
            templates.iter_mut().for_each(|it| it.key.deadline_ms = it.key.deadline_ms.or(later));
            // As many as would have been met while these live keys were drawn.
            let first = like.iter().filter(|it| !it.is_extra).count().max(1);
            let more = (like.len() as f64 / first as f64).max(1.0);
            let met = met * more * *keys as f64 / stale.max(1) as f64;
            let mut part = self.stale(stratum(*keys, templates), met as u64);
            if has_unknown && !like.is_empty() {
                part.leeway = USUAL_LEEWAY;
            }
            strata.push(part);
        }
        if by_pattern.is_empty() {
            // Many stale keys, and none that is soon due: they are of a kind that has no live key left.
            let is_soon = |key: &&SampledLine| key.deadline_ms < Some(self.taken + SOON);
            let are_unlike = database.stale_met >= FEWEST && !first.iter().any(is_soon);
            let like = drawn(if are_unlike { &[] } else { &first }, later);
            strata.push(self.stale(stratum(stale, like), database.stale_met));
        }
        self.count_variance += count_variance;
        self.strata.extend(strata.into_iter().filter(|stratum| stratum.keys > 0));
    }

    fn template(&self, key: SampledLine, is_drawn: bool) -> Template {
        let value = self.sizes.of(&key);
        Template { bytes: self.sizes.bytes(&key, value), key, value, is_drawn, weight: 1.0 }
    }

    /// The keys that have just gone stale are like those that are about to.
    fn stale(&self, mut stratum: Stratum, met: u64) -> Stratum {
        let left = |it: &Template| it.key.deadline_ms.map_or(0, |at| at - self.taken);
        let templates = &mut stratum.templates;
        let soon = templates.iter().filter(|it| it.is_drawn && left(it) < SOON).count() as u64;
        let few = templates.len().min(FEWEST as usize);
        let (near, gap) =
            (left(&templates[few / 2]), left(&templates[few - 1]) as f64 / few as f64);
        for template in templates {
            template.weight = libm::pow((left(template) + near) as f64, -1.5);
            template.is_drawn = false;
        }
        // Stale keys that outnumber those soon due may be of a kind that has no live key left.
        stratum.leeway = if met >= FEWEST.max(soon) { 1e4 } else { USUAL_LEEWAY };
        Stratum { stale_for: Some((gap * met as f64).min(SOON as f64)), ..stratum }
    }

    fn live(&self) -> impl Iterator<Item = &Stratum> {
        self.strata.iter().filter(|stratum| stratum.stale_for.is_none())
    }

    fn bytes(&self) -> f64 {
        self.strata.iter().map(Stratum::bytes).sum()
    }

    /// Gives the keys whose size the server did not tell the `room` that the others leave.
    fn size_unknown_keys(&mut self, room: f64) {
        let is_unknown = |it: &Template| !Sizes::is_known(&it.key);
        let of_unknown = |it: &Template| if is_unknown(it) { it.bytes } else { 0.0 };
        let unknown: f64 = self.strata.iter().map(|it| it.keys as f64 * it.mean(of_unknown)).sum();
        let factor = 1.0 + (room - self.bytes()) / unknown;
        let templates = self.strata.iter_mut().flat_map(|stratum| &mut stratum.templates);
        templates.filter(|it| is_unknown(it)).for_each(|it| it.resize(factor, &self.sizes));
    }

    /// Makes the keys take the `room` that the server has for them, as far as that is plausible.
    /// What is left over counts as other memory.
    fn fit_to(&mut self, room: f64) {
        // Buffers and the like are not known, and may be far more than this.
        let (of_others, of_sample) = (3e5 + 0.01 * room.abs(), self.live_bytes.1);
        let noise = libm::hypot(of_others, of_sample);
        let missing = room - self.bytes();
        // Only a gap beyond chance shows that stale keys are of another kind.
        let leeway =
            |it: &Stratum| if missing.abs() > 2.0 * noise { it.leeway } else { USUAL_LEEWAY };
        let stale = self.strata.iter().filter(|stratum| stratum.stale_for.is_some());
        let most: f64 = stale.map(|it| it.bytes() * leeway(it)).sum();
        // Of two explanations, each takes a part in proportion to its variance.
        let part = |doubt: f64, other: f64| doubt * doubt / (doubt * doubt + other * other);
        let of_stale = if missing > 2.0 * most { 0.0 } else { missing * part(most / 10.0, noise) };
        for stratum in self.strata.iter_mut().filter(|stratum| stratum.stale_for.is_some()) {
            let leeway = leeway(stratum);
            let factor = (1.0 + of_stale * leeway / most).clamp(1.0 / leeway, leeway);
            stratum.templates.iter_mut().for_each(|it| it.resize(factor, &self.sizes));
        }
        let missing = room - self.bytes();
        if of_sample > 0.0 && missing < 3.0 * noise {
            self.reweigh(self.bytes() + missing * part(of_sample, of_others));
        }
    }

    /// Has large keys stand for more and small ones for fewer, or the reverse, so that all take
    /// `bytes`. This is raking: it corrects for the large keys that chance put in the sample.
    fn reweigh(&mut self, bytes: f64) {
        /// A key stands for at most this many times its share, and at least for itself.
        const MOST: f64 = 2.0;
        // Chance has done least where most of the keys were drawn.
        let copies = |it: &Stratum| it.keys as f64 / it.templates.len() as f64;
        let largest =
            self.live().flat_map(|of| of.templates.iter().map(|it| it.bytes * copies(of)));
        let largest = largest.fold(1.0, f64::max);
        let (mut low, mut high) = (-16.0_f64, 16.0);
        for _ in 0..30 {
            let tilt = low.midpoint(high);
            for stratum in self.strata.iter_mut().filter(|stratum| stratum.stale_for.is_none()) {
                let count = stratum.templates.len() as f64;
                let mean = stratum.templates.iter().map(|it| it.bytes).sum::<f64>() / count;
                let tilt = tilt * copies(stratum);
                let least = (count / stratum.keys as f64).min(1.0);
                for template in &mut stratum.templates {
                    let weight = libm::exp(tilt * (template.bytes - mean) / largest);
                    template.weight = weight.clamp(least, MOST.min(1.0 / least));
                }
            }
            if self.bytes() < bytes { low = tilt } else { high = tilt }
        }
    }

    /// How far it can be trusted, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        let keys: u64 = self.strata.iter().map(|stratum| stratum.keys).sum();
        if keys == 0 {
            return Vec::new();
        }
        let stale = keys - self.live().map(|stratum| stratum.keys).sum::<u64>();
        let percent = |part: f64| 100.0 * part / keys as f64;
        let bytes = |amount: f64| Unit::Bytes.show(amount.round());
        let mut lines = vec![
            match self.sampled >= keys {
                true => format!("the sample has all {}", counted(keys, "key")),
                false => format!(
                    "a random sample of {} stands for all {keys}; it may miss a rare big key",
                    counted(self.sampled, "key")
                ),
            },
            format!(
                "{:.1}% ± {:.1}% of keys are stale, and the others take {} ± {} (95% confidence)",
                percent(stale as f64),
                percent(MARGIN * self.stale_variance.sqrt()),
                bytes(self.live_bytes.0),
                bytes(MARGIN * self.live_bytes.1),
            ),
        ];
        if stale > 0 {
            lines.push(format!(
                "reading a stale key removes it, so their age and size ({}) are estimates",
                bytes(self.bytes() - self.live().map(Stratum::bytes).sum::<f64>())
            ));
        }
        if self.has_unknown_sizes {
            lines.push(
                "the server did not give the size of every key, so those share the rest of its memory"
                    .to_owned(),
            );
        }
        lines
    }
}

impl Template {
    fn resize(&mut self, factor: f64, sizes: &Sizes) {
        if (factor - 1.0).abs() > 0.01 {
            // A string may outgrow its encoding, and so may a collection with more elements.
            let key = if self.key.kind == "string" || factor > 2.0 && Sizes::is_known(&self.key) {
                &SampledLine { kind: "string".into(), encoding: "raw".into(), ..self.key.clone() }
            } else {
                &self.key
            };
            self.value = sizes.taking(key, (self.bytes * factor).min(4e9) as u64);
            self.bytes = sizes.bytes(key, self.value);
        }
    }
}

impl Stratum {
    fn mean(&self, of: impl Fn(&Template) -> f64) -> f64 {
        let weights: f64 = self.templates.iter().map(|it| it.weight).sum();
        self.templates.iter().map(|it| it.weight * of(it)).sum::<f64>() / weights
    }

    fn bytes(&self) -> f64 {
        self.keys as f64 * self.mean(|it| it.bytes)
    }

    /// Of its bytes.
    fn variance(&self) -> f64 {
        let (keys, drawn) = (self.keys as f64, self.templates.len() as f64);
        let mean = self.mean(|it| it.bytes);
        keys * (keys - drawn).max(0.0) * self.mean(|it| (it.bytes - mean).powi(2)) / drawn
    }
}
