//! Text, strokes and markers, placed in points from the top left corner.

use std::f64::consts::TAU;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::font::{FAMILY, Fonts, LINE_HEIGHT};
use crate::report::text::printable;

/// plotters rounds to whole numbers, so it draws on a finer grid.
pub const STEPS_PER_POINT: f64 = 4.0;

/// Okabe and Ito's palette for the colour-blind, less its yellow, which fades on white; then
/// olive, wine and grey.
const COLORS: [RGBColor; 10] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x33, 0x33, 0x33),
    RGBColor(0x99, 0x99, 0x33),
    RGBColor(0x88, 0x22, 0x55),
    RGBColor(0xa0, 0xa0, 0xa0),
];
pub const TEXT_COLOR: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const GREY: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);

/// The size of all text but the title.
pub const SMALL: f64 = 12.5;

/// The width below which a chart is laid out for a phone.
const NARROW: f64 = 480.0;

pub type CanvasPoint = (f64, f64);
pub type DrawResult<B, T = ()> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub struct Canvas<'a, B: DrawingBackend> {
    pub area: DrawingArea<B, Shift>,
    pub fonts: &'a Fonts,
}

pub fn color(index: usize) -> RGBColor {
    COLORS[index % COLORS.len()]
}

pub fn steps(points: f64) -> i32 {
    (points * STEPS_PER_POINT).round() as i32
}

pub fn font(size: f64, color: RGBColor) -> TextStyle<'static> {
    (FAMILY, size * LINE_HEIGHT * STEPS_PER_POINT).into_font().color(&color)
}

pub fn stroke(color: RGBColor, width: f64) -> ShapeStyle {
    color.stroke_width(steps(width) as u32)
}

fn on_grid(points: &[CanvasPoint]) -> Vec<(i32, i32)> {
    points.iter().map(|&(x, y)| (steps(x), steps(y))).collect()
}

impl<B: DrawingBackend> Canvas<'_, B> {
    pub fn size(&self) -> CanvasPoint {
        let (width, height) = self.area.dim_in_pixel();
        (f64::from(width) / STEPS_PER_POINT, f64::from(height) / STEPS_PER_POINT)
    }

    pub fn is_narrow(&self) -> bool {
        self.size().0 < NARROW
    }

    pub fn width(&self, text: &str, size: f64) -> f64 {
        self.fonts.width(text) * size
    }

    pub fn widest<'a>(&self, texts: impl IntoIterator<Item = &'a String>) -> f64 {
        texts.into_iter().map(|text| self.width(text, SMALL)).fold(0.0, f64::max)
    }

    /// The text within `room`. Its middle is given up first, since labels differ at their ends.
    pub fn fit(&self, text: &str, size: f64, room: f64) -> String {
        let text = printable(text);
        if self.width(&text, size) <= room + 0.01 {
            return text;
        }
        let fitting = |characters: &mut dyn Iterator<Item = char>| {
            let mut left = (room / size - 1.0) / 2.0;
            let fits = |character: &char| {
                left -= self.fonts.advance(*character);
                left >= 0.0
            };
            characters.take_while(fits).collect::<Vec<_>>()
        };
        let (start, end) = (fitting(&mut text.chars()), fitting(&mut text.chars().rev()));
        start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
    }

    /// The text on one line within `room`, or else on two.
    pub fn wrap(&self, text: &str, size: f64, room: f64) -> Vec<String> {
        let fits = |text: &str| self.width(text, size) <= room + 0.01;
        let mut spaces = text.rmatch_indices(' ').map(|(at, _)| at);
        match spaces.find(|&at| !fits(text) && fits(&text[..at])) {
            Some(at) => vec![text[..at].to_owned(), self.fit(&text[at + 1..], size, room)],
            None => vec![self.fit(text, size, room)],
        }
    }

    /// Writes text whose middle is at the height of `at`.
    pub fn text(
        &self,
        text: &str,
        at: CanvasPoint,
        anchor: HPos,
        style: TextStyle,
    ) -> DrawResult<B> {
        if text.is_empty() {
            return Ok(());
        }
        let style = style.pos(Pos::new(anchor, VPos::Center));
        self.area.draw_text(&printable(text), &style, (steps(at.0), steps(at.1)))
    }

    pub fn line(&self, points: &[CanvasPoint], style: ShapeStyle) -> DrawResult<B> {
        self.area.draw(&PathElement::new(on_grid(points), style))
    }

    pub fn dashes(&self, points: &[CanvasPoint], style: ShapeStyle) -> DrawResult<B> {
        self.area.draw(&DashedPathElement::new(on_grid(points), steps(6.0), steps(4.0), style))
    }

    pub fn polygon(&self, corners: &[CanvasPoint], color: RGBAColor) -> DrawResult<B> {
        self.area.draw(&Polygon::new(on_grid(corners), color.filled()))
    }

    pub fn rectangle(&self, corners: [CanvasPoint; 2], color: RGBColor) -> DrawResult<B> {
        let corners = corners.map(|(x, y)| (steps(x), steps(y)));
        self.area.draw(&Rectangle::new(corners, color.filled()))
    }

    /// A disc, square, triangle, diamond, upturned triangle or one of three stars.
    pub fn marker(
        &self,
        shape: usize,
        at: CanvasPoint,
        radius: f64,
        color: RGBColor,
    ) -> DrawResult<B> {
        // Corners, the turn of the first, and the reach of the even and odd ones.
        const SHAPES: [(u8, f64, [f64; 2]); 8] = [
            (16, 0.0, [1.0, 1.0]),
            (4, 0.125, [1.25, 1.25]),
            (3, 0.0, [1.4, 1.4]),
            (4, 0.0, [1.3, 1.3]),
            (3, 0.5, [1.4, 1.4]),
            (10, 0.0, [1.5, 0.7]),
            (8, 0.125, [1.6, 0.6]),
            (8, 0.0, [1.6, 0.6]),
        ];
        let (corners, first, reach) = SHAPES[shape % SHAPES.len()];
        let corner = |index: u8| {
            let (sin, cos) = libm::sincos(TAU * (first + f64::from(index) / f64::from(corners)));
            let reach = radius * reach[usize::from(index % 2)];
            (at.0 + reach * sin, at.1 - reach * cos)
        };
        self.polygon(&(0..corners).map(corner).collect::<Vec<_>>(), color.into())
    }
}
