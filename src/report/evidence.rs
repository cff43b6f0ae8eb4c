//! Where the evidence for a hit rate against memory ends.

use serde::{Deserialize, Serialize};

use super::chart::{Chart, ChartLine, LineStyle};
use crate::engine::Action;
use crate::scenario::Point;
use crate::units::Unit;

/// A point's memory limits, against the memory that the keys seen in its files take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The `maxmemory` of each primary that just holds all those keys.
    pub bytes: u64,
    /// The highest limit of the run. No limit counts as the highest there is.
    pub highest_limit: u64,
    /// Whether that is above the limit at time zero, or above the real server's.
    pub is_raised: bool,
}

impl Evidence {
    /// None unless the point's traffic is drawn from what its files showed.
    pub fn of(point: &Point) -> Option<Self> {
        let bytes = point.recorded.application.as_ref()?.evidence_bytes()?;
        let room = |limit: u64| if limit == 0 { u64::MAX } else { limit };
        let first = room(point.setup.settings.maxmemory);
        let later = point.actions.iter().filter_map(|(_, action)| match action {
            Action::Configure(settings) => Some(room(settings.maxmemory)),
            _ => None,
        });
        let highest_limit = later.fold(first, u64::max);
        let real = point.recorded.info.as_ref().and_then(|info| info.first.number("maxmemory"));
        Some(Self {
            bytes: bytes / point.setup.topology.primaries as u64,
            highest_limit,
            is_raised: highest_limit > real.map_or(first, |real| room(real as u64).min(first)),
        })
    }

    /// Whether the run has room for more keys than the files showed.
    pub fn is_exceeded(self) -> bool {
        self.highest_limit > self.bytes
    }

    /// Says where it ends. `beyond` names what lies past that, if anything does.
    pub fn describe(self, beyond: Option<&str>) -> String {
        let bytes = Unit::Bytes.show(self.bytes as f64);
        let end =
            format!("The evidence on hit rate ends at {bytes}, which holds every key in the files");
        match beyond {
            Some(beyond) => format!(
                "{end}. The hit rate {beyond} is extrapolated; a longer capture shows more keys."
            ),
            None => format!("{end}, and that is no less than the memory in question."),
        }
    }

    /// Marks it on a chart of a hit rate against `maxmemory`, in bytes.
    pub fn mark(self, chart: &mut Chart) {
        let at = self.bytes as f64;
        let text = format!("extrapolated above {}", Unit::Bytes.show(at));
        let points = || chart.lines.iter().flat_map(|line| &line.points);
        let ends = |of: fn(&(f64, f64)) -> f64| {
            points()
                .map(of)
                .fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)))
        };
        let ((left, right), (bottom, top)) = (ends(|point| point.0), ends(|point| point.1));
        if left <= at && at < right && bottom <= top {
            let line = ChartLine::new(text, chart.lines.len(), vec![(at, bottom), (at, top)]);
            chart.lines.push(ChartLine { style: LineStyle::Dashed, ..line });
        } else {
            chart.remark(&text);
        }
    }
}
