//! What an operator does to running servers: snapshots, failovers and slot migrations.

use std::ops::Range;

use redis::cmd;

use super::connection::{Info, READS, words};
use super::fleet::Fleet;
use crate::Result;

/// The most keys in one MIGRATE.
const KEYS_PER_MIGRATION: usize = 1000;

impl Fleet {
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

    /// Moves slots of one shard as `redis-cli --cluster reshard` does. Gives the hits and misses
    /// that MIGRATE caused on the source, where each key that moved is a hit.
    pub(super) fn move_slots(
        &mut self,
        slots: &[usize],
        from: usize,
        to: usize,
    ) -> Result<[f64; 2]> {
        let (source, target) = (self.primary(from).id.clone(), self.primary(to).id.clone());
        self.set_slots(to, slots, "IMPORTING", &source)?;
        self.set_slots(from, slots, "MIGRATING", &target)?;
        let reads = self.move_keys(slots, from, to)?;
        self.set_slots(to, slots, "NODE", &target)?;
        self.set_slots(from, slots, "NODE", &target)?;
        slots.iter().for_each(|&slot| self.owners[slot] = to);
        Ok(reads)
    }

    fn set_slots(&mut self, shard: usize, slots: &[usize], state: &str, id: &str) -> Result<()> {
        let connection = self.primary(shard).connection();
        for slot in slots {
            connection.queue(&words(&format!("CLUSTER SETSLOT {slot} {state} {id}")));
        }
        connection.replies::<()>().map(drop)
    }

    fn move_keys(&mut self, slots: &[usize], from: usize, to: usize) -> Result<[f64; 2]> {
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
        let (before, after) = (Info::parse(&replies[0]), Info::parse(&replies[replies.len() - 1]));
        Ok(READS.map(|name| after.number(name).unwrap_or(0.0) - before.number(name).unwrap_or(0.0)))
    }
}
