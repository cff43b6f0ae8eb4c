//! Lays a chart out: the heading above, the legend below, and the axes in what is left.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, DrawResult, GREY, GRID, SMALL, TEXT_COLOR, font, steps, stroke};
use super::font::Fonts;
use super::marks::{self, NARROW_BAR_PITCH, PlotArea};
use super::scale::AxisScale;
use super::{Chart, ChartLine, LineStyle};

const MARGIN: f64 = 16.0;
const TITLE: f64 = 18.0;
const ROW: f64 = 19.0;
const TICK: f64 = 4.0;
const SWATCH: f64 = 26.0;
/// What an entry of the legend takes besides its label.
const AROUND_LABEL: f64 = SWATCH + 24.0;

/// The height at which a narrow chart of this width has room for all its bars and its legend.
pub fn narrow_height(chart: &Chart, fonts: &Fonts, width: f64) -> f64 {
    let between_axes = match (chart.bars.len(), chart.cells.len()) {
        (0, 0) => 200.0,
        (0, _) => (2.5 * ROW * (chart.y.ticks.len() + 1) as f64).min(600.0),
        (bars, _) => NARROW_BAR_PITCH * (bars as f64 + 0.25),
    };
    140.0 + between_axes + ROW * legend_shape(chart, fonts, width).0 as f64
}

/// The margin at the sides. On a phone, the page has one already.
fn side<B: DrawingBackend>(canvas: &Canvas<B>) -> f64 {
    if canvas.is_narrow() { 0.0 } else { MARGIN }
}

pub fn draw<B: DrawingBackend>(chart: &Chart, canvas: &Canvas<B>) -> DrawResult<B> {
    canvas.area.fill(&WHITE)?;
    let top = heading(chart, canvas)?;
    let bottom = canvas.size().1 - MARGIN / 2.0 - legend(chart, canvas)?;
    let plot = axes(chart, canvas, top, bottom)?;
    marks::draw(chart, canvas, &plot)?;
    canvas.area.present()
}

fn heading<B: DrawingBackend>(chart: &Chart, canvas: &Canvas<B>) -> DrawResult<B, f64> {
    let room = canvas.size().0 - 2.0 * side(canvas);
    let mut y = MARGIN / 2.0;
    for (text, size, color) in [(&chart.title, TITLE, TEXT_COLOR), (&chart.subtitle, SMALL, GREY)] {
        if !text.is_empty() {
            let size = (size * room / canvas.width(text, size)).clamp(SMALL.max(0.8 * size), size);
            for line in canvas.wrap(text, size, room) {
                y += 1.5 * size;
                canvas.text(
                    &line,
                    (side(canvas), y - 0.5 * size),
                    HPos::Left,
                    font(size, color),
                )?;
            }
        }
    }
    Ok(y + MARGIN + 2.0)
}

fn legend_entries(chart: &Chart) -> impl Iterator<Item = &ChartLine> {
    chart.lines.iter().filter(|line| !line.label.is_empty())
}

/// The rows in which the legend's labels fit `room` uncut, and the width of a column.
fn legend_shape(chart: &Chart, fonts: &Fonts, room: f64) -> (usize, f64) {
    let widths = legend_entries(chart).map(|line| fonts.width(&line.label) * SMALL);
    let column = widths.fold(0.0, f64::max) + AROUND_LABEL;
    (legend_entries(chart).count().div_ceil((room / column).max(1.0) as usize), column)
}

/// Draws the legend in columns along the bottom, and gives its height.
fn legend<B: DrawingBackend>(chart: &Chart, canvas: &Canvas<B>) -> DrawResult<B, f64> {
    let entries: Vec<&ChartLine> = legend_entries(chart).collect();
    if entries.is_empty() {
        return Ok(0.0);
    }
    let (width, height) = canvas.size();
    let room = width - 2.0 * side(canvas);
    let (rows, wanted) = legend_shape(chart, canvas.fonts, room);
    let most_height = (0.35 * height).max(height - 330.0);
    let rows = rows.min((most_height / ROW).max(1.0) as usize);
    let columns = entries.len().div_ceil(rows) as f64;
    let column = wanted.min(room / columns);
    for (index, line) in entries.iter().enumerate() {
        let x = (width - column * columns) / 2.0 + column * (index / rows) as f64 + 9.0;
        let y = height - MARGIN / 2.0 - ROW * ((rows - index % rows) as f64 - 0.5);
        marks::swatch(line, canvas, [(x, y), (x + SWATCH, y)])?;
        let label = canvas.fit(&line.label, SMALL, column - AROUND_LABEL);
        canvas.text(&label, (x + SWATCH + 6.0, y), HPos::Left, font(SMALL, TEXT_COLOR))?;
    }
    Ok(ROW * rows as f64 + 10.0)
}

fn axes<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
    top: f64,
    bottom: f64,
) -> DrawResult<B, PlotArea> {
    let (width, height) = canvas.size();
    let title_room = |label: &str| if label.is_empty() { 0.0 } else { ROW + 4.0 };
    let below = ROW + TICK + title_room(&chart.x.label);
    let mut y = vertical_scale(chart, canvas, bottom - below - top);
    let mut right = MARGIN + side(canvas);
    if canvas.is_narrow() && !chart.bars.is_empty() {
        // The bars carry their names, and the first needs room for its own.
        y.ticks.clear();
        y.range.end -= 0.25;
    } else {
        right += canvas.widest(chart.bars.iter().map(|bar| &bar.text));
    }
    // Half of the last label on the horizontal axis lies beyond its end.
    let right = right.max(1.75 * MARGIN);
    let beside = canvas.widest(y.ticks.iter().map(|tick| &tick.1)) + 3.0 * TICK;
    let beside = beside + title_room(&chart.y.label);
    let x = horizontal_scale(chart, canvas, width - side(canvas) - beside - right);

    let mut context = ChartBuilder::on(&canvas.area)
        .margin_top(steps(top))
        .margin_bottom(steps(height - bottom))
        .margin_left(steps(side(canvas)))
        .margin_right(steps(right))
        .x_label_area_size(steps(below))
        .y_label_area_size(steps(beside))
        .build_cartesian_2d(x.clone(), y.clone())?;
    let (x_label, y_label) = (|at: &f64| x.label(*at), |at: &f64| y.label(*at));
    let mut mesh = context.configure_mesh();
    mesh.x_desc(canvas.fit(&chart.x.label, SMALL, width - beside - right))
        .y_desc(canvas.fit(&chart.y.label, SMALL, bottom - top))
        .x_label_formatter(&x_label)
        .y_label_formatter(&y_label)
        .label_style(font(SMALL, GREY))
        .axis_desc_style(font(SMALL, TEXT_COLOR))
        .axis_style(stroke(GREY, 0.75))
        .bold_line_style(stroke(GRID, 0.75))
        .set_all_tick_mark_size(steps(TICK));
    if chart.lines.is_empty() {
        mesh.disable_y_mesh();
    }
    if !chart.cells.is_empty() || (canvas.is_narrow() && !chart.bars.is_empty()) {
        mesh.disable_x_mesh();
    }
    mesh.draw()?;
    Ok(PlotArea::new(x.clone(), y.clone(), context.plotting_area().get_pixel_range()))
}

fn vertical_scale<B: DrawingBackend>(chart: &Chart, canvas: &Canvas<B>, length: f64) -> AxisScale {
    let mut values = Vec::new();
    for line in &chart.lines {
        values.extend(line.points.iter().map(|point| point.1));
        let lows = line.band.iter().map(|band| band.1).filter(|_| !chart.y.log);
        values.extend(lows.chain(line.band.iter().map(|band| band.2)));
    }
    let intervals = (length / if canvas.is_narrow() { 36.0 } else { 48.0 }).max(2.0);
    let mut scale = AxisScale::fit(&chart.y, &values, intervals, true);
    if chart.lines.is_empty() {
        scale.range = scale.range.end..scale.range.start;
    } else {
        // Keeps a line at zero clear of the axis.
        scale.pad(0.02, 0.01);
    }
    let stride = (scale.ticks.len() as f64 * SMALL / length).ceil().max(1.0) as usize;
    let fitted =
        |(at, label): &(f64, String)| (*at, canvas.fit(label, SMALL, canvas.size().0 * 0.4));
    scale.ticks = scale.ticks.iter().step_by(stride).map(fitted).collect();
    scale
}

fn horizontal_scale<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
    length: f64,
) -> AxisScale {
    let points = chart.lines.iter().flat_map(|line| &line.points).map(|point| point.0);
    let bars = chart.bars.iter().flat_map(|bar| {
        let (low, high) = bar.interval.unzip();
        [bar.value, low, high]
    });
    let values: Vec<f64> = points.chain(bars.flatten()).collect();
    let has_points =
        chart.lines.iter().any(|l| matches!(l.style, LineStyle::Joined | LineStyle::Points));
    let has_dots = !chart.bars.is_empty() && (chart.x.log || !chart.x.from_zero);
    let intervals = (length / if canvas.is_narrow() { 60.0 } else { 80.0 }).max(2.0);
    let mut scale = AxisScale::fit(&chart.x, &values, intervals, has_points || has_dots);
    if has_points || has_dots {
        scale.pad(0.03, 0.03);
    }
    // Names are cut to their columns; other labels give way where they would touch.
    let room = if chart.cells.is_empty() { 160.0 } else { length / scale.ticks.len() as f64 - 8.0 };
    let mut taken = f64::MIN;
    for (at, label) in std::mem::take(&mut scale.ticks) {
        let label = canvas.fit(&label, SMALL, room.max(48.0));
        let (middle, half) = (scale.share(at) * length, canvas.width(&label, SMALL) / 2.0 + 3.0);
        if middle - half >= taken {
            taken = middle + half;
            scale.ticks.push((at, label));
        }
    }
    scale
}
