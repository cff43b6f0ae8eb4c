//! One verified point, for the terminal and as JSON.

use serde_json::{Value, json};

use super::note_client_delay;
use crate::Result;
use crate::cli::terminal;
use crate::real::{Comparison, Verified};
use crate::report::text::{TextTable, paragraph};

pub struct VerifiedPoint {
    pub title: String,
    /// The value of each swept name.
    pub labels: Vec<String>,
    pub verified: Verified,
    /// Whether the scenario brought costs, by which times can be judged.
    pub calibrated: bool,
}

impl VerifiedPoint {
    /// Whether a comparison holds; none if it is not judged.
    fn judge(&self, comparison: &Comparison) -> Option<bool> {
        (self.calibrated || !comparison.measure.needs_calibration).then(|| comparison.holds())
    }

    fn count(&self, judgement: Option<bool>) -> usize {
        self.verified.comparisons.iter().filter(|it| self.judge(it) == judgement).count()
    }

    pub fn passed(&self) -> bool {
        self.count(Some(false)) == 0
    }

    pub fn verdict_on(&self, comparison: &Comparison) -> &'static str {
        self.judge(comparison).map_or("not judged", |holds| if holds { "ok" } else { "MISS" })
    }

    pub fn note_delay(&self) {
        let remedy = "a busy machine, or more requests than it can send, may explain a miss";
        note_client_delay(self.verified.client_delay, remedy);
    }

    /// Its part of what `--json` prints.
    pub fn record(&self) -> Value {
        let comparison = |it: &Comparison| {
            json!({
                "metric": it.measure.column(),
                "predicted": it.predicted,
                "measured": it.real,
                "error_pct": it.error,
                "allowed_pct": it.allowed,
                "pct_of": it.base,
                "verdict": self.verdict_on(it).to_lowercase(),
            })
        };
        json!({
            "title": self.title,
            "passed": self.passed(),
            "conclusion": self.conclusion(),
            "comparisons": Vec::from_iter(self.verified.comparisons.iter().map(comparison)),
        })
    }

    pub fn print(&self) -> Result<()> {
        let (table, conclusion) = (self.table().terminal(), paragraph("", &self.conclusion()));
        terminal::print(format!("{}\n\n{table}\n\n{conclusion}\n", self.title))
    }

    fn table(&self) -> TextTable {
        let mut table = TextTable::new(["", "Predicted", "Measured", "Off by", "Allowed", ""], 1);
        for comparison in &self.verified.comparisons {
            let (measure, unit) = (comparison.measure, comparison.measure.metric().unit);
            let amount = |percent: f64| match measure.name {
                "hit_rate" => format!("{percent:.2}%"),
                _ => unit.show(percent / 100.0 * comparison.base),
            };
            table.push([
                measure.label(),
                comparison.predicted.map_or_else(|| "none".to_owned(), |value| unit.show(value)),
                unit.show(comparison.real),
                amount(comparison.error),
                amount(comparison.allowed),
                self.verdict_on(comparison).to_owned(),
            ]);
        }
        table
    }

    fn conclusion(&self) -> String {
        let (held, missed) = (self.count(Some(true)), self.count(Some(false)));
        let mut text = match missed {
            0 => format!("Verified: all {held} comparisons are as close as required."),
            _ => format!("Not verified: {missed} of {} comparisons missed.", held + missed),
        };
        if self.verified.comparisons.iter().any(|it| it.measure.has_parts()) {
            text += " A mean is compared in each tenth of the run, or on each node, so it can be off \
                     by more than its two figures differ.";
        }
        if !self.calibrated {
            text += match self.verified.cpu_bound {
                true => " This case depends on the speed of the machine, and times are",
                false => " Times are",
            };
            text += " judged only with measured costs: run `sim calibrate`, then add --costs.";
        }
        text
    }
}
