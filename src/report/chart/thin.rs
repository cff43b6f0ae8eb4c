//! Thins long series to what a picture can show, without losing a peak or a trough.

use super::canvas::CanvasPoint;

/// Keeps the lowest and the highest of the points in each column one point wide, in their order.
pub fn thin(points: &[CanvasPoint]) -> Vec<CanvasPoint> {
    let mut kept = Vec::new();
    for column in points.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        let by_height = |&a: &usize, &b: &usize| column[a].1.total_cmp(&column[b].1);
        let lowest = (0..column.len()).min_by(by_height).unwrap_or(0);
        let highest = (0..column.len()).max_by(by_height).unwrap_or(0);
        for point in [column[lowest.min(highest)], column[lowest.max(highest)]] {
            match &mut kept[..] {
                [.., last] if *last == point => {}
                [.., (_, before), last] if *before == last.1 && last.1 == point.1 => *last = point,
                _ => kept.push(point),
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_spike_and_dip_survive_among_a_million_points() {
        let mut points: Vec<CanvasPoint> =
            (0..1_000_000).map(|i| (f64::from(i) / 1250.0, f64::from(50 + i % 7))).collect();
        points[123_456].1 = 400.0;
        points[123_457].1 = 1.0;
        let kept = thin(&points);
        assert!(kept.len() <= 1600);
        assert!(kept.windows(2).any(|pair| pair == &points[123_456..=123_457]));
    }

    #[test]
    fn a_level_stretch_keeps_only_its_ends() {
        let points = [(0.0, 5.0), (1.0, 5.0), (2.0, 5.0), (3.0, 9.0)];
        assert_eq!(thin(&points), [(0.0, 5.0), (2.0, 5.0), (3.0, 9.0)]);
    }
}
