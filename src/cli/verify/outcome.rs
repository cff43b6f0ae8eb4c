//! One verified point, as the terminal shows it.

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

    pub fn print(&self) -> Result<()> {
        let remedy = "a busy machine, or more requests than it can send, may explain a miss";
        note_client_delay(self.verified.client_delay, remedy);
        let (table, conclusion) = (self.table().terminal(), paragraph("", &self.conclusion()));
        terminal::print(format!("{}\n\n{table}\n\n{conclusion}\n", self.title))
    }

    fn table(&self) -> TextTable {
        let mut table = TextTable::new(["", "Predicted", "Measured", "Error", "Allowed", ""], 1);
        for comparison in &self.verified.comparisons {
            let (measure, unit) = (comparison.measure, comparison.measure.metric().unit);
            let percent = if measure.name == "hit_rate" { " pt" } else { "%" };
            table.push([
                measure.label(),
                comparison.predicted.map_or_else(|| "none".to_owned(), |value| unit.show(value)),
                unit.show(comparison.real),
                format!("{:.2}{percent}", comparison.error),
                format!("{:.2}{percent}", comparison.allowed),
                self.verdict_on(comparison).to_owned(),
            ]);
        }
        table
    }

    fn conclusion(&self) -> String {
        let (held, missed) = (self.count(Some(true)), self.count(Some(false)));
        let mut text = match missed {
            0 => format!("Verified: all {held} comparisons are within their allowance."),
            _ => format!("Not verified: {missed} of {} comparisons missed.", held + missed),
        };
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
