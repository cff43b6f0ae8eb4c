//! Which primary has which slot: as a scenario says, or as its files show.

use std::ops::Range;
use std::sync::Arc;

use super::fault::{Checked, Within, require};
use crate::command::SLOTS;
use crate::units::parse_count;
use crate::workload::SlotCounts;
use crate::workload::spec::Text;

/// The primary of each slot, counted from 0.
pub(super) type Owners = Arc<[u16]>;

/// A slot, or the first and last as in `0-5460`.
pub(super) fn slot_range(text: &str) -> Checked<Range<usize>> {
    let (first, last) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
    let (first, last) = (parse_count(first)?, parse_count(last)?);
    require!(first <= last && last < SLOTS as u64, "", "give slots within 0-{}", SLOTS - 1);
    Ok(first as usize..last as usize + 1)
}

/// Reads a scenario's `slots`.
pub(super) fn given_owners(entries: &[Text]) -> Checked<Owners> {
    let mut known = vec![None; SLOTS];
    for (Text(entry), primary) in entries.iter().zip(0_u16..) {
        let place = primary.to_string();
        for range in entry.split([',', ' ']).filter(|range| !range.is_empty()) {
            for slot in slot_range(range).within(&[&place])? {
                let other = known[slot].replace(primary).unwrap_or(primary);
                require!(other == primary, place.as_str(), "slot {slot} is given to two primaries");
            }
        }
    }
    require!(known.iter().any(Option::is_some), "", "give each primary's slots, as in \"0-5460\"");
    Ok(shared_out(&known))
}

/// For each slot that any primary has keys in, the one that has most.
pub(super) fn seen_owners(primaries: &[SlotCounts]) -> Vec<Option<u16>> {
    let owner = |slot: usize| {
        let counts = primaries.iter().map(|counts| counts.0[slot]).enumerate();
        counts.rev().filter(|it| it.1 > 0).max_by_key(|it| it.1).map(|it| it.0 as u16)
    };
    (0..SLOTS).map(owner).collect()
}

/// Gives each slot without an owner to that of the nearest slot with one.
pub(super) fn shared_out(known: &[Option<u16>]) -> Owners {
    let known = Vec::from_iter(known.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))));
    let owner = |slot: usize| {
        let next = known.partition_point(|it| it.0 < slot);
        let beside = known[next.saturating_sub(1)..].iter().take(2);
        beside.min_by_key(|it| it.0.abs_diff(slot)).map_or(0, |it| it.1)
    };
    (0..SLOTS).map(owner).collect()
}

/// Gives each of the primaries that has no slot one in the middle of the longest run of free ones.
pub(super) fn place_empty(known: &mut [Option<u16>], primaries: usize) {
    for primary in 0..primaries as u16 {
        if !known.contains(&Some(primary)) {
            let runs = known.chunk_by_mut(|one, next| one == next).filter(|run| run[0].is_none());
            runs.max_by_key(|run| run.len())
                .into_iter()
                .for_each(|it| it[it.len() / 2] = Some(primary));
        }
    }
}
