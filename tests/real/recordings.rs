//! Holds the model against recordings of real servers; `recordings/README.md` describes them.
//!
//! With `--nocapture` this prints the error per version and metric, as `docs/accuracy.md` has it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sim::measure::{Measurements, SERIES, SUMMARY};
use sim::real::{AllowanceInputs, Comparison, MEASURES, compare};
use sim::report::text::TextTable;
use sim::scenario::Scenario;

const SEEDS: &str = "3";

struct Compared {
    case: String,
    version: String,
    comparison: Comparison,
}

#[test]
fn the_model_agrees_with_every_recording() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real/recordings");
    let cases: Vec<_> = entries(&folder).into_iter().filter(|path| path.is_dir()).collect();
    let all: Vec<Compared> = cases.par_iter().flat_map(|case| compare_case(case)).collect();
    println!("{}", errors_by_version(&all).markdown());
    let misses = all.iter().filter(|it| !it.comparison.holds()).map(|miss| {
        let (Compared { case, version, .. }, it) = (miss, &miss.comparison);
        let (name, error, allowed) = (it.measure.name, it.error, it.allowed);
        format!("{case} on {version}: {name} is off by {error:.2}, allowed {allowed:.2}")
    });
    let misses: Vec<_> = misses.collect();
    println!("{} of {} comparisons hold", all.len() - misses.len(), all.len());
    assert!(!all.is_empty() && misses.is_empty(), "{}", misses.join("\n"));
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn read(path: &Path) -> Measurements {
    let row = |cells: HashMap<String, Option<f64>>| {
        SERIES.row(|metric| {
            // What a recording calls the expiry time is INFO's figure, which is the cycle's alone.
            *cells.get(&metric.name.replace("expire_cycle_cpu_ms", "expire_cpu_ms"))?
        })
    };
    let mut file = csv::Reader::from_path(path).unwrap();
    let series = file.deserialize().map(|cells| row(cells.unwrap())).collect();
    Measurements {
        summary: SUMMARY.row(|_| None),
        series,
        checkpoints: Vec::new(),
        node_series: Vec::new(),
        node_checkpoints: Vec::new(),
        groups: vec![],
        nodes: vec![],
    }
}

fn simulate(case: &Path, version: &str) -> Vec<Measurements> {
    let mut scenario = Scenario::load(case.join("scenario.json")).unwrap();
    scenario.set("version", version).unwrap();
    // The 7.0 that was recorded is Debian's build.
    if version == "redis-7.0" {
        scenario.set("allocator", "system-jemalloc").unwrap();
    }
    scenario.set("repeats", SEEDS).unwrap();
    sim::study::run(&scenario).unwrap().runs.into_iter().map(|run| run.measured).collect()
}

fn compare_case(case: &Path) -> Vec<Compared> {
    let mut recorded: BTreeMap<String, Vec<Measurements>> = BTreeMap::new();
    for path in entries(case) {
        if let Some((version, _)) = name_of(&path).split_once(".run") {
            recorded.entry(version.to_owned()).or_default().push(read(&path));
        }
    }
    let repeats: Vec<_> = recorded.values().map(Vec::as_slice).collect();
    // Only cases that had the machine to themselves were timed.
    let is_timed = |run: &Measurements| run.series[0].get("expire_cpu_ms").is_some();
    let inputs =
        AllowanceInputs { repeats: &repeats, cpu_bound: recorded.values().flatten().any(is_timed) };
    let compare_version = |(version, real): (&String, &Vec<Measurements>)| {
        let comparisons = compare(&simulate(case, version), real, inputs).into_iter();
        let (case, version) = (name_of(case).to_owned(), version.clone());
        comparisons.map(move |comparison| Compared {
            case: case.clone(),
            version: version.clone(),
            comparison,
        })
    };
    recorded.iter().flat_map(compare_version).collect()
}

/// The median and, in brackets, the worst error over the cases.
fn errors_by_version(all: &[Compared]) -> TextTable {
    let mut versions: Vec<&str> = all.iter().map(|it| it.version.as_str()).collect();
    versions.sort_unstable();
    versions.dedup();
    let mut table = TextTable::new(["Metric"].iter().chain(&versions), 1);
    for measure in MEASURES {
        let of_measure: Vec<_> = all.iter().filter(|it| it.comparison.measure == measure).collect();
        let cell = |version: &&str| {
            let of_version = of_measure.iter().filter(|it| it.version == *version);
            let mut errors: Vec<f64> = of_version.map(|it| it.comparison.error).collect();
            errors.sort_by(f64::total_cmp);
            let median = || errors[errors.len() / 2].midpoint(errors[(errors.len() - 1) / 2]);
            errors.last().map_or_else(String::new, |worst| format!("{:.2} ({worst:.1})", median()))
        };
        if !of_measure.is_empty() {
            table.push(
                [measure.metric().label.to_owned()].into_iter().chain(versions.iter().map(cell)),
            );
        }
    }
    table
}
