//! Does to real servers what a scenario's events say, and keeps the client's books in step.

use super::Player;
use crate::Result;
use crate::engine::Action;
use crate::units::Nanos;

impl Player {
    pub fn apply(&mut self, at: Nanos, action: &Action) -> Result<()> {
        self.wait_until(at)?;
        self.exchange()?;
        if let Action::Migrate { slots, to } = action {
            self.moves.extend(slots.clone().map(|slot| (slot, *to)));
            return Ok(());
        } else if self.is_over() {
            return Ok(());
        }
        self.observer.read(&mut self.fleet)?;
        match action {
            Action::Configure(settings) => self.fleet.configure((**settings).clone())?,
            Action::JumpClock(millis) => self.jump_clock(*millis)?,
            Action::Snapshot(shard) => {
                self.fleet.chosen(*shard).try_for_each(|s| self.snapshot(s))?
            }
            Action::Restart(_) => self.restart()?,
            Action::Failover(shard) => {
                self.fleet.chosen(*shard).try_for_each(|s| self.fail_over(s))?
            }
            Action::Migrate { .. } => {}
        }
        self.pace.excuse_until(self.clock.now());
        Ok(())
    }

    fn jump_clock(&mut self, millis: i64) -> Result<()> {
        self.listener.iter_mut().for_each(|listener| listener.collect(&self.clock));
        // Going back revives only the keys that the server has not yet removed.
        self.client.knows_keys &= millis >= 0;
        self.clock.jumped += millis;
        self.fleet.nodes.iter().try_for_each(|it| it.process.set_clock_offset(self.clock.jumped))
    }

    fn snapshot(&mut self, shard: usize) -> Result<()> {
        let sent = self.clock.now();
        let began = self.fleet.snapshot(shard)?;
        self.pace.exchanged(sent, sent, self.clock.now());
        if began && let Some(finished) = self.saving.replace(self.client.ledger.clone()) {
            self.saved = finished;
        }
        Ok(())
    }

    fn fail_over(&mut self, shard: usize) -> Result<()> {
        self.observer.swapped([0, 1].map(|place| self.fleet.shards[shard][place]));
        self.fleet.fail_over(shard)
    }

    /// A node writes its configuration to disk after each change of owner, so slots that are
    /// waiting go a few at a time.
    pub(super) fn move_slots(&mut self) -> Result<()> {
        const MOST_AT_ONCE: usize = 16;
        let route = |&(slot, to): &(usize, usize)| (self.fleet.owners[slot], to);
        let ((from, to), began) = (route(&self.moves[0]), self.clock.now());
        let alike = self.moves.iter().take(MOST_AT_ONCE).take_while(|it| route(it) == (from, to));
        let count = alike.count();
        let slots: Vec<_> = self.moves.drain(..count).map(|(slot, _)| slot).collect();
        if from != to {
            let moved = self.fleet.move_slots(&slots, from, to)?;
            for (shard, reads) in [from, to].into_iter().zip(moved.reads) {
                self.observer.discount_reads(self.fleet.shards[shard][0], reads);
            }
            *self.observer.summary.entry("migrated_keys").or_default() += moved.keys;
            self.pace.exchanged(began, began, self.clock.now());
        }
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        let settings = self.fleet.settings.clone();
        let primary = self.fleet.primary(0);
        let is_saving = primary.connection().info()?.text("rdb_bgsave_in_progress") == "1";
        let stopped = self.clock.now();
        primary.restart(&settings)?;
        self.down_until = self.clock.now();
        self.listener.iter().try_for_each(|listener| listener.subscribe(&primary.process))?;
        self.observer.restarted(self.fleet.shards[0][0]);
        let downtime = (self.down_until - stopped) as f64 / 1e6;
        *self.observer.summary.entry("downtime_ms").or_default() += downtime;
        if let Some(finished) = self.saving.take().filter(|_| !is_saving) {
            self.saved = finished;
        }
        if !settings.appendonly {
            self.client.ledger = self.saved.clone();
            // A rule's snapshots come at times that the client does not see.
            self.client.knows_keys &= settings.save.is_empty();
        }
        Ok(())
    }
}
