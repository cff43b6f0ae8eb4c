//! The policies that no server has.

use std::sync::Arc;

use sim::command::{Command, NextUsesBuilder, Read, Reply, Request, Ttl, Value};
use sim::engine::Setup;
use sim::eviction::POLICIES;
use sim::measure::Measurements;
use sim::random::{Purpose, Random, Zipf};

use crate::plain_policies as plain;
use crate::rig::*;

const READ: Command = Command::Get(Read::refilling(VALUE, Ttl::Clear));

/// A database, a key and a command.
type Step = (u16, u64, Command);

/// Sends a step each millisecond. Says which found their key.
fn play(settings: &str, steps: &[Step]) -> (Vec<bool>, Measurements) {
    let (keys, mut uses) = (Rig::new("", 1), NextUsesBuilder::default());
    let request = |(&(db, id, command), at): (&Step, u64)| Request {
        db,
        ..Request::new(ms(at), keys.key(id), command)
    };
    let requests: Vec<_> = steps.iter().zip(0..).map(request).collect();
    uses.add(&requests, &[]).unwrap();
    let next_uses = Some(Arc::new(uses.finish()));
    let mut rig = Rig::with(Setup { next_uses, ..setup(settings, steps.len() as u64) });
    let found = requests.iter().map(|it| rig.servers.execute(it).reply == Reply::Done).collect();
    (found, rig.finish())
}

fn hits(policy: &str, capacity: usize, reads: &[u64]) -> Vec<bool> {
    let steps: Vec<_> = reads.iter().map(|&id| (0, id, READ)).collect();
    play(&format!("maxkeys={capacity}, maxmemory-policy={policy}"), &steps).0
}

/// Each letter is a read of that key, and a capital one must hit.
#[track_caller]
fn check(policy: &str, capacity: usize, letters: &str) {
    let reads: Vec<u64> = letters.bytes().map(|it| it.to_ascii_lowercase().into()).collect();
    let case = |(letter, hit): (char, bool)| match hit {
        true => letter.to_ascii_uppercase(),
        false => letter.to_ascii_lowercase(),
    };
    let got: String = letters.chars().zip(hits(policy, capacity, &reads)).map(case).collect();
    assert_eq!(got, letters, "{policy}");
}

fn zipf_reads(seed: u64, count: usize) -> Vec<u64> {
    let (zipf, mut random) = (Zipf::new(300, 0.8), Random::new(seed, Purpose::Traffic, 0));
    (0..count).map(|_| zipf.draw(&mut random)).collect()
}

fn simulated_policies() -> impl Iterator<Item = &'static str> {
    POLICIES.iter().filter(|policy| !policy.real).map(|policy| policy.name)
}

#[test]
fn cases_worked_on_paper() {
    // The hit does not save a from c.
    check("fifo", 2, "abAcBa");
    // It does here: a goes round and b is evicted. It goes round once more, but not a third time.
    check("clock", 2, "abAcAbca");
    // The hand passes a, evicts b and rests on c, which is next although a is older.
    check("sieve", 3, "abcAdeAc");
    // a and b fill the small queue, and c and d the main one. a's two hits move it to main; b's one
    // leaves a ghost. b's return evicts c from main, which is over its share, and b outlives f and g.
    check("s3-fifo, s3-fifo-small-percent=50", 4, "abcdAABebfgBAc");
    // c sends b to B1. Its return raises T1's target to 1, so T2's a is evicted and c stays.
    check("arc", 2, "aAbcbCa");
    // a's hit counts for nothing, but it comes back as a ghost and then outlives a scan.
    check("2q", 4, "abcdAeafghiAe");
    // a and b are LIR. c comes back while a is older, so a is demoted, and e evicts it.
    check("lirs", 3, "abcdceBCa");
    // b and c, seen once, lose to a. b's second visit makes it more frequent than a, which d evicts.
    check("w-tinylfu", 2, "abcbdBa");
    // a's priority is 3. The victims b, c, d and e raise the floor to 2, and a loses its tie with f.
    check("gdsf", 2, "aAAbcdefga");
    // c evicts b, which is needed after a. b then evicts a, which is never needed again.
    check("belady", 2, "abcAbC");
}

#[test]
fn policies_hit_and_miss_as_the_plain_algorithms_do() {
    type Plain = fn(&[u64], usize) -> Vec<bool>;
    let policies: [(&str, Plain); 10] = [
        ("fifo", |reads, capacity| plain::clock(reads, capacity, 0)),
        ("clock", |reads, capacity| plain::clock(reads, capacity, 1)),
        ("clock, clock-counter-bits=3", |reads, capacity| plain::clock(reads, capacity, 7)),
        ("sieve", plain::sieve),
        ("s3-fifo", plain::s3_fifo),
        ("2q", plain::two_q),
        ("arc", plain::arc),
        ("lirs", plain::lirs),
        ("gdsf", plain::gdsf),
        ("belady", plain::belady),
    ];
    for (policy, plain) in policies {
        for capacity in [10, 23, 150] {
            let reads = zipf_reads(capacity as u64, 20_000);
            assert!(
                hits(policy, capacity, &reads) == plain(&reads, capacity),
                "{policy} {capacity}"
            );
        }
    }
}

#[test]
fn no_policy_beats_belady_on_keys_of_one_size() {
    let in_a_loop: Vec<u64> = (0..5000).map(|read| read % 70).collect();
    for (reads, capacity) in [(zipf_reads(1, 5000), 5), (zipf_reads(2, 5000), 100), (in_a_loop, 50)]
    {
        let count = |policy| hits(policy, capacity, &reads).into_iter().filter(|&hit| hit).count();
        let bound = count("belady");
        for policy in simulated_policies().chain(["allkeys-lru", "allkeys-lfu", "allkeys-random"]) {
            assert!(count(policy) <= bound, "{policy} with {capacity} keys");
        }
    }
}

#[test]
fn belady_gives_up_a_key_that_will_expire_or_be_replaced_before_it_is_read() {
    let short_lived = Command::Get(Read::refilling(VALUE, Ttl::In(2)));
    for (first, then) in [(short_lived, READ), (READ, Command::set(VALUE, Ttl::Clear))] {
        // Key 1 is used again before key 2, but its value is of no use by then.
        let steps =
            [(0, 1, first), (0, 2, READ), (0, 3, READ), (0, 3, READ), (0, 1, then), (0, 2, READ)];
        let (found, _) = play("maxkeys=2, maxmemory-policy=belady", &steps);
        assert!(found[5]);
    }
}

#[test]
fn gdsf_keeps_small_keys_before_large_ones() {
    let large = Command::Get(Read::refilling(Value::text(3000), Ttl::Clear));
    let steps = [(0, 1, READ), (0, 2, large), (0, 3, large), (0, 1, READ), (0, 2, large)];
    let (found, _) = play("maxmemory=5000, maxmemory-policy=gdsf", &steps);
    assert_eq!(found[3..], [true, false]);
}

#[test]
fn a_key_too_large_for_the_entry_queue_evicts_no_other() {
    let large = Command::Get(Read::refilling(Value::text(6000), Ttl::Clear));
    let small = || (0..40).map(|id| (0, id, READ));
    let steps: Vec<_> = small().chain([(0, 99, large)]).chain(small()).collect();
    for policy in ["s3-fifo", "2q", "lirs", "w-tinylfu"] {
        let (found, _) = play(&format!("maxmemory=12000, maxmemory-policy={policy}"), &steps);
        assert_eq!(found[41..], [true; 40], "{policy}");
    }
}

#[test]
fn every_policy_keeps_its_limit_among_ttls_deletions_and_databases() {
    let mut random = Random::new(1, Purpose::Traffic, 1);
    let mut step = |id| {
        let (value, ttl) =
            (Value::text(random.below(900) as u32), Ttl::In(1 + random.below(900) as i64));
        let command = match random.below(10) {
            0 => Command::Del,
            1 => Command::set(value, Ttl::Clear),
            2 => Command::Append { bytes: 100, create: true },
            _ => Command::Get(Read::refilling(value, ttl)),
        };
        (random.below(3) as u16, id, command)
    };
    let steps: Vec<_> = zipf_reads(3, 20_000).into_iter().map(&mut step).collect();
    for (limit, level, most) in
        [("maxkeys=60", "keys_end", 61.0), ("maxmemory=40000", "used_memory_peak", 46e3)]
    {
        let run = |policy| play(&format!("{limit}, maxmemory-policy={policy}"), &steps).1;
        let hit_rate_of_random = total(&run("allkeys-random"), "hit_rate");
        for policy in simulated_policies() {
            let run = run(policy);
            assert!(total(&run, level) <= most && total(&run, "evicted_keys") > 1000.0, "{policy}");
            assert_eq!(total(&run, "rejected_writes"), 0.0, "{policy}");
            assert!(total(&run, "hit_rate") > 0.8 * hit_rate_of_random, "{policy} under {limit}");
        }
    }
}

#[test]
fn a_policy_pays_for_its_links_its_ghosts_and_its_time() {
    let steps: Vec<_> = (0..7).map(|id| (0, id, READ)).chain([(0, 6, READ)]).collect();
    let paid = |policy| {
        let settings = format!("maxkeys=4, key_check_ns=1000, maxmemory-policy={policy}");
        values(&play(&settings, &steps).1.summary, ["used_memory_end", "evict_cpu_ms"])
    };
    let [free_bytes, free_time] = paid("exact-lru");
    assert_eq!(free_time, 0.0);
    // Four keys have links. Seven were linked and three unlinked.
    assert_eq!(paid("clock"), [free_bytes + 4.0 * 16.0, 0.010]);
    // Also seven searches for a ghost and three ghosts added, of which two are kept.
    assert_eq!(paid("2q"), [free_bytes + 4.0 * 16.0 + 2.0 * 24.0, 0.020]);
}
