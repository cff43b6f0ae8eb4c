//! A plotters backend with smooth lines. plotters' own bitmap draws thick ones unevenly.

use std::convert::Infallible;

use ab_glyph::{Font, point};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontTransform,
};
use tiny_skia::{FillRule, LineJoin, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, Transform};

use super::ChartStyle;
use super::font::{LINE_HEIGHT, units_per_em};

type RasterResult = Result<(), DrawingErrorKind<Infallible>>;

pub struct Raster<'a> {
    pixels: &'a mut Pixmap,
    chart_style: &'a ChartStyle,
    /// Pixels in one of plotters' steps.
    zoom: f32,
}

/// The PNG file of what `draw` draws.
pub fn png(chart_style: &ChartStyle, draw: impl FnOnce(Raster)) -> Vec<u8> {
    let (width, height) = chart_style.size;
    let mut pixels = Pixmap::new(width, height).expect("a chart has a size");
    pixels.data_mut().fill(u8::MAX);
    draw(Raster { pixels: &mut pixels, chart_style, zoom: chart_style.steps().1 as f32 });

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::FilterType::Up);
    let written = encoder.write_header().and_then(|mut png| png.write_image_data(pixels.data()));
    written.expect("writing to memory cannot fail");
    file
}

impl Raster<'_> {
    fn transform(&self) -> Transform {
        Transform::from_scale(self.zoom, self.zoom)
    }

    fn paint(&mut self, path: Option<Path>, style: &impl BackendStyle, fill: bool) -> RasterResult {
        let Some(path) = path else { return Ok(()) };
        let (paint, transform) = (paint_of(style.color()), self.transform());
        if fill {
            self.pixels.fill_path(&path, &paint, FillRule::Winding, transform, None);
        } else {
            let width = style.stroke_width() as f32;
            let stroke = Stroke { width, line_join: LineJoin::Round, ..Stroke::default() };
            self.pixels.stroke_path(&path, &paint, &stroke, transform, None);
        }
        Ok(())
    }

    /// Fills a rectangle on whole pixels, which is crisp and far quicker than a path.
    fn fill_box(&mut self, from: (f32, f32), to: (f32, f32), color: BackendColor) -> RasterResult {
        let extent = |a: f32, b: f32| {
            ((a.min(b) * self.zoom).round(), ((a - b).abs() * self.zoom).round().max(1.0))
        };
        let ((x, width), (y, height)) = (extent(from.0, to.0), extent(from.1, to.1));
        if let Some(rect) = Rect::from_xywh(x, y, width, height) {
            let paint = Paint { anti_alias: false, ..paint_of(color) };
            self.pixels.fill_rect(rect, &paint, Transform::identity(), None);
        }
        Ok(())
    }

    fn blend(&mut self, (x, y): (i32, i32), (red, green, blue): (u8, u8, u8), coverage: f32) {
        let (width, height) = (self.pixels.width() as i32, self.pixels.height() as i32);
        if (0..width).contains(&x) && (0..height).contains(&y) {
            let pixel = &mut self.pixels.data_mut()[4 * (y * width + x) as usize..];
            for (old, new) in pixel.iter_mut().zip([red, green, blue]) {
                *old = (f32::from(*old) + (f32::from(new) - f32::from(*old)) * coverage) as u8;
            }
        }
    }
}

impl DrawingBackend for Raster<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.chart_style.steps().0
    }

    fn ensure_prepared(&mut self) -> RasterResult {
        Ok(())
    }

    fn present(&mut self) -> RasterResult {
        Ok(())
    }

    fn draw_pixel(&mut self, at: BackendCoord, color: BackendColor) -> RasterResult {
        self.fill_box(float(at), float(at), color)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        s: &S,
    ) -> RasterResult {
        let (half, (x0, y0), (x1, y1)) = (s.stroke_width() as f32 / 2.0, float(from), float(to));
        match (from.0 == to.0, from.1 == to.1) {
            (true, _) => self.fill_box((x0 - half, y0), (x1 + half, y1), s.color()),
            (_, true) => self.fill_box((x0, y0 - half), (x1, y1 + half), s.color()),
            _ => self.paint(path_through([from, to]), s, false),
        }
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        fill: bool,
    ) -> RasterResult {
        if fill {
            return self.fill_box(float(from), float(to), style.color());
        }
        self.draw_path([from, (to.0, from.1), to, (from.0, to.1), from], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        points: I,
        style: &S,
    ) -> RasterResult {
        match points.into_iter().collect::<Vec<_>>() {
            ends if ends.len() == 2 => self.draw_line(ends[0], ends[1], style),
            points => self.paint(path_through(points), style, false),
        }
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> RasterResult {
        self.paint(path_through(corners), style, true)
    }

    /// Places text as the SVG backend does, so that both files look alike.
    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        at: BackendCoord,
    ) -> RasterResult {
        let (fonts, em) =
            (&self.chart_style.fonts, (style.size() / LINE_HEIGHT) as f32 * self.zoom);
        let mut x = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -0.5 * em * fonts.width(text) as f32,
            HPos::Right => -em * fonts.width(text) as f32,
        };
        let baseline = match style.anchor().v_pos {
            VPos::Top => 0.76 * em,
            VPos::Center => 0.27 * em,
            VPos::Bottom => -0.27 * em,
        };
        let origin = ((at.0 as f32 * self.zoom) as i32, (at.1 as f32 * self.zoom) as i32);
        let (turn, color): (FontTransform, _) = (style.transform(), style.color().rgb);
        for character in text.chars() {
            let (font, glyph) = fonts.glyph(character);
            let height = em * font.height_unscaled() / units_per_em(font);
            let glyph = glyph.with_scale_and_position(height, point(x, baseline.round()));
            if let Some(outline) = font.outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                outline.draw(|right, down, coverage| {
                    let (right, down) = turn
                        .transform(corner.x as i32 + right as i32, corner.y as i32 + down as i32);
                    self.blend((origin.0 + right, origin.1 + down), color, coverage.min(1.0));
                });
            }
            x += em * fonts.advance(character) as f32;
        }
        Ok(())
    }
}

fn float((x, y): BackendCoord) -> (f32, f32) {
    (x as f32, y as f32)
}

fn paint_of(BackendColor { rgb: (red, green, blue), alpha }: BackendColor) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (alpha * 255.0) as u8);
    paint
}

fn path_through(points: impl IntoIterator<Item = BackendCoord>) -> Option<Path> {
    let mut points = points.into_iter().map(float);
    let mut path = PathBuilder::new();
    let (x, y) = points.next()?;
    path.move_to(x, y);
    points.for_each(|(x, y)| path.line_to(x, y));
    path.finish()
}
