//! Forecasts from a dump and a short capture, against a real server and against hand calculations.

use std::collections::HashMap;
use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::User;
use crate::support::data;

const START: f64 = 1_700_000_000.0;

/// The capture of an application that takes a step 100 times a second for 40 s.
fn capture(mut step: impl FnMut(u64, f64, &mut ChaCha8Rng) -> Vec<String>) -> User {
    let (mut text, mut random) = (String::new(), ChaCha8Rng::seed_from_u64(1));
    for tick in 0..4000 {
        let now = START + tick as f64 / 100.0;
        for (command, nth) in step(tick, now, &mut random).iter().zip(0..) {
            let (time, words) = (now + f64::from(nth) * 1e-5, command.replace(' ', "\" \""));
            writeln!(text, "{time:.6} [0 10.0.0.1:1] \"{words}\"").unwrap();
        }
    }
    let user = User::new();
    user.write("capture.log", &text);
    user
}

/// Runs the capture, and gives figures of the summary.
fn figures<const N: usize>(user: &User, options: &str, names: [&str; N]) -> [f64; N] {
    user.sim(&format!("--trace capture.log --out out --no-charts {options}"));
    names.map(|name| user.column("out/summary.csv", name)[0].parse().unwrap())
}

#[track_caller]
fn assert_near(got: f64, expected: f64, share: f64) {
    assert!((got - expected).abs() <= share * expected, "{got} is not near {expected}");
}

/// A cache of 5,000 equally popular pages with a TTL of a minute, which has run for `warm_up` seconds.
/// Also gives the capture's hits.
fn cache(warm_up: u64) -> (User, f64) {
    let (mut deadlines, mut hits) = (HashMap::new(), 0.0);
    let mut read = |now: f64, random: &mut ChaCha8Rng| {
        let page = random.random_range(0..5000);
        let deadline = deadlines.entry(page).or_insert(0.0);
        let mut commands = vec![format!("GET page:{page}")];
        if *deadline < now {
            *deadline = now + 60.0;
            commands.push(format!("SET page:{page} {} EX 60", "x".repeat(400)));
        }
        commands
    };
    let mut earlier = ChaCha8Rng::seed_from_u64(2);
    for tick in (1..=warm_up * 100).rev() {
        read(START - tick as f64 / 100.0, &mut earlier);
    }
    let user = capture(|_, now, random| {
        let commands = read(now, random);
        hits += f64::from(commands.len() == 1);
        commands
    });
    (user, hits)
}

#[test]
fn a_real_server_with_half_its_memory_is_forecast_for_fourteen_minutes() {
    let (user, folder) = (User::new(), data("half_memory"));
    user.sim(&format!(
        "--scenario {} --out out --no-charts",
        folder.join("scenario.json").display()
    ));
    let real = folder.join("redis-7.2.csv");
    let last = |file: &str, name| user.column(file, name).last().unwrap().parse::<f64>().unwrap();
    for name in ["keys", "used_memory", "expired_keys", "evicted_keys", "keyspace_hits"] {
        assert_near(last("out/timeseries.csv", name), last(real.to_str().unwrap(), name), 0.05);
    }
}

/// 20,000 equally popular keys are overwritten, and nothing in the capture shows that they exist.
/// Others are written once. Of each kind the sample has every twentieth.
#[test]
fn keys_that_a_sample_stands_for_are_not_stored_twice() {
    let user = capture(|tick, _, random| {
        let value = "x".repeat(100);
        let old = (0..5).map(|_| format!("SET user:{} {value}", random.random_range(0..20_000)));
        old.chain([format!("SET order:{} {value}", 10_000 + tick)]).collect()
    });
    let mut list = format!(
        "{{\"sim_key_list\":1,\"version\":\"7.2\",\"time_ms\":{START}000,\"sample_of\":\
         [{{\"db\":0,\"keys\":30000,\"keys_with_ttl\":0,\"stale_met\":0}}]}}\n"
    );
    for (kind, keys) in [("user", 20_000), ("order", 10_000)] {
        for number in (0..keys).step_by(20) {
            let rest = r#""name_length":10,"type":"string","encoding":"raw","length":100"#;
            writeln!(list, r#"{{"name":"{kind}:{number}",{rest}}}"#).unwrap();
        }
    }
    user.write("keys.list", &(list + r#"{"end_after_keys":1500}"#));
    assert_near(figures(&user, "--dump keys.list", ["keys_end"])[0], 34_000.0, 0.01);
    let longer = "--dump keys.list --set duration=200s";
    assert_near(figures(&user, longer, ["keys_end"])[0], 50_000.0, 0.05);
    assert_near(figures(&user, &format!("{longer} --scale 1/4"), ["keys_end"])[0], 50_000.0, 0.07);
}

#[test]
fn a_capture_alone_has_its_own_hits_whether_the_server_was_warm_or_empty() {
    for warm_up in [0, 600] {
        let (user, hits) = cache(warm_up);
        assert_eq!(figures(&user, "", ["keyspace_hits"]), [hits], "after {warm_up} s");
    }
}

#[test]
fn a_cache_goes_on_at_the_hit_rate_of_its_population() {
    // Each page is read 1.2 times in a TTL, so 1.2 reads in 2.2 hit, and as many pages are there.
    let (user, _) = cache(600);
    let [hit_rate, keys] = figures(&user, "--set duration=20m", ["hit_rate", "keys_end"]);
    assert_near(hit_rate, 1.2 / 2.2, 0.05);
    assert_near(keys, 5000.0 * 1.2 / 2.2, 0.1);
    assert_eq!(figures(&user, "--set duration=20m --after-trace stop", ["keys_end"]), [0.0]);
}

#[test]
fn a_miss_that_only_the_simulation_has_is_refilled_unless_the_pattern_is_told_not_to() {
    let (user, _) = cache(600);
    let options = "--set duration=10m --set maxkeys=500 --set maxmemory-policy=allkeys-random";
    let [hit_rate, misses, evicted] =
        figures(&user, options, ["hit_rate", "keyspace_misses", "evicted_keys"]);
    assert_near(hit_rate, 500.0 / 5000.0, 0.15);
    assert_near(evicted, misses, 0.05);
    let [without] = figures(&user, &format!("{options} --refill page:*=never"), ["evicted_keys"]);
    assert!(without < 0.6 * evicted, "{without} of {evicted}");
    user.is_refused("--trace capture.log --refill pages:*=never", 2, "page:*");
}

/// Ten new sessions a second, each of which is used once more after a second and after two.
fn sessions() -> User {
    capture(|tick, _, _| {
        let name = |ago: u64| format!("session:{:x}", (tick + 1000 - ago) / 10 * 0x9e37_79b9_7f4b);
        let visit = |key: String| {
            vec![
                format!("HGETALL {key}"),
                format!("HSET {key} seen 1"),
                format!("EXPIRE {key} 300"),
            ]
        };
        match tick % 10 {
            0 => vec![format!("HSET {} user 1 seen 0", name(0)), format!("EXPIRE {} 300", name(0))],
            3 => visit(name(100)),
            6 => visit(name(200)),
            _ => Vec::new(),
        }
    })
}

#[test]
fn new_keys_come_for_ever_and_a_lost_session_stays_lost() {
    let user = sessions();
    let [keys, hit_rate] = figures(&user, "--set duration=20m", ["keys_end", "hit_rate"]);
    assert_near(keys, 10.0 * 302.0, 0.03);
    assert_near(hit_rate, 1.0, 0.01);
    // With room for five keys, every session is gone before its next visit.
    let options = "--set duration=20m --set maxkeys=5 --set maxmemory-policy=exact-lru";
    let [evicted, hit_rate] = figures(&user, options, ["evicted_keys", "hit_rate"]);
    assert_near(evicted, 10.0 * 1200.0, 0.03);
    assert!(hit_rate < 0.01, "{hit_rate}");
}

#[test]
fn a_queue_that_keeps_its_last_jobs_does_not_pile_them_up() {
    let user = capture(|tick, _, _| {
        let old = tick.checked_sub(500).map(|old| format!("DEL job:{old}"));
        [format!("SET job:{tick} done")].into_iter().chain(old).collect()
    });
    let [keys] = figures(&user, "--set duration=20m", ["keys_end"]);
    assert!((500.0..=1000.0).contains(&keys), "{keys}");
}

#[test]
fn counters_are_new_in_each_window_and_get_their_ttl_only_when_they_are() {
    let mut counted = HashMap::new();
    let user = capture(|_, now, random| {
        let key = format!("rate:{}:{}", random.random_range(0..1000), (now / 10.0) as u64);
        let is_new = counted.insert(key.clone(), ()).is_none();
        [format!("INCR {key}")]
            .into_iter()
            .chain(is_new.then(|| format!("EXPIRE {key} 10")))
            .collect()
    });
    // 1,000 visits in a window meet 1 − 1/e of 1,000 users, and each key lasts for one window.
    let [keys, expired] = figures(&user, "--set duration=10m", ["keys_end", "expired_keys"]);
    assert_near(expired, 59.0 * 632.0, 0.05);
    assert!(keys < 900.0, "{keys}");
}

#[test]
fn collections_grow_or_stay_as_their_commands_say() {
    let memory = |command: fn(u64, f64) -> Vec<String>| {
        let user = capture(|tick, now, _| command(tick, now));
        ["200s", "400s"]
            .map(|it| figures(&user, &format!("--set duration={it}"), ["data_bytes_end"])[0])
    };
    let [early, late] =
        memory(|tick, _| vec![format!("RPUSH log:{} {}", tick % 20, "e".repeat(200))]);
    assert_near(late, 2.0 * early, 0.05);
    let [early, late] =
        memory(|tick, _| vec![format!("SADD visitors visitor-{:012}", tick * 7919)]);
    assert_near(late, 2.0 * early, 0.05);
    let [early, late] = memory(|tick, now| {
        let trim = format!("ZREMRANGEBYSCORE window 0 {:.3}", now - 60.0);
        vec![trim, format!("ZADD window {now:.3} request-{:012}", tick * 7919)]
    });
    assert_near(late, early, 0.05);
}

#[test]
fn a_dump_from_after_the_capture_does_not_raise_the_hit_rate() {
    let (user, hits) = cache(0);
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let mut dump =
        [&b"REDIS0009\xfa"[..], &string("ctime"), &string(&(START + 41.0).to_string())].concat();
    let text = user.read("capture.log");
    for line in text.lines().filter(|line| line.contains("\"SET\"")) {
        let written: f64 = line.split(' ').next().unwrap().parse().unwrap();
        dump.push(0xfc);
        dump.extend(((written + 60.0) as u64 * 1000).to_le_bytes());
        dump.push(0);
        dump.extend([string(line.split('"').nth(3).unwrap()), string("x")].concat());
    }
    dump.extend([0xff, 0, 0, 0, 0, 0, 0, 0, 0]);
    std::fs::write(user.path("dump.rdb"), dump).unwrap();
    assert_eq!(figures(&user, "--dump dump.rdb", ["keyspace_hits"]), [hits]);
}

#[test]
fn speed_and_scale_apply_to_the_traffic_that_goes_on() {
    let user = sessions();
    let [keys, expired] =
        figures(&user, "--set duration=20m --speed 40", ["keys_end", "expired_keys"]);
    assert_near(keys + expired, 400.0 * 1200.0, 0.01);
    let [sampled] = figures(&user, "--set duration=20m --speed 40 --scale 1/5", ["keys_end"]);
    assert_near(sampled, keys, 0.03);
}
