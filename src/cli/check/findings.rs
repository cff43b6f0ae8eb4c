//! The outcome of a check, for the terminal and as Markdown.

use crate::check::{Comparison, Reading, Standard};
use crate::report::text::{TextTable, markdown_text, paragraph, printable};
use crate::workload::counted;

/// All the comparisons of one scenario.
pub struct Findings {
    pub name: String,
    pub comparisons: Vec<Comparison>,
    /// Set if the baseline does not hold and another release recorded it.
    pub version_remark: Option<String>,
}

impl Findings {
    pub fn failures(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().filter(|comparison| !comparison.passed)
    }

    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    pub fn terminal(&self) -> String {
        let tables = self.tables().map(|table| format!("\n\n{}", table.terminal()));
        let remark = self.version_remark.iter().map(|it| format!("\n\n{}", paragraph("", it)));
        let details = String::from_iter(tables.chain(remark));
        let end = if self.passed() { "" } else { "\n" };
        format!("{}: {}{details}{end}", printable(&self.name), self.outcome())
    }

    fn outcome(&self) -> String {
        if self.comparisons.is_empty() {
            return "no bounds to check".to_owned();
        }
        let checks = counted(self.comparisons.len() as u64, "check");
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
            let (run, (standard, value)) = (failure.run.clone(), figures(failure));
            let subject = subject(failure).to_owned();
            match &failure.standard {
                Standard::Bound(bound) => {
                    bounds.push([run, format!("{subject} {} {standard}", bound.relation()), value]);
                }
                Standard::Baseline(_, tolerance) => {
                    regressions.push([run, subject, standard, value, tolerance.to_string()]);
                }
            }
        }
        [bounds, regressions].into_iter().filter(|table| !table.rows.is_empty())
    }
}

/// The metric, with its group and span if it has them.
pub fn subject(comparison: &Comparison) -> &str {
    match &comparison.standard {
        Standard::Bound(bound) => &bound.subject,
        Standard::Baseline(..) => comparison.metric.name,
    }
}

/// The limit or baseline, and the value; in full if rounding would hide that they differ.
pub fn figures(comparison: &Comparison) -> (String, String) {
    let (value, unit) = (comparison.value, comparison.metric.unit);
    let standard = match &comparison.standard {
        Standard::Bound(bound) => Reading::Exactly(bound.limit),
        Standard::Baseline(before, _) => *before,
    };
    match standard.value().zip(value.value()) {
        Some((a, b)) if standard.show(unit) == value.show(unit) => (a.to_string(), b.to_string()),
        _ => (standard.show(unit), value.show(unit)),
    }
}

pub fn markdown(all: &[Findings]) -> String {
    let outcome = if all.iter().all(Findings::passed) { "passed" } else { "failed" };
    let mut overview = TextTable::new(["Scenario", "Outcome"], 2);
    all.iter().for_each(|findings| overview.push([findings.name.clone(), findings.outcome()]));
    let mut parts = vec![format!("## sim check {outcome}"), overview.markdown()];
    for findings in all.iter().filter(|findings| !findings.passed()) {
        parts.push(format!("### {}", markdown_text(&findings.name)));
        parts.extend(findings.tables().map(|table| table.markdown()));
        parts.extend(findings.version_remark.as_deref().map(markdown_text));
    }
    parts.join("\n\n") + "\n"
}
