//! A weighted choice in constant time, by Walker's alias method.

use super::scale;

/// Items, each with a weight.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Weighted<T> {
    items: Vec<(T, f64)>,
    columns: Vec<Column>,
}

/// An equal share of the probability, divided between the item at its own position and one other.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Column {
    own_share: u32,
    other: u32,
}

impl<T> Weighted<T> {
    /// The weights are not negative, and at least one is positive.
    pub fn new(items: Vec<(T, f64)>) -> Self {
        let total: f64 = items.iter().map(|(_, weight)| weight).sum();
        let count = items.len();
        let mut left: Vec<f64> = items.iter().map(|(_, w)| w / total * count as f64).collect();
        let mut columns: Vec<_> =
            (0..count as u32).map(|other| Column { own_share: u32::MAX, other }).collect();
        let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..count).partition(|&i| left[i] < 1.0);
        while let (Some(taker), Some(&giver)) = (light.pop(), heavy.last()) {
            let own_share = (left[taker] * f64::from(u32::MAX)) as u32;
            columns[taker] = Column { own_share, other: giver as u32 };
            left[giver] -= 1.0 - left[taker];
            if left[giver] < 1.0 {
                light.extend(heavy.pop());
            }
        }
        Self { items, columns }
    }

    /// The item that 64 uniform bits choose. The lowest 16 play no part.
    #[inline]
    pub fn choose(&self, bits: u64) -> &T {
        let count = self.columns.len() as u64;
        let position = scale(bits, count) as u32;
        let column = self.columns[position as usize];
        let height = (bits.wrapping_mul(count) >> 32) as u32;
        let is_own = height < column.own_share;
        &self.items[std::hint::select_unpredictable(is_own, position, column.other) as usize].0
    }

    /// The item, if there is only one.
    #[inline]
    pub fn only(&self) -> Option<&T> {
        if let [(item, _)] = &self.items[..] { Some(item) } else { None }
    }

    /// The items with their weights.
    pub fn items(&self) -> &[(T, f64)] {
        &self.items
    }

    /// The weighted mean of `value`.
    pub fn mean(&self, value: impl Fn(&T) -> f64) -> f64 {
        let total: f64 = self.items.iter().map(|(_, weight)| weight).sum();
        self.items.iter().map(|(item, weight)| value(item) * weight / total).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evenly_spaced_bits_choose_in_proportion() {
        let weighted = Weighted::new(vec![(0, 1.0), (1, 0.0), (2, 6.0), (3, 3.0)]);
        let mut counts = [0_i32; 4];
        for step in 0..10_000 {
            counts[*weighted.choose(u64::MAX / 10_000 * step)] += 1;
        }
        for (count, expected) in counts.into_iter().zip([1000, 0, 6000, 3000]) {
            assert!((count - expected).abs() <= 3, "{counts:?}");
        }
    }
}
