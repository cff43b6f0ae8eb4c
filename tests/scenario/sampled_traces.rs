//! Runs on a sample of a trace, each held against the run on all of it.

use std::fmt::Write;

use sim::measure::Row;
use sim::random::{Purpose, Random, Zipf};
use sim::scenario::Scenario;
use sim::study::run;
use tempfile::NamedTempFile;

use crate::{assert_near, summary, with};

const KEYS: u64 = 60_000;

struct Capture(NamedTempFile);

impl Capture {
    /// Has the commands of each step, separated by semicolons, at 20,000 a second.
    fn of(steps: u64, mut commands: impl FnMut(u64) -> String) -> Self {
        let (mut text, mut micros) = (String::new(), 0);
        for step in 0..steps {
            for command in commands(step).split("; ") {
                let (seconds, words) =
                    (1_700_000_000 + micros / 1_000_000, command.replace(' ', "\" \""));
                writeln!(text, "{seconds}.{:06} [0 10.0.0.1:5000] \"{words}\"", micros % 1_000_000)
                    .unwrap();
                micros += 50;
            }
        }
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Self(file)
    }

    fn scenario(&self, scale: &str, overrides: &[(&str, &str)]) -> Scenario {
        let own = [("trace_file", self.0.path().to_str().unwrap()), ("scale", scale)];
        with(with(Scenario::parse("test", "{}").unwrap(), &own), overrides)
    }

    /// Checks that a tenth of the keys gives these metrics to within these shares.
    #[track_caller]
    fn compare(&self, overrides: &[(&str, &str)], shares: &[(&str, f64)]) -> Row {
        let [full, sample] = ["1", "1/10"].map(|scale| summary(&self.scenario(scale, overrides)));
        for &(name, share) in shares {
            println!("{name}: {:?} for {:?}", sample.get(name), full.get(name));
            assert_near(sample.get(name).unwrap(), full.get(name).unwrap(), share);
        }
        sample
    }
}

#[test]
fn a_renamed_key_is_found_under_its_new_name() {
    let capture =
        Capture::of(KEYS, |n| format!("SET tmp:{n} x; RENAME tmp:{n} live:{n}; GET live:{n}"));
    let sample = capture.compare(&[], &[("requests", 0.02), ("keys_end", 0.02)]);
    assert_eq!((sample.get("hit_rate"), sample.get("keyspace_misses")), (Some(1.0), Some(0.0)));
}

#[test]
fn copies_of_one_key_are_all_there_but_cannot_be_sampled_for_eviction() {
    let capture =
        Capture::of(KEYS, |n| format!("SET k:0 x NX; COPY k:{n} k:{0}; GET k:{0}", n + 1));
    capture.compare(&[], &[("hit_rate", 0.0), ("requests", 0.001), ("keys_end", 0.04)]);
    let limited =
        capture.scenario("1/10", &[("maxkeys", "55000"), ("maxmemory-policy", "allkeys-lru")]);
    let error = run(&limited).unwrap_err().to_string();
    assert!(error.contains("joined") && error.contains("full size"), "{error}");
}

#[test]
fn a_polled_absent_key_misses_under_every_seed() {
    let capture = Capture::of(KEYS, |n| format!("SET k:{n} x; GET k:{n}; GET maintenance_mode"));
    for seed in ["1", "2", "3"] {
        let sample = summary(&capture.scenario("1/10", &[("seed", seed)]));
        assert_eq!(sample.get("hit_rate"), Some(0.5));
        assert_eq!(sample.get("requests"), Some(3.0 * KEYS as f64));
    }
}

#[test]
fn a_hot_key_is_refused_as_often_as_at_full_size() {
    let capture = Capture::of(100_000, |n| format!("SET k:{n} x; SET hot x EX 100; INCR count"));
    let shares = [("rejected_writes", 0.03), ("ops_per_s", 0.01), ("keys_end", 0.02)];
    capture.compare(&[("maxkeys", "60000"), ("maxmemory-policy", "noeviction")], &shares);
    capture.compare(&[("expiration", "timer")], &[("expire_cpu_ms", 0.05)]);
}

#[test]
fn a_few_huge_keys_weigh_what_they_do() {
    let capture = Capture::of(KEYS, |n| match n % 20_000 {
        7 => format!("SETRANGE big:{n} 30000000 x; PEXPIRE big:{n} 1500"),
        _ => format!("SET k:{n} x"),
    });
    let shares = [("used_memory_peak", 0.01), ("stale_bytes_peak", 0.01), ("keys_end", 0.01)];
    capture.compare(&[("expiration", "lazy")], &shares);
}

#[test]
fn skewed_commands_on_several_keys_agree_under_expiry_and_eviction() {
    let (zipf, mut random) = (Zipf::new(2_000_000, 0.9), Random::new(1, Purpose::Traffic, 0));
    let capture = Capture::of(120_000, |_| {
        let [a, b, c, d, e] = [(); 5].map(|()| zipf.draw(&mut random));
        format!("MGET k:{a} k:{b} k:{c}; SET k:{d} x EX 9; SET k:{e} x EX 9")
    });
    let shares = [("hit_rate", 0.02), ("requests", 0.02), ("used_memory_peak", 0.04)];
    capture.compare(&[], &shares);
    capture.compare(&[], &[("stale_bytes_mean", 0.1), ("expired_keys", 0.06)]);
    let limit = [("maxkeys", "60000"), ("maxmemory-policy", "allkeys-lru")];
    capture.compare(&limit, &[("hit_rate", 0.02), ("evicted_keys", 0.06)]);
}

#[test]
fn a_hit_rate_that_rests_on_a_few_keys_is_refused() {
    // Too many keys are hot for all to be exact, and nothing shows beforehand which will expire.
    let mut random = Random::new(1, Purpose::Traffic, 0);
    let capture = Capture::of(150_000, |n| match n {
        0..1500 => format!("SET hot:{n} x PX {}", [1, 100_000][random.below(2) as usize]),
        _ => format!("SET k:{n} x; GET hot:{}", n % 1500),
    });
    let error = run(&capture.scenario("1/10", &[])).unwrap_err().to_string();
    assert!(error.contains("the hit rate could be off by"), "{error}");
}
