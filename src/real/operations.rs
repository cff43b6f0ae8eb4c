//! What an operator does to running servers: snapshots, failovers and slot migrations.

use std::ops::Range;

use redis::cmd;

use super::connection::{Info, READS, words};
use super::servers::RealServers;
use crate::Result;

/// The most keys in one MIGRATE.
const KEYS_PER_MIGRATION: usize = 1000;

/// What a migration did.
pub(super) struct MigrationResult {
    /// The keys that were alive to be moved.
    pub keys: f64,
    /// The hits and misses that it caused on the source, and on the target.
    pub reads: [[f64; 2]; 2],
}

impl RealServers {
    /// One shard, or all.
    pub(super) fn chosen(&self, shard: Option<usize>) -> Range<usize> {
        shard.map_or(0..self.shards.len(), |shard| shard..shard + 1)
    }

    /// Starts a snapshot, unless a child process is at work already.
    pub(super) fn snapshot(&mut self, shard: usize) -> Result<bool> {
        let connection = self.primary(shard).connection();
        connection.queue(&words("BGSAVE"));
        connection.flush()?;
        Ok(connection.receive()?.extract_error().is_ok())
    }

    /// Swaps a primary with its first replica.
    pub(super) fn fail_over(&mut self, shard: usize) -> Result<()> {
        let (old, new) = (self.shards[shard][0], self.shards[shard][1]);
        if self.is_cluster() {
            self.nodes[new].connection().run("CLUSTER FAILOVER")?;
        } else {
            // Unforced, it pauses for up to a second until the replica next reports its progress.
            let command = format!("FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 2", self.nodes[new].port);
            self.wait_for_replicas(shard)?;
            self.nodes[old].connection().run(&command)?;
        }
        self.nodes[old].wait_for_field("the primary to step down", "role", "slave")?;
        self.nodes[new].wait_for_field("the replica to take over", "role", "master")?;
        self.nodes.swap(old, new);
        if self.is_cluster() { Ok(()) } else { self.attach_replicas(shard) }
    }

    /// Moves slots of one shard as `redis-cli --cluster reshard` does.
    pub(super) fn move_slots(
        &mut self,
        slots: &[usize],
        from: usize,
        to: usize,
    ) -> Result<MigrationResult> {
        let (source, target) = (self.primary(from).id.clone(), self.primary(to).id.clone());
        self.set_slots(to, slots, "IMPORTING", &source)?;
        self.set_slots(from, slots, "MIGRATING", &target)?;
        let moved = self.move_keys(slots, from, to)?;
        self.set_slots(to, slots, "NODE", &target)?;
        self.set_slots(from, slots, "NODE", &target)?;
        slots.iter().for_each(|&slot| self.owners[slot] = to);
        Ok(moved)
    }

    fn set_slots(&mut self, shard: usize, slots: &[usize], state: &str, id: &str) -> Result<()> {
        let connection = self.primary(shard).connection();
        for slot in slots {
            connection.queue(&words(&format!("CLUSTER SETSLOT {slot} {state} {id}")));
        }
        connection.replies::<()>().map(drop)
    }

    fn move_keys(&mut self, slots: &[usize], from: usize, to: usize) -> Result<MigrationResult> {
        let target_before = self.primary(to).connection().info()?;
        let mut migrate = cmd("MIGRATE");
        migrate.arg(("127.0.0.1", self.primary(to).port, "", 0, 60_000));
        migrate.arg(("AUTH", &self.password, "KEYS"));
        let connection = self.primary(from).connection();
        for slot in slots {
            connection.queue(words("CLUSTER GETKEYSINSLOT").arg(slot).arg(i32::MAX));
        }
        let names = connection.replies::<Vec<Vec<u8>>>()?;
        connection.queue(&words("INFO stats"));
        for some in names.iter().flat_map(|of_slot| of_slot.chunks(KEYS_PER_MIGRATION)) {
            connection.queue(migrate.clone().arg(some));
        }
        connection.queue(&words("INFO stats"));
        let replies = connection.replies::<String>()?;
        let source = [&replies[0], &replies[replies.len() - 1]].map(|text| Info::parse(text));
        let target = [target_before, self.primary(to).connection().info()?];
        let added = |[before, after]: &[Info; 2], name| {
            after.number(name).unwrap_or(0.0) - before.number(name).unwrap_or(0.0)
        };
        Ok(MigrationResult {
            keys: names.iter().flatten().count() as f64 - added(&source, "expired_keys"),
            reads: [&source, &target].map(|node| READS.map(|name| added(node, name))),
        })
    }
}
