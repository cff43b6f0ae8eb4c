//! Which charts are drawn, and drawing them again.

use crate::SMALL;
use crate::common::User;

fn png_size(user: &User, name: &str) -> (u32, u32) {
    let file = std::fs::File::open(user.path(name)).unwrap();
    png::Decoder::new(file).read_info().unwrap().info().size()
}

#[test]
fn two_swept_names_give_curves_a_heat_map_and_the_trade_off() {
    let user = User::with(SMALL);
    user.run("--sweep expiration=combined,indexed --sweep hz=1,10,100 --out out");
    let chart = |name: &str| user.read(&format!("out/charts/{name}.svg"));
    assert!(chart("stale_bytes_mean").contains("Mean stale memory against hz"));
    assert!(chart("stale_bytes_mean_heat_map").contains("by expiration and hz"));
    assert!(chart("stale_memory_against_cpu").contains("indexed, hz=100"));
    assert!(chart("stale_bytes_over_time").contains("KiB"));
    assert_eq!(png_size(&user, "out/charts/latency_max_ms_over_time.png"), (1600, 900));
}

#[test]
fn hit_rate_is_drawn_against_memory_for_each_policy() {
    let user = User::with(SMALL);
    user.run("--sweep maxkeys=1000,4000 --sweep maxmemory-policy=allkeys-lru,allkeys-lfu,allkeys-random --out out");
    let chart = user.read("out/charts/fresh_hit_rate.svg");
    assert!(chart.contains("Fresh hit rate against maxkeys") && chart.contains("allkeys-lfu"));
}

#[test]
fn a_metric_that_is_empty_has_no_chart() {
    let user = User::with(
        r#"{ "duration": "4s", "keys": { "a": { "count": 999, "ttl": "1s", "preload": true } } }"#,
    );
    user.run("--out out");
    let charts: Vec<String> = user.files("out/charts").into_keys().collect();
    assert!(charts.contains(&"used_memory_over_time.svg".to_owned()));
    assert!(!charts.iter().any(|name| name.contains("hit_rate") || name.contains("latency")));
    user.is_refused("plot out --metric hit_rate", 2, "has no value");
}

#[test]
fn a_wave_between_two_samples_is_still_drawn() {
    let user = User::with(
        r#"{ "duration": "60s", "sample_every": "10s",
          "keys": { "a": { "count": 20000, "ttl": "15s", "preload": true } } }"#,
    );
    user.run("--out out");
    assert!(user.column("out/timeseries.csv", "stale_bytes").iter().all(|bytes| bytes == "0"));
    // 20,000 keys of some 200 bytes.
    assert!(user.read("out/charts/stale_bytes_over_time.svg").contains("\n3 MiB\n"));
}

#[test]
fn plot_draws_from_the_files_what_the_run_drew() {
    let user = User::with(SMALL);
    user.run("--sweep hz=1,10,100 --repeats 2");
    user.sim("plot results/mine --out again");
    assert!(user.files("again/charts") == user.files("results/mine/charts"));
}

#[test]
fn plot_takes_metrics_runs_size_title_and_scale() {
    let user = User::with(SMALL);
    user.run("--sweep hz=1,10,100,500 --out out --no-charts");
    user.sim("plot out --metric stale_keys --runs 1,3-4 --size 700x500 --title <Mine> --log");
    let chart = user.read("out/charts/stale_keys_over_time.svg");
    let texts: Vec<&str> = chart.lines().filter(|line| !line.starts_with('<')).collect();
    for text in ["&lt;Mine&gt;", "hz=1", "hz=100", "hz=500", "100", "1k"] {
        assert!(texts.contains(&text), "{text} in {texts:?}");
    }
    assert!(!texts.contains(&"hz=10"));
    assert_eq!(png_size(&user, "out/charts/stale_keys_over_time.png"), (700, 500));
    assert!(user.path("out/summary.csv").exists());
}

#[test]
fn plot_names_what_is_wrong() {
    let user = User::with(SMALL);
    user.run("--out out --no-charts");
    user.is_refused("plot out --metric stale_byts", 2, "did you mean `stale_bytes`");
    user.is_refused("plot out --runs 2", 2, "there is no run 2");
    user.is_refused("plot out --size 0x0", 2, "1200x800");
    user.is_refused("plot out --font mine.json", 2, "not a font");
    user.is_refused("plot elsewhere", 2, "summary.csv");
    user.write("out/timeseries.csv", "run,seed,time_s\n1,1,soon\n");
    user.is_refused("plot out", 2, "timeseries.csv: line 2: `soon` is not a number");
}
