//! A row of instants under a tree of their minima.

use crate::units::UnixMillis;

/// The value of a leaf that is never due.
pub(super) const NONE: UnixMillis = UnixMillis::MAX;
const FAN_OUT: usize = 16;

pub(super) struct MinTree {
    /// The leaves first, and the root alone last.
    levels: Vec<Vec<UnixMillis>>,
}

fn least(values: &[UnixMillis]) -> UnixMillis {
    values.iter().copied().min().unwrap_or(NONE)
}

impl MinTree {
    /// A tree over at least one leaf.
    pub fn new(leaves: Vec<UnixMillis>) -> Self {
        let parents =
            |row: &Vec<_>| (row.len() > 1).then(|| row.chunks(FAN_OUT).map(least).collect());
        Self { levels: std::iter::successors(Some(leaves), parents).collect() }
    }

    #[inline]
    pub fn leaves(&self) -> &[UnixMillis] {
        &self.levels[0]
    }

    #[inline]
    pub fn min(&self) -> UnixMillis {
        self.levels[self.levels.len() - 1][0]
    }

    /// Brings a leaf down to `value`, unless it is lower.
    #[inline]
    pub fn lower(&mut self, mut index: usize, value: UnixMillis) {
        for row in &mut self.levels {
            if row[index] <= value {
                return;
            }
            row[index] = value;
            index /= FAN_OUT;
        }
    }

    pub fn set(&mut self, mut index: usize, mut value: UnixMillis) {
        for row in &mut self.levels {
            if std::mem::replace(&mut row[index], value) == value {
                return;
            }
            index /= FAN_OUT;
            value = least(&row[index * FAN_OUT..row.len().min((index + 1) * FAN_OUT)]);
        }
    }

    /// The first leaf from `start` on that is before `now`.
    pub fn next_before(&self, start: usize, now: UnixMillis) -> Option<usize> {
        let among_siblings = |level: usize, first: usize| {
            let row = &self.levels[level];
            (first..row.len().min((first / FAN_OUT + 1) * FAN_OUT)).find(|&it| row[it] < now)
        };
        let mut first = start;
        for level in 0..self.levels.len() {
            if let Some(node) = among_siblings(level, first) {
                let descend = |parent, below| among_siblings(below, parent * FAN_OUT);
                return (0..level).rev().try_fold(node, descend);
            }
            first = first / FAN_OUT + 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn it_answers_as_a_walk_along_the_leaves_does() {
        let mut random = Random::new(1, Purpose::Server, 0);
        for len in [1, 2, 16, 17, 256, 700] {
            let (mut tree, mut row) = (MinTree::new(vec![NONE; len]), vec![NONE; len]);
            for _ in 0..3000 {
                let (index, value) = (random.below(len as u64) as usize, random.below(999) as i64);
                if random.below(3) == 0 {
                    tree.lower(index, value);
                    row[index] = row[index].min(value);
                } else {
                    tree.set(index, value);
                    row[index] = value;
                }
                let (start, now) = (random.below(len as u64 + 1) as usize, random.below(30) as i64);
                assert_eq!(tree.next_before(start, now), (start..len).find(|&it| row[it] < now));
                assert_eq!(tree.min(), least(&row));
            }
        }
    }
}
