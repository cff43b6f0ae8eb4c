//! The built-in font, and a user's font for the characters that it lacks.

use std::fs;
use std::path::Path;
use std::sync::Once;

use ab_glyph::{Font, FontArc, GlyphId};
use plotters::style::{FontStyle, register_font};

use crate::files::claim_input;
use crate::{Error, Result};

/// What an SVG asks its viewer for. The others are no wider than the first, which is measured.
pub const FAMILY: &str = "DejaVu Sans, Verdana, Helvetica, Arial, sans-serif";

/// plotters' font sizes are line heights, this many times the em.
pub const LINE_HEIGHT: f64 = 1.24;

#[derive(Debug, Clone)]
pub struct Fonts(Vec<FontArc>);

impl Fonts {
    pub fn built_in() -> Self {
        static REGISTER: Once = Once::new();
        let bytes = dejavu::sans::regular();
        REGISTER.call_once(|| {
            for family in [FAMILY, "sans-serif"] {
                assert!(register_font(family, FontStyle::Normal, bytes).is_ok());
            }
        });
        Self(vec![FontArc::try_from_slice(bytes).expect("the built-in font is valid")])
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        claim_input(path)?;
        let bytes = fs::read(path).map_err(|error| Error::reading(path, error))?;
        let font = FontArc::try_from_vec(bytes).map_err(|_| {
            Error::reading(path, "it is not a font; --font takes a .ttf, .otf or .ttc file")
        })?;
        self.0.push(font);
        Ok(())
    }

    pub fn cover(&self, text: &str) -> bool {
        text.chars().all(|character| character.is_control() || self.find(character).is_some())
    }

    /// The character's glyph in the first font that has one, or else an empty box.
    pub fn glyph(&self, character: char) -> (&FontArc, GlyphId) {
        self.find(character).unwrap_or((&self.0[0], GlyphId(0)))
    }

    /// How far a character advances the text, in ems. One that the built-in font lacks counts as
    /// square, as Chinese is, so that the layout is the same whichever font shows it.
    pub fn advance(&self, character: char) -> f64 {
        let font = &self.0[0];
        match font.glyph_id(character) {
            GlyphId(0) => 1.0,
            glyph => f64::from(font.h_advance_unscaled(glyph) / units_per_em(font)),
        }
    }

    /// The width of a text, in ems.
    pub fn width(&self, text: &str) -> f64 {
        text.chars().map(|character| self.advance(character)).sum()
    }

    fn find(&self, character: char) -> Option<(&FontArc, GlyphId)> {
        self.0.iter().map(|font| (font, font.glyph_id(character))).find(|(_, glyph)| glyph.0 != 0)
    }
}

pub fn units_per_em(font: &FontArc) -> f32 {
    font.units_per_em().unwrap_or(1000.0)
}
