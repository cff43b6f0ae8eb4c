//! The real servers of one run: one node, or primaries with their replicas.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};

use super::connection::{Connection, words};
use super::process::{wait_for, wait_until};
use super::{ServerBinary, ServerProcess, configuration};
use crate::command::{Key, SLOTS};
use crate::engine::Topology;
use crate::server::Settings;
use crate::{Error, Result};

/// A cluster node also listens this far above its port.
const BUS_PORT_OFFSET: u16 = 10_000;

/// One server and the client's connections to it.
pub(super) struct RealNode {
    pub process: ServerProcess,
    /// Where other nodes reach it on loopback; 0 if there are none. The client never uses it.
    pub port: u16,
    /// Its name in a cluster.
    pub id: String,
    /// The lines of its configuration that no setting changes.
    networking: String,
    connections: Vec<Connection>,
    turn: usize,
}

impl RealNode {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connections[self.turn]
    }

    /// Moves on to the next client, so that all of them are in use.
    pub fn rotate(&mut self) {
        self.turn = (self.turn + 1) % self.connections.len();
    }

    pub fn restart(&mut self, settings: &Settings) -> Result<()> {
        self.process.restart(&(self.networking.clone() + &configuration::file(settings)))?;
        self.connect(settings.clients, false)
    }

    pub fn wait_for_field(&mut self, what: &str, name: &str, value: &str) -> Result<()> {
        wait_until(what, || Ok(self.connection().info()?.text(name) == value))
    }

    fn connect(&mut self, clients: u64, in_cluster: bool) -> Result<()> {
        self.connections.clear();
        for _ in 0..clients {
            let mut connection = self.process.connect()?;
            connection.run(if in_cluster { "READONLY" } else { "PING" })?;
            self.connections.push(connection);
        }
        Ok(())
    }
}

/// Every node, with its role and slots.
pub(super) struct RealServers {
    pub nodes: Vec<RealNode>,
    /// The places in `nodes` of each shard, its primary first. A failover swaps the nodes.
    pub shards: Vec<Vec<usize>>,
    /// The shard of each slot; empty outside a cluster.
    pub owners: Vec<usize>,
    /// What every node is set to.
    pub settings: Settings,
    /// What nodes that listen on loopback ask of each other, to keep other users out.
    pub password: String,
}

impl RealServers {
    pub fn start(binary: &ServerBinary, topology: Topology, settings: Settings) -> Result<Self> {
        let Topology { primaries, replicas, .. } = topology;
        let per_shard = 1 + replicas;
        let slots = if topology.is_cluster() { 0..SLOTS } else { 0..0 };
        let mut servers = Self {
            nodes: Vec::new(),
            shards: (0..primaries)
                .map(|s| (s * per_shard..(s + 1) * per_shard).collect())
                .collect(),
            owners: slots.map(|slot| (2 * slot + 1) * primaries / (2 * SLOTS)).collect(),
            settings,
            password: [0, 1]
                .map(|half| format!("{:x}", RandomState::new().hash_one(half)))
                .concat(),
        };
        for _ in 0..primaries * per_shard {
            servers.add_node(binary, primaries * per_shard > 1)?;
        }
        if servers.is_cluster() {
            servers.form_cluster()?;
        }
        (0..primaries).try_for_each(|shard| servers.attach_replicas(shard))?;
        (0..primaries).try_for_each(|shard| servers.wait_for_replicas(shard))?;
        Ok(servers)
    }

    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn is_primary(&self, node: usize) -> bool {
        self.shards.iter().any(|shard| shard[0] == node)
    }

    pub fn primary(&mut self, shard: usize) -> &mut RealNode {
        &mut self.nodes[self.shards[shard][0]]
    }

    pub fn shard_of(&self, key: Key) -> usize {
        self.owners.get(key.slot()).copied().unwrap_or(0)
    }

    /// Gives every node these settings.
    pub fn configure(&mut self, settings: Settings) -> Result<()> {
        let changes = configuration::changes(&self.settings, &settings);
        for connection in self.nodes.iter_mut().map(RealNode::connection) {
            changes.iter().for_each(|change| connection.queue(words("CONFIG SET").arg(change)));
            connection.replies::<()>()?;
        }
        self.settings = settings;
        Ok(())
    }

    /// Points a shard's replicas at its primary.
    pub fn attach_replicas(&mut self, shard: usize) -> Result<()> {
        let command = match self.is_cluster() {
            true => format!("CLUSTER REPLICATE {}", self.primary(shard).id),
            false => format!("REPLICAOF 127.0.0.1 {}", self.primary(shard).port),
        };
        let mut replicas = self.shards[shard][1..].iter();
        replicas.try_for_each(|&replica| self.nodes[replica].connection().run(&command))
    }

    /// Returns when a shard's replicas have all that their primary has sent.
    pub fn wait_for_replicas(&mut self, shard: usize) -> Result<()> {
        let sent = self.primary(shard).connection().info()?.number("master_repl_offset");
        self.shards[shard][1..].iter().try_for_each(|&replica| {
            wait_until("a replica to catch up", || {
                let info = self.nodes[replica].connection().info()?;
                Ok(info.text("master_link_status") == "up"
                    && info.number("master_repl_offset") >= sent)
            })
        })
    }

    fn add_node(&mut self, binary: &ServerBinary, networked: bool) -> Result<()> {
        let (mut port, mut networking) = (0, String::new());
        if networked {
            port = free_port()?;
            networking = format!(
                "bind 127.0.0.1\nport {port}\nrepl-diskless-sync-delay 0\n\
                 requirepass {0}\nmasterauth {0}\n",
                self.password
            );
        }
        if self.is_cluster() {
            networking += "cluster-enabled yes\n";
        }
        let file = networking.clone() + &configuration::file(&self.settings);
        let process = ServerProcess::start(binary, &file)?;
        let mut node = RealNode {
            process,
            port,
            id: String::new(),
            networking,
            connections: Vec::new(),
            turn: 0,
        };
        node.connect(self.settings.clients, self.is_cluster())?;
        if self.is_cluster() {
            node.id = node.connection().call(&words("CLUSTER MYID"))?;
        }
        self.nodes.push(node);
        Ok(())
    }

    fn form_cluster(&mut self) -> Result<()> {
        for shard in 0..self.shards.len() {
            let slots: Vec<_> = (0..SLOTS).filter(|&slot| self.owners[slot] == shard).collect();
            let connection = self.primary(shard).connection();
            connection.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", shard + 1))?;
            connection.call::<()>(words("CLUSTER ADDSLOTS").arg(slots))?;
        }
        let ports: Vec<u16> = self.nodes.iter().map(|node| node.port).collect();
        for (place, node) in self.nodes.iter_mut().enumerate() {
            for port in &ports[..place] {
                node.connection().run(&format!("CLUSTER MEET 127.0.0.1 {port}"))?;
            }
        }
        self.nodes.iter_mut().try_for_each(|node| {
            wait_until("the cluster to form", || {
                let state: String = node.connection().call(&words("CLUSTER INFO"))?;
                Ok(state.contains("cluster_state:ok"))
            })
        })
    }
}

/// A port that is free on loopback, as is the one above it for a cluster's bus. A server that
/// loses the race for it fails to start, so no node ever connects to another program's port.
fn free_port() -> Result<u16> {
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    wait_for("a free port", || {
        let bus = listen(0).and_then(|listener| listener.local_addr());
        let bus = bus.map_err(|cause| Error::System(format!("cannot use loopback: {cause}")))?;
        Ok(bus.port().checked_sub(BUS_PORT_OFFSET).filter(|&port| listen(port).is_ok()))
    })
}
