//! Points on the earth, and the 52-bit scores that stand for them (geohash.c).

use std::ops::Range;

use crate::command::float;

const MAX_LATITUDE: f64 = 85.051_128_78;
const MAX_LONGITUDE: f64 = 180.0;
/// The bits of each coordinate in a score.
const BITS: u32 = 26;
const CELLS: f64 = (1 << BITS) as f64;
/// In metres.
pub(super) const EARTH_RADIUS: f64 = 6_372_797.560_856;

/// In degrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

impl Point {
    pub fn parse(longitude: &[u8], latitude: &[u8]) -> Option<Self> {
        Some(Self {
            longitude: float(longitude).filter(|it| it.abs() <= MAX_LONGITUDE)?,
            latitude: float(latitude).filter(|it| it.abs() <= MAX_LATITUDE)?,
        })
    }

    /// The middle of the cell with this score.
    pub fn of_score(score: f64) -> Self {
        let middle = |bits: u64, max: f64| {
            let cell = (0..BITS).fold(0, |cell, bit| cell | (bits >> (2 * bit) & 1) << bit);
            let edge = |cell: u64| -max + cell as f64 / CELLS * (2.0 * max);
            (edge(cell) + edge(cell + 1)) / 2.0
        };
        let bits = score as u64;
        Self { longitude: middle(bits >> 1, MAX_LONGITUDE), latitude: middle(bits, MAX_LATITUDE) }
    }

    pub fn score(self) -> f64 {
        let (column, row) = self.cell();
        interleave(column as u64, row as u64) as f64
    }

    fn cell(self) -> (i64, i64) {
        let cell = |degrees: f64, max: f64| ((degrees + max) / (2.0 * max) * CELLS).floor() as i64;
        (cell(self.longitude, MAX_LONGITUDE), cell(self.latitude, MAX_LATITUDE))
    }

    /// In metres, by the haversine formula.
    pub fn distance(self, to: Self) -> f64 {
        let (from_latitude, to_latitude) = (self.latitude.to_radians(), to.latitude.to_radians());
        let u = libm::sin((to_latitude - from_latitude) / 2.0);
        let v = libm::sin((to.longitude.to_radians() - self.longitude.to_radians()) / 2.0);
        let haversine = u * u + libm::cos(from_latitude) * libm::cos(to_latitude) * v * v;
        2.0 * EARTH_RADIUS * libm::asin(haversine.sqrt().min(1.0))
    }

    /// At most four ranges of scores, which hold every point within so many degrees of this one.
    pub fn scores_around(self, longitudes: f64, latitudes: f64) -> Vec<Range<u64>> {
        let corner = |sign: f64| {
            let longitude = self.longitude + sign * longitudes.min(MAX_LONGITUDE);
            let latitude = (self.latitude + sign * latitudes).clamp(-MAX_LATITUDE, MAX_LATITUDE);
            let (column, row) = Self { longitude, latitude }.cell();
            (column, row.min((1 << BITS) - 1))
        };
        let ((west, south), (east, north)) = (corner(-1.0), corner(1.0));
        let span = (east - west).max(north - south) as u64 + 1;
        let shift = span.next_power_of_two().ilog2().min(BITS);
        let coarse = |cell: i64| cell.rem_euclid(1 << BITS) as u64 >> shift << shift;
        let mut starts = [(west, south), (west, north), (east, south), (east, north)]
            .map(|(column, row)| interleave(coarse(column), coarse(row)))
            .to_vec();
        starts.sort_unstable();
        starts.dedup();
        starts.into_iter().map(|start| start..start + (1 << (2 * shift))).collect()
    }
}

fn interleave(column: u64, row: u64) -> u64 {
    let pair = |bit: u32| (column >> bit & 1) << 1 | row >> bit & 1;
    (0..=BITS).fold(0, |bits, bit| bits | pair(bit) << (2 * bit))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are those of the manual's pages on GEOADD and GEODIST.
    #[test]
    fn sicily() {
        let palermo = Point::parse(b"13.361389", b"38.115556").unwrap().score();
        let catania = Point::parse(b"15.087269", b"37.502669").unwrap().score();
        assert_eq!((palermo, catania), (3_479_099_956_230_698.0, 3_479_447_370_796_909.0));
        let metres = Point::of_score(palermo).distance(Point::of_score(catania));
        assert!((metres - 166_274.151_6).abs() < 1e-4, "{metres}");
    }

    #[test]
    fn a_search_crosses_the_date_line() {
        let ranges = Point { longitude: 179.9, latitude: 0.0 }.scores_around(0.5, 0.5);
        let score = Point { longitude: -179.8, latitude: -0.3 }.score() as u64;
        assert!(ranges.iter().any(|range| range.contains(&score)));
    }
}
