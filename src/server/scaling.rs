//! The server that stands for a real one in a run on a sample of the keys.

use super::{COSTS, Settings};

impl Settings {
    /// The server for one key in `scale`. It has that share of the memory and is that much slower,
    /// so it is as full and as busy as the whole.
    #[must_use]
    pub(crate) fn for_scaled_run(&self, scale: u64) -> Self {
        let mut sample = Self { scale, ..self.clone() };
        for cost in COSTS.iter().filter(|cost| cost.name.ends_with("_ns")) {
            *cost.of(&mut sample.costs) *= scale;
        }
        let costs = &mut sample.costs;
        (costs.tick_delay_ns, costs.restart_ns) = (self.costs.tick_delay_ns, self.costs.restart_ns);
        costs.purge_delay_ns = self.costs.purge_delay_ns;
        let fixed = [
            &mut costs.empty_waste_bytes,
            &mut costs.process_bytes,
            &mut costs.child_bytes,
            &mut costs.empty_server_bytes,
            &mut costs.cluster_bytes,
            &mut costs.client_bytes,
            &mut costs.command_histogram_bytes,
        ];
        let limits = [
            &mut sample.other_memory,
            &mut sample.histogram_memory,
            &mut sample.repl_backlog_size,
            &mut sample.maxmemory,
            &mut sample.maxkeys,
        ];
        for amount in fixed.into_iter().chain(limits) {
            *amount = amount.div_ceil(scale);
        }
        sample
    }

    /// What an amount on this server stands for on the whole one.
    pub(crate) fn full_size(&self, amount: u64) -> u64 {
        amount.saturating_mul(self.scale)
    }

    /// This server's share of an amount on the whole one.
    pub(crate) fn sample_size(&self, amount: u64) -> u64 {
        amount / self.scale
    }
}
