//! What this machine can give to a study.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuilder};
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// A pool of this many threads.
pub(crate) fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::System(format!("cannot start threads: {cause}")))
}

/// The bytes that this process can still get, within the limits of its container or batch job.
pub(crate) fn free_memory() -> u64 {
    free_ram().min(address_space().unwrap_or(u64::MAX))
}

/// The bytes that it can still touch before the machine, its cgroup or `ulimit -m` has no more.
pub(crate) fn free_ram() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = (system.total_memory() > 0).then(|| system.available_memory());
    let root_group = system.cgroup_limits();
    let process = this_process(&mut system);
    let groups = [process.and_then(Process::cgroup_limits), root_group].into_iter().flatten();
    // A group's own figure for free memory leaves out the page cache, which gives way.
    let groups = groups.map(|group| group.total_memory.saturating_sub(group.rss));
    let own = resident_limit().zip(process).map(|(limit, it)| limit.saturating_sub(it.memory()));
    groups.chain(machine).chain(own).min().unwrap_or(u64::MAX)
}

/// The bytes of RAM that it holds.
pub(crate) fn resident() -> Option<u64> {
    this_process(&mut System::new().ok()?).map(Process::memory)
}

fn this_process(system: &mut System) -> Option<&Process> {
    let id = sysinfo::get_current_pid().ok()?;
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
    system.process(id)
}

/// The limit that `ulimit -v` sets.
pub(crate) fn address_space() -> Option<u64> {
    // SAFETY: the pointer is to a live value of the type that the call fills in.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_AS, limit) })
}

/// The limit that `ulimit -m` sets. Linux does not enforce it, but batch systems state theirs in it.
fn resident_limit() -> Option<u64> {
    // SAFETY: as above.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_RSS, limit) })
}

fn soft_limit(get: impl FnOnce(&mut libc::rlimit) -> i32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let is_set = get(&mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY;
    is_set.then_some(limit.rlim_cur as _)
}
