//! What this machine can give to a study.

use std::num::NonZeroUsize;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The cores that this process may use.
pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The bytes that this process can still get, within the limits of its container or batch job.
pub(super) fn free_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let own_group = sysinfo::get_current_pid().ok().and_then(|id| {
        let (only_this, nothing) = (ProcessesToUpdate::Some(&[id]), ProcessRefreshKind::nothing());
        system.refresh_processes_specifics(only_this, false, nothing);
        system.process(id)?.cgroup_limits()
    });
    // A group's own figure for free memory leaves out the page cache, which gives way.
    let groups = [own_group, system.cgroup_limits()].into_iter().flatten();
    let limits = groups.map(|group| group.total_memory.saturating_sub(group.rss));
    let known = limits.chain([system.available_memory()]).chain(address_space());
    known.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
}

/// The limit that `ulimit -v` sets.
#[cfg(target_os = "linux")]
fn address_space() -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value of the type that the call fills in.
    (unsafe { libc::getrlimit64(libc::RLIMIT_AS, &raw mut limit) } == 0).then_some(limit.rlim_cur)
}

#[cfg(not(target_os = "linux"))]
fn address_space() -> Option<u64> {
    None
}
