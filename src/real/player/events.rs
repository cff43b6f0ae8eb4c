//! Does to real servers what a scenario's events say, and updates the client's tracking of keys.

use super::RealTimePlayer;
use crate::Result;
use crate::engine::Action;
use crate::units::Nanos;

impl RealTimePlayer {
    pub fn apply(&mut self, at: Nanos, action: &Action) -> Result<()> {
        self.wait_until(at)?;
        self.exchange()?;
        if let Action::Migrate { slots, to } = action {
            self.moves.extend(slots.clone().map(|slot| (slot, *to)));
            return Ok(());
        } else if self.is_over() {
            return Ok(());
        }
        self.collector.read(&mut self.servers)?;
        match action {
            Action::Configure(settings) => self.servers.configure((**settings).clone())?,
            Action::JumpClock(millis) => self.jump_clock(*millis)?,
            Action::Snapshot(shard) => {
                self.servers.chosen(*shard).try_for_each(|s| self.snapshot(s))?
            }
            Action::Purge(shard) => self.servers.chosen(*shard).try_for_each(|s| self.purge(s))?,
            Action::Restart(_) => self.restart()?,
            Action::Failover(shard) => {
                self.servers.chosen(*shard).try_for_each(|s| self.fail_over(s))?
            }
            Action::Migrate { .. } => {}
        }
        self.delays.ignore_until(self.clock.now());
        Ok(())
    }

    fn jump_clock(&mut self, millis: i64) -> Result<()> {
        self.listener.iter_mut().for_each(|listener| listener.collect(&self.clock));
        // Going back revives only the keys that the server has not yet removed.
        self.client.knows_keys &= millis >= 0;
        self.clock.jumped += millis;
        self.servers.nodes.iter().try_for_each(|it| it.process.set_clock_offset(self.clock.jumped))
    }

    fn snapshot(&mut self, shard: usize) -> Result<()> {
        let sent = self.clock.now();
        let began = self.servers.snapshot(shard)?;
        self.delays.record_round_trip(sent, sent, self.clock.now());
        if began && let Some(finished) = self.saving.replace(self.client.tracker.clone()) {
            self.saved = finished;
        }
        Ok(())
    }

    fn purge(&mut self, shard: usize) -> Result<()> {
        self.servers.primary(shard).connection().run("MEMORY PURGE")
    }

    fn fail_over(&mut self, shard: usize) -> Result<()> {
        self.collector.swapped([0, 1].map(|place| self.servers.shards[shard][place]));
        self.servers.fail_over(shard)
    }

    /// A node writes its configuration to disk after each change of owner, so slots that are
    /// waiting go a few at a time.
    pub(super) fn move_slots(&mut self) -> Result<()> {
        const MOST_AT_ONCE: usize = 16;
        let route = |&(slot, to): &(usize, usize)| (self.servers.owners[slot], to);
        let ((from, to), began) = (route(&self.moves[0]), self.clock.now());
        let alike = self.moves.iter().take(MOST_AT_ONCE).take_while(|it| route(it) == (from, to));
        let count = alike.count();
        let slots: Vec<_> = self.moves.drain(..count).map(|(slot, _)| slot).collect();
        if from != to {
            let moved = self.servers.move_slots(&slots, from, to)?;
            for (shard, reads) in [from, to].into_iter().zip(moved.reads) {
                self.collector.discount_reads(self.servers.shards[shard][0], reads);
            }
            *self.collector.summary.entry("migrated_keys").or_default() += moved.keys;
            self.delays.record_round_trip(began, began, self.clock.now());
        }
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        let settings = self.servers.settings.clone();
        let primary = self.servers.primary(0);
        let is_saving = primary.connection().info()?.text("rdb_bgsave_in_progress") == "1";
        let stopped = self.clock.now();
        primary.restart(&settings)?;
        self.down_until = self.clock.now();
        self.listener.iter().try_for_each(|listener| listener.subscribe(&primary.process))?;
        self.collector.restarted(self.servers.shards[0][0]);
        let downtime = (self.down_until - stopped) as f64 / 1e6;
        *self.collector.summary.entry("downtime_ms").or_default() += downtime;
        if let Some(finished) = self.saving.take().filter(|_| !is_saving) {
            self.saved = finished;
        }
        if !settings.appendonly {
            self.client.tracker = self.saved.clone();
            // A rule's snapshots come at times that the client does not see.
            self.client.knows_keys &= settings.save.is_empty();
        }
        Ok(())
    }
}
