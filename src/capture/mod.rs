//! Takes what a forecast needs from a live server or cluster, into a folder that can be shared.

mod by_pattern;
mod cluster;
mod connection;
mod describe;
mod dump;
mod folder;
mod monitor;
mod node;
mod pace;
mod progress;
mod sample;
mod shareable;
mod target;
mod tls;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use indexmap::IndexMap;

use self::connection::Fault;
pub use self::folder::Folder;
use self::node::{LastStart, Node, QUIET_SPAN};
use self::progress::Shares;
pub use self::target::{Login, Target};
pub use self::tls::TlsOptions;
use crate::{Error, Result};

/// Hears the share of a step that is done.
pub type Progress = Box<dyn Fn(f64) + Sync>;

/// One capture.
pub struct Job<'a> {
    pub target: Target,
    /// How long to record MONITOR for, if at all.
    pub monitor: Option<Duration>,
    /// Whether to take a dump in place of a sample.
    pub rdb: bool,
    /// Once this is set, the job keeps what it has and takes no more.
    pub interrupted: &'a AtomicBool,
    /// Tells the user something.
    pub note: &'a (dyn Fn(&str) + Sync),
    /// Shows the progress of the step with this label, until the result is dropped.
    pub progress: &'a (dyn Fn(&str) -> Progress + Sync),
}

impl Job<'_> {
    /// What will be sent and what that costs the server, a sentence or two each.
    pub fn plan(&self) -> Vec<String> {
        let mut plan = vec![format!(
            "reading from {}, or from each primary if it is a cluster; nothing is written. First: \
             PING, INFO, CONFIG GET and CLUSTER SLOTS",
            self.target.address
        )];
        plan.push(format!(
            "{}a sample of up to {} keys, up to {} a second and for at most {} s: SELECT, RANDOMKEY, \
             SCAN (also with MATCH for each pattern of names), INFO, TYPE, PTTL, OBJECT, MEMORY USAGE, \
             and from Redis 7.2 CLIENT NO-TOUCH and commands such as HLEN. LRU and LFU stay as they are, \
             but keyspace_hits rises by about four a key, and expired keys that it meets are deleted. It stops if the server slows down",
            if self.rdb { "only if there is no dump, " } else { "" },
            sample::MOST_KEYS,
            pace::KEYS_PER_SECOND,
            sample::LONGEST.as_secs(),
        ));
        plan.extend(self.rdb.then(|| {
            "--rdb sends REPLCONF and PSYNC. The server forks, which stalls it for some 10 ms per \
             GB and copies the pages that change meanwhile. It may save to its disk, and keeps a \
             replication backlog for `repl-backlog-ttl`"
                .to_owned()
        }));
        plan.extend(self.monitor.map(|length| {
            format!(
                "--monitor sends MONITOR for {}, which can halve the throughput of a busy server. \
                 It stops if the server slows down",
                humantime::format_duration(length)
            )
        }));
        plan
    }

    /// Takes all that the servers give, and writes it. Gives a line on each node.
    pub fn run(&self, folder: &Folder) -> Result<Vec<String>> {
        let mut nodes = self.nodes()?;
        self.tell_remarks(&mut nodes);
        let watching = match self.monitor {
            Some(_) => "capturing commands".to_owned(),
            None => format!("measuring rates for {} s", QUIET_SPAN.as_secs()),
        };
        let last_start = LastStart::default();
        let watch = |nodes: &mut [Node]| {
            self.step(&watching, nodes, |it| !it.is_watched, |it, to| it.watch(&last_start, to));
        };
        if self.rdb {
            let label = if self.monitor.is_some() { &watching } else { "receiving the dump" };
            self.step(label, &mut nodes, |_| true, |node, to| node.dump(&last_start, to));
        }
        // A capture follows the keys that it plays on. Without one, INFO comes first, while the
        // server still has the stale keys that the sample expires.
        if self.monitor.is_none() {
            watch(&mut nodes);
        }
        self.step(
            "sampling keys",
            &mut nodes,
            |it| it.taken.keys.is_none(),
            |it, to| it.sample(to),
        );
        watch(&mut nodes);
        if self.interrupted.load(Relaxed) {
            (self.note)("interrupted; keeping what was taken. Ctrl-C again gives that up");
        }
        let (addresses, taken): (Vec<_>, Vec<_>) =
            nodes.into_iter().map(|node| (node.address, node.taken)).unzip();
        let contents =
            folder.write(taken, &(self.progress)("hiding names and values"), self.note)?;
        Ok(addresses.iter().zip(contents).map(|(at, what)| format!("{at}: {what}")).collect())
    }

    /// The server of the URL, or the primaries of its cluster.
    fn nodes(&self) -> Result<Vec<Node<'_>>> {
        let address = &self.target.address;
        let mut entry = Node::open(self, address.clone())?;
        let info = entry.taken.info();
        let is_cluster =
            info.as_ref().and_then(|it| it.number("cluster_enabled")).map(|it| it > 0.0);
        let lost = |cause| Error::System(format!("{address}: {}", Fault::Lost(cause)));
        let mut nodes = Vec::new();
        if is_cluster != Some(false) {
            for primary in cluster::primaries(&mut entry.connection, &self.target).map_err(lost)? {
                match Node::open(self, primary.address) {
                    Ok(mut node) => {
                        node.taken.slots = primary.slots;
                        nodes.push(node);
                    }
                    Err(error) => (self.note)(&format!("a primary is left out: {error}")),
                }
            }
        }
        if !nodes.is_empty() {
            return Ok(nodes);
        }
        if is_cluster == Some(true) {
            entry.connection.ask(&["READONLY"]).map_err(lost)?;
            let remark = "this is one node of a cluster, whose primaries it does not name or \
                          cannot be reached; only this node is taken";
            entry.taken.remarks.push(remark.to_owned());
        }
        if info.is_some_and(|info| info.is_replica()) {
            let remark = "this is a replica: its traffic is not its primary's, and a sample cannot \
                          count its stale keys; capture the primary for those";
            entry.taken.remarks.push(remark.to_owned());
        }
        Ok(vec![entry])
    }

    /// Does `work` on all the nodes that are `due`, at the same time.
    fn step(
        &self,
        label: &str,
        nodes: &mut [Node],
        due: impl Fn(&Node) -> bool,
        work: impl Fn(&mut Node, &(dyn Fn(f64) + Sync)) + Sync,
    ) {
        let is_due = |node: &&mut Node| due(node) && !node.is_given_up;
        let due: Vec<_> = nodes.iter_mut().filter(is_due).collect();
        if due.is_empty() || self.interrupted.load(Relaxed) {
            return;
        }
        let display = (self.progress)(label);
        let shares = Shares::new(due.len(), &display);
        thread::scope(|scope| {
            for (place, node) in due.into_iter().enumerate() {
                let (work, shares) = (&work, &shares);
                scope.spawn(move || work(node, &|done| shares.set(place, done)));
            }
        });
        drop(display);
        self.tell_remarks(nodes);
    }

    /// A remark that holds for all nodes is made once.
    fn tell_remarks(&self, nodes: &mut [Node]) {
        let mut remarks: IndexMap<String, Vec<String>> = IndexMap::new();
        for node in nodes.iter_mut() {
            for remark in node.taken.remarks.drain(..) {
                remarks.entry(remark).or_default().push(node.address.to_string());
            }
        }
        for (remark, places) in remarks {
            match places.len() == nodes.len() {
                true => (self.note)(&remark),
                false => (self.note)(&format!("{}: {remark}", places.join(", "))),
            }
        }
    }
}
