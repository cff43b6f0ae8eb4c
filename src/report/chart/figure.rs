//! Lays a chart out: the heading above, the legend below, and the axes in what is left.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, DrawResult, GREY, GRID, SMALL, TEXT_COLOR, font, steps, stroke};
use super::marks::{self, PlotArea};
use super::scale::AxisScale;
use super::{Chart, ChartLine, LineStyle};

const MARGIN: f64 = 16.0;
const TITLE: f64 = 18.0;
const ROW: f64 = 19.0;
const TICK: f64 = 4.0;
const SWATCH: f64 = 26.0;

pub fn draw<B: DrawingBackend>(chart: &Chart, canvas: &Canvas<B>) -> DrawResult<B> {
    canvas.area.fill(&WHITE)?;
    let top = heading(chart, canvas)?;
    let bottom = canvas.size().1 - MARGIN / 2.0 - legend(chart, canvas)?;
    let plot = axes(chart, canvas, top, bottom)?;
    marks::draw(chart, canvas, &plot)?;
    canvas.area.present()
}

fn heading<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
) -> Result<f64, DrawingAreaErrorKind<B::ErrorType>> {
    let room = canvas.size().0 - 2.0 * MARGIN;
    let mut y = MARGIN / 2.0;
    for (text, size, color) in [(&chart.title, TITLE, TEXT_COLOR), (&chart.subtitle, SMALL, GREY)] {
        if !text.is_empty() {
            let size = (size * room / canvas.width(text, size)).clamp(0.75 * size, size);
            y += 1.5 * size;
            let at = (MARGIN, y - 0.5 * size);
            canvas.text(&canvas.fit(text, size, room), at, HPos::Left, font(size, color))?;
        }
    }
    Ok(y + MARGIN + 2.0)
}

/// Draws the legend in columns along the bottom, and gives its height.
fn legend<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
) -> Result<f64, DrawingAreaErrorKind<B::ErrorType>> {
    let entries: Vec<&ChartLine> =
        chart.lines.iter().filter(|line| !line.label.is_empty()).collect();
    if entries.is_empty() {
        return Ok(0.0);
    }
    let (width, height) = canvas.size();
    let (room, around) = (width - 2.0 * MARGIN, SWATCH + 24.0);
    let wanted = canvas.widest(entries.iter().map(|line| &line.label)) + around;
    let most_rows = (height * 0.35 / ROW).max(1.0) as usize;
    let rows = entries.len().div_ceil((room / wanted).max(1.0) as usize).min(most_rows);
    let columns = entries.len().div_ceil(rows) as f64;
    let column = wanted.min(room / columns);
    for (index, line) in entries.iter().enumerate() {
        let x = (width - column * columns) / 2.0 + column * (index / rows) as f64 + 9.0;
        let y = height - MARGIN / 2.0 - ROW * ((rows - index % rows) as f64 - 0.5);
        marks::swatch(line, canvas, [(x, y), (x + SWATCH, y)])?;
        let label = canvas.fit(&line.label, SMALL, column - around);
        canvas.text(&label, (x + SWATCH + 6.0, y), HPos::Left, font(SMALL, TEXT_COLOR))?;
    }
    Ok(ROW * rows as f64 + 10.0)
}

fn axes<B: DrawingBackend>(
    chart: &Chart,
    canvas: &Canvas<B>,
    top: f64,
    bottom: f64,
) -> Result<PlotArea, DrawingAreaErrorKind<B::ErrorType>> {
    let (width, height) = canvas.size();
    let title_room = |label: &str| if label.is_empty() { 0.0 } else { ROW + 4.0 };
    let below = ROW + TICK + title_room(&chart.x.label);
    let y = vertical_scale(chart, canvas, bottom - below - top);
    let beside = canvas.widest(y.ticks.iter().map(|tick| &tick.1)) + 3.0 * TICK;
    let beside = beside + title_room(&chart.y.label);
    let right = 2.0 * MARGIN + canvas.widest(chart.bars.iter().map(|bar| &bar.text));
    let x = horizontal_scale(chart, canvas, width - MARGIN - beside - right);

    let mut context = ChartBuilder::on(&canvas.area)
        .margin_top(steps(top))
        .margin_bottom(steps(height - bottom))
        .margin_left(steps(MARGIN))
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
    if !chart.cells.is_empty() {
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
    let mut scale = AxisScale::fit(&chart.y, &values, (length / 48.0).max(2.0), true);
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
    let mut scale =
        AxisScale::fit(&chart.x, &values, (length / 80.0).max(2.0), has_points || has_dots);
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
