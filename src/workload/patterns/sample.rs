//! A sample of distinct names, in bounded memory, that holds the rare kinds too.
//!
//! Names are sorted into strata by their words, and each stratum keeps those with the lowest
//! hashes. So the sample depends on no seed, and 20 names of one kind among millions are all kept.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::pseudonym::Pseudonym;
use super::tokens::{is_hex, is_number, is_word, leading_letters};

const MOST_NAMES: usize = 100_000;
const MOST_PER_STRATUM: usize = 4096;
const FEWEST_PER_STRATUM: usize = 2 * super::FEWEST_KEYS;
/// The most sequences of words that are told apart.
const MOST_SEQUENCES: usize = 2048;
/// The most different words that are told apart at the start, and after any one sequence.
const MOST_FIRST_WORDS: usize = 512;
const MOST_NEXT_WORDS: usize = 64;
/// Of a longer name, this many bytes are kept from each end.
const KEPT_ENDS: usize = 256;

/// Some of the names that it has been shown.
#[derive(Clone, Default)]
pub(crate) struct NameSample {
    /// By the hash of a sequence of words, the number of different words that have followed it.
    sequences: FxHashMap<u64, usize>,
    first_words: usize,
    strata: FxHashMap<u64, Stratum>,
    kept: usize,
    /// How often the room in each stratum has been halved.
    halvings: u32,
    /// For each label of a pseudonym, one that has it, and a time window if any does.
    pub(super) pseudonyms: BTreeMap<Box<[u8]>, Box<[u8]>>,
}

#[derive(Clone, Default)]
struct Stratum {
    names: BTreeMap<u64, Box<[u8]>>,
    /// The lowest hash that has been dropped.
    dropped: Option<u64>,
}

/// A sampled name.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a [u8],
    /// The number of distinct names that it stands for.
    pub weight: f64,
}

impl NameSample {
    pub fn add(&mut self, name: &[u8]) {
        if let Some(pseudonym) = Pseudonym::read(name) {
            return self.add_pseudonym(name, pseudonym);
        }
        let (hash, room, stratum) = (xxh3_64(name), self.room(), self.stratum_of(name));
        let stratum = self.strata.entry(stratum).or_default();
        if stratum.dropped.is_some_and(|it| hash >= it) || stratum.names.contains_key(&hash) {
            return;
        }
        let (start, rest) = name.split_at(name.len().min(KEPT_ENDS));
        let end = &rest[rest.len().saturating_sub(KEPT_ENDS)..];
        stratum.names.insert(hash, [start, end].concat().into());
        self.kept = self.kept + 1 - stratum.trim(room);
        if self.kept > MOST_NAMES && room > FEWEST_PER_STRATUM {
            self.halvings += 1;
            self.kept -= self.strata.values_mut().map(|it| it.trim(room / 2)).sum::<usize>();
        }
    }

    fn add_pseudonym(&mut self, name: &[u8], Pseudonym { label, window, .. }: Pseudonym) {
        let lacks_window =
            |known: &[u8]| Pseudonym::read(known).is_some_and(|it| it.window.is_none());
        let is_wanted = match self.pseudonyms.get(label) {
            Some(known) => window.is_some() && lacks_window(known),
            None => self.pseudonyms.len() <= super::MOST_PATTERNS,
        };
        if is_wanted {
            self.pseudonyms.insert(label.into(), name.into());
        }
    }

    /// Whether any name has had a word, or may have. Numbers and hashes have none.
    pub fn has_words(&self) -> bool {
        self.first_words > 0 || !self.pseudonyms.is_empty()
    }

    fn room(&self) -> usize {
        MOST_PER_STRATUM >> self.halvings
    }

    /// A hash of the name's words, but for those too varied to tell apart, and of its colons.
    #[inline]
    fn stratum_of(&mut self, name: &[u8]) -> u64 {
        const MOST_COLONS: usize = 4;
        let (mut sequence, mut colons) = (0, 0);
        for piece in name.split_inclusive(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()) {
            let (token, separator) = match piece {
                [token @ .., last] if last.is_ascii() && !last.is_ascii_alphanumeric() => {
                    (token, *last)
                }
                _ => (piece, 0),
            };
            colons += usize::from(separator == b':');
            let word = match leading_letters(token) {
                _ if token.first().is_none_or(u8::is_ascii_digit) => continue,
                letters if is_number(&token[letters.len()..]) && !is_hex(letters) => letters,
                _ => token,
            };
            let longer = xxh3_64_with_seed(word, sequence);
            if self.sequences.contains_key(&longer) || self.admits(sequence, word, longer) {
                sequence = longer;
            }
        }
        sequence.wrapping_add(colons.min(MOST_COLONS) as u64)
    }

    /// Starts to follow a sequence that is one word longer, if there is room for it.
    fn admits(&mut self, sequence: u64, word: &[u8], longer: u64) -> bool {
        let is_full = self.sequences.len() - self.first_words >= MOST_SEQUENCES;
        let (words, most) = match self.sequences.get_mut(&sequence) {
            None => (&mut self.first_words, MOST_FIRST_WORDS),
            Some(_) if is_full => return false,
            Some(words) => (words, MOST_NEXT_WORDS),
        };
        // Four hexadecimal letters are mostly a group of a UUID.
        let is_group = sequence != 0 && word.len() == 4 && is_hex(word);
        let admits = *words < most && !is_group && is_word(word);
        if admits {
            *words += 1;
            self.sequences.insert(longer, 0);
        }
        admits
    }
}

impl Stratum {
    /// Drops the names beyond `room`, and tells how many.
    fn trim(&mut self, room: usize) -> usize {
        let surplus = self.names.len().saturating_sub(room);
        for _ in 0..surplus {
            self.dropped = self.names.pop_last().map(|(hash, _)| hash);
        }
        surplus
    }
}

/// The distinct names of these samples, in the order of their hashes.
pub(super) fn merge<'a>(samples: &[&'a NameSample]) -> Vec<Name<'a>> {
    let mut names = Vec::new();
    for stratum in samples.iter().flat_map(|sample| sample.strata.values()) {
        let weight = stratum.dropped.map_or(1.0, |dropped| u64::MAX as f64 / dropped.max(1) as f64);
        names.extend(stratum.names.iter().map(|(&hash, text)| (hash, Name { text, weight })));
    }
    names.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.weight.total_cmp(&one.1.weight)));
    names.dedup_by_key(|(hash, _)| *hash);
    names.into_iter().map(|(_, name)| name).collect()
}

impl std::fmt::Debug for NameSample {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} names", self.kept)
    }
}
