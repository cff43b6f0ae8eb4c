//! Turns what the nodes recorded into a run's measurements.

use super::Group;
use super::joint::ClusterTotals;
use super::node::Node;
use super::replication::ReplicaSet;
use crate::measure::{
    Count, Counts, Interval, Levels, Measurements, Row, SUMMARY, Sample, Totals, add_counts,
};
use crate::stats::Stale;
use crate::units::{Nanos, SECOND};

/// The totals of one node, or of several together.
struct NodeTotals {
    whole: Totals,
    groups: Vec<Totals>,
}

pub(super) fn measurements(
    mut sets: Vec<ReplicaSet>,
    cluster: &ClusterTotals,
    groups: &[Group],
) -> Measurements {
    let (mut nodes, mut joint) = (Vec::new(), None::<NodeTotals>);
    for (number, set) in (1..).zip(&mut sets) {
        let mut primary = totals(&mut set.primary);
        let replicas: Vec<Totals> =
            set.replicas.iter_mut().map(|node| totals(node).whole).collect();
        primary.whole.replica_stale_bytes_peak =
            replicas.iter().filter_map(|it| Some(it.stale_bytes_peak?.value)).max();
        nodes.push((format!("primary-{number}"), primary.whole.row()));
        nodes.extend(
            (1..).zip(replicas).map(|(nth, it)| (format!("replica-{number}-{nth}"), it.row())),
        );
        match &mut joint {
            Some(joint) => {
                joint.whole.add(&primary.whole);
                joint.groups.iter_mut().zip(&primary.groups).for_each(|(sum, more)| sum.add(more));
            }
            None => joint = Some(primary),
        }
    }
    let mut joint = joint.expect("a run has a primary");
    cluster.apply_peaks(&mut joint.whole, &mut joint.groups, sets[0].primary.recorder.warmup);

    let measured = !sets[0].primary.recorder.is_warming_up();
    let unless_unmeasured = |row| if measured { row } else { SUMMARY.row(|_| None) };
    let rows = groups
        .iter()
        .zip(&joint.groups)
        .map(|(group, it)| (group.name.clone(), unless_unmeasured(it.group_row())));
    let node_series = cluster.node_samples.iter().zip(1..).flat_map(|(samples, number)| {
        series(samples, 1).into_iter().map(move |row| (format!("primary-{number}"), row))
    });
    let with_series = sets.iter().take(cluster.node_samples.len());
    Measurements {
        node_series: node_series.collect(),
        node_checkpoints: with_series
            .map(|it| series(&it.primary.recorder.checkpoints, 1))
            .collect(),
        summary: unless_unmeasured(joint.whole.row()),
        series: series(&cluster.samples, sets.len() as u64),
        checkpoints: series(&checkpoints(&sets), sets.len() as u64),
        groups: rows.collect(),
        nodes: nodes
            .iter()
            .filter(|_| nodes.len() > 1)
            .map(|(name, row)| (name.clone(), unless_unmeasured(row.clone())))
            .collect(),
    }
}

fn totals(node: &mut Node) -> NodeTotals {
    let groups = group_totals(node);
    let (recorder, measured) = (&node.recorder, &node.recorder.measured);
    let mut whole = Totals::default();
    groups.iter().for_each(|group| whole.add(group));
    add_counts(
        &mut whole.counts,
        &since(&measured.server_before, &node.server_counts(recorder.end)),
    );
    let whole = Totals {
        span: recorder.end.saturating_sub(recorder.warmup),
        threads: 1,
        end: Levels { pinned_bytes: whole.end.pinned_bytes, ..node.store.levels() },
        stale_estimate: node.strategies.expiration.stale_estimate(),
        used_memory_peak: measured.memory.used,
        resident_peak: measured.memory.resident.into(),
        data_bytes_peak: measured.memory.data,
        lazyfree_bytes_peak: measured.memory.lazyfree,
        wave: Some(measured.wave),
        shared_deadline: measured
            .deadlines
            .worst_wave(recorder.warmup / SECOND..=u64::MAX)
            .unwrap_or_default(),
        misses_per_second_peak: measured.misses_per_second,
        backlog: recorder.first_cut_off.map_or(0, |arrival| recorder.end.saturating_sub(arrival)),
        stalls: recorder.stalls,
        latency: measured.latency.clone(),
        ..with_staleness(whole, Some(&node.store.stats.stale.total), node.store.clock.now())
    };
    NodeTotals { whole, groups }
}

fn group_totals(node: &mut Node) -> Vec<Totals> {
    let (store, measured) = (&mut node.store, &node.recorder.measured);
    let levels = store.close_stats();
    let (now, stale) = (store.clock.now(), &store.stats.stale);
    let totals = store.stats.groups.iter_mut().enumerate().map(|(id, stats)| {
        let totals = Totals {
            counts: measured
                .groups_before
                .get(id)
                .map_or(stats.counts, |it| since(it, &stats.counts)),
            end: levels[id],
            resident_peak: measured.memory.resident.into(),
            data_bytes_peak: measured.data_bytes_by_group.get(id).copied().unwrap_or(0),
            misses_per_second_peak: measured.misses_by_group[id].peak,
            first_rejected_write: stats.first_rejected_write,
            expiry_lag: std::mem::take(&mut stats.expiry_lag).take(),
            idle_at_eviction: std::mem::take(&mut stats.idle_at_eviction).take(),
            ttl_left: std::mem::take(&mut stats.ttl_left).take(),
            wave: stale
                .of_group(id)
                .map(|_| measured.wave_by_group.get(id).copied().unwrap_or_default()),
            growth: measured.history.growth(id, SECOND),
            ..Totals::default()
        };
        with_staleness(totals, stale.of_group(id), now)
    });
    totals.collect()
}

fn since(before: &Counts, now: &Counts) -> Counts {
    Counts::from_fn(|count: Count| now[count].saturating_sub(before[count]))
}

fn with_staleness(totals: Totals, stale: Option<&Stale>, until: Nanos) -> Totals {
    Totals {
        stale_keys_peak: stale.map(|stale| stale.keys.peak().value),
        stale_bytes_peak: stale.map(|stale| stale.bytes.peak()),
        stale_keys_mean: stale.and_then(|stale| stale.keys.mean(until)),
        stale_bytes_mean: stale.and_then(|stale| stale.bytes.mean(until)),
        ..totals
    }
}

/// The primaries' checkpoints, added up.
fn checkpoints(sets: &[ReplicaSet]) -> Vec<Sample> {
    let mut sums = sets[0].primary.recorder.checkpoints.clone();
    for set in &sets[1..] {
        sums.iter_mut().zip(&set.primary.recorder.checkpoints).for_each(|(sum, it)| sum.add(it));
    }
    sums
}

fn series(samples: &[Sample], threads: u64) -> Vec<Row> {
    let zero = Sample::default();
    let starts = [&zero].into_iter().chain(samples);
    starts.zip(samples).map(|(start, end)| Interval { start, end, threads }.row()).collect()
}
