//! Finds the patterns of key names, such as `user:*:profile`, and tells which one a name has.
//!
//! A `NameSample` keeps some of the names. `search` finds the text that many of them share, with
//! wildcards between, and a `Matcher` then classifies any name. A `Pseudonym` brings its
//! pattern with it.

mod addresses;
mod clock;
mod label;
mod matcher;
mod position;
mod pseudonym;
mod sample;
mod search;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use self::clock::ClockFormat;
use self::matcher::{Matcher, Part};
pub(crate) use self::pseudonym::{Pseudonym, escaped};
pub(crate) use self::sample::NameSample;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// Text is shown only if this many distinct keys share it.
const FEWEST_KEYS: usize = 16;
/// With the group of all other keys, as many as have a peak of stale memory of their own.
const MOST_PATTERNS: usize = 62;

/// The patterns of a dump and a trace, in the order of their labels.
#[derive(Debug)]
pub(crate) struct Patterns {
    patterns: Vec<Pattern>,
    matcher: Matcher,
    /// The place of each label, as pseudonyms spell it.
    by_label: FxHashMap<Vec<u8>, usize>,
}

/// One kind of name.
pub(crate) struct Pattern {
    /// What is shown, such as `session:*`.
    pub label: String,
    /// One of its names, which must not be shown.
    pub example: Box<[u8]>,
    /// For MATCH. It matches all of its names, and perhaps others. It must not be shown.
    pub glob: Vec<u8>,
    /// Which of its wildcards is a time window, and how that is written.
    clock: Option<(usize, ClockFormat)>,
    window: Option<Nanos>,
}

/// What a name's pattern says of it.
pub(crate) struct Classified {
    /// The pattern's place in the list.
    pub pattern: usize,
    /// The bytes of the name that give a time window, and its number since 1970.
    pub window: Option<(Range<usize>, u64)>,
}

impl Patterns {
    /// The patterns of these samples, which were taken at these times.
    pub fn find(samples: &[&NameSample], times: &[RangeInclusive<UnixMillis>]) -> Self {
        let names = sample::merge(samples);
        let candidates = search::candidates(&names);
        // A candidate may lose its names to another that also matches them.
        let mut members = vec![Vec::new(); candidates.len()];
        let matcher = Matcher::new(candidates.iter().map(|parts| (&parts[..], None)));
        for name in &names {
            if let Some(found) = matcher.find(name.text) {
                members[found.pattern].push(*name);
            }
        }
        let mut kept: Vec<_> = candidates.into_iter().zip(members).collect();
        kept.retain(|(_, members)| members.len() >= FEWEST_KEYS);
        let keys = |members: &[sample::Name]| members.iter().map(|it| it.weight).sum::<f64>();
        kept.sort_by(|(_, one), (_, other)| keys(other).total_cmp(&keys(one)));
        kept.truncate(MOST_PATTERNS);

        let labels = label::labels(&Vec::from_iter(kept.iter().map(|(parts, _)| &parts[..])));
        let mut found: Vec<(Pattern, Vec<Part>)> = (kept.into_iter().zip(labels))
            .map(|((parts, members), label)| {
                let clock = clock::find(&parts, &members, times);
                let window = clock.map(|(_, format)| format.window_ms as Nanos * MILLISECOND);
                let (example, glob) = (members[0].text.into(), glob(&parts));
                (Pattern { label, example, glob, clock, window }, parts)
            })
            .collect();
        for example in samples.iter().flat_map(|sample| sample.pseudonyms.values()) {
            let Some(pseudonym) = Pseudonym::read(example) else { continue };
            let label = label::given(&pseudonym.plain_label());
            let window = pseudonym.window.map(|(length, _)| length);
            if let Some((known, _)) = found.iter_mut().find(|(it, _)| it.label == label) {
                known.window = known.window.or(window);
            } else if !matches!(&*label, "" | "other") && found.len() < MOST_PATTERNS {
                // No ordinary name is a pseudonym, so the matcher never finds this one.
                let parts = vec![Part::Text(example.to_vec())];
                found.push((
                    Pattern {
                        label,
                        example: example.clone(),
                        glob: glob(&parts),
                        clock: None,
                        window,
                    },
                    parts,
                ));
            }
        }
        found.sort_by(|(one, _), (other, _)| one.label.cmp(&other.label));
        let captures = found.iter().map(|(it, parts)| (&parts[..], it.clock.map(|(at, _)| at)));
        let matcher = Matcher::new(captures);
        let by_label = found.iter().map(|(it, _)| escaped(it.label.as_bytes())).zip(0..).collect();
        Self {
            patterns: found.into_iter().map(|(pattern, _)| pattern).collect(),
            matcher,
            by_label,
        }
    }

    pub fn list(&self) -> &[Pattern] {
        &self.patterns
    }

    /// The label of each, then a name for all other keys.
    pub fn group_names(&self) -> Vec<String> {
        let rest = if self.patterns.is_empty() { "all" } else { "other" };
        self.patterns.iter().map(|it| it.label.clone()).chain([rest.to_owned()]).collect()
    }

    /// The pattern of the pseudonyms with this label.
    pub fn labelled(&self, label: &[u8]) -> Option<usize> {
        self.by_label.get(label).copied()
    }

    /// The pattern of this name, if it has one.
    #[inline]
    pub fn classify(&self, name: &[u8]) -> Option<Classified> {
        let found = self.matcher.find(name)?;
        let window = self.patterns[found.pattern].clock.and_then(|(_, format)| {
            Some((found.captured.clone(), format.window_of(&name[found.captured])?))
        });
        Some(Classified { pattern: found.pattern, window })
    }
}

fn glob(parts: &[Part]) -> Vec<u8> {
    // A hash tag would have a cluster's node scan only that slot.
    let literal = |&byte: &u8| if b"*?[\\{".contains(&byte) { b'?' } else { byte };
    let spelt = |part: &Part| match part {
        Part::Text(text) => text.iter().map(literal).collect(),
        Part::Wildcard(_) => vec![b'*'],
    };
    parts.iter().flat_map(spelt).collect()
}

impl Pattern {
    /// The length of the time windows that its keys are named after, if they are.
    pub fn window(&self) -> Option<Nanos> {
        self.window
    }
}

impl std::fmt::Debug for Pattern {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.label)
    }
}
