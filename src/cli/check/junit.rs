//! The outcome of a check as JUnit XML: a suite for each scenario, a case for each comparison.

use askama::filters::{Html, escape};

use super::outcome::{ScenarioOutcome, figures, metric_text};
use crate::check::{CheckResult, Expected};
use crate::report::text::printable;

pub fn document(all: &[ScenarioOutcome]) -> String {
    let (counts, suites) = (counts(all), String::from_iter(all.iter().map(suite)));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites name=\"sim check\" {counts}>\n{suites}</testsuites>\n"
    )
}

fn suite(outcome: &ScenarioOutcome) -> String {
    let (name, counts) = (text(&outcome.name), counts(std::slice::from_ref(outcome)));
    let cases = String::from_iter(outcome.results.iter().map(|it| case(&name, it)));
    let remark = outcome
        .version_remark
        .iter()
        .map(|it| format!("    <system-out>{}</system-out>\n", text(it)));
    let remark = String::from_iter(remark);
    format!("  <testsuite name=\"{name}\" {counts}>\n{cases}{remark}  </testsuite>\n")
}

fn counts(all: &[ScenarioOutcome]) -> String {
    let tests: usize = all.iter().map(|outcome| outcome.results.len()).sum();
    let failures = all.iter().flat_map(ScenarioOutcome::failures).count();
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"0\"")
}

fn case(suite: &str, result: &CheckResult) -> String {
    let (expected, value) = figures(result);
    let (title, wanted) = match &result.expected {
        Expected::Bound(bound) => (bound.to_string(), format!("{} {expected}", bound.relation())),
        Expected::Baseline(_, tolerance) => (
            metric_text(result).to_owned(),
            format!("the baseline, {expected}, with a tolerance of {tolerance}"),
        ),
    };
    let name = text(&format!("{}: {title}", result.run));
    let start = format!("    <testcase classname=\"{suite}\" name=\"{name}\"");
    if result.passed {
        return format!("{start}/>\n");
    }
    let message = text(&format!("{} is {value}; expected {wanted}", metric_text(result)));
    format!("{start}>\n      <failure message=\"{message}\"/>\n    </testcase>\n")
}

fn text(text: &str) -> String {
    let Ok(escaped) = escape(printable(text), Html);
    escaped.to_string()
}
