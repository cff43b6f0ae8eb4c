//! The outcome of a check as JUnit XML: a suite for each scenario, a case for each comparison.

use askama::filters::{Html, escape};

use super::findings::{Findings, figures, subject};
use crate::check::{Comparison, Standard};
use crate::report::text::printable;

pub fn document(all: &[Findings]) -> String {
    let (counts, suites) = (counts(all), String::from_iter(all.iter().map(suite)));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites name=\"sim check\" {counts}>\n{suites}</testsuites>\n"
    )
}

fn suite(findings: &Findings) -> String {
    let (name, counts) = (text(&findings.name), counts(std::slice::from_ref(findings)));
    let cases = String::from_iter(findings.comparisons.iter().map(|it| case(&name, it)));
    let remark = findings
        .version_remark
        .iter()
        .map(|it| format!("    <system-out>{}</system-out>\n", text(it)));
    let remark = String::from_iter(remark);
    format!("  <testsuite name=\"{name}\" {counts}>\n{cases}{remark}  </testsuite>\n")
}

fn counts(all: &[Findings]) -> String {
    let tests: usize = all.iter().map(|findings| findings.comparisons.len()).sum();
    let failures = all.iter().flat_map(Findings::failures).count();
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"0\"")
}

fn case(suite: &str, comparison: &Comparison) -> String {
    let (standard, value) = figures(comparison);
    let (title, wanted) = match &comparison.standard {
        Standard::Bound(bound) => (bound.to_string(), format!("{} {standard}", bound.relation())),
        Standard::Baseline(_, tolerance) => (
            subject(comparison).to_owned(),
            format!("the baseline, {standard}, with a tolerance of {tolerance}"),
        ),
    };
    let name = text(&format!("{}: {title}", comparison.run));
    let start = format!("    <testcase classname=\"{suite}\" name=\"{name}\"");
    if comparison.passed {
        return format!("{start}/>\n");
    }
    let message = text(&format!("{} is {value}; expected {wanted}", subject(comparison)));
    format!("{start}>\n      <failure message=\"{message}\"/>\n    </testcase>\n")
}

fn text(text: &str) -> String {
    let Ok(escaped) = escape(printable(text), Html);
    escaped.to_string()
}
