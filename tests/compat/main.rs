//! Files that release 0.1.0 wrote. `0.1.0/README.md` has the commands that made them.

#[path = "../common/mod.rs"]
mod common;

use std::fs;

use serde_json::{Value, json};

use crate::common::User;

const CHECK: &str = "check --scenario small.json --baseline baseline.json";
/// What Redis 7 allocates for each command's latency histogram.
const HISTOGRAM_BYTES: u64 = 24_688;

/// A user who has kept all of those files.
fn upgraded() -> User {
    let user = User::new();
    let root = format!("{}/tests/compat/0.1.0/", env!("CARGO_MANIFEST_DIR"));
    let paths = glob::glob(&format!("{root}**/*")).unwrap().map(Result::unwrap);
    for path in paths.filter(|path| path.is_file()) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        user.write(name, &fs::read_to_string(&path).unwrap());
    }
    user
}

fn edit(user: &User, name: &str, change: impl FnOnce(&mut Value)) {
    let mut file = user.json(name);
    change(&mut file);
    user.write(name, &file.to_string());
}

/// The memory of the first run of a scenario that sends GET and SET, with no key in it.
fn memory_without_keys(user: &User, arguments: &str) -> u64 {
    let no_keys = "--set traffic.mixed.only_if=xx --set keys.cache.preload=false";
    user.sim(&format!("{arguments} {no_keys} --no-charts --out memory"));
    user.column("memory/summary.csv", "used_memory_end")[0].parse().unwrap()
}

#[test]
fn a_scenario_runs() {
    upgraded().sim("--scenario starter.json --set duration=2s --no-charts");
}

#[test]
fn run_json_runs_the_same_requests() {
    let user = upgraded();
    user.is_told("--scenario run/run.json --out again --no-charts", 0, "sim 0.1.0 wrote this");
    for column in ["hz", "seed", "requests"] {
        let [old, new] =
            ["run", "again"].map(|it| user.column(&format!("{it}/summary.csv"), column));
        assert_eq!(old, new);
    }
}

#[test]
fn results_are_plotted_and_replaced() {
    let user = upgraded();
    user.sim("plot run --metric keys");
    assert!(user.read("run/charts/keys_over_time.svg").contains("hz=100"));
    user.sim("--scenario small.json --out run --no-charts");
    assert_eq!(user.json("run/run.json")["program_version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn results_with_numbers_beside_swept_sizes_and_spans_open_as_those_without() {
    let user = upgraded();
    let sweep = "--scenario small.json --sweep maxmemory=5m,1gb --sweep keys.cache.jitter=1m";
    for shard in [1, 2] {
        user.sim(&format!("{sweep} --shard {shard}/2 --out part-{shard}"));
    }
    user.sim("merge part-1 part-2 --no-charts --out merged");
    for file in ["summary", "timeseries", "groups"].map(|it| format!("merged/{it}.csv")) {
        let columns = "run,maxmemory,maxmemory_bytes,keys.cache.jitter,keys.cache.jitter_s,seed,";
        assert!(user.read(&file).starts_with(columns));
        assert!(user.read(&file).contains("\n1,5m,5000000,1m,60,"));

        // As they were written before.
        let without_numbers = |line: &str| {
            let cells = line.split(',').enumerate().filter(|(at, _)| ![2, 4].contains(at));
            Vec::from_iter(cells.map(|(_, cell)| cell)).join(",") + "\n"
        };
        let old: String = user.read(&file).lines().map(without_numbers).collect();
        user.write(&file.replace("merged", "former"), &old);
    }
    user.write("former/run.json", &user.read("merged/run.json"));
    let [new, old] = ["merged", "former"].map(|folder| {
        user.sim(&format!("plot {folder} --metric keys"));
        user.read(&format!("{folder}/charts/keys_over_time.svg")).replace(folder, "")
    });
    assert!(new == old && new.contains("maxmemory=1gb") && !new.contains("maxmemory_bytes"));
}

#[test]
fn shards_merge_with_each_other_but_not_with_those_of_this_version() {
    let user = upgraded();
    user.sim("merge shard-1 shard-2 --out merged");
    for column in ["requests", "used_memory_peak"] {
        let [whole, merged] =
            ["run", "merged"].map(|it| user.column(&format!("{it}/summary.csv"), column));
        assert_eq!(whole, merged);
    }
    assert!(user.read("merged/report.md").contains("Made by sim 0.1.0"));
    user.sim("--scenario small.json --shard 2/2 --out new");
    user.is_told("merge shard-1 new --out mixed", 2, "with one version");
}

#[test]
fn a_baseline_that_no_longer_holds_names_both_versions_and_the_step() {
    let user = upgraded();
    let slower = format!("{CHECK} --set traffic.mixed.rate=500");
    let told = user.sees(&format!("{slower} --junit check.xml --markdown check.md"), 1);
    for text in [told, user.read("check.xml"), user.read("check.md")] {
        assert!(text.contains("The version differs: sim 0.1.0 recorded"), "{text}");
        assert!(text.contains(env!("CARGO_PKG_VERSION")) && text.contains("--update"), "{text}");
    }

    user.sees(&format!("{CHECK} --update"), 0);
    user.sees(CHECK, 0);
    assert!(!user.sees(&slower, 1).contains("version"));
}

#[test]
fn a_baseline_that_still_holds_passes_without_a_remark() {
    let user = upgraded();
    edit(&user, "baseline.json", |baseline| {
        let tolerances = baseline["tolerances"].as_object_mut().unwrap().iter_mut();
        tolerances.filter(|(name, _)| *name != "requests").for_each(|(_, it)| *it = json!("off"));
    });
    assert_eq!(user.sees(CHECK, 0), "small: passed 2 checks");
}

#[test]
fn old_costs_give_the_memory_that_was_measured() {
    let user = upgraded();
    // The real server had run GET and SET, as this scenario does.
    let measured = user.json("costs.json")["costs"]["empty_server_bytes"].as_u64().unwrap();
    let with_file = "--scenario small.json --costs costs.json";
    assert_eq!(memory_without_keys(&user, with_file), measured);
    user.write("rewritten.json", &user.read("memory/run.json"));
    assert_eq!(memory_without_keys(&user, "--scenario rewritten.json"), measured);
    assert_eq!(memory_without_keys(&user, "--scenario run-with-costs.json"), measured);

    let only_set = format!("{with_file} --set traffic.mixed.op=set");
    assert_eq!(memory_without_keys(&user, &only_set), measured - HISTOGRAM_BYTES);
}

#[test]
fn only_a_full_set_of_old_costs_is_converted() {
    let user = upgraded();
    let few = "--scenario small.json --set costs.empty_server_bytes=1000000";
    assert_eq!(memory_without_keys(&user, few), 1_000_000 + 2 * HISTOGRAM_BYTES);

    // Neither a server before 7.0 nor costs without a version have histograms to take out.
    let measured = user.json("costs.json")["costs"]["empty_server_bytes"].as_u64().unwrap();
    for version in [json!("redis-6.2"), Value::Null] {
        edit(&user, "run-with-costs.json", |run| run["calibrated_for"] = version);
        let only_set = "--scenario run-with-costs.json --set traffic.mixed.op=set";
        assert_eq!(memory_without_keys(&user, only_set), measured);
    }
}
