//! Draws the data between the axes.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Canvas, CanvasPoint, DrawResult, GREY, GRID, SMALL, STEPS_PER_POINT, TEXT_COLOR, color, font,
    stroke,
};
use super::overlap::{self, Curve, distance};
use super::scale::AxisScale;
use super::thin::thin;
use super::{Bar, Chart, ChartLine, HeatMapCell, LineStyle};

/// The height of a bar with its name above it.
pub const NARROW_BAR_PITCH: f64 = 42.0;
const LINE_WIDTH: f64 = 1.75;
const MARKER: f64 = 3.75;
/// The marker of a point that is on no line.
const LONE_MARKER: f64 = 5.25;
/// The colour of the part of a bar.
const PART_COLOR: usize = 4;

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

    fn contains(&self, (x, y): CanvasPoint) -> bool {
        (self.left..=self.left + self.width).contains(&x)
            && (self.top..=self.top + self.height).contains(&y)
    }

    /// The unbroken segments of a series, placed.
    fn segments(&self, points: &[CanvasPoint]) -> Curve {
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
    for (it, (row, name)) in chart.bars.iter().zip(&chart.y.ticks) {
        bar(it, (*row, name), canvas, plot)?;
    }
    let (width, opacity) = if chart.lines.len() > 8 { (1.25, 0.07) } else { (LINE_WIDTH, 0.2) };
    chart.lines.iter().try_for_each(|line| band(line, canvas, plot, opacity))?;
    let thinned =
        |line: &ChartLine| plot.segments(&line.points).iter().map(|it| thin(it)).collect();
    let curves: Vec<Curve> = chart.lines.iter().map(thinned).collect();
    for (line, segments) in chart.lines.iter().zip(&curves) {
        segments.iter().try_for_each(|segment| curve(line, canvas, segment, width))?;
    }
    // A dashed curve hides only another dashed one.
    for styles in [&[LineStyle::Solid, LineStyle::Joined][..], &[LineStyle::Dashed]] {
        let alike = chart.lines.iter().zip(&curves).filter(|it| styles.contains(&it.0.style));
        let (lines, curves): (Vec<_>, Vec<_>) = alike.unzip();
        for (index, stripe) in overlap::stripes(&curves) {
            curve(lines[index], canvas, &stripe, width)?;
        }
    }
    curve_markers(&chart.lines, &curves, canvas, plot)?;
    point_markers(&chart.lines, LineStyle::Joined, canvas, plot)?;
    let points = point_markers(&chart.lines, LineStyle::Points, canvas, plot)?;
    point_labels(&chart.lines, &points, canvas, plot)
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

/// Puts a few markers on each curve, staggered so that they miss those of the others.
fn curve_markers<B: DrawingBackend>(
    lines: &[ChartLine],
    curves: &[Curve],
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    let count = lines.len() as f64;
    let turns = (plot.width / (4.0 * MARKER * count)).clamp(1.0, 5.0) as u8;
    for (index, (line, segments)) in lines.iter().zip(curves).enumerate() {
        for turn in (0..turns).filter(|_| line.style == LineStyle::Solid && !line.label.is_empty())
        {
            let share = (f64::from(turn) + (index as f64 + 0.5) / count) / f64::from(turns);
            let x = plot.left + plot.width * share;
            if let Some(at) = segments.iter().find_map(|segment| point_above(segment, x)) {
                canvas.marker(line.marker, at, MARKER, color(line.color))?;
            }
        }
    }
    Ok(())
}

/// Marks every point of the lines in this style, and gives the markers' places. One that would be
/// hidden is moved aside, with a thin line to its point.
fn point_markers<B: DrawingBackend>(
    lines: &[ChartLine],
    style: LineStyle,
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B, Vec<CanvasPoint>> {
    let (radius, offsets) = match style {
        LineStyle::Points => (LONE_MARKER, overlap::around()),
        _ => (MARKER, overlap::sideways()),
    };
    let marked = lines.iter().filter(|line| line.style == style).flat_map(|line| {
        plot.segments(&line.points).into_iter().flatten().map(move |at| (line, at))
    });
    let (owners, points): (Vec<_>, Vec<_>) = marked.unzip();
    // The points of a single line may crowd, since they hide nothing of another.
    let offsets = if lines.len() > 1 { &offsets[..] } else { &[] };
    let places = overlap::spread(&points, radius, offsets, |at| plot.contains(at));
    for (&point, &place) in points.iter().zip(&places).filter(|(point, place)| point != place) {
        canvas.line(&[point, place], stroke(GREY, 0.75))?;
    }
    if points != places {
        let note = "covered markers are moved aside";
        let corner = (plot.left + plot.width, plot.top - 0.7 * SMALL);
        canvas.text(note, corner, HPos::Right, font(SMALL, GREY))?;
    }
    for (line, &at) in owners.iter().zip(&places) {
        canvas.marker(line.marker, at, radius + 0.75, WHITE)?;
        canvas.marker(line.marker, at, radius, color(line.color))?;
    }
    Ok(places)
}

/// Names the lines that are one point, beside it, wherever there is room.
fn point_labels<B: DrawingBackend>(
    lines: &[ChartLine],
    points: &[CanvasPoint],
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    const CLEARANCE: f64 = 11.0;
    let is_one_point = |line: &ChartLine| line.style == LineStyle::Points && line.points.len() == 1;
    if !lines.iter().all(is_one_point) || points.len() != lines.len() {
        return Ok(());
    }
    // The middle and half the width of each marker, and then of each label.
    let mut taken: Vec<(CanvasPoint, f64)> = points.iter().map(|&at| (at, 5.0)).collect();
    for (line, &(x, y)) in lines.iter().zip(points) {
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
    (row, name): (f64, &str),
    canvas: &Canvas<B>,
    plot: &PlotArea,
) -> DrawResult<B> {
    let place = |value: f64| plot.place((value, row));
    let pitch = plot.height / (plot.y.range.start - plot.y.range.end).abs();
    let half = if canvas.is_narrow() { 6.0 } else { (0.34 * pitch).min(20.0) };
    let (mut end, y) = place(bar.value.unwrap_or(0.0));
    if plot.x.range.start != 0.0 && bar.value.is_some() {
        canvas.line(&[(plot.left, y), (end, y)], stroke(GRID, 1.5))?;
        canvas.marker(0, (end, y), half.min(7.0), color(bar.color))?;
        end += half.min(7.0);
    } else if end > plot.left {
        canvas.rectangle([(plot.left, y - half), (end, y + half)], color(bar.color))?;
        if let Some(start) = bar.value.filter(|_| bar.part > 0.0).map(|it| place(it - bar.part).0) {
            canvas.rectangle([(start, y - half), (end, y + half)], color(PART_COLOR))?;
        }
    }
    if let Some((low, high)) = bar.interval {
        error_bar(canvas, [place(low), place(high)], TEXT_COLOR)?;
        end = end.max(place(high).0);
    }
    if !canvas.is_narrow() {
        let style = font(SMALL.min(pitch), TEXT_COLOR);
        return canvas.text(&bar.text, (end + 6.0, y), HPos::Left, style);
    }
    // There is no room beside the bar, so its name and text go above it.
    let name = canvas.fit(name, SMALL, plot.width - canvas.width(&bar.text, SMALL) - 12.0);
    let (left, right, y) =
        (plot.left + 4.0, plot.left + plot.width, y + half - NARROW_BAR_PITCH / 2.0);
    canvas.text(&name, (left, y), HPos::Left, font(SMALL, TEXT_COLOR))?;
    canvas.text(&bar.text, (right, y), HPos::Right, font(SMALL, GREY))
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
    let size_of = |lines: &[&str]| {
        let widest = lines.iter().map(|line| canvas.width(line, 1.0)).fold(0.0, f64::max);
        let fitting =
            ((right - left - 6.0) / widest).min((bottom - top - 2.0) / lines.len() as f64);
        fitting.min(SMALL + 1.0)
    };
    // A narrow cell has a line for each word.
    let (whole, words) = (vec![&cell.text[..]], Vec::from_iter(cell.text.split(' ')));
    let lines = if size_of(&whole) < size_of(&words).min(0.85 * SMALL) { words } else { whole };
    let (size, ink) = (size_of(&lines), if cell.shade > 0.55 { WHITE } else { TEXT_COLOR });
    for (index, line) in lines.iter().enumerate().filter(|_| size >= 7.0) {
        let y = (top + bottom + size * (2.0 * index as f64 + 1.0 - lines.len() as f64)) / 2.0;
        canvas.text(line, ((left + right) / 2.0, y), HPos::Center, font(size, ink))?;
    }
    Ok(())
}

/// Where a curve crosses `x`, if it does.
fn point_above(curve: &[CanvasPoint], x: f64) -> Option<CanvasPoint> {
    let next = curve.partition_point(|point| point.0 < x);
    let (from, to) = (curve.get(next.checked_sub(1)?)?, curve.get(next)?);
    Some((x, from.1 + (to.1 - from.1) * (x - from.0) / (to.0 - from.0)))
}
