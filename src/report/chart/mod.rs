//! Charts as SVG and PNG. This module knows nothing of runs: it draws what it is given.

mod canvas;
mod figure;
mod font;
mod marks;
mod overlap;
mod raster;
mod scale;
mod style;
mod thin;

use std::ops::Range;

use plotters::prelude::{IntoDrawingArea, SVGBackend};

use self::canvas::Canvas;
use self::raster::Raster;
pub use self::style::ChartStyle;
use super::Folder;
use crate::Result;
use crate::units::Unit;

/// A chart. It usually has one of lines, bars and cells.
#[derive(Debug, Clone, PartialEq)]
pub struct Chart {
    /// Its heading.
    pub title: String,
    /// A line of small print under the heading; may be empty.
    pub subtitle: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// Lines; those with a label are in the legend.
    pub lines: Vec<ChartLine>,
    /// Horizontal bars, one for each name on the vertical axis.
    pub bars: Vec<Bar>,
    /// The cells of a heat map, between two axes of names.
    pub cells: Vec<HeatMapCell>,
}

/// An axis. Its range follows the data and its ticks are round, unless they are given.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    /// Its title. The ticks carry the unit.
    pub label: String,
    /// The unit of its values.
    pub unit: Unit,
    /// Whether it is logarithmic. Values that are not positive then lie on its edge.
    pub log: bool,
    /// Whether a linear axis starts at zero.
    pub from_zero: bool,
    /// Ticks and their labels, in place of round ones.
    pub ticks: Vec<(f64, String)>,
    /// A range in place of the data's.
    pub range: Option<Range<f64>>,
}

/// A series of points.
#[derive(Debug, Clone, PartialEq)]
pub struct ChartLine {
    /// Its entry in the legend; may be empty.
    pub label: String,
    /// The points in order of x. A y that is not finite leaves a gap.
    pub points: Vec<(f64, f64)>,
    /// The x, low and high of an interval around the points; may be empty.
    pub band: Vec<(f64, f64, f64)>,
    /// How it is drawn.
    pub style: LineStyle,
    /// Which of the colour-blind-safe colours it has.
    pub color: usize,
    /// Which shape its markers have.
    pub marker: usize,
}

/// How a [`ChartLine`] is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineStyle {
    /// A curve, with a few markers that tell it from others in the same place.
    Solid,
    /// A dashed curve.
    Dashed,
    /// A marker on every point, joined up; the band becomes error bars.
    Joined,
    /// The same, not joined.
    Points,
}

/// A horizontal bar. On an axis that does not start at zero its length would mislead, so it is a dot.
#[derive(Debug, Clone, PartialEq)]
pub struct Bar {
    /// Its length; none leaves only the text.
    pub value: Option<f64>,
    /// How much of its far end is set off in orange.
    pub part: f64,
    /// The ends of its error bar.
    pub interval: Option<(f64, f64)>,
    /// What is written at its end.
    pub text: String,
    /// Its colour, as for a line.
    pub color: usize,
}

/// A cell of a heat map.
#[derive(Debug, Clone, PartialEq)]
pub struct HeatMapCell {
    /// Its column and row, from the top left.
    pub place: (usize, usize),
    /// How dark it is, from 0 to 1.
    pub shade: f64,
    /// What is written in it.
    pub text: String,
}

impl Axis {
    /// A linear axis from zero.
    pub fn new(label: impl Into<String>, unit: Unit) -> Self {
        let label = label.into();
        Self { label, unit, log: false, from_zero: true, ticks: Vec::new(), range: None }
    }

    /// Makes it logarithmic, and says so in its title.
    pub fn use_log_scale(&mut self) {
        if !self.log {
            self.log = true;
            self.label += " (log scale)";
        }
    }

    /// An axis with these names at 0, 1, 2 and so on. A vertical one runs downwards.
    pub fn of_names(label: impl Into<String>, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        Self { range: Some(-0.5..ticks.len() as f64 - 0.5), ticks, ..Self::new(label, Unit::Count) }
    }
}

impl ChartLine {
    /// A solid line in the colour and with the marker numbered `index`.
    pub fn new(label: impl Into<String>, index: usize, points: Vec<(f64, f64)>) -> Self {
        let label = label.into();
        Self {
            label,
            points,
            band: Vec::new(),
            style: LineStyle::Solid,
            color: index,
            marker: index,
        }
    }
}

impl Chart {
    /// An empty chart.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (title, subtitle) = (title.into(), String::new());
        Self { title, subtitle, x, y, lines: vec![], bars: vec![], cells: vec![] }
    }

    /// Adds to the subtitle.
    pub fn remark(&mut self, text: &str) {
        let between = if self.subtitle.is_empty() || text.is_empty() { "" } else { " · " };
        self.subtitle = format!("{}{between}{text}", self.subtitle);
    }

    /// The chart as an SVG document, which can also stand inside HTML.
    pub fn svg(&self, chart_style: &ChartStyle) -> String {
        let (steps, _) = chart_style.steps();
        let mut drawn = String::new();
        self.draw(SVGBackend::with_string(&mut drawn, steps), chart_style);
        // plotters' own root element can neither scale nor round the corners of lines.
        let (_, body) = drawn.split_once('>').expect("an SVG starts with its root element");
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
             viewBox=\"0 0 {} {}\" stroke-linejoin=\"round\">{body}",
            chart_style.size.0, chart_style.size.1, steps.0, steps.1
        )
    }

    /// The same, laid out so that its text can be read on a phone.
    pub fn narrow_svg(&self, chart_style: &ChartStyle) -> String {
        const WIDTH: f64 = 350.0;
        self.svg(&chart_style.small(WIDTH, figure::narrow_height(self, &chart_style.fonts, WIDTH)))
    }

    /// Whether a PNG can show every character on the chart.
    pub fn is_covered_by_fonts(&self, chart_style: &ChartStyle) -> bool {
        let ticks = self.x.ticks.iter().chain(&self.y.ticks).map(|(_, label)| label);
        let titles = [&self.title, &self.subtitle, &self.x.label, &self.y.label];
        let mut texts = ticks.chain(titles).chain(self.lines.iter().map(|line| &line.label));
        texts.all(|text| chart_style.fonts.cover(text))
    }

    /// The chart as a PNG file.
    pub fn png(&self, chart_style: &ChartStyle) -> Vec<u8> {
        raster::png(chart_style, |raster: Raster| self.draw(raster, chart_style))
    }

    /// Stages `NAME.svg` and `NAME.png`.
    pub fn save(&self, folder: &mut Folder, name: &str, chart_style: &ChartStyle) -> Result<()> {
        folder.write(&format!("{name}.svg"), self.svg(chart_style))?;
        folder.write(&format!("{name}.png"), self.png(chart_style))
    }

    fn draw(&self, backend: impl IntoDrawingArea, chart_style: &ChartStyle) {
        let canvas = Canvas { area: backend.into_drawing_area(), fonts: &chart_style.fonts };
        figure::draw(self, &canvas).expect("drawing in memory with the built-in font cannot fail");
    }
}
