//! `sim curve`, against hand calculations and full runs.

use crate::common::User;

const CURVE: &str = "curve --scenario mine.json --out out --no-charts";

/// 600,000 reads, which is enough to be sampled.
const SKEWED: &str = r#"{
  "duration": "60s",
  "server": { "maxmemory-policy": "allkeys-lru" },
  "keys": { "k": { "count": 50000, "ttl": "20s" } },
  "traffic": { "reads": { "rate": 10000, "pick": { "zipf": 0.9 }, "on_miss": "set" } }
}"#;

/// 2,000 keys are read in turn, once a second.
const LOOP: &str = r#"{
  "duration": "4s", "warmup": "1s",
  "server": { "maxmemory-policy": "exact-lru" },
  "keys": { "k": { "count": 2000, "value_size": 1000 } },
  "traffic": { "reads": { "rate": 2000, "pick": "sequential", "arrivals": "even", "on_miss": "set" } }
}"#;

/// The sizes and hit rates of curve.csv.
fn rows(user: &User) -> Vec<(u64, f64)> {
    let [sizes, rates] = ["maxmemory_bytes", "hit_rate"].map(|it| user.column("out/curve.csv", it));
    sizes.iter().zip(rates).map(|(size, it)| (size.parse().unwrap(), it.parse().unwrap())).collect()
}

/// How far the curve is from a full run with the same options, at worst, at every tenth size.
fn worst_error(user: &User, options: &str) -> f64 {
    user.sim(&format!("{CURVE} {options}"));
    let error = |&(size, estimate): &(u64, f64)| {
        user.run(&format!("{options} --set maxmemory={size} --out run --no-charts"));
        (estimate - user.column("run/summary.csv", "hit_rate")[0].parse::<f64>().unwrap()).abs()
    };
    rows(user).iter().step_by(10).map(error).fold(0.0, f64::max)
}

#[test]
fn a_loop_under_lru_misses_until_all_of_it_fits() {
    let user = User::with(LOOP);
    user.is_told(CURVE, 0, "there is no knee");
    assert!(user.read("out/curve.csv").starts_with("maxmemory_bytes,maxmemory-policy,hit_rate\n"));
    let (rows, record) = (rows(&user), user.json("out/curve.json"));
    assert!(rows.len() >= 32 && rows.is_sorted_by(|a, b| a.0 < b.0));
    let peak = record["unlimited_used_memory_peak"].as_u64().unwrap();
    // The dict's last doubling comes before the last keys, so the peak is what the loop needs.
    assert!((2_000_000..4_000_000).contains(&peak), "{peak}");
    for &(size, hit_rate) in &rows {
        assert!((hit_rate - f64::from(size >= peak)).abs() < 0.001, "{size}: {hit_rate}");
    }
    // The best is to keep some keys for good, so the hit rate is the share of them that fits.
    let half = &record["bound"]["points"][8];
    let room = |size: u64| (size - rows[0].0) as f64;
    let share = room(half["maxmemory_bytes"].as_u64().unwrap()) / room(peak);
    assert!((half["hit_rate"].as_f64().unwrap() - share).abs() < 0.03, "{half} of {peak}");
    let first_to_fit = rows.iter().find(|row| row.0 >= peak).unwrap().0;
    assert_eq!(record["curves"][0]["plateau"]["maxmemory_bytes"], first_to_fit);
}

#[test]
fn a_small_input_gives_the_figures_of_full_runs() {
    let user = User::with(SKEWED);
    for options in ["", "--set nodes=3"] {
        assert!(worst_error(&user, &format!("--set duration=3s {options}")) < 1e-4, "{options}");
        assert_eq!(user.json("out/curve.json")["scale"], 1);
    }
}

#[test]
fn a_sample_is_near_the_full_runs() {
    let user = User::with(SKEWED);
    // Deletions make even the hottest keys miss, and so does a limit that refuses writes.
    let deletions = r#"--set 'traffic.reads.op={"get":4,"del":1}' --warmup 10s"#;
    let no_room = "--set maxmemory-policy=volatile-lru --set keys.k.ttl=null";
    let few_keys = "--set keys.k.count=300";
    for options in ["", deletions, no_room, few_keys, "--set maxmemory-policy=belady"] {
        let error = worst_error(&user, options);
        assert!(error < 0.01, "{options}: {error}");
        assert_eq!(user.json("out/curve.json")["scale"], 2);
    }
}

#[test]
fn a_pipe_on_one_thread_gives_the_same_curves_as_a_file_on_two() {
    let user = User::new();
    let trace = String::from_iter((0..5000_u64).map(|nth| format!("k{}\n", nth * nth % 997)));
    user.write("keys.txt", &trace);
    let curve = "curve --sweep maxmemory-policy=allkeys-lru,sieve --no-charts";
    user.sim(&format!("{curve} --trace keys.txt --jobs 2 --out file"));
    user.pipes(trace, &format!("{curve} --trace - --jobs 1 --out pipe"));
    assert_eq!(user.read("file/curve.csv"), user.read("pipe/curve.csv"));
    assert_eq!(
        user.column("file/curve.csv", "maxmemory-policy"),
        ["allkeys-lru", "sieve"].repeat(32)
    );
}

#[test]
fn the_limit_holds_through_events_and_other_sweeps_get_columns() {
    let user = User::with(LOOP);
    let event = r#"--set 'events=[{"at":"1ms","set":{"maxmemory":"1gb"}}]'"#;
    let sweeps = "--sweep keys.k.count=1000,2000 --sweep maxmemory=1mb,2mb";
    user.is_told(&format!("{CURVE} {event} {sweeps}"), 0, "the sweep of maxmemory is left out");
    assert_eq!(user.column("out/curve.csv", "keys.k.count"), ["1000", "2000"].repeat(32));
    // Three quarters of the larger loop hold all of the smaller one.
    let rows = rows(&user);
    assert!(rows[54].1 > 0.999 && rows[55].1 < 0.001, "{rows:?}");
}

#[test]
fn the_answer_fits_a_screen_and_has_a_chart() {
    let user = User::with(SKEWED);
    let options = "--set duration=3s --set maxmemory=1500kb --set maxmemory-policy=noeviction";
    let text = user.sim(&format!("curve --scenario mine.json --out out {options}"));
    assert!(text.starts_with("Under allkeys-lru the knee is at"), "{text}");
    assert!(text.contains("present limit"), "{text}");
    assert!(text.lines().count() <= 30 && text.lines().all(|it| it.chars().count() <= 100));
    assert!(user.read("out/charts/curve.svg").contains("belady (the bound)"));
    assert!(
        user.json("out/curve.json")["remarks"].to_string().contains("noeviction makes no room")
    );
}

#[test]
fn a_swept_span_is_followed_by_its_seconds() {
    let user = User::with(SKEWED);
    user.sim(&format!("{CURVE} --set duration=1s --sweep keys.k.ttl=500ms,1m"));
    assert_eq!(user.column("out/curve.csv", "keys.k.ttl_s")[..2], ["0.5", "60"]);
}

#[test]
fn closed_loops_run_on_all_keys_and_no_reads_are_refused() {
    let user = User::with(SKEWED);
    let clients = "--set traffic.reads.rate=null --set traffic.reads.clients=2 --set duration=1s";
    assert!(worst_error(&user, clients) < 1e-4);
    user.is_refused(&format!("{CURVE} {clients} --set maxmemory-policy=belady"), 2, "clients");
    let writes = "--set traffic.reads.op=set --set traffic.reads.on_miss=null --set duration=1s";
    user.is_refused(&format!("{CURVE} {writes}"), 2, "nothing is read");
}

#[test]
fn tune_begins_beside_its_answer() {
    let user = User::with(SKEWED);
    user.sim(
        "tune --scenario mine.json --set duration=3s --vary maxmemory=1mb..1gb \
         --goal hit_rate>=0.5 --out out --no-charts",
    );
    let record = user.json("out/tune.json");
    let bytes =
        |it: &serde_json::Value| sim::units::parse_bytes(it.as_str().unwrap()).unwrap() as f64;
    let answer = bytes(&record["best"]["maxmemory"]);
    assert!((bytes(&record["first_guess"]) / answer - 1.0).abs() < 0.1, "{record}");
    assert!(bytes(&record["tried"][0]["value"]) > 0.75 * answer, "{record}");
}
