//! How often a group's traffic asks for each of its keys, and so which of them a warm server holds.

use std::ops::Range;

use super::Synthetic;
use crate::command::GroupId;
use crate::units::SECOND;
use crate::workload::spec::{Pick, Traffic};

/// A band is at most this many times narrower than its first index.
const NARROWNESS: u64 = 16;
/// The requests per second of a key that no stream picks, so that it is held last.
const LEAST_RATE: f64 = 1e-15;

/// Keys that are about equally popular.
#[derive(Debug, Clone)]
pub(super) struct Band {
    pub indexes: Range<u64>,
    /// The requests per second that each of them gets.
    pub rate: f64,
    /// How many of them are held.
    pub held: u64,
}

/// The keys that were asked for most lately.
#[derive(Debug, Clone)]
pub(super) struct Residents {
    pub bands: Vec<Band>,
    /// The seconds that the traffic takes to ask for so many keys.
    pub span: f64,
    /// The new keys that the group gets each second.
    pub new_per_second: f64,
}

impl Residents {
    /// A key is held if it was asked for within a span that is the same for all keys, as in Che's
    /// approximation of an LRU cache.
    pub fn of(workload: &Synthetic, id: GroupId) -> Self {
        let group = &workload.groups[usize::from(id)].initial;
        let wanted = group.preloaded();
        // The keys of past windows are asked for no more.
        let (count, is_asked) = group.window.map_or((group.size(), true), |_| (wanted, false));
        let streams = workload.traffic.iter().map(|stream| &stream.initial);
        let streams: Vec<_> = streams
            .filter(|it| is_asked && it.from.0 == 0 && workload.group_of(it) == id)
            .collect();
        let mut bands = bands_of(&streams, count, workload.scale);
        let held = |band: &Band, span: f64| band.width() * -libm::expm1(-band.rate * span);
        let (mut short, mut long) = (1e-12_f64, 1e18_f64);
        for _ in 0..60 {
            let span = (short * long).sqrt();
            let all: f64 = bands.iter().map(|band| held(band, span)).sum();
            *if all < wanted as f64 { &mut short } else { &mut long } = span;
        }
        let (mut due, mut given) = (0.0, 0);
        for band in &mut bands {
            due += held(band, long);
            let owed = (due.round() as u64).min(wanted) - given;
            band.held = owed.min(band.indexes.end - band.indexes.start);
            given += band.held;
        }
        let new = streams.iter().filter(|it| it.pick == Pick::New);
        Self { bands, span: long, new_per_second: new.map(|it| rate_of(it)).sum() }
    }
}

impl Band {
    fn width(&self) -> f64 {
        (self.indexes.end - self.indexes.start) as f64
    }

    /// Whether any stream picks these keys.
    pub fn is_asked(&self) -> bool {
        self.rate > LEAST_RATE
    }
}

fn bands_of(streams: &[&Traffic], count: u64, scale: u64) -> Vec<Band> {
    let after = |&edge: &u64| (edge < count).then(|| edge + (edge / NARROWNESS).max(1));
    let mut edges: Vec<u64> = std::iter::successors(Some(0), after).collect();
    for traffic in streams {
        match &traffic.pick {
            Pick::Tiers(tiers) => edges.extend(
                (tiers.ranges().iter())
                    .flat_map(|(ranks, _)| [(ranks.start() - 1) / scale, ranks.end() / scale]),
            ),
            Pick::Recent(newest) => edges.push(count.saturating_sub(*newest)),
            _ => {}
        }
    }
    edges.iter_mut().for_each(|edge| *edge = count.min(*edge));
    edges.sort_unstable();
    edges.dedup();
    let band = |edges: &[u64]| {
        let below = |traffic: &Traffic, edge| share_below(&traffic.pick, edge, count, scale);
        let rates =
            streams.iter().map(|it| rate_of(it) * (below(it, edges[1]) - below(it, edges[0])));
        let rate = rates.sum::<f64>() / (edges[1] - edges[0]) as f64;
        Band { indexes: edges[0]..edges[1], rate: rate.max(LEAST_RATE), held: 0 }
    };
    edges.windows(2).map(band).collect()
}

fn rate_of(traffic: &Traffic) -> f64 {
    let at_once = traffic.clients.map_or(0.0, |clients| clients.0 as f64 * traffic.depth() as f64);
    traffic.rate.map_or(at_once * SECOND as f64 / traffic.network_time().max(1) as f64, |it| it.0)
}

/// The share of picks that go to indexes below `index`, of `count` that each stand for `scale` keys.
pub(crate) fn share_below(pick: &Pick, index: u64, count: u64, scale: u64) -> f64 {
    match pick {
        Pick::New => 0.0,
        Pick::Uniform | Pick::Sequential => index as f64 / count as f64,
        Pick::Recent(newest) => {
            index.saturating_sub(count.saturating_sub(*newest)) as f64 / count.min(*newest) as f64
        }
        Pick::RecentTiers(places) => 1.0 - places.share_up_to((count - index) * scale),
        Pick::Zipf(alpha) => harmonic(index * scale, *alpha) / harmonic(count * scale, *alpha),
        Pick::Tiers(tiers) => tiers.share_up_to(index * scale),
    }
}

/// The sum of `rank^-alpha` over the first `ranks`. Past the first few, an integral stands for it.
fn harmonic(ranks: u64, alpha: f64) -> f64 {
    let summed = ranks.min(16);
    let head: f64 = (1..=summed).map(|rank| libm::pow(rank as f64, -alpha)).sum();
    let (from, power) = (summed as f64 + 0.5, 1.0 - alpha);
    let log = libm::log((ranks as f64 + 0.5) / from);
    let growth = if power == 0.0 { log } else { libm::expm1(power * log) / power };
    head + libm::pow(from, power) * growth
}
