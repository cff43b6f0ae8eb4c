//! Members in the order of their scores, with access by rank.

use std::cmp::Ordering;
use std::ops::Range;

use crate::values::Member;

/// The most members in a plain array. A tree takes kilobytes however few it has.
const FEW: usize = 256;

/// A member and its score, which is never NaN.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Scored {
    pub score: f64,
    pub member: Member,
}

impl Scored {
    pub fn new(score: f64, member: Member) -> Self {
        // The sum turns -0 into 0, which a server holds equal.
        Self { score: score + 0.0, member }
    }
}

impl Eq for Scored {}

impl Ord for Scored {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then_with(|| self.member.cmp(&other.member))
    }
}

impl PartialOrd for Scored {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, Clone)]
pub(super) enum Order {
    Few(Vec<Scored>),
    Many(Box<indexset::BTreeSet<Scored>>),
}

impl Order {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(array) => array.len(),
            Self::Many(tree) => tree.len(),
        }
    }

    pub fn at(&self, rank: usize) -> &Scored {
        match self {
            Self::Few(array) => &array[rank],
            Self::Many(tree) => tree.get_index(rank).expect("the rank is in range"),
        }
    }

    /// The number of members at the start for which `is_before` holds.
    pub fn partition_point(&self, is_before: impl Fn(&Scored) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if is_before(self.at(middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    pub fn insert(&mut self, new: Scored) {
        match self {
            Self::Few(array) if array.len() < FEW => {
                array.insert(array.partition_point(|it| *it < new), new);
            }
            Self::Few(array) => {
                *self = Self::Many(Box::new(array.drain(..).chain([new]).collect()))
            }
            Self::Many(tree) => _ = tree.insert(new),
        }
    }

    pub fn remove(&mut self, old: &Scored) {
        match self {
            Self::Few(array) => _ = array.remove(array.partition_point(|it| it < old)),
            Self::Many(tree) => _ = tree.remove(old),
        }
    }

    pub fn drain(&mut self, ranks: Range<usize>, mut removed: impl FnMut(Scored)) {
        match self {
            Self::Few(array) => array.drain(ranks).for_each(removed),
            Self::Many(tree) => ranks.rev().for_each(|rank| removed(tree.pop_index(rank))),
        }
    }
}
