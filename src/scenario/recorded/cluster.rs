//! What the files of a cluster's nodes show: whose each file is, and each primary's slots.

use std::sync::Arc;

use crate::scenario::fault::{Checked, Within, require};
use crate::scenario::slots::{self, Owners};
use crate::units::{HOUR, MILLISECOND, Unit};
use crate::workload::dump::Dump;
use crate::workload::info::{Counter, ServerInfo};
use crate::workload::{CaptureStart, Input, SlotCounts};
use crate::{Error, Result};

/// The share of a file's keys that may be in another's slots, as they are while slots move.
const MOST_SHARED: f64 = 0.1;

/// A scenario's files, sorted by primary.
#[derive(Debug)]
pub(super) struct Sources {
    /// The keys of all primaries.
    pub dump: Option<Arc<Dump>>,
    /// Its nodes are in the order of the primaries.
    pub info: Option<Arc<ServerInfo>>,
    /// None unless the files are of nodes of a cluster.
    pub cluster: Option<RealCluster>,
    pub remarks: Vec<String>,
}

/// The primaries that the files come from.
#[derive(Debug, Clone)]
pub(crate) struct RealCluster {
    pub primaries: usize,
    /// None if nothing tells.
    pub owners: Option<Owners>,
    /// Whether the scenario's `slots` put keys on other primaries than the files have them on.
    pub is_resharded: bool,
}

impl Sources {
    /// `given` is the scenario's `slots`, with the number of their primaries.
    pub fn new(
        dumps: &[Arc<Dump>],
        traces: &[Input],
        info: Option<Arc<ServerInfo>>,
        given: Option<(Owners, usize)>,
    ) -> Checked<Self> {
        let reported = info.as_ref().map_or(0, |info| info.nodes().len());
        let primaries = dumps.len().max(traces.len()).max(reported);
        let remarks = info.iter().flat_map(|info| info.remarks()).collect();
        let mut sources = Self { dump: dumps.first().cloned(), info, cluster: None, remarks };
        if primaries <= 1 {
            sources.note_single_node(given.is_some_and(|it| it.1 == 1));
            return Ok(sources);
        }
        let captures = Vec::from_iter(traces.iter().map(CaptureStart::of));
        let of_captures = Vec::from_iter(captures.iter().map(|it| it.slots.clone()));
        let remedy = "give one capture of each primary, and join those of one server with `cat`";
        refuse_overlap(&of_captures, &Vec::from_iter(traces), remedy).within(&["trace_file"])?;
        let mut counts = count_dumps(dumps).within(&["dump_file"])?;
        for (files, what, field) in
            [(dumps.len(), "dumps", "dump_file"), (reported, "INFO", "info_file")]
        {
            require!(
                files == 0 || files == primaries,
                field,
                "the other files are of {primaries} primaries, and there is {what} of only {files}; \
                 give that of every primary, or of none"
            );
        }
        let (mut rates, mut is_dump_late) = (Vec::new(), false);
        if dumps.is_empty() && traces.len() == primaries {
            (counts, rates) = (of_captures, captures.iter().map(|it| it.per_second).collect());
        } else if !dumps.is_empty() {
            let seen = slots::shared_out(&slots::seen_owners(&counts));
            for capture in &captures {
                let of =
                    |primary: usize| capture.slots.within(|it| usize::from(seen[it]) == primary);
                let primary = (0..primaries).max_by_key(|&primary| of(primary)).unwrap_or(0);
                // One capture may be that of the whole cluster.
                let is_of_one = traces.len() > 1 || of(primary) == capture.slots.total();
                let own = if is_of_one { &dumps[primary..=primary] } else { dumps };
                is_dump_late |=
                    own.iter().any(|it| capture.began.is_some_and(|at| Some(at) < it.written));
                let sums =
                    counts[primary].0.iter_mut().zip(&capture.slots.0).filter(|_| traces.len() > 1);
                sums.for_each(|(sum, &more)| *sum = more.min(1).max(*sum));
            }
            sources.dump = Some(Dump::joined(dumps, is_dump_late).into());
        }
        if (2..primaries).contains(&traces.len()) {
            sources.remarks.push(format!(
                "there are captures of only {} of the {primaries} primaries; the others get no requests",
                traces.len()
            ));
        }
        let given = given.filter(|it| it.1 == primaries).map(|it| it.0);
        let agrees = |owners: &Owners| {
            let is_own = |(counts, primary): (&SlotCounts, u16)| {
                counts.within(|slot| owners[slot] != primary) as f64
                    <= MOST_SHARED * counts.total() as f64
            };
            counts.iter().zip(0..).all(is_own)
        };
        let is_resharded = given.as_ref().is_some_and(|owners| !agrees(owners));
        let given = given.filter(|_| !is_resharded);
        // Whoever has listed the slots has probably listed the INFOs in the same order.
        let least_gain = if given.is_some() { 0.05 } else { 1e-9 };
        let order = |info: &ServerInfo| matched(info.nodes(), dumps, &rates, least_gain);
        sources.info = sources.info.map(|info| info.in_order(&order(&info)).into());
        let owners = given.or_else(|| {
            let mut known = Some(slots::seen_owners(&counts)).filter(|_| !counts.is_empty())?;
            slots::place_empty(&mut known, primaries);
            Some(slots::shared_out(&known))
        });
        sources.cluster = Some(RealCluster { primaries, owners, is_resharded });
        Ok(sources)
    }

    /// Notes it if the one server is a node of a cluster.
    fn note_single_node(&mut self, is_declared: bool) {
        let input = match (&self.info, &self.dump) {
            (Some(info), _) if info.first.is_cluster_node() => &info.inputs[0],
            (Some(info), _) if info.first.text("cluster_enabled").is_some() => return,
            (_, Some(dump)) if dump.is_of_cluster_node => &dump.input,
            _ => return,
        };
        if !is_declared {
            self.remarks.push(format!(
                "{input} is of one node of a cluster, so the figures are of that node alone; for \
                 the whole cluster, give the files of every primary"
            ));
        }
        // Valkey can have further databases in a cluster, which the model cannot.
        let dumped = self.dump.iter().flat_map(|dump| &dump.databases).map(|db| db.0);
        let reported = self.info.iter().flat_map(|it| it.first.databases()).map(|db| db.number);
        if dumped.chain(reported).all(|db| db == 0) {
            self.cluster = Some(RealCluster { primaries: 1, owners: None, is_resharded: false });
        }
    }
}

/// The keys that each dump has in each slot. Fails unless they are of one cluster at one time.
fn count_dumps(dumps: &[Arc<Dump>]) -> Result<Vec<SlotCounts>> {
    if let Some(dump) = dumps.iter().find(|dump| dump.databases.iter().any(|db| db.0 != 0)) {
        let cause = "it has keys outside database 0, which a cluster here cannot have; simulate \
                     each server on its own";
        return Err(Error::input(cause).at(&dump.input));
    }
    let timed = || dumps.iter().filter_map(|dump| Some((dump.written?, &dump.input)));
    if let Some((first, last)) = timed().min_by_key(|it| it.0).zip(timed().max_by_key(|it| it.0))
        && (last.0 - first.0) as u64 > HOUR / MILLISECOND
    {
        return Err(Error::input(format!(
            "{} was written {} after {}; take the dumps of all primaries within an hour, and best \
             at the same time",
            last.1,
            Unit::Millis.show((last.0 - first.0) as f64),
            first.1
        )));
    }
    let counts = dumps.iter().map(|dump| SlotCounts::of_dump(dump)).collect::<Result<Vec<_>>>()?;
    let inputs = Vec::from_iter(dumps.iter().map(|dump| &dump.input));
    refuse_overlap(&counts, &inputs, "give one dump of each primary, and none of its replicas")?;
    Ok(counts)
}

fn refuse_overlap(counts: &[SlotCounts], inputs: &[&Input], remedy: &str) -> Result<()> {
    let owners = slots::seen_owners(counts);
    for (own, position) in counts.iter().zip(0_u16..) {
        let shared = own.within(|slot| owners[slot] != Some(position));
        if shared as f64 > MOST_SHARED * own.total() as f64 {
            let others = (0..counts.len() as u16).filter(|&other| other != position);
            let other = others.max_by_key(|&other| own.within(|slot| owners[slot] == Some(other)));
            let other = other.unwrap_or(position);
            return Err(Error::input(format!(
                "{} and {} have keys in the same slots, so they are not of two primaries of one \
                 cluster; {remedy}",
                inputs[usize::from(position.min(other))],
                inputs[usize::from(position.max(other))]
            )));
        }
    }
    Ok(())
}

/// For each primary, the position of its INFO: the one nearest to its dump in keys and memory, or
/// else to its capture in its share of the commands.
fn matched(
    nodes: &[ServerInfo],
    dumps: &[Arc<Dump>],
    rates: &[f64],
    least_gain: f64,
) -> Vec<usize> {
    let apart = |one: f64, other: f64| ((one + 1.0) / (other + 1.0)).ln().powi(2);
    let commands = |node: &ServerInfo| node.rate(Counter::Commands).unwrap_or(0.0);
    let scale = rates.iter().sum::<f64>() / nodes.iter().map(commands).sum::<f64>().max(1e-9);
    let distance = |primary: usize, node: &ServerInfo| {
        let Some(dump) = dumps.get(primary) else {
            return rates.get(primary).map_or(0.0, |&rate| apart(rate, scale * commands(node)));
        };
        let reply = node.nearest_to(dump.written);
        let keys = reply.keys().map(|keys| apart(keys as f64, dump.keys() as f64));
        let memory = dump.used_memory.map(|bytes| apart(bytes as f64, reply.used_memory() as f64));
        // Buffers move the memory from one moment to the next.
        keys.unwrap_or(0.0) + memory.unwrap_or(0.0) / 4.0
    };
    let row = |primary| Vec::from_iter(nodes.iter().map(|node| distance(primary, node)));
    let distances = Vec::from_iter((0..nodes.len()).map(row));
    let (mut order, mut has_changed) = (Vec::from_iter(0..nodes.len()), true);
    while std::mem::take(&mut has_changed) {
        for (one, other) in (0..nodes.len()).flat_map(|one| (0..one).map(move |it| (one, it))) {
            let both = |own: usize, others: usize| distances[one][own] + distances[other][others];
            let (kept, swapped) = (both(order[one], order[other]), both(order[other], order[one]));
            if swapped.sqrt() + least_gain < kept.sqrt() {
                order.swap(one, other);
                has_changed = true;
            }
        }
    }
    order
}
