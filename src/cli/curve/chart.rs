//! The chart of the curves.

use super::Answer;
use crate::eviction::BELADY;
use crate::report::chart::{Axis, Chart, ChartLine, LineStyle};
use crate::tune::{Curve, CurvePoint};
use crate::units::Unit;

pub fn chart(answer: &Answer) -> Chart {
    let (x, y) = (Axis::new("maxmemory", Unit::Bytes), Axis::new("Hit rate", Unit::Share));
    let mut chart = Chart::new("Hit rate against maxmemory", x, y);
    chart.remark(answer.name);
    if answer.found.scale > 1 {
        chart.remark(&format!("from one key in {}", answer.found.scale));
    }
    let place = |point: &CurvePoint| (point.maxmemory as f64, point.hit_rate);
    let mut add = |label: String, style, points: &[CurvePoint]| {
        let line = ChartLine::new(label, chart.lines.len(), points.iter().map(place).collect());
        chart.lines.push(ChartLine { style, ..line });
    };
    for (point, curve) in answer.curves() {
        add(answer.label(point), LineStyle::Solid, &curve.points);
    }
    if let Some(bound) = &answer.found.bound {
        add(format!("{BELADY} (the bound)"), LineStyle::Dashed, &bound.points);
    }
    let marks: [(_, fn(&Curve) -> _); 2] =
        [("knee", Curve::knee), ("more buys nothing", Curve::plateau)];
    for (name, find) in marks {
        match answer.found.curves.iter().filter_map(find).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => {
                let size = Unit::Bytes.show(only.maxmemory as f64);
                add(format!("{name}: {size}"), LineStyle::Points, &[only]);
            }
            ref several => add(name.to_owned(), LineStyle::Points, several),
        }
    }
    if let Some(evidence) = answer.evidence.filter(|it| it.bytes < answer.found.peak_bytes) {
        evidence.mark(&mut chart);
    }
    chart
}
