//! The outcome of a check, for the terminal, as Markdown and as JSON.

use serde_json::{Value, json};

use crate::check::{CheckResult, Expected, MetricValue};
use crate::cli::terminal;
use crate::report::text::{TextTable, markdown_text, paragraph, printable};
use crate::workload::counted;

const FORMAT: u64 = 1;

/// All the comparisons of one scenario.
pub struct ScenarioOutcome {
    pub name: String,
    pub results: Vec<CheckResult>,
    /// Set if the baseline does not hold and another release recorded it.
    pub version_remark: Option<String>,
}

impl ScenarioOutcome {
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.results.iter().filter(|result| !result.passed)
    }

    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    pub fn terminal(&self) -> String {
        let tables = self.tables().map(|table| format!("\n\n{}", table.terminal()));
        let remark = self.version_remark.iter().map(|it| format!("\n\n{}", paragraph("", it)));
        let details = String::from_iter(tables.chain(remark));
        let end = if self.passed() { "" } else { "\n" };
        format!("{}: {}{details}{end}", printable(&self.name), self.headline())
    }

    fn headline(&self) -> String {
        if self.results.is_empty() {
            return "no bounds to check".to_owned();
        }
        let checks = counted(self.results.len() as u64, "check");
        match self.failures().count() {
            0 => format!("passed {checks}"),
            failed => format!("FAILED {failed} of {checks}"),
        }
    }

    /// The failures: those of bounds, then those against the baseline.
    fn tables(&self) -> impl Iterator<Item = TextTable> {
        let mut bounds = TextTable::new(["Run", "Bound", "Value"], 2);
        let mut regressions =
            TextTable::new(["Run", "Metric", "Baseline", "Value", "Tolerance"], 2);
        for failure in self.failures() {
            let (run, (expected, value)) = (failure.run.clone(), figures(failure));
            let metric_text = metric_text(failure).to_owned();
            match &failure.expected {
                Expected::Bound(bound) => {
                    bounds.push([
                        run,
                        format!("{metric_text} {} {expected}", bound.relation()),
                        value,
                    ]);
                }
                Expected::Baseline(_, tolerance) => {
                    regressions.push([run, metric_text, expected, value, tolerance.to_string()]);
                }
            }
        }
        [bounds, regressions].into_iter().filter(|table| !table.rows.is_empty())
    }
}

/// The metric, with its group and span if it has them.
pub fn metric_text(result: &CheckResult) -> &str {
    match &result.expected {
        Expected::Bound(bound) => &bound.metric_text,
        Expected::Baseline(..) => result.metric.name,
    }
}

/// The limit or baseline, and the value; in full if rounding would hide that they differ.
pub fn figures(result: &CheckResult) -> (String, String) {
    let (value, unit) = (result.value, result.metric.unit);
    let expected = match &result.expected {
        Expected::Bound(bound) => MetricValue::Exactly(bound.limit),
        Expected::Baseline(before, _) => *before,
    };
    match expected.value().zip(value.value()) {
        Some((a, b)) if expected.show(unit) == value.show(unit) => (a.to_string(), b.to_string()),
        _ => (expected.show(unit), value.show(unit)),
    }
}

pub fn markdown(all: &[ScenarioOutcome]) -> String {
    let headline = if all.iter().all(ScenarioOutcome::passed) { "passed" } else { "failed" };
    let mut overview = TextTable::new(["Scenario", "Outcome"], 2);
    all.iter().for_each(|outcome| overview.push([outcome.name.clone(), outcome.headline()]));
    let mut parts = vec![format!("## sim check {headline}"), overview.markdown()];
    for outcome in all.iter().filter(|outcome| !outcome.passed()) {
        parts.push(format!("### {}", markdown_text(&outcome.name)));
        parts.extend(outcome.tables().map(|table| table.markdown()));
        parts.extend(outcome.version_remark.as_deref().map(markdown_text));
    }
    parts.join("\n\n") + "\n"
}

/// What `--json` prints.
pub fn record(all: &[ScenarioOutcome]) -> Value {
    let scenario = |outcome: &ScenarioOutcome| {
        let checks = Vec::from_iter(outcome.results.iter().map(check_record));
        json!({ "name": outcome.name, "passed": outcome.passed(), "checks": checks })
    };
    let of_versions = Vec::from_iter(all.iter().filter_map(|it| it.version_remark.clone()));
    json!({
        "format": FORMAT,
        "passed": all.iter().all(ScenarioOutcome::passed),
        "scenarios": Vec::from_iter(all.iter().map(scenario)),
        "remarks": terminal::remarks(&of_versions),
    })
}

fn check_record(result: &CheckResult) -> Value {
    let mut record = json!({
        "run": result.run,
        "metric": metric_text(result),
        "value": result.value.value(),
        "passed": result.passed,
    });
    match &result.expected {
        Expected::Bound(bound) => record["bound"] = json!(bound.to_string()),
        Expected::Baseline(before, tolerance) => {
            record["baseline"] = json!(before.value());
            record["tolerance"] = json!(tolerance.to_string());
        }
    }
    record
}
