//! `--info`: reading saved INFO, and the simulated start beside it.

use proptest::prelude::*;
use serde_json::{Value, json};
use sim::workload::Input;
use sim::workload::info::{Counter, ServerInfo};

use crate::common::User;
use crate::support::{assert_says, data, saved, utf16};

const T0: u64 = 1_800_000_000;
const FILES: &str = "--dump dump.rdb --trace monitor.log --no-charts --out out";
const BOTH: &str = "--info a.txt --info b.txt";

/// INFO of the server of [`operator`], `at` seconds after its dump. It had run for 100 s by then,
/// and each second has 30 hits, 10 misses and 10 expiries.
fn info(at: u64) -> String {
    let uptime = 100 + at;
    format!(
        "# Server\nredis_version:7.4.2\nrun_id:abc\nserver_time_usec:{}000000\n\
         uptime_in_seconds:{uptime}\nhz:40\nconfigured_hz:20\n\n# Clients\nconnected_clients:3\n\n\
         # Memory\nused_memory:1500000\nmaxmemory:67108864\nmaxmemory_policy:allkeys-lru\n\
         mem_not_counted_for_evict:400000\nmem_allocator:jemalloc-5.3.0\n\n\
         # Stats\nexpired_keys:{}\nevicted_keys:0\nkeyspace_hits:{}\nkeyspace_misses:{}\n\n\
         # Modules\nmodule:name=a\nmodule:name=b\n\n# Keyspace\ndb0:keys=1000,expires=0,avg_ttl=0\n",
        T0 + at,
        10 * uptime,
        30 * uptime,
        10 * uptime
    )
}

/// A user with a dump of 1,000 keys, the 40 s that followed it, and INFO from both ends of those.
fn operator() -> User {
    let user = User::new();
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let mut dump = b"REDIS0011".to_vec();
    for (name, value) in
        [("redis-ver", "7.4.2"), ("ctime", &T0.to_string()), ("used-mem", "1100000")]
    {
        dump.extend([vec![250], string(name), string(value)].concat());
    }
    for key in 0..1000 {
        dump.extend([vec![0], string(&format!("page:{key}")), string(&"x".repeat(40))].concat());
    }
    std::fs::write(user.path("dump.rdb"), [&dump[..], &[255], &[0; 8]].concat()).unwrap();
    let mut capture = String::new();
    for tenth in 0..400 {
        let page = |nth: u64| format!(r#""GET" "page:{}""#, (tenth * 7 + nth * 331) % 1000);
        let write = format!(r#""SET" "job:{tenth}" "v" "PX" "50""#);
        for command in [page(0), page(1), page(2), r#""GET" "absent""#.to_owned(), write] {
            let time = format!("{}.{}50000", T0 + tenth / 10, tenth % 10);
            capture += &format!("{time} [0 127.0.0.1:5000] {command}\n");
        }
    }
    user.write("monitor.log", &capture);
    user.write("a.txt", &info(0));
    user.write("b.txt", &info(40));
    user
}

fn read(files: &[&[u8]]) -> sim::Result<ServerInfo> {
    let files: Vec<_> = files.iter().map(saved).collect();
    ServerInfo::read(&Vec::from_iter(files.iter().map(|it| Input::new(it.path()).unwrap())))
}

fn start(user: &User, arguments: &str) -> Value {
    serde_json::from_str::<Value>(&user.sim(&format!("{arguments} --json"))).unwrap()["start"]
        .take()
}

/// The real and the simulated value.
fn figure(start: &Value, name: &str) -> (f64, f64) {
    let found = start["figures"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    (found["real"].as_f64().unwrap(), found["simulated"].as_f64().unwrap())
}

#[test]
fn two_replies_give_the_same_rates_however_they_were_saved() {
    let (a, b) = (info(0), info(40).replace("keyspace_hits:4200", "keyspace_hits:3400"));
    let prompted = |text: &str| format!("cache:6379> info\r\n{}", text.replace('\n', "\r\r\n"));
    let quoted = |text: &str| format!("\"{}\"\n", text.replace('\n', "\\r\\n"));
    let forms: [Vec<Vec<u8>>; 7] = [
        vec![a.clone().into(), b.clone().into()],
        vec![b.clone().into(), a.clone().into(), a.clone().into()],
        vec![format!("{a}{}{b}", info(10)).into()],
        vec![format!("\u{feff}{b}{a}").replace('\n', "\r\n").into()],
        vec![utf16(&a), zstd::encode_all(b.as_bytes(), 1).unwrap()],
        vec![(prompted(&a) + &prompted(&b) + "cache:6379> exit").into()],
        vec![(quoted(&a) + &quoted(&b)).into()],
    ];
    for files in forms {
        let info = read(&Vec::from_iter(files.iter().map(Vec::as_slice))).unwrap();
        assert_eq!((info.span(), info.hit_rate()), (Some(40.0), Some(0.5)));
        assert_eq!(info.rate(Counter::Expired), Some(10.0));
        assert_eq!((info.first.used_memory(), info.first.keys()), (1_100_000, Some(1000)));
        assert_eq!(info.first.time(), Some(T0 as i64 * 1000));
        assert!(!info.has_evicted());
    }
}

#[test]
fn one_reply_gives_means_since_the_start() {
    let text = info(0).replace("evicted_keys:0", "evicted_keys:50");
    let info = read(&[text.as_bytes(), text.as_bytes()]).unwrap();
    assert!(info.last.is_none() && info.has_evicted());
    assert_eq!((info.rate(Counter::Evicted), info.hit_rate()), (Some(0.5), Some(0.75)));
    let real = read(&[&std::fs::read(data("valkey-9.1.info")).unwrap()]).unwrap();
    assert_eq!(real.first.version().unwrap().unwrap().to_string(), "valkey-9.1");
}

#[test]
fn a_release_without_server_time_is_placed_by_its_lru_clock() {
    let text = format!("used_memory:1\nlru_clock:{}\n", (T0 + 30) % (1 << 24));
    let reply = read(&[text.as_bytes()]).unwrap().first;
    assert_eq!(reply.seconds_after(T0 as i64 * 1000), Some(30.5));
    assert_eq!(reply.seconds_after((T0 as i64 + 100) * 1000), Some(-69.5));
}

#[test]
fn what_is_not_one_server_s_info_is_refused_with_its_place() {
    let user = operator();
    for (text, why) in [
        (String::new(), "b.txt: it is not the output of INFO"),
        ("NOAUTH Authentication required.".to_owned(), "b.txt: it holds the server's refusal"),
        (info(40).replace("used_memory:1500000", ""), "b.txt: this INFO has no `used_memory`"),
        (info(40).replace(",expires=0,avg_ttl=0", ",exp"), "b.txt: line 30: the line for db0"),
        (info(40).replace("run_id:abc", "run_id:def"), "b.txt: these INFOs are of different"),
        (info(40).replace("seconds:140", "seconds:900"), "are of different servers"),
        (info(40).replace("hits:4200", "hits:7"), "`keyspace_hits` falls"),
        (info(40).replace("uptime_in_seconds:140", ""), "the time between these INFOs is unknown"),
    ] {
        user.write("b.txt", &text);
        user.is_refused(&format!("{FILES} {BOTH}"), 2, why);
    }
    user.is_refused(&format!("{FILES} --info none.txt"), 2, "none.txt");
    user.is_refused(&format!("{FILES} --set info_file=[]"), 2, "at least one file");
    user.is_refused(&format!("{FILES} --set info_file=[1]"), 2, "a list of paths");
}

#[test]
fn info_s_settings_lie_under_all_others() {
    let user = operator();
    let run = "--trace monitor.log --info a.txt --no-charts --out out --verbose";
    assert_says(
        user.sees(run, 0),
        &["version=redis-7.4,", "hz=20,", "clients=3,", "maxmemory=64mb,", "policy=allkeys-lru"],
    );
    user.write("redis.conf", "hz 50\nmaxmemory 32mb\n");
    assert_says(
        user.sees(&format!("{run} --config redis.conf --set maxmemory=16mb"), 0),
        &["hz=50,", "maxmemory=16mb,", "policy=allkeys-lru"],
    );
    user.write("a.txt", &info(0).replace("7.4.2", "7.2.4"));
    user.is_told(&format!("{run} --dump dump.rdb"), 0, "version=redis-7.4,");
    user.write("a.txt", &info(0).replace("7.4.2", "7.2.4\nvalkey_version:8.1.1"));
    user.write("valkey.conf", "hz 50\n");
    user.is_told(&format!("{run} --config valkey.conf"), 0, "version=valkey-8.1,");
}

#[test]
fn a_scenario_finds_info_beside_itself_and_its_run_json_reruns() {
    let user = operator();
    let scenario = json!({ "trace_file": "../monitor.log", "info_file": ["../b.txt", "../a.txt"] });
    user.write("in/mine.json", &scenario.to_string());
    let first = start(&user, "--scenario in/mine.json --no-charts --out out");
    assert_eq!(first, start(&user, "--scenario out/run.json --no-charts --out again"));
    assert_eq!(user.read("out/timeseries.csv"), user.read("again/timeseries.csv"));
    assert_eq!(user.read("out/run.json"), user.read("again/run.json"));
    let piped = "--scenario in/mine.json --info - --no-charts --out out";
    assert_says(user.pipes(info(0) + &info(40), piped), &["between the"]);
    user.write("kept/summary.csv", &info(0));
    user.sees("--dump dump.rdb --info kept/summary.csv --out kept", 2);
    assert_eq!(user.read("kept/summary.csv"), info(0));
}

#[test]
fn the_start_is_compared_over_the_span_of_the_infos_whatever_the_samples() {
    let user = operator();
    let short = start(&user, &format!("{FILES} {BOTH}"));
    assert_eq!(figure(&short, "keys"), (1000.0, 1000.0));
    assert_eq!(figure(&short, "used_memory").0, 1_100_000.0);
    let is_three_in_four = |(real, own): (f64, f64)| real == 0.75 && (own - real).abs() < 0.001;
    assert!(is_three_in_four(figure(&short, "hit_rate")));
    let (real, simulated) = figure(&short, "expired_per_s");
    assert!(real == 10.0 && (9.9..=10.1).contains(&simulated), "{simulated}");
    assert_eq!(short["disagreement"], Value::Null);
    for more in ["--set duration=1h --set sample_every=17m", "--set duration=2m --warmup 1m"] {
        let long = start(&user, &format!("{FILES} {BOTH} {more}"));
        assert!(is_three_in_four(figure(&long, "hit_rate")));
        assert!((figure(&long, "expired_per_s").1 - simulated).abs() < 0.1, "{long}");
    }
    // An eviction of everything as the capture ends is no part of the start.
    let event = r#"--set duration=1m --set 'events=[{"at":"39s","set":{"maxmemory":"1kb"}}]'"#;
    assert_eq!(figure(&start(&user, &format!("{FILES} {BOTH} {event}")), "evicted_per_s").1, 0.0);
}

#[test]
fn the_results_open_with_the_start_and_say_where_its_figures_are_from() {
    let user = operator();
    let run = format!("--dump dump.rdb --trace monitor.log {BOTH} --out out");
    user.is_told(&run, 0, "(yours 1.05 MiB), keys 1.00k, hit rate 75.0%");
    let told = user.sees(&format!("{run} --verbose"), 0);
    assert_says(&told, &["On your server 1.05 MiB 1.00k 75.0% 10/s 0/s", "They agree"]);
    assert!(told.find("On your server") < told.find("Latency"));
    for page in ["out/report.md", "out/report.html"].map(|name| user.read(name)) {
        assert_says(&page, &["On your server", "40 s between the two INFOs"]);
        assert!(page.find("How far to trust it") < page.find("Findings"));
    }
    user.is_told(&format!("{FILES} --info a.txt -v"), 0, "the server's are means since it started");
    user.write("a.txt", &info(3600));
    user.write("b.txt", &info(3640));
    assert_says(
        user.sees(&format!("{FILES} {BOTH} -v"), 0),
        &["INFO's, 1.00 h after the run starts", "are of another span"],
    );
    let of_dump = start(&user, "--dump dump.rdb --no-charts --out out");
    assert_eq!(of_dump["figures"].as_array().unwrap().len(), 2);
    assert_eq!(figure(&of_dump, "used_memory").0, 1_100_000.0);
    assert_eq!(start(&user, "--trace monitor.log --no-charts --out out"), Value::Null);
}

#[test]
fn a_disagreement_is_put_in_a_sentence_unless_the_run_is_meant_to_differ() {
    let user = operator();
    let run = format!("{FILES} {BOTH}");
    user.write("b.txt", &info(40).replace("hits:4200", "hits:3400"));
    user.is_told(&run, 0, "has a hit rate 25 points higher, probably because");
    for (change, departure) in [
        ("--set maxmemory=32mb", "maxmemory=32mb in place of 64mb"),
        ("--set version=redis-8.8", "redis-8.8 in place of redis-7.4"),
        ("--set expiration=lazy", "expiration=lazy in place of combined"),
        ("--speed 2", "--speed"),
    ] {
        let told = user.sees(&format!("{run} {change}"), 0);
        assert_says(&told, &[&format!("need not agree, as this run has {departure}.")]);
        assert!(!told.contains("probably because"));
    }
    user.write("a.txt", &info(0).replace("keys=1000", "keys=1500"));
    user.is_told(&format!("{FILES} --info a.txt"), 0, "500 fewer keys, probably because the files");
}

#[test]
fn a_sweep_shows_the_run_with_the_server_s_settings_also_when_merged() {
    let user = operator();
    let sweep =
        format!("--dump dump.rdb --trace monitor.log {BOTH} --sweep hz=10,20,30 --no-charts");
    let whole = start(&user, &format!("{sweep} --out whole"));
    assert_eq!((&whole["run"], &whole["departures"]), (&json!(2), &json!([])));
    user.is_told(&format!("{sweep} --repeats 2 --out whole -v"), 0, "Simulated, hz=20");
    let limits = format!("{FILES} {BOTH} --sweep maxmemory=2mb,48mb,1gb");
    user.is_told(&limits, 0, "The run with maxmemory=48mb starts");
    for shard in 1..=2 {
        user.sim(&format!("{sweep} --shard {shard}/2 --out part{shard}"));
    }
    assert_eq!(start(&user, "merge part1 part2 --no-charts --out merged"), whole);
    user.write("b.txt", &info(41));
    user.sim(&format!("{sweep} --shard 2/2 --out part2"));
    user.is_refused("merge part1 part2 --out merged", 2, "different contents of");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_info_is_refused_or_gives_finite_rates(
        place in 0..900usize,
        lost in 0..40usize,
        added in "[0-9e:=,.\n-]{0,20}",
    ) {
        let mut text = info(0) + &info(40);
        let place = place.min(text.len());
        text.replace_range(place..(place + lost).min(text.len()), &added);
        if let Ok(info) = read(&[text.as_bytes()]) {
            prop_assert!(info.rate(Counter::Hits).is_none_or(|rate| rate.is_finite() && rate >= 0.0));
            prop_assert!(info.hit_rate().is_none_or(|rate| (0.0..=1.0).contains(&rate)));
        }
    }
}
