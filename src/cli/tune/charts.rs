//! A chart for each goal, of its metric against the values tried.

use crate::check::Bound;
use crate::report::chart::{Axis, Chart, Line, Style};
use crate::scenario::Quantity;
use crate::tune::{Answer, Question, Trial};
use crate::units::{SECOND, Unit};

/// Values that span more than this ratio get a logarithmic axis.
const WIDE: f64 = 20.0;

/// The file name, without an extension, of the goal with this number.
pub fn name((number, goal): (usize, &Bound)) -> String {
    format!("charts/tune_{number}_{}", goal.metric.name)
}

pub fn chart(question: &Question, answer: &Answer, position: usize) -> Chart {
    let (range, goal, choice) = (&question.range, &question.goals[position], answer.choice());
    let (unit, divisor) = match range.quantity {
        Quantity::Span => (Unit::Seconds, SECOND as f64),
        Quantity::Size => (Unit::Bytes, 1.0),
        Quantity::Count | Quantity::Number => (Unit::Count, 1.0),
    };
    let line = |label: String, index, style, trials: Vec<&Trial>| {
        let mut line = Line { style, ..Line::new(label, index, Vec::new()) };
        for trial in trials {
            let (x, figure) = (trial.value / divisor, trial.figures[position]);
            let y = figure.mean.value().unwrap_or(f64::NAN);
            line.points.push((x, y));
            line.band.extend(figure.margin.map(|margin| (x, y - margin, y + margin)));
        }
        line
    };
    let top = answer.trials.last().map_or(range.high, |trial| trial.value);
    let x = Axis { log: range.low > 0.0 && top > range.low * WIDE, ..Axis::new(&range.name, unit) };
    let y = Axis::new(goal.metric.label, goal.metric.unit);
    let mut chart = Chart::new(format!("{} against {}", goal.subject, range.name), x, y);
    let role = if choice.is_met() { "answer" } else { "closest" };
    chart.subtitle = format!("{}; bars are 95% intervals", question.scenario().name());
    chart.lines = vec![
        line("tried".to_owned(), 0, Style::Joined, answer.trials.iter().collect()),
        line(format!("{role}: {}", range.text(choice.value)), 1, Style::Points, vec![choice]),
    ];
    let label = format!("goal: {} {}", goal.relation(), goal.metric.unit.show(goal.limit));
    let ends = [range.low, top].map(|value| (value / divisor, goal.limit));
    chart.lines.push(Line { style: Style::Dashed, ..Line::new(label, 2, ends.into()) });
    chart
}
