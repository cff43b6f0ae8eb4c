//! Every remedy that a finding gives with `--set` is run, and must improve the metric that it names.

use serde_json::Value;
use sim::measure::{SUMMARY, Worse};
use sim::scenario::SHIPPED;

use crate::common::User;

/// `--set` for each member of an object.
fn set(values: &Value) -> String {
    let option = |(name, value): (&String, &Value)| {
        let assignment = format!("{name}={}", value.as_str().unwrap());
        format!(" --set {}", shlex::try_quote(&assignment).unwrap())
    };
    values.as_object().unwrap().iter().map(option).collect()
}

fn duration(remedy: &Value) -> String {
    remedy["duration_s"].as_u64().map(|it| format!(" --set duration={it}s")).unwrap_or_default()
}

/// The options that apply a remedy of `--json`.
pub fn options(remedy: &Value) -> String {
    set(&remedy["set"]) + &duration(remedy)
}

/// The remedy's metric in the run with this number, in a folder of results.
fn figure(user: &User, folder: &str, run: &str, remedy: &Value) -> f64 {
    let group = remedy["group"].as_str();
    let file = format!("{folder}/{}.csv", if group.is_some() { "groups" } else { "summary" });
    let runs = user.column(&file, "run");
    let groups = group.map(|_| user.column(&file, "group"));
    let is_wanted =
        |row: &usize| runs[*row] == run && groups.as_ref().map(|it| &*it[*row]) == group;
    let row = (0..runs.len()).find(is_wanted).unwrap();
    user.column(&file, remedy["metric"].as_str().unwrap())[row].parse().unwrap()
}

/// Runs each remedy of each finding on this input. Gives how many there were, and those that failed.
fn try_remedies(user: &User, input: &str) -> (usize, Vec<String>) {
    let run = |options: &str, out: &str| {
        user.sim(&format!("{input}{options} --no-charts --json --out {out}"))
    };
    let printed: Value = serde_json::from_str(&run("", "all")).unwrap();
    let (mut tried, mut failures) = (0, Vec::new());
    for finding in printed["findings"].as_array().unwrap() {
        let swept = &finding["swept_values"];
        let mut runs = printed["runs"].as_array().unwrap().iter();
        let number = &runs.find(|run| run["point"] == *swept).unwrap()["run"].to_string();
        for remedy in
            finding["remedies"].as_array().unwrap().iter().filter(|it| !options(it).is_empty())
        {
            let before = if duration(remedy).is_empty() {
                figure(user, "all", number, remedy)
            } else {
                run(&(set(swept) + &duration(remedy)), "before");
                figure(user, "before", "1", remedy)
            };
            run(&(set(swept) + &options(remedy)), "after");
            let after = figure(user, "after", "1", remedy);
            let metric = SUMMARY.metric(remedy["metric"].as_str().unwrap()).unwrap();
            let gain = if metric.worse == Worse::Lower { after - before } else { before - after };
            if gain <= 0.02 * before {
                let (title, name, options) = (&finding["title"], metric.name, options(remedy));
                failures.push(format!(
                    "{input}, {title}:{options} takes {name} from {before} to {after}"
                ));
            }
            tried += 1;
        }
    }
    (tried, failures)
}

/// Expects at least so many remedies on these inputs, all of which work.
#[track_caller]
pub fn assert_remedies_work(user: &User, inputs: impl IntoIterator<Item = String>, least: usize) {
    let (counts, failures): (Vec<_>, Vec<_>) =
        inputs.into_iter().map(|it| try_remedies(user, &it)).unzip();
    assert!(failures.concat().is_empty(), "{}", failures.concat().join("\n"));
    assert!(counts.iter().sum::<usize>() >= least, "{counts:?}");
}

#[test]
fn on_the_shipped_scenarios() {
    assert_remedies_work(
        &User::new(),
        SHIPPED.iter().map(|(name, _)| format!("--scenario {name}")),
        25,
    );
}

#[test]
fn on_inputs_that_once_went_wrong() {
    let files = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/report/faults/*")).unwrap();
    let inputs = files.map(Result::unwrap).map(|path| {
        let option = if path.extension().unwrap() == "info" { "--info" } else { "--scenario" };
        format!("{option} {}", shlex::try_quote(path.to_str().unwrap()).unwrap())
    });
    assert_remedies_work(&User::new(), inputs, 6);
}

#[test]
fn on_gigabytes_of_stale_keys_among_as_many_live_ones() {
    let user = User::with(
        r#"{ "duration": "10m", "scale": "1/1000", "keys": {
          "long": { "count": 50000000, "ttl": "1d", "preload": true },
          "short": { "count": 50000000, "ttl": "1m", "jitter": "5m", "preload": true } } }"#,
    );
    user.is_told("--scenario mine.json --no-charts", 0, "! Much stale memory.");
    assert_remedies_work(&user, ["--scenario mine.json".to_owned()], 2);
}
