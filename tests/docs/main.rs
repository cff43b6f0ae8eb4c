//! The manual against the program.

#[path = "../common/mod.rs"]
mod common;
mod layers;

use std::path::{Path, PathBuf};
use std::{env, fs};

use assert_cmd::assert::OutputAssertExt;
use rayon::prelude::*;
use sim::measure::{Metric, SERIES, SUMMARY, Worse};

use crate::common::User;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension() == Some("md".as_ref()))
        .chain([root().join("README.md")])
        .collect()
}

/// Runs a page's `sh` blocks in an empty folder, after saving its `json NAME` blocks there.
fn follow(page: &Path) -> usize {
    let (text, user) = (fs::read_to_string(page).unwrap(), User::new());
    let mut commands = 0;
    for (kind, body) in
        text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
    {
        if let Some(name) = kind.strip_prefix("json ") {
            user.write(name, body);
        }
        let body = body.replace("\\\n", "").replace("cargo run --release --", "sim");
        for line in body.lines().filter(|line| kind == "sh" && line.starts_with("sim ")) {
            let (line, output) =
                line.split_once(" > ").map_or((line, None), |(a, b)| (a, b.split(' ').next()));
            let done = user.command(&line["sim ".len()..]).assert();
            let done = done.append_context("page", page.display().to_string()).success();
            if let Some(name) = output {
                user.write(name, str::from_utf8(&done.get_output().stdout).unwrap());
            }
            commands += 1;
        }
    }
    commands
}

#[test]
fn every_documented_command_runs() {
    // The claims have a test of their own, which also checks their figures.
    let pages = pages().into_par_iter().filter(|page| !page.ends_with("claims.md"));
    assert!(pages.map(|page| follow(&page)).sum::<usize>() >= 15);
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            assert!(page.parent().unwrap().join(target).exists(), "{}: {target}", page.display());
        }
    }
}

fn describe(metric: &Metric) -> String {
    let worse = match metric.worse {
        Worse::Higher => "higher",
        Worse::Lower => "lower",
        Worse::Different => "either",
    };
    let marks = [(metric.per_group, "G"), (metric.censored, "≥"), (!metric.survives_scaling, "F")];
    let marks: Vec<_> = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
    format!("| `{}` | {} | {worse} | {} |\n", metric.name, metric.about, marks.join(" "))
}

#[test]
fn the_page_on_metrics_gives_their_definitions() {
    let path = root().join("docs/metrics.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = page.split("## summary.csv").next().unwrap().to_owned();
    for (file, table) in [("summary.csv", &SUMMARY), ("timeseries.csv", &SERIES)] {
        expected += &format!("## {file}\n\n| Column | Meaning | Worse | |\n|---|---|---|---|\n");
        expected.extend(table.metrics.iter().map(describe));
        expected += "\n";
    }
    expected.pop();
    if env::var_os("UPDATE_METRICS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/metrics.md is out of date; run scripts/refresh-reference.sh");
}
