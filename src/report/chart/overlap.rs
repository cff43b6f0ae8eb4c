//! Keeps lines and markers in sight where others would hide them.

use std::f64::consts::TAU;

use super::canvas::CanvasPoint;

/// The length of a stripe, which is also that of a dash and its gap.
const STRIPE: f64 = 10.0;
/// A long, noisy curve gets longer stripes, so that it stays quick to draw.
const MOST_STRIPES: f64 = 200.0;
/// Curves closer than this look like one.
const NEAR: f64 = 1.5;

/// The unbroken parts of a line.
pub type Curve = Vec<Vec<CanvasPoint>>;

/// Where curves coincide, they take turns. Gives the stretches to draw over the last of them, each
/// with the number of the curve whose turn it is.
pub fn stripes(curves: &[&Curve]) -> Vec<(usize, Vec<CanvasPoint>)> {
    let extents = Vec::from_iter(curves.iter().map(|curve| Extents::of(curve)));
    let mut stripes = Vec::new();
    for (top, curve) in curves.iter().enumerate().skip(1) {
        let pairs = curve.iter().flat_map(|part| part.windows(2));
        let length: f64 = pairs.map(|pair| distance(pair[0], pair[1])).sum();
        let stripe = STRIPE * (length / STRIPE / MOST_STRIPES).ceil().max(1.0);
        for (turn, piece) in curve.iter().flat_map(|part| cut(part, stripe)).enumerate() {
            let is_along =
                |&other: &usize| other == top || piece.iter().all(|&at| extents[other].is_near(at));
            let along = Vec::from_iter((0..curves.len()).filter(is_along));
            let shown = along[turn % along.len()];
            if along.last() == Some(&top) && shown != top {
                stripes.push((shown, piece));
            }
        }
    }
    stripes
}

/// The least and greatest y of a curve in each column one point wide.
struct Extents(Vec<(f64, f64)>);

impl Extents {
    fn of(curve: &Curve) -> Self {
        let right = curve.iter().flatten().fold(0.0, |right, at| at.0.max(right));
        let mut columns = vec![(f64::MAX, f64::MIN); right as usize + 1];
        for pair in curve.iter().flat_map(|part| part.windows(2)) {
            let [(x0, y0), (x1, y1)] = [pair[0], pair[1]];
            let first = x0 as usize;
            for (column, extent) in (first..=x1 as usize).zip(&mut columns[first..]) {
                let height =
                    |x: usize| y0 + (y1 - y0) * ((x as f64).clamp(x0, x1) - x0) / (x1 - x0);
                let (a, b) = if x1 > x0 { (height(column), height(column + 1)) } else { (y0, y1) };
                *extent = (extent.0.min(a).min(b), extent.1.max(a).max(b));
            }
        }
        Self(columns)
    }

    fn is_near(&self, (x, y): CanvasPoint) -> bool {
        let mut columns = self.0.iter().skip((x as usize).saturating_sub(1)).take(3);
        columns.any(|(least, greatest)| (least - NEAR..=greatest + NEAR).contains(&y))
    }
}

/// A path in pieces of this length. A shorter remainder is left out.
fn cut(path: &[CanvasPoint], length: f64) -> Vec<Vec<CanvasPoint>> {
    let Some((&start, rest)) = path.split_first() else { return Vec::new() };
    let (mut pieces, mut piece, mut from, mut left) = (Vec::new(), vec![start], start, length);
    for &to in rest {
        while distance(from, to) >= left {
            let share = left / distance(from, to);
            from = (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share);
            piece.push(from);
            pieces.push(std::mem::replace(&mut piece, vec![from]));
            left = length;
        }
        left -= distance(from, to);
        piece.push(to);
        from = to;
    }
    pieces
}

/// Where to draw markers of this radius so that none hides another. One whose place is taken moves
/// by the first of the `offsets` that leads to a free place inside the chart, if any does.
pub fn spread(
    markers: &[CanvasPoint],
    radius: f64,
    offsets: &[CanvasPoint],
    is_inside: impl Fn(CanvasPoint) -> bool,
) -> Vec<CanvasPoint> {
    let is_free = |places: &[Option<CanvasPoint>], at, gap| {
        places.iter().flatten().all(|&other| distance(at, other) >= gap * radius)
    };
    let mut places = Vec::new();
    for &at in markers {
        places.push(is_free(&places, at, 1.5).then_some(at));
    }
    for (index, &(x, y)) in markers.iter().enumerate() {
        if places[index].is_none() {
            let mut moved = offsets.iter().map(|it| (x + it.0 * radius, y + it.1 * radius));
            let free = moved.find(|&at| is_inside(at) && is_free(&places, at, 2.4));
            places[index] = free.or(Some((x, y)));
        }
    }
    places.into_iter().flatten().collect()
}

/// Offsets to either side, in radii, which keep a marker at the height of its value.
pub fn sideways() -> Vec<CanvasPoint> {
    (1..=4).flat_map(|step| [2.5, -2.5].map(|side| (side * f64::from(step), 0.0))).collect()
}

/// Offsets on two rings, in radii.
pub fn around() -> Vec<CanvasPoint> {
    let ring = |(radius, places): (f64, u8)| {
        (0..places).map(move |place| {
            let (sin, cos) = libm::sincos(TAU * f64::from(place) / f64::from(places));
            (radius * cos, radius * sin)
        })
    };
    [(4.5, 8), (7.5, 16)].into_iter().flat_map(ring).collect()
}

pub fn distance(a: CanvasPoint, b: CanvasPoint) -> f64 {
    ((a.0 - b.0).powi(2) + (a.1 - b.1).powi(2)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_take_turns_only_where_they_coincide() {
        let level = vec![vec![(0.0, 50.0), (120.0, 50.0)]];
        let parting = vec![vec![(0.0, 50.5), (60.0, 50.5), (120.0, 0.0)]];
        let crossing = vec![vec![(0.0, 0.0), (120.0, 100.0)]];
        let starts = |curves: &[&Curve]| {
            Vec::from_iter(stripes(curves).iter().map(|(curve, it)| (*curve, it[0].0.round())))
        };
        assert_eq!(starts(&[&level, &parting]), [(0, 0.0), (0, 20.0), (0, 40.0)]);
        assert_eq!(starts(&[&level, &level, &level])[..3], [(0, 0.0), (1, 10.0), (0, 30.0)]);
        assert_eq!(starts(&[&level, &crossing]), []);
    }

    #[test]
    fn markers_in_one_place_all_show_and_others_stay() {
        let markers = [vec![(5.0, 50.0); 6], vec![(27.5, 50.0)]].concat();
        let places = spread(&markers, 5.0, &around(), |(x, _)| x >= 0.0);
        assert_eq!((places[0], places[6]), (markers[0], markers[6]));
        for (index, &at) in places.iter().enumerate() {
            assert!(at.0 >= 0.0 && places[..index].iter().all(|&it| distance(at, it) >= 10.0));
        }
    }
}
