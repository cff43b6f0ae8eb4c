//! Makes the keys that a sample stands for. They are the same each time.

use super::super::Dump;
use super::super::file::{DumpEntry, Origin};
use super::deadlines;
use super::estimate::{Estimate, Stratum};
use crate::Result;
use crate::random::{Purpose, Random};
use crate::units::UnixMillis;

impl Dump {
    /// For each key in the order of loading: 0 for a copy, or else 1 and the number of its copies.
    pub(crate) fn stands_for(&self) -> Result<Vec<u32>> {
        let (mut counts, mut original) = (Vec::new(), (0, Vec::new(), 0));
        for part in self.parts() {
            part.read(false, |entry, _| {
                counts.push(0);
                if entry.own_name().is_some() {
                    original = (counts.len() - 1, entry.name.to_vec(), entry.db);
                }
                // Stale keys borrow a name, but are no copies of a key that is there.
                let is_stale = entry.deadline.is_some_and(|it| Some(it) < part.written);
                let is_alike = (entry.name, entry.db) == (&original.1, original.2) && !is_stale;
                counts[original.0] += u32::from(is_alike);
                Ok(())
            })?;
        }
        Ok(counts)
    }
}

/// Shows each key to `visit`: a sampled one under its name, then its copies.
pub(super) fn each(
    estimate: &Estimate,
    mut visit: impl FnMut(&DumpEntry) -> Result<()>,
) -> Result<()> {
    let (mut random, mut number) = (Random::new(0, Purpose::Preload, 0), 0);
    let templates = estimate.strata.iter().flat_map(|stratum| &stratum.templates);
    let drawn = Vec::from_iter(templates.filter(|it| it.is_drawn).map(|it| &it.key.name.0[..]));
    for stratum in &estimate.strata {
        let due = Vec::from_iter(stratum.templates.iter().filter_map(|it| it.key.deadline_ms));
        let times = match stratum.stale_for {
            None => deadlines::spread(&due, estimate.taken),
            Some(_) => Vec::new(),
        };
        for (nth, (template, count)) in stratum.templates.iter().zip(counts(stratum)).enumerate() {
            let (key, mix) = (&template.key, template.value);
            for copy in 0..count {
                number += 1;
                let other = drawn.get(random.below(drawn.len() as u64) as usize);
                let slot_of = other.copied().unwrap_or(&key.name.0);
                let is_drawn = template.is_drawn && copy == 0;
                let part = (copy as f64 + random.fraction()) / count as f64;
                let age = stratum.stale_for.map(|mean| 1000 + (mean * random.exponential()) as i64);
                let deadline = match (age, times.get(nth)) {
                    (Some(age), _) => Some((estimate.taken - age).max(0)),
                    (_, Some(it)) if !is_drawn => {
                        Some((it.start + part * (it.end - it.start)).ceil() as UnixMillis)
                    }
                    _ => key.deadline_ms,
                };
                let idle = |seconds: u32| seconds.saturating_add((age.unwrap_or(0) / 1000) as u32);
                let is_larger = random.fraction() < mix.share_of_larger;
                visit(&DumpEntry {
                    name: &key.name.0,
                    db: stratum.db,
                    value: if is_larger { mix.larger } else { mix.smaller },
                    deadline,
                    idle_seconds: key.idle_seconds.map_or(0, idle),
                    frequency: key.frequency,
                    fields_with_ttl: 0,
                    origin: if is_drawn {
                        Origin::Sampled
                    } else {
                        Origin::Copy { number, slot_of }
                    },
                })?;
            }
        }
    }
    Ok(())
}

/// How many keys each template stands for. They add up to the stratum's.
fn counts(stratum: &Stratum) -> impl Iterator<Item = u64> {
    let all: f64 = stratum.templates.iter().map(|it| it.weight).sum();
    stratum.templates.iter().scan((0.0, 0), move |(weights, given), template| {
        *weights += template.weight;
        let by_now = (stratum.keys as f64 * *weights / all).round() as u64;
        Some(by_now - std::mem::replace(given, by_now))
    })
}
