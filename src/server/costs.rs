//! The model's only fitted numbers: the time that each kind of work takes, and fixed memory.

use crate::{Error, Result};

/// One cost, as a scenario or cost file names it.
#[derive(Debug)]
pub struct CostDefinition {
    /// Its name, which ends in its unit.
    pub name: &'static str,
    /// What it pays for.
    pub about: &'static str,
    field: fn(&mut Costs) -> &mut u64,
}

macro_rules! costs {
    ($($(#[doc = $about:literal])+ $name:ident,)+) => {
        /// What work costs on one machine and version.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct Costs {
            $($(#[doc = $about])+ pub $name: u64,)+
        }

        /// Every cost.
        pub static COSTS: &[CostDefinition] = &[$(CostDefinition {
            name: stringify!($name),
            about: concat!($($about),+).trim_ascii(),
            field: |costs| &mut costs.$name,
        }),+];
    };
}

costs! {
    /// Waking for a client: the socket read and write around a batch of commands.
    round_trip_ns,
    /// Parsing and running one command.
    command_ns,
    /// Storing a value, on top of the command.
    write_ns,
    /// Storing one element of a collection.
    element_write_ns,
    /// Looking at one key, in an expiry cycle, eviction, SCAN or KEYS.
    key_check_ns,
    /// Passing over one bucket.
    bucket_check_ns,
    /// Taking one key out of the tables.
    key_delete_ns,
    /// Freeing one allocation of a key or string.
    free_ns,
    /// Freeing one allocation inside a collection.
    element_free_ns,
    /// Moving one key to a resized table.
    key_rehash_ns,
    /// Passing over one bucket of the old table in a rehash.
    bucket_rehash_ns,
    /// How late the system wakes the server for a cron tick.
    tick_delay_ns,
    /// How far the machine's pace strays from one expiry cycle to the next, either way.
    pace_spread_percent,
    /// Publishing one keyspace notification.
    notify_ns,
    /// Setting one timer, under `timer`.
    timer_set_ns,
    /// Cancelling or firing one timer.
    timer_clear_ns,
    /// The memory of one timer.
    timer_bytes,
    /// Adding one expire time to the index, under `indexed`.
    index_insert_ns,
    /// Taking one expire time out of the index.
    index_remove_ns,
    /// The memory of one expire time in the index.
    index_bytes,
    /// Linking one key into a bucket, under `wheel`.
    wheel_link_ns,
    /// Unlinking a key whose expire time has changed or gone.
    wheel_unlink_ns,
    /// Taking one key from a bucket whose time has come, to expire it or to move it to a finer wheel.
    wheel_turn_ns,
    /// The memory of one key's expire time and links in the wheel.
    wheel_bytes,
    /// Noting one expire time in its run of buckets, under `guided`.
    guided_note_ns,
    /// Finding a run that is due, fetching its first buckets and noting its next expire time.
    guided_visit_ns,
    /// Passing over each further cache line of a run's buckets.
    guided_line_ns,
    /// Copying one run's time when the runs are resized.
    guided_copy_ns,
    /// Judging whether to move one allocation, in active defragmentation.
    defrag_check_ns,
    /// Moving one.
    defrag_move_ns,
    /// How late the allocator's background thread starts to give free pages back.
    purge_delay_ns,
    /// The stall of a fork, per MiB in use.
    fork_mib_ns,
    /// The child's time to save one key or element.
    save_item_ns,
    /// Its further time for each KiB of data. Random bytes take twice the default, and one repeated byte a third.
    save_kib_ns,
    /// Loading one key or element at start-up.
    load_item_ns,
    /// Stopping and starting the process, before any key is loaded.
    restart_ns,
    /// The memory of an empty server with one client, which has run INFO and CONFIG.
    empty_server_bytes,
    /// An empty server's `allocator_active` beyond its `used_memory`.
    empty_waste_bytes,
    /// Its RSS beyond that: code, stacks and the allocator's own needs.
    process_bytes,
    /// What bgsave's child takes of its own when nothing is written.
    child_bytes,
    /// The further memory of an empty server in cluster mode.
    cluster_bytes,
    /// The memory of each further client.
    client_bytes,
    /// The latency histogram that each command is given when it first runs.
    command_histogram_bytes,
}

impl CostDefinition {
    /// This cost's value in `costs`.
    pub fn get(&self, mut costs: Costs) -> u64 {
        *self.of(&mut costs)
    }

    pub(super) fn of<'a>(&self, costs: &'a mut Costs) -> &'a mut u64 {
        (self.field)(costs)
    }
}

impl Costs {
    /// Keeps the time and memory of the largest run inside 64 bits.
    const LARGEST: u64 = 100_000_000_000;

    /// Changes the cost with this name.
    pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
        let cost = COSTS.iter().find(|cost| cost.name.eq_ignore_ascii_case(name));
        let cost =
            cost.ok_or_else(|| Error::unknown("cost", name, COSTS.iter().map(|c| c.name)))?;
        if value > Self::LARGEST {
            return Err(Error::input(format!("`{name}` can be at most {}", Self::LARGEST)));
        }
        *cost.of(self) = value;
        Ok(())
    }
}
