//! Draws the data between the axes.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Canvas, CanvasPoint, DrawResult, GREY, GRID, SMALL, STEPS_PER_POINT, TEXT_COLOR, color, font,
    stroke,
};
use super::scale::AxisScale;
use super::thin::thin;
use super::{Bar, Chart, ChartLine, HeatMapCell, LineStyle};

const LINE_WIDTH: f64 = 1.75;
const MARKER: f64 = 3.75;

/// The rectangle between the axes.
pub struct PlotArea {
    x: AxisScale,
    y: AxisScale,
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl PlotArea {
    pub fn new(x: AxisScale, y: AxisScale, (across, down): (Range<i32>, Range<i32>)) -> Self {
        let [left, top, width, height] =
            [across.start, down.start, across.end - across.start, down.end - down.start]
                .map(|steps| f64::from(steps) / STEPS_PER_POINT);
        Self { x, y, left, top, width, height }
    }

    fn place(&self, (x, y): CanvasPoint) -> CanvasPoint {
        (self.left + self.width * self.x.share(x), self.top + self.height * (1.0 - self.y.share(y)))
    }

    /// The unbroken segments of a series, placed.
    fn segments(&self, points: &[CanvasPoint]) -> Vec<Vec<CanvasPoint>> {
        let segments = points.split(|(x, y)| !x.is_finite() || !y.is_finite());
        let placed =
            |segment: &[CanvasPoint]| segment.iter().map(|&point| self.place(point)).collect();
        segments.filter(|segment| !segment.is_empty()).map(placed).collect()
    }
}

pub fn draw<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    chart.cells.iter().try_for_each(|it| cell(it, canvas, plot))?;
    chart.bars.iter().enumerate().try_for_each(|(row, it)| bar(it, row, canvas, plot))?;
    let (width, opacity) = if chart.lines.len() > 8 { (1.25, 0.07) } else { (LINE_WIDTH, 0.2) };
    chart.lines.iter().try_for_each(|line| band(line, canvas, plot, opacity))?;
    let placed: Vec<_> = chart.lines.iter().map(|line| plot.segments(&line.points)).collect();

    for (line, segments) in chart.lines.iter().zip(&placed) {
        segments.iter().try_for_each(|segment| curve(line, canvas, &thin(segment), width))?;
    }
    markers(&chart.lines, &placed, canvas, plot)?;
    point_labels(&chart.lines, canvas, plot)
}

/// A sample of a line, for the legend.
pub fn swatch<B: DrawingBackend>(
    line: &ChartLine,
    canvas: &Canvas<B>,
    ends: [CanvasPoint; 2],
) -> DrawResult<B> {
    curve(line, canvas, &ends, LINE_WIDTH)?;
    if line.style == LineStyle::Dashed {
        return Ok(());
    }
    canvas.marker(
        line.marker,
        ((ends[0].0 + ends[1].0) / 2.0, ends[0].1),
        MARKER,
        color(line.color),
    )
}

fn curve<B: DrawingBackend>(
    line: &ChartLine,
    canvas: &Canvas<B>,
    points: &[CanvasPoint],
    width: f64,
) -> DrawResult<B> {
    match (line.style, points) {
        (LineStyle::Points, _) => Ok(()),
        (_, [alone]) => canvas.marker(0, *alone, width, color(line.color)),
        (LineStyle::Dashed, _) => canvas.dashes(points, stroke(color(line.color), width)),
        _ => canvas.line(points, stroke(color(line.color), width)),
    }
}

fn band<B: DrawingBackend>(
    line: &ChartLine,
    canvas: &Canvas<B>,
    plot: &PlotArea,
    opacity: f64,
) -> DrawResult<B> {
    for segment in line.band.split(|(x, low, high)| !(x + low + high).is_finite()) {
        let lows: Vec<CanvasPoint> =
            segment.iter().map(|&(x, low, _)| plot.place((x, low))).collect();
        let highs: Vec<CanvasPoint> =
            segment.iter().map(|&(x, _, high)| plot.place((x, high))).collect();
        if matches!(line.style, LineStyle::Joined | LineStyle::Points) {
            let mut ends = lows.into_iter().zip(highs);
            ends.try_for_each(|(low, high)| error_bar(canvas, [low, high], color(line.color)))?;
        } else if segment.len() > 1 {
            let outline: Vec<_> = thin(&lows).into_iter().rev().chain(thin(&highs)).collect();
            canvas.polygon(&outline, color(line.color).mix(opacity))?;
        }
    }
    Ok(())
}

fn error_bar<B: DrawingBackend>(
    canvas: &Canvas<B>,
    ends: [CanvasPoint; 2],
    color: RGBColor,
) -> DrawResult<B> {
    let (across, down) = if ends[0].1 == ends[1].1 { (0.0, 4.0) } else { (4.0, 0.0) };
    if distance(ends[0], ends[1]) < 2.0 {
        return Ok(());
    }
    let caps = ends.map(|(x, y)| [(x - across, y - down), (x + across, y + down)]);
    [ends].iter().chain(&caps).try_for_each(|line| canvas.line(line, stroke(color, 1.25)))
}

/// Marks the lines so that each shows even where several coincide: the markers of curves are
/// staggered along them, and a point's marker grows to stand out behind those drawn on it later.
fn markers<B: DrawingBackend>(
    lines: &[ChartLine],
    placed: &[Vec<Vec<CanvasPoint>>],
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    const PER_CURVE: usize = 5;
    let mut marked: Vec<(usize, CanvasPoint)> = Vec::new();
    for (index, (line, segments)) in lines.iter().zip(placed).enumerate() {
        let staggered = (0..PER_CURVE).filter_map(|turn| {
            let share =
                (turn as f64 + (index as f64 + 0.5) / lines.len() as f64) / PER_CURVE as f64;
            segments.iter().find_map(|segment| point_above(segment, plot.left + plot.width * share))
        });
        match line.style {
            LineStyle::Joined | LineStyle::Points => {
                marked.extend(segments.iter().flatten().map(|&at| (index, at)))
            }
            LineStyle::Solid if !line.label.is_empty() => {
                marked.extend(staggered.map(|at| (index, at)))
            }
            LineStyle::Solid | LineStyle::Dashed => {}
        }
    }
    for (order, &(index, at)) in marked.iter().enumerate() {
        let covers =
            |later: &&(usize, CanvasPoint)| later.0 != index && distance(later.1, at) < 3.0;
        let covered = marked[order..].iter().filter(covers).take(4).count();
        let alone = if lines[index].style == LineStyle::Points { 1.4 * MARKER } else { MARKER };
        let radius = alone + 2.75 * covered as f64;
        canvas.marker(lines[index].marker, at, radius, color(lines[index].color))?;
    }
    Ok(())
}

/// Names the lines that are one point, beside it, wherever there is room.
fn point_labels<B: DrawingBackend>(
    lines: &[ChartLine],
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    const CLEARANCE: f64 = 11.0;
    if lines.iter().any(|line| line.style != LineStyle::Points || line.points.len() != 1) {
        return Ok(());
    }
    let points: Vec<CanvasPoint> = lines.iter().map(|line| plot.place(line.points[0])).collect();
    // The middle and half the width of each marker, and then of each label.
    let mut taken: Vec<(CanvasPoint, f64)> = points.iter().map(|&at| (at, 5.0)).collect();
    for (line, &(x, y)) in lines.iter().zip(&points) {
        let half = canvas.width(&line.label, SMALL) / 2.0;
        let is_free = |&(x, y): &CanvasPoint| {
            let is_clear = |(at, other): &(CanvasPoint, f64)| {
                (at.0 - x).abs() > half + other + 4.0 || (at.1 - y).abs() > SMALL
            };
            let is_inside = x - half > plot.left && x + half < plot.left + plot.width;
            is_inside && y < plot.top + plot.height - SMALL / 2.0 && taken.iter().all(is_clear)
        };
        let is_crowded = points.iter().filter(|&&at| distance(at, (x, y)) < SMALL).count() > 1;
        let places = [(x + half + CLEARANCE, y), (x - half - CLEARANCE, y), (x, y - 1.3 * SMALL)];
        if let Some(place) = places.into_iter().find(is_free).filter(|_| !is_crowded) {
            canvas.text(&line.label, place, HPos::Center, font(SMALL, GREY))?;
            taken.push((place, half));
        }
    }
    Ok(())
}

fn bar<B: DrawingBackend>(
    bar: &Bar,
    row: usize,
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    let place = |value: f64| plot.place((value, row as f64));
    let pitch = plot.height / (plot.y.range.start - plot.y.range.end).abs();
    let (half, (mut end, y)) = ((0.34 * pitch).min(20.0), place(bar.value.unwrap_or(0.0)));
    if plot.x.range.start != 0.0 && bar.value.is_some() {
        canvas.line(&[(plot.left, y), (end, y)], stroke(GRID, 1.5))?;
        canvas.marker(0, (end, y), half.min(7.0), color(bar.color))?;
        end += half.min(7.0);
    } else if end > plot.left {
        canvas.rectangle([(plot.left, y - half), (end, y + half)], color(bar.color))?;
    }
    if let Some((low, high)) = bar.interval {
        error_bar(canvas, [place(low), place(high)], TEXT_COLOR)?;
        end = end.max(place(high).0);
    }
    canvas.text(&bar.text, (end + 6.0, y), HPos::Left, font(SMALL.min(pitch), TEXT_COLOR))
}

fn cell<B: DrawingBackend>(
    cell: &HeatMapCell,
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    let (column, row) = (cell.place.0 as f64, cell.place.1 as f64);
    let (left, top) = plot.place((column - 0.5, row - 0.5));
    let (right, bottom) = plot.place((column + 0.5, row + 0.5));
    let between = |light: f64, dark: f64| (light + (dark - light) * cell.shade) as u8;
    let fill = RGBColor(between(236.0, 8.0), between(244.0, 69.0), between(251.0, 138.0));
    canvas.rectangle([(left + 1.0, top), (right, bottom - 1.0)], fill)?;
    let fitting = SMALL * (right - left - 6.0) / canvas.width(&cell.text, SMALL);
    let size = fitting.min(bottom - top - 2.0).min(SMALL + 1.0);
    if size < 7.0 {
        return Ok(());
    }
    let ink = if cell.shade > 0.55 { WHITE } else { TEXT_COLOR };
    canvas.text(
        &cell.text,
        ((left + right) / 2.0, (top + bottom) / 2.0),
        HPos::Center,
        font(size, ink),
    )
}

/// Where a curve crosses `x`, if it does.
fn point_above(curve: &[CanvasPoint], x: f64) -> Option<CanvasPoint> {
    let next = curve.partition_point(|point| point.0 < x);
    let (from, to) = (curve.get(next.checked_sub(1)?)?, curve.get(next)?);
    Some((x, from.1 + (to.1 - from.1) * (x - from.0) / (to.0 - from.0)))
}

fn distance(a: CanvasPoint, b: CanvasPoint) -> f64 {
    (a.0 - b.0).abs().max((a.1 - b.1).abs())
}
