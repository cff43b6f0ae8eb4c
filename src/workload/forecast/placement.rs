//! Chooses the cluster slots of a population's unseen keys.

use crate::command::{Key, SLOTS};
use crate::random::Weighted;

/// The slots that unseen keys are drawn from; none if there is nothing to go by.
///
/// `visited` are the keys that the capture names, which show how the population is spread. `known`
/// are all that the files show, each with its chance to be visited. A node that keeps keys longer
/// has more of them in its dump, so it gets fewer of the unseen ones.
pub(super) fn unseen_slots(
    visited: impl Iterator<Item = Key>,
    known: impl Iterator<Item = (Key, f64)>,
    expected_visited: f64,
    owners: Option<&[u16]>,
) -> Option<Weighted<u16>> {
    let mut weights = vec![0.0; SLOTS];
    visited.for_each(|key| weights[key.slot()] += 1.0);
    if weights.iter().all(|&weight| weight == 0.0) {
        return None;
    } else if is_even(&weights) {
        weights.fill(1.0);
    }
    let total: f64 = weights.iter().sum();
    let owner = |slot: usize| owners.map_or(0, |owners| usize::from(owners[slot]));
    let primaries = (0..SLOTS).map(owner).max()? + 1;
    let (mut due, mut held) = (vec![0.0; primaries], vec![0.0; primaries]);
    (0..SLOTS).for_each(|slot| due[owner(slot)] += weights[slot] / total * expected_visited);
    known.for_each(|(key, chance)| held[owner(key.slot())] += chance);
    let lacking = |primary: usize| (1.0 - held[primary] / due[primary]).max(1e-9);
    let slots = (0..SLOTS).filter(|&slot| weights[slot] > 0.0);
    Some(Weighted::new(slots.map(|it| (it as u16, weights[it] * lacking(owner(it)))).collect()))
}

/// Whether chance explains these counts of single slots, and those of ranges of them. Hash tags do
/// not pass, nor do the keys of only some of a cluster's nodes.
fn is_even(counts: &[f64]) -> bool {
    [1, SLOTS / 16].into_iter().all(|width| {
        let ranges = (SLOTS / width) as f64;
        let mean = counts.iter().sum::<f64>() / ranges;
        let term = |range: &[f64]| (range.iter().sum::<f64>() - mean).powi(2) / mean;
        counts.chunks(width).map(term).sum::<f64>() <= ranges + 5.0 * (2.0 * ranges).sqrt()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_whose_dump_shows_more_gets_fewer_unseen_keys() {
        let key = |slot| Key::default().in_slot(slot);
        let owners = Vec::from_iter((0..SLOTS).map(|slot| u16::from(slot >= SLOTS / 2)));
        // Each node is due 50 of 100 keys. One shows 20 and the other 40, which leaves 30 and 10.
        let known = [(key(0), 20.0), (key(16_000), 40.0)].into_iter();
        let slots = unseen_slots((0..SLOTS as u16).map(key), known, 100.0, Some(&owners)).unwrap();
        let [low, high] = [0, SLOTS - 1].map(|slot| slots.items()[slot].1);
        assert!((low / high - 3.0).abs() < 1e-9, "{low} {high}");
    }
}
