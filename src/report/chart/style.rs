//! The size and font of charts.

use std::path::Path;

use super::font::Fonts;
use super::pen::STEPS_PER_POINT;
use crate::Result;

/// The size and font of charts.
#[derive(Debug, Clone)]
pub struct Look {
    /// Width and height in pixels. Text and lines grow with them.
    pub size: (u32, u32),
    pub(super) fonts: Fonts,
}

impl Default for Look {
    fn default() -> Self {
        Self { size: (1600, 900), fonts: Fonts::built_in() }
    }
}

impl Look {
    /// The default look, with a font file, if any, for characters that the built-in font lacks.
    pub fn with_font(path: Option<&Path>) -> Result<Self> {
        let mut look = Self::default();
        path.map_or(Ok(()), |path| look.fonts.add(path))?;
        Ok(look)
    }

    /// The size in the whole steps that plotters draws in, and the pixels in a step.
    pub(super) fn steps(&self) -> ((u32, u32), f64) {
        let (width, height) = (f64::from(self.size.0), f64::from(self.size.1));
        let pixels_per_point = (width / 860.0).min(height / 480.0).max(0.8);
        let pixels = pixels_per_point / STEPS_PER_POINT;
        (((width / pixels).round() as u32, (height / pixels).round() as u32), pixels)
    }
}
