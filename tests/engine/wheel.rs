//! `wheel`, whose buckets begin at multiples of their spans since 1970.

use sim::command::Ttl;
use sim::engine::Setup;

use crate::rig::*;

/// The first millisecond of the run after `after_ms` at which a span of 2^`bits` ns begins.
fn next_boundary(after_ms: u64, bits: u32) -> u64 {
    let nanos = (Setup::MIDNIGHT as u64 + after_ms) * 1_000_000;
    (((nanos >> bits) + 1) << bits).div_ceil(1_000_000) - Setup::MIDNIGHT as u64
}

#[test]
fn a_key_goes_at_the_first_tick_after_its_step_has_passed() {
    let run = Rig::new("expiration=wheel, wheel_bytes=24", 9000).load(0..1, Some(5000)).finish();
    let tick = next_boundary(5000, 30).next_multiple_of(100);
    assert_eq!([tick - 10, tick].map(|millis| at(&run, millis, "keys")), [1.0, 0.0]);
    assert_eq!(total(&run, "stale_bytes_peak"), TTL_KEY_BYTES + 24.0);
}

#[test]
fn a_key_is_taken_once_from_each_wheel_on_its_way_down() {
    // Each deadline is 10 s into a bucket of the second wheel, and the last is ten such buckets
    // into one of the third.
    let in_second = next_boundary(100_000, 36) + 10_000;
    let in_third = next_boundary(5_000_000, 42) + 10 * 68_720 + 10_000;
    for (ttl, wheels) in [(10_000, 1.0), (in_second, 2.0), (in_third, 3.0)] {
        let pairs = "expiration=wheel, wheel_turn_ns=1000000, hz=1";
        let rig = Rig::with(Setup { sample_every: None, ..setup(pairs, ttl + 3000) });
        let run = rig.load(0..1, Some(ttl as i64)).finish();
        assert_eq!(values(&run.summary, ["expired_active", "expire_cpu_ms"]), [1.0, wheels]);
    }
}

#[test]
fn a_new_deadline_pays_for_unlinking_and_linking() {
    let mut rig = Rig::new("expiration=wheel, wheel_link_ns=1000000, wheel_unlink_ns=10000000", 99);
    for (at_ms, ttl) in [(0, Ttl::In(9000)), (20, Ttl::In(9000)), (40, Ttl::Clear)] {
        rig.set(at_ms, 0, ttl);
    }
    assert_eq!(total(&rig.finish(), "expire_cpu_ms"), 2.0 + 20.0);
}
