//! A chart for each goal, of its metric against the values tried.

use super::doubts::is_on_reads;
use crate::check::Bound;
use crate::report::Evidence;
use crate::report::chart::{Axis, Chart, ChartLine, LineStyle};
use crate::scenario::Quantity;
use crate::tune::{Trial, TuneRequest, TuneResult};
use crate::units::{SECOND, Unit};

/// Values that span more than this ratio get a logarithmic axis.
const WIDE: f64 = 20.0;

/// The file name, without an extension, of the goal with this number.
pub fn name((number, goal): (usize, &Bound)) -> String {
    format!("charts/tune_{number}_{}", goal.metric.name)
}

pub fn chart(
    request: &TuneRequest,
    result: &TuneResult,
    position: usize,
    evidence: Option<Evidence>,
) -> Chart {
    let (range, goal, choice) = (&request.range, &request.goals[position], result.choice());
    let (unit, divisor) = match range.quantity {
        Quantity::Span => (Unit::Seconds, SECOND as f64),
        Quantity::Size => (Unit::Bytes, 1.0),
        Quantity::Count | Quantity::Number => (Unit::Count, 1.0),
    };
    let line = |label: String, index, style, trials: Vec<&Trial>| {
        let mut line = ChartLine { style, ..ChartLine::new(label, index, Vec::new()) };
        for trial in trials {
            let (x, goal_result) = (trial.value / divisor, trial.goal_results[position]);
            let y = goal_result.mean.value().unwrap_or(f64::NAN);
            line.points.push((x, y));
            line.band.extend(goal_result.margin.map(|margin| (x, y - margin, y + margin)));
        }
        line
    };
    let mut tried = Vec::from_iter(&result.trials);
    tried.sort_by(|a, b| a.value.total_cmp(&b.value));
    let bottom = tried.first().map_or(range.low, |trial| trial.value);
    let top = tried.last().map_or(range.high, |trial| trial.value);
    let x = Axis { log: bottom > 0.0 && top > bottom * WIDE, ..Axis::new(&range.name, unit) };
    let y = Axis::new(goal.metric.label, goal.metric.unit);
    let mut chart = Chart::new(format!("{} against {}", goal.metric_text, range.name), x, y);
    let role = if choice.is_met() { "answer" } else { "closest" };
    chart.subtitle = format!("{}; bars are 95% intervals", request.scenario().name());
    chart.lines = vec![
        line("tried".to_owned(), 0, LineStyle::Joined, tried),
        line(format!("{role}: {}", range.text(choice.value)), 1, LineStyle::Points, vec![choice]),
    ];
    let label = format!("goal: {} {}", goal.relation(), goal.metric.unit.show(goal.limit));
    let ends = [bottom, top].map(|value| (value / divisor, goal.limit));
    chart
        .lines
        .push(ChartLine { style: LineStyle::Dashed, ..ChartLine::new(label, 2, ends.into()) });
    if let Some(evidence) = evidence.filter(|it| is_on_reads(goal) && top > it.bytes as f64) {
        evidence.mark(&mut chart);
    }
    chart
}
