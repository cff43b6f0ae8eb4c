//! Runs from INFO or redis_exporter's metrics, without a trace.

use crate::common::User;
use crate::support::*;

/// A reply at `uptime` seconds, with these lines.
fn info(uptime: u64, lines: &str) -> String {
    format!("redis_version:7.2.4\nuptime_in_seconds:{uptime}\n{}\n", lines.replace(' ', "\n"))
}

/// A full cache of 10,000 keys that hits 150 times a second and misses 100 times.
fn full_cache(uptime: u64) -> String {
    let (hits, misses) = (150 * uptime, 100 * uptime);
    let lines = format!(
        "used_memory:12000000 maxmemory:12000000 maxmemory_policy:allkeys-lru expired_keys:0 \
         evicted_keys:{misses} keyspace_hits:{hits} keyspace_misses:{misses} \
         db0:keys=10000,expires=0,avg_ttl=0"
    );
    info(uptime, &lines)
}

fn run(text: &str, options: &str) -> Run {
    let file = saved(text);
    let arguments = ["--info", file.path().to_str().unwrap()].into_iter();
    Run::new(&Vec::from_iter(arguments.chain(options.split(' '))), b"")
}

fn hit_rates(run: &Run) -> Vec<f64> {
    let [hits, misses] =
        ["keyspace_hits", "keyspace_misses"].map(|it| run.column("summary.csv", it));
    hits.iter().zip(misses).map(|(hits, misses)| hits / (hits + misses)).collect()
}

fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() < share, "{found} for {expected}");
}

#[test]
fn the_hit_rate_is_the_servers_at_its_size_and_rises_with_memory() {
    let run =
        run(&full_cache(9000), "--set duration=20m --sweep maxmemory=6000000,12000000,24000000");
    let rates = hit_rates(&run);
    assert_near(rates[1], 0.6, 0.03);
    assert!(rates[0] < 0.55 && rates[2] > 0.65, "{rates:?}");
    assert_says(&run.printed, &["guessed", "skews"]);
}

#[test]
fn two_replies_give_growth_and_when_memory_fills() {
    let reply = |uptime, keys: u64| {
        let used = 1_000_000 + 500 * keys;
        info(uptime, &format!("used_memory:{used} maxmemory:90000000 db0:keys={keys},expires=0"))
    };
    let run = run(&(reply(5000, 10_000) + &reply(5100, 12_000)), "--set duration=10m");
    assert_near(run.column("summary.csv", "keys_end")[0], 12_000.0 + 20.0 * 600.0, 0.03);
    assert_says(&run.printed, &["Keys pile up without a TTL", "Memory will fill"]);
}

#[test]
fn stale_keys_are_as_large_as_what_clients_send() {
    // 10 values of 200 kB a second among 20,000 small keys. A sweep takes 20,000 / 200 = 100 s, so
    // 500 of them are stale.
    let lines = "used_memory:125000000 total_commands_processed:1000000 expired_keys:1000000 \
                 total_net_input_bytes:200000000000 expired_stale_perc:5.00 \
                 db0:keys=20000,expires=20000,avg_ttl=2000000000";
    let run = run(&info(100_000, lines), "--set duration=10m");
    assert_near(run.column("summary.csv", "stale_bytes_mean")[0], 500.0 * 220e3, 0.2);
    assert_near(run.column("timeseries.csv", "used_memory")[0], 125e6, 0.05);
}

#[test]
fn the_sizes_of_strings_follow_their_histogram() {
    let lines =
        "used_memory:14000000 db0:keys=10000,expires=0 db0_distrib_strings_sizes:64=9000,8K=1000";
    let user = User::new();
    user.write("info.txt", &info(100, lines));
    let text = user.sim("init --from info.txt");
    let json: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let scenario: serde_json::Value = serde_json::from_str(&json).unwrap();
    let sizes = scenario["keys"]["db0_lasting"]["value_size"].as_object().unwrap();
    let least = |range: &String| range.split("..").next().unwrap().parse::<u32>().unwrap();
    let bins = Vec::from_iter(sizes.iter().map(|(it, keys)| (least(it) / 4096, keys.as_u64())));
    assert!(matches!(bins[..], [(0, Some(9000)), (1 | 2, Some(1000))]), "{sizes:?}");
}

/// The exporter's metrics for [`full_cache`].
fn scrape(uptime: u64, instance: &str) -> String {
    let (hits, misses) = (150.0 * uptime as f64, 100.0 * uptime as f64);
    let own = format!("instance=\"{instance}\",note=\"a \\\"}} b\"");
    format!(
        "# TYPE go_goroutines gauge\ngo_goroutines 9\n# HELP redis_up Information\nredis_up{{{own}}} 1\n\
         redis_db_keys{{db=\"db0\",{own}}} 10000 1700000000000\nredis_db_keys{{db=\"db1\",{own}}} 0\n\
         redis_db_keys_expiring{{db=\"db0\",{own}}} 0\nredis_db_keys_expiring{{db=\"db1\",{own}}} 0\n\
         redis_instance_info{{{own},maxmemory_policy=\"allkeys-lru\",redis_version=\"7.2.4\",role=\"master\"}} 1\n\
         redis_memory_used_bytes{{{own}}} 1.2e+07\nredis_memory_max_bytes{{{own}}} 1.2e+07\n\
         redis_uptime_in_seconds{{{own}}} {uptime}\nredis_expired_keys_total{{{own}}} 0\n\
         redis_evicted_keys_total{{{own}}} {misses:e}\nredis_keyspace_hits_total{{{own}}} {hits:e}\n\
         redis_keyspace_misses_total{{{own}}} {misses:e}\n"
    )
}

#[test]
fn the_exporters_metrics_give_what_info_does() {
    let user = User::new();
    user.write("info.txt", &(full_cache(9000) + &full_cache(9060)));
    let scrapes = scrape(9000, "a:9121") + &scrape(9060, "a:9121");
    let mut by_series = Vec::from_iter(scrapes.lines());
    by_series.sort_by_key(|line| line.split('}').next());
    for text in [scrapes.clone(), by_series.join("\n")] {
        user.write("metrics.txt", &text);
        assert_eq!(user.sim("init --from metrics.txt"), user.sim("init --from info.txt"));
    }
    user.write("down.txt", "redis_up 0\n");
    user.is_refused("--info down.txt", 2, "redis_memory_used_bytes");
    user.write("cut.txt", "redis_up 1\nredis_memory_used_bytes{instance=\"a");
    user.is_refused("--info cut.txt", 2, "line 2");
}

#[test]
fn several_instances_are_several_nodes() {
    let scrapes = scrape(9000, "a:9121") + &scrape(9000, "b:9121");
    let run = run(&scrapes, "--set duration=1m --verbose");
    assert_near(run.column("summary.csv", "keys_end")[0], 20_000.0, 0.05);
    assert_says(&run.printed, &["nodes=2"]);
}

#[test]
fn a_large_server_runs_on_a_sample() {
    let lines = "used_memory:4000000000 db0:keys=6000000,expires=0";
    let run = run(&info(100, lines), "--set duration=1s --verbose");
    assert_says(&run.printed, &["scale=1/10"]);
    assert_near(run.column("summary.csv", "used_memory_end")[0], 4e9, 0.03);
}

#[test]
fn old_and_managed_servers_run_the_nearest_profile() {
    for (version, said) in
        [("3.2.12", "nearest, redis-5.0"), ("6.2-v2", "redis-6.2"), ("7.x", "redis-7.0")]
    {
        let user = User::new();
        user.write("info.txt", &full_cache(9000).replace("7.2.4", version));
        user.is_told("--info info.txt --set duration=1s --no-charts", 0, said);
    }
}

#[test]
fn a_run_from_info_can_be_changed_checked_and_run_again() {
    let user = User::new();
    user.write("info.txt", &full_cache(9000));
    user.sim("--info info.txt --set duration=1m --set keys.db0_lasting_cache.ttl=10s --no-charts --out a");
    assert_ne!(user.column("a/summary.csv", "expired_keys"), ["0"]);
    user.is_told("--scenario a/run.json --no-charts --out b", 0, "guessed");
    assert_eq!(user.read("a/timeseries.csv"), user.read("b/timeseries.csv"));
    user.sees("check --info info.txt --set duration=1m --set 'expect=[\"evicted_keys <= 10\"]'", 1);
}

#[test]
fn a_dump_with_info_keeps_its_keys_and_one_without_drains() {
    let file = |name: &str| data(&format!("half_memory/{name}")).display().to_string();
    let [dump, first, last] = ["dump.rdb.zst", "info.txt", "info-after.txt"].map(file);
    let alone = ["--dump", &dump, "--set", "duration=20m"];
    let kept = |arguments: &[&str]| {
        let keys = Run::new(arguments, b"").column("timeseries.csv", "keys");
        keys[keys.len() - 1] / keys[0]
    };
    assert!(kept(&alone) < 0.1);
    assert_near(kept(&[&alone[..], &["--info", &first, "--info", &last]].concat()), 1.0, 0.15);
}
