//! Draws the data between the axes.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::pen::{Drawn, GREY, GRID, INK, Pen, Point, SMALL, STEPS_PER_POINT, color, font, stroke};
use super::scale::Scale;
use super::thin::thin;
use super::{Bar, Cell, Chart, Line, Style};

const LINE_WIDTH: f64 = 1.75;
const MARKER: f64 = 3.75;

/// The rectangle between the axes.
pub struct Plot {
    x: Scale,
    y: Scale,
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl Plot {
    pub fn new(x: Scale, y: Scale, (across, down): (Range<i32>, Range<i32>)) -> Self {
        let [left, top, width, height] =
            [across.start, down.start, across.end - across.start, down.end - down.start]
                .map(|steps| f64::from(steps) / STEPS_PER_POINT);
        Self { x, y, left, top, width, height }
    }

    fn place(&self, (x, y): Point) -> Point {
        (self.left + self.width * self.x.share(x), self.top + self.height * (1.0 - self.y.share(y)))
    }

    /// The unbroken stretches of a series, placed.
    fn stretches(&self, points: &[Point]) -> Vec<Vec<Point>> {
        let stretches = points.split(|(x, y)| !x.is_finite() || !y.is_finite());
        let placed = |stretch: &[Point]| stretch.iter().map(|&point| self.place(point)).collect();
        stretches.filter(|stretch| !stretch.is_empty()).map(placed).collect()
    }
}

pub fn draw<B: DrawingBackend>(chart: &Chart, pen: &Pen<B>, plot: &Plot) -> Drawn<B> {
    chart.cells.iter().try_for_each(|it| cell(it, pen, plot))?;
    chart.bars.iter().enumerate().try_for_each(|(row, it)| bar(it, row, pen, plot))?;
    let (width, opacity) = if chart.lines.len() > 8 { (1.25, 0.07) } else { (LINE_WIDTH, 0.2) };
    chart.lines.iter().try_for_each(|line| band(line, pen, plot, opacity))?;
    let placed: Vec<_> = chart.lines.iter().map(|line| plot.stretches(&line.points)).collect();

    for (line, stretches) in chart.lines.iter().zip(&placed) {
        stretches.iter().try_for_each(|stretch| curve(line, pen, &thin(stretch), width))?;
    }
    markers(&chart.lines, &placed, pen, plot)?;
    point_labels(&chart.lines, pen, plot)
}

/// A sample of a line, for the legend.
pub fn swatch<B: DrawingBackend>(line: &Line, pen: &Pen<B>, ends: [Point; 2]) -> Drawn<B> {
    curve(line, pen, &ends, LINE_WIDTH)?;
    if line.style == Style::Dashed {
        return Ok(());
    }
    pen.marker(line.marker, ((ends[0].0 + ends[1].0) / 2.0, ends[0].1), MARKER, color(line.color))
}

fn curve<B: DrawingBackend>(line: &Line, pen: &Pen<B>, points: &[Point], width: f64) -> Drawn<B> {
    match (line.style, points) {
        (Style::Points, _) => Ok(()),
        (_, [alone]) => pen.marker(0, *alone, width, color(line.color)),
        (Style::Dashed, _) => pen.dashes(points, stroke(color(line.color), width)),
        _ => pen.line(points, stroke(color(line.color), width)),
    }
}

fn band<B: DrawingBackend>(line: &Line, pen: &Pen<B>, plot: &Plot, opacity: f64) -> Drawn<B> {
    for stretch in line.band.split(|(x, low, high)| !(x + low + high).is_finite()) {
        let lows: Vec<Point> = stretch.iter().map(|&(x, low, _)| plot.place((x, low))).collect();
        let highs: Vec<Point> = stretch.iter().map(|&(x, _, high)| plot.place((x, high))).collect();
        if matches!(line.style, Style::Joined | Style::Points) {
            let mut ends = lows.into_iter().zip(highs);
            ends.try_for_each(|(low, high)| error_bar(pen, [low, high], color(line.color)))?;
        } else if stretch.len() > 1 {
            let outline: Vec<_> = thin(&lows).into_iter().rev().chain(thin(&highs)).collect();
            pen.polygon(&outline, color(line.color).mix(opacity))?;
        }
    }
    Ok(())
}

fn error_bar<B: DrawingBackend>(pen: &Pen<B>, ends: [Point; 2], color: RGBColor) -> Drawn<B> {
    let (across, down) = if ends[0].1 == ends[1].1 { (0.0, 4.0) } else { (4.0, 0.0) };
    if distance(ends[0], ends[1]) < 2.0 {
        return Ok(());
    }
    let caps = ends.map(|(x, y)| [(x - across, y - down), (x + across, y + down)]);
    [ends].iter().chain(&caps).try_for_each(|line| pen.line(line, stroke(color, 1.25)))
}

/// Marks the lines so that each shows even where several coincide: the markers of curves are
/// staggered along them, and a point's marker grows to stand out behind those drawn on it later.
fn markers<B: DrawingBackend>(
    lines: &[Line],
    placed: &[Vec<Vec<Point>>],
    pen: &Pen<B>,
    plot: &Plot,
) -> Drawn<B> {
    const PER_CURVE: usize = 5;
    let mut marked: Vec<(usize, Point)> = Vec::new();
    for (index, (line, stretches)) in lines.iter().zip(placed).enumerate() {
        let staggered = (0..PER_CURVE).filter_map(|turn| {
            let share =
                (turn as f64 + (index as f64 + 0.5) / lines.len() as f64) / PER_CURVE as f64;
            stretches
                .iter()
                .find_map(|stretch| point_above(stretch, plot.left + plot.width * share))
        });
        match line.style {
            Style::Joined | Style::Points => {
                marked.extend(stretches.iter().flatten().map(|&at| (index, at)))
            }
            Style::Solid if !line.label.is_empty() => {
                marked.extend(staggered.map(|at| (index, at)))
            }
            Style::Solid | Style::Dashed => {}
        }
    }
    for (order, &(index, at)) in marked.iter().enumerate() {
        let covers = |later: &&(usize, Point)| later.0 != index && distance(later.1, at) < 3.0;
        let covered = marked[order..].iter().filter(covers).take(4).count();
        let alone = if lines[index].style == Style::Points { 1.4 * MARKER } else { MARKER };
        let radius = alone + 2.75 * covered as f64;
        pen.marker(lines[index].marker, at, radius, color(lines[index].color))?;
    }
    Ok(())
}

/// Names the lines that are one point, beside it, wherever there is room.
fn point_labels<B: DrawingBackend>(lines: &[Line], pen: &Pen<B>, plot: &Plot) -> Drawn<B> {
    const CLEARANCE: f64 = 11.0;
    if lines.iter().any(|line| line.style != Style::Points || line.points.len() != 1) {
        return Ok(());
    }
    let points: Vec<Point> = lines.iter().map(|line| plot.place(line.points[0])).collect();
    // The middle and half the width of each marker, and then of each label.
    let mut taken: Vec<(Point, f64)> = points.iter().map(|&at| (at, 5.0)).collect();
    for (line, &(x, y)) in lines.iter().zip(&points) {
        let half = pen.width(&line.label, SMALL) / 2.0;
        let is_free = |&(x, y): &Point| {
            let is_clear = |(at, other): &(Point, f64)| {
                (at.0 - x).abs() > half + other + 4.0 || (at.1 - y).abs() > SMALL
            };
            let is_inside = x - half > plot.left && x + half < plot.left + plot.width;
            is_inside && y < plot.top + plot.height - SMALL / 2.0 && taken.iter().all(is_clear)
        };
        let is_crowded = points.iter().filter(|&&at| distance(at, (x, y)) < SMALL).count() > 1;
        let places = [(x + half + CLEARANCE, y), (x - half - CLEARANCE, y), (x, y - 1.3 * SMALL)];
        if let Some(place) = places.into_iter().find(is_free).filter(|_| !is_crowded) {
            pen.text(&line.label, place, HPos::Center, font(SMALL, GREY))?;
            taken.push((place, half));
        }
    }
    Ok(())
}

fn bar<B: DrawingBackend>(bar: &Bar, row: usize, pen: &Pen<B>, plot: &Plot) -> Drawn<B> {
    let place = |value: f64| plot.place((value, row as f64));
    let pitch = plot.height / (plot.y.range.start - plot.y.range.end).abs();
    let (half, (mut end, y)) = ((0.34 * pitch).min(20.0), place(bar.value.unwrap_or(0.0)));
    if plot.x.range.start != 0.0 && bar.value.is_some() {
        pen.line(&[(plot.left, y), (end, y)], stroke(GRID, 1.5))?;
        pen.marker(0, (end, y), half.min(7.0), color(bar.color))?;
        end += half.min(7.0);
    } else if end > plot.left {
        pen.rectangle([(plot.left, y - half), (end, y + half)], color(bar.color))?;
    }
    if let Some((low, high)) = bar.interval {
        error_bar(pen, [place(low), place(high)], INK)?;
        end = end.max(place(high).0);
    }
    pen.text(&bar.text, (end + 6.0, y), HPos::Left, font(SMALL.min(pitch), INK))
}

fn cell<B: DrawingBackend>(cell: &Cell, pen: &Pen<B>, plot: &Plot) -> Drawn<B> {
    let (column, row) = (cell.place.0 as f64, cell.place.1 as f64);
    let (left, top) = plot.place((column - 0.5, row - 0.5));
    let (right, bottom) = plot.place((column + 0.5, row + 0.5));
    let between = |light: f64, dark: f64| (light + (dark - light) * cell.shade) as u8;
    let fill = RGBColor(between(236.0, 8.0), between(244.0, 69.0), between(251.0, 138.0));
    pen.rectangle([(left + 1.0, top), (right, bottom - 1.0)], fill)?;
    let fitting = SMALL * (right - left - 6.0) / pen.width(&cell.text, SMALL);
    let size = fitting.min(bottom - top - 2.0).min(SMALL + 1.0);
    if size < 7.0 {
        return Ok(());
    }
    let ink = if cell.shade > 0.55 { WHITE } else { INK };
    pen.text(
        &cell.text,
        ((left + right) / 2.0, (top + bottom) / 2.0),
        HPos::Center,
        font(size, ink),
    )
}

/// Where a curve crosses `x`, if it does.
fn point_above(curve: &[Point], x: f64) -> Option<Point> {
    let next = curve.partition_point(|point| point.0 < x);
    let (from, to) = (curve.get(next.checked_sub(1)?)?, curve.get(next)?);
    Some((x, from.1 + (to.1 - from.1) * (x - from.0) / (to.0 - from.0)))
}

fn distance(a: Point, b: Point) -> f64 {
    (a.0 - b.0).abs().max((a.1 - b.1).abs())
}
