//! The INFO of a cluster's nodes: whose each reply is, and their total.

use std::collections::BTreeMap;

use super::{Counter, Database, ServerInfo, Snapshot, is_other_server};
use crate::workload::Input;
use crate::{Error, Result};

impl ServerInfo {
    /// Reads replies of one server, or of several nodes of a cluster. The result is then their
    /// total, with each primary among its [`nodes`](Self::nodes).
    pub fn read_nodes(inputs: &[Input]) -> Result<Self> {
        let (replies, inputs) = Self::replies(inputs)?;
        if !replies.iter().all(|(reply, _)| reply.is_cluster_node()) || replies.is_empty() {
            return Self::of_replies(replies, inputs);
        }
        let mut servers: Vec<Vec<(Snapshot, Input)>> = Vec::new();
        for (reply, input) in replies {
            let differ = |one: &Snapshot, name| one.text(name) != reply.text(name);
            let is_same = |it: &Snapshot| !is_other_server(it, &reply) && !differ(it, "tcp_port");
            match servers.iter_mut().find(|server| is_same(&server[0].0)) {
                Some(server) => server.push((reply, input)),
                None => servers.push(vec![(reply, input)]),
            }
        }
        let own = |replies: Vec<(Snapshot, Input)>| {
            let inputs = replies.iter().map(|(_, input)| input.clone()).collect();
            Self::of_replies(replies, inputs)
        };
        let servers = servers.into_iter().map(own).collect::<Result<Vec<_>>>()?;
        refuse_restarts(&servers)?;
        let (mut nodes, left_out) = one_of_each_shard(servers);
        if nodes.len() == 1 {
            return Ok(Self { inputs, left_out, ..nodes.remove(0) });
        }
        let lasts: Option<Vec<_>> = nodes.iter().map(|node| node.last.as_ref()).collect();
        let first = total(&Vec::from_iter(nodes.iter().map(|node| &node.first)));
        Ok(Self { first, last: lasts.map(|it| total(&it)), inputs, nodes, left_out })
    }

    /// What each primary reported.
    pub fn nodes(&self) -> &[Self] {
        if self.nodes.is_empty() { std::slice::from_ref(self) } else { &self.nodes }
    }

    /// The same, with the primaries at these positions.
    pub(crate) fn in_order(&self, positions: &[usize]) -> Self {
        let nodes = positions.iter().filter_map(|&at| self.nodes.get(at).cloned()).collect();
        Self { nodes, ..self.clone() }
    }

    /// What the user should know of whose it is.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let replicas = self.nodes().iter().filter(|node| node.first.is_replica()).map(|node| {
            format!(
                "{} is the INFO of a replica, and the run is of a primary with its keys and \
                 settings. A replica neither expires nor evicts, and counts only its own reads, so \
                 the primary's INFO tells more",
                node.inputs[0]
            )
        });
        let left_out = self.left_out.iter().map(|input| {
            format!("{input} has the INFO of a replica whose keys another node has; it is left out")
        });
        replicas.chain(left_out).collect()
    }
}

impl Snapshot {
    /// Whether the server runs in cluster mode.
    pub fn is_cluster_node(&self) -> bool {
        self.text("cluster_enabled") == Some("1")
            || ["redis_mode", "server_mode"].iter().any(|name| self.text(name) == Some("cluster"))
    }

    /// `maxmemory`, which is 0 if there is no limit.
    pub(crate) fn limit(&self) -> u64 {
        self.number("maxmemory").unwrap_or(0.0) as u64
    }
}

/// A node that has restarted would count twice.
fn refuse_restarts(servers: &[ServerInfo]) -> Result<()> {
    for (earlier, later) in servers.iter().flat_map(|one| servers.iter().map(move |it| (one, it))) {
        let (before, after) = (earlier.latest(), &later.first);
        let passed = before.time().and_then(|time| after.seconds_after(time));
        if passed.zip(after.uptime()).is_some_and(|(passed, uptime)| passed > uptime + 1.0) {
            return Err(Error::input(format!(
                "the server of {} started after {} was saved, as if a node had restarted; give \
                 INFOs from when all nodes were running",
                later.inputs[0], earlier.inputs[0]
            )));
        }
    }
    Ok(())
}

/// Leaves out each replica whose primary is there too, or another replica of that.
fn one_of_each_shard(servers: Vec<ServerInfo>) -> (Vec<ServerInfo>, Vec<Input>) {
    let is_spare = |at: usize, server: &ServerInfo| {
        let history = server.latest().text("master_replid");
        let mut others = servers.iter().enumerate();
        server.first.is_replica()
            && others.any(|(place, other)| match other.first.is_replica() {
                false => history.is_none() || other.latest().text("master_replid") == history,
                true => {
                    place < at
                        && history
                            .is_some_and(|it| other.latest().text("master_replid") == Some(it))
                }
            })
    };
    let (spare, kept): (Vec<_>, Vec<_>) =
        servers.iter().enumerate().partition(|(at, server)| is_spare(*at, server));
    let spare = spare.into_iter().map(|(_, server)| server.inputs[0].clone()).collect();
    (kept.into_iter().map(|(_, server)| server.clone()).collect(), spare)
}

/// The first reply, with the amounts and counts of all. Settings are those of one node, so
/// `maxmemory` and the clients are means.
fn total(replies: &[&Snapshot]) -> Snapshot {
    let mut total = replies[0].clone();
    let is_amount = |name: &str| {
        ["used_memory", "mem_", "total_", "expired_", "evicted_", "instantaneous_"]
            .iter()
            .any(|start| name.starts_with(start))
            && !name.ends_with("_perc")
            && !name.ends_with("_ratio")
            || Counter::ALL.iter().any(|counter| counter.name() == name)
    };
    for (name, value) in total.fields.iter_mut().filter(|(name, _)| is_amount(name)) {
        if let Some(sum) = replies.iter().map(|reply| reply.number(name)).sum::<Option<f64>>() {
            *value = sum.to_string();
        }
    }
    for name in ["maxmemory", "connected_clients"] {
        let given = replies.iter().filter_map(|reply| reply.number(name)).filter(|&it| it > 0.0);
        let (sum, count) = given.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
        if count > 0.0 {
            total.fields.insert(name.to_owned(), (sum / count).round().to_string());
        }
    }
    let mut databases = BTreeMap::new();
    for db in replies.iter().flat_map(|reply| reply.databases()) {
        let sum = databases.entry(db.number).or_insert(Database { keys: 0, expires: 0, ..*db });
        sum.keys = sum.keys.saturating_add(db.keys);
        sum.expires = sum.expires.saturating_add(db.expires);
        let weight = db.expires as f64 / sum.expires.max(1) as f64;
        let mean = sum.avg_ttl.zip(db.avg_ttl).map(|(old, new)| old + (new - old) * weight);
        sum.avg_ttl = mean.or(sum.avg_ttl).or(db.avg_ttl);
    }
    let are_whole = replies.iter().all(|reply| reply.keys().is_some());
    total.databases = are_whole.then(|| databases.into_values().collect());
    total
}
