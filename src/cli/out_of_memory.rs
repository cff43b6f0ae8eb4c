//! Ends the process with exit status 2 and a remedy when memory runs out.
//!
//! Under `ulimit -v` or `-d` an allocation fails, and [`ExitingAllocator`] sees that. Under a
//! cgroup's limit or a lack of RAM allocations succeed and the kernel kills the process when it
//! touches the pages, so a thread watches what is left. Neither counts allocations: their sizes say
//! little of the pages in use.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::files::remove_temporaries;
use crate::real::stop_servers_and_exit;
use crate::study::machine;

const STATUS: i32 = 2;
const MESSAGE: &str = "\
error: out of memory: the keys need more than this machine, its container or `ulimit` allows.
  Simulate a share of them with --scale 1/10 or --scale 1/100, or run fewer at once with --jobs 1.
  `sim init --from` has no --scale: give it a shorter capture, or run the file itself with --scale.
";

/// The free memory at which to stop, which covers what is touched between two checks.
const MARGIN: u64 = 32 << 20;
/// More bytes than one core can touch for the first time in a second.
const FASTEST_GROWTH: f64 = 8e9;

static IS_ENDING: AtomicBool = AtomicBool::new(false);
/// Address space that is given back so that cleaning up can allocate.
static RESERVE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The system's allocator, but a failure ends the process in good order rather than aborting it.
pub struct ExitingAllocator;

// SAFETY: every call goes to `System` unchanged, and a failure exits without unwinding.
unsafe impl GlobalAlloc for ExitingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        or_exit(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { exit() } else { block }
}

/// Starts to watch. Call it before any other thread starts.
pub(super) fn watch() {
    limit_arenas();
    if let Ok(mut reserve) = RESERVE.lock() {
        reserve.reserve_exact(1 << 20);
    }
    // Other systems compress or swap rather than kill.
    if cfg!(target_os = "linux") {
        // If no thread can be started, the job's own threads report that.
        let _ = thread::Builder::new().stack_size(256 << 10).spawn(watch_free_memory);
    }
}

/// glibc reserves 64 MiB of address space for each thread's arena, which `ulimit -v` counts.
fn limit_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(limit) = machine::address_space() {
        // SAFETY: the call only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (limit >> 30).clamp(1, 1024) as i32) };
    }
}

/// Polls often enough that the free memory cannot be used up between two checks.
fn watch_free_memory() {
    let growth = FASTEST_GROWTH * machine::cores() as f64;
    loop {
        let free = machine::free_ram();
        // A process that holds less than the margin is not the cause, and would free nothing.
        let is_short = free < MARGIN && machine::resident().is_some_and(|own| own > MARGIN);
        if is_short || IS_ENDING.load(Ordering::Relaxed) {
            exit();
        }
        let pause = free.saturating_sub(MARGIN) as f64 / growth;
        thread::sleep(Duration::from_secs_f64(pause.clamp(0.002, 1.0)));
    }
}

#[cold]
fn exit() -> ! {
    if IS_ENDING.swap(true, Ordering::Relaxed) {
        // The first to come here ends the process, unless its cleaning up fails or is blocked.
        thread::sleep(Duration::from_secs(3));
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(STATUS) }
    }
    if let Ok(mut reserve) = RESERVE.try_lock() {
        *reserve = Vec::new();
    }
    let wipe_progress_bar = if io::stderr().is_terminal() { "\r\x1b[2K" } else { "" };
    for text in [wipe_progress_bar, MESSAGE] {
        // SAFETY: the pointer and length are a live string's. Unlike `stderr`, it takes no lock.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
    remove_temporaries();
    stop_servers_and_exit(STATUS)
}
