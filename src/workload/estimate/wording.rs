//! Says what an estimate guesses, and the range that INFO leaves open.

use super::groups::Groups;
use super::reads::Reads;
use super::sizes::{LARGEST, memory_of};
use super::stale::is_behind;
use super::totals::Totals;
use super::turnover::Kind;
use crate::server::Settings;
use crate::units::Unit::{Bytes, Count, Seconds, Share};

/// The factor by which a few seconds of the cycle's samples may miss the number of stale keys.
const COUNT_ERROR: f64 = 1.5;

pub(super) fn doubts(
    totals: &Totals,
    settings: &Settings,
    groups: &Groups,
    reads: &Reads,
) -> Vec<String> {
    let has_histograms =
        totals.databases.values().any(|db| db.strings.len() + db.collections.len() > 0);
    let sizes = if has_histograms { "which keys have which size" } else { "types, sizes" };
    let guessed = format!(
        "INFO has only totals. The settings, key counts, memory and rates are the server's; \
         {sizes}, TTLs and popularity are guessed, so waves of expiry, big keys and stalls do \
         not show. `sim capture` measures them."
    );
    let others = [rates(totals), stale(totals, settings, groups), hit_rate(totals, groups, reads)];
    [guessed].into_iter().chain(others.into_iter().flatten()).collect()
}

pub(super) fn rates(totals: &Totals) -> Option<String> {
    totals.interval.is_none().then(|| {
        if totals.uptime == 0.0 {
            return "This INFO has no uptime, so its rates are unknown.".to_owned();
        }
        format!(
            "One INFO gives only the mean rates of the {} since the server started, and no \
             growth. Add another, taken a minute or more later.",
            Seconds.show(totals.uptime)
        )
    })
}

fn stale(totals: &Totals, settings: &Settings, groups: &Groups) -> Option<String> {
    let stale = || groups.list.iter().filter(|it| it.cohort.kind == Kind::Stale);
    let keys = stale().map(|it| it.cohort.count).reduce(|a, b| a + b)?;
    let bytes: f64 = stale().map(|it| it.bytes(settings, groups.unit)).sum();
    let all: f64 = groups.list.iter().map(|it| it.cohort.count).sum();
    let least = memory_of(settings, 1, true);
    // They take no more than the other keys leave, than clients send, or than the largest keys do.
    let sent = totals.input_bytes.zip(totals.expired).filter(|_| !is_behind(totals));
    let sent = sent.map_or(LARGEST, |(bytes, expired)| (bytes / expired).min(LARGEST));
    let most = (groups.bytes - (all - keys) * least)
        .min(COUNT_ERROR * keys * memory_of(settings, sent as u32, true))
        .min(largest_strings(totals, settings, COUNT_ERROR * keys).unwrap_or(f64::MAX));
    let behind = if is_behind(totals) && totals.timeouts > 0.0 {
        " Active expiry is behind, and has hit its CPU limit."
    } else {
        ""
    };
    Some(format!(
        "About {} keys are stale (expired, but still in memory), going by {}, and are taken to hold {}. INFO does not tell their size: \
         it allows {} to {}.{behind}",
        Count.show(keys),
        match totals.stale_share.filter(|&share| share > 0.0) {
            Some(share) => format!("an expired_stale_perc of {}", Share.show(share)),
            None => "the rate of expiries".to_owned(),
        },
        Bytes.show(bytes),
        Bytes.show(bytes.min(keys * least / COUNT_ERROR)),
        Bytes.show(bytes.max(most)),
    ))
}

/// The most that so many keys can take, if all keys are strings with a histogram.
fn largest_strings(totals: &Totals, settings: &Settings, mut keys: f64) -> Option<f64> {
    let databases = totals.databases.values();
    if databases.clone().any(|db| db.strings.is_empty() || !db.collections.is_empty()) {
        return None;
    }
    let mut bins = Vec::from_iter(databases.flat_map(|db| &db.strings));
    bins.sort_by_key(|(least, _)| std::cmp::Reverse(**least));
    let take = |(&least, &count): (&u64, &f64)| {
        let taken = count.min(keys);
        keys -= taken;
        taken * memory_of(settings, (2.0 * least as f64).min(LARGEST) as u32, true)
    };
    Some(bins.into_iter().map(take).sum())
}

fn hit_rate(totals: &Totals, groups: &Groups, reads: &Reads) -> Option<String> {
    if groups.list.iter().all(|it| it.population.is_none()) {
        return (totals.misses > 0.0).then(|| {
            "No group of keys is created at the rate of the misses, so misses are taken to write \
             nothing, and more memory gives no more hits."
                .to_owned()
        });
    }
    let all = totals.hits + totals.misses;
    let with = |factor: f64| {
        let [usual, flat, skewed] = [0, 1, 2].map(|skew| {
            let gains = groups.list.iter().filter_map(|group| {
                let (population, count) = (group.population?[skew], group.cohort.count);
                let gain = population.hit_rate(count * factor) - population.hit_rate(count);
                Some(gain * (reads.hits_of(group) + group.cohort.writes))
            });
            ((totals.hits + gains.sum::<f64>()) / all).clamp(0.0, 1.0)
        });
        let [least, most] = [flat.min(skewed), flat.max(skewed)].map(|it| Share.show(it));
        format!("{} (other skews give {least} to {most})", Share.show(usual))
    };
    let change = if totals.evicted > 0.0 {
        format!(
            "With room for twice the keys it is about {}, if their TTL lets them stay",
            with(2.0)
        )
    } else {
        format!("With room for half of the refilled keys it is about {}", with(0.5))
    };
    Some(format!(
        "Misses are taken to write their key, and popularity to follow Zipf's law, fitted to the \
         hit rate of {}. {change}.",
        Share.show(totals.hits / all)
    ))
}
