//! The tables of docs/claims.md are what its commands give. `UPDATE_CLAIMS=1` rewrites them.

use std::{env, fs};

use sim::check::MetricValue;
use sim::measure::SUMMARY;

use crate::common::User;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/claims.md");

/// The table under this header, with a row for each run of the latest command.
fn table(user: &User, header: &[&str]) -> String {
    let column = |title: &str| user.column("out/summary.csv", title);
    let cell = |run: usize, title: &str| {
        let Ok(metric) = SUMMARY.metric(title) else { return column(title)[run].replace('\'', "") };
        let summary = SUMMARY.row(|metric| column(metric.name)[run].parse().ok());
        MetricValue::of(&summary, metric).show(metric.unit)
    };
    let titles = || header[0].split('`').skip(1).step_by(2);
    let row = |run| Vec::from_iter(titles().map(|title| cell(run, title))).join(" | ");
    let rows = (0..column("run").len()).map(|run| format!("\n| {} |", row(run)));
    header.join("\n") + &String::from_iter(rows)
}

#[test]
fn every_table_is_what_its_command_gives() {
    let (user, page) = (User::with("{}"), fs::read_to_string(PAGE).unwrap());
    let (mut fresh, mut tables) = (Vec::new(), 0);
    for block in page.split("\n\n") {
        let lines: Vec<&str> = block.lines().collect();
        if let Some(name) = lines[0].strip_prefix("```json ") {
            user.write(name, &lines[1..lines.len() - 1].join("\n"));
        } else if lines[0] == "```sh" {
            user.sees(&format!("{} --no-charts --out out", &lines[1]["sim ".len()..]), 0);
        }
        let is_table = block.starts_with('|');
        tables += usize::from(is_table);
        fresh.push(if is_table { table(&user, &lines[..2]) } else { block.to_owned() });
    }
    assert_eq!(tables, page.matches("\n## ").count(), "each claim has one table");
    if env::var_os("UPDATE_CLAIMS").is_some() {
        return fs::write(PAGE, fresh.join("\n\n")).unwrap();
    }
    for (written, fresh) in page.split("\n\n").zip(fresh) {
        assert!(written == fresh, "the page has\n{written}\nbut the command gives\n{fresh}");
    }
}
