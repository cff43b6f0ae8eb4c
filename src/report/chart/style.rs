//! The size and font of charts.

use std::path::Path;

use super::canvas::STEPS_PER_POINT;
use super::font::Fonts;
use crate::Result;

/// A small chart gets less room between its texts, and no smaller text than this gives.
const LEAST_PIXELS_PER_POINT: f64 = 0.8;

/// The size and font of charts.
#[derive(Debug, Clone)]
pub struct ChartStyle {
    /// Width and height in pixels. Text and lines grow with them.
    pub size: (u32, u32),
    pub(super) fonts: Fonts,
}

impl Default for ChartStyle {
    fn default() -> Self {
        Self { size: (1600, 900), fonts: Fonts::built_in() }
    }
}

impl ChartStyle {
    /// The default style, with a font file, if any, for characters that the built-in font lacks.
    pub fn with_font(path: Option<&Path>) -> Result<Self> {
        let mut chart_style = Self::default();
        path.map_or(Ok(()), |path| chart_style.fonts.add(path))?;
        Ok(chart_style)
    }

    /// The same fonts on a small chart, whose size is given in points.
    pub(super) fn small(&self, width: f64, height: f64) -> Self {
        let pixels = |points: f64| (points * LEAST_PIXELS_PER_POINT).round() as u32;
        Self { size: (pixels(width), pixels(height)), fonts: self.fonts.clone() }
    }

    /// The size in the whole steps that plotters draws in, and the pixels in a step.
    pub(super) fn steps(&self) -> ((u32, u32), f64) {
        let (width, height) = (f64::from(self.size.0), f64::from(self.size.1));
        let pixels_per_point = (width / 860.0).min(height / 480.0).max(LEAST_PIXELS_PER_POINT);
        let pixels = pixels_per_point / STEPS_PER_POINT;
        (((width / pixels).round() as u32, (height / pixels).round() as u32), pixels)
    }
}
