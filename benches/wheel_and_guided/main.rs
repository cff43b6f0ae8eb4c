//! Measures the costs of `wheel` and `guided`, which no real server has, on small real
//! implementations of each. Run it with `cargo bench --bench wheel_and_guided`.

mod guided;
mod wheel;

use sim::random::{Purpose, Random};

const KEYS: usize = 1_000_000;
const TRIALS: usize = 7;

/// The nanoseconds of this thread's CPU time that `work` takes.
fn timed(work: impl FnOnce()) -> f64 {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a `timespec` that outlives the call.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
    };
    let began = now();
    work();
    now() - began
}

/// Prints the least of each figure, since other work on the machine only adds to them.
fn report<const N: usize>(title: &str, names: [&str; N], trial: impl Fn() -> [f64; N]) {
    let trials = [(); TRIALS].map(|()| trial());
    println!("{title}");
    for (figure, name) in names.iter().enumerate() {
        let least = trials.iter().map(|trial| trial[figure]).fold(f64::MAX, f64::min);
        println!("  {name:18}{least:8.1}");
    }
}

fn main() {
    let mut random = Random::new(1, Purpose::Traffic, 0);
    let hashes: Vec<u64> = (0..KEYS).map(|_| random.bits()).collect();
    let mut shuffled: Vec<usize> = (0..KEYS).collect();
    shuffled.sort_by_key(|&key| hashes[key]);
    // Ten writes a millisecond, with one TTL or with up to an hour of jitter.
    let in_order: Vec<u64> = (0..KEYS as u64).map(|key| key / 10).collect();
    let jittered: Vec<u64> = in_order.iter().map(|at| at + random.below(3_600_000)).collect();

    for (ttls, deadlines) in [("one TTL", in_order), ("jitter", jittered)] {
        report(&format!("wheel, {ttls}"), wheel::FIGURES, || wheel::trial(&deadlines, &shuffled));
        report(&format!("guided, {ttls}"), guided::FIGURES, || guided::trial(&deadlines, &hashes));
    }
}
