//! Decides which words at one position of many names are fixed text, and which are values.

use std::collections::BTreeMap;

use super::FEWEST_KEYS;
use super::tokens::{first_token, is_hex, is_number, is_separator, is_word, separates_fields};

/// What is left of a sampled name.
#[derive(Clone, Copy)]
pub(super) struct Tail<'a> {
    pub text: &'a [u8],
    /// The same bytes with addresses masked.
    pub masked: &'a [u8],
    pub weight: f64,
}

impl<'a> Tail<'a> {
    pub fn after(self, bytes: usize) -> Self {
        Self { text: &self.text[bytes..], masked: &self.masked[bytes..], ..self }
    }

    /// Its first token, masked.
    pub fn token(&self) -> &'a [u8] {
        first_token(self.masked)
    }
}

/// The number of keys that these stand for.
pub(super) fn keys<'a>(tails: impl IntoIterator<Item = &'a Tail<'a>>) -> f64 {
    tails.into_iter().map(|tail| tail.weight).sum()
}

/// What follows a word. Words that are values of one field have the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sequel<'a> {
    End,
    Number(u8),
    Word(u8, &'a [u8]),
    Other(u8),
}

impl<'a> Sequel<'a> {
    fn of(after_word: &'a [u8]) -> Self {
        let Some(&separator) = after_word.first() else { return Self::End };
        let separators = after_word.iter().take_while(|&&byte| is_separator(byte)).count();
        match first_token(&after_word[separators..]) {
            token if is_number(token) => Self::Number(separator),
            token if is_word(token) => Self::Word(separator, token),
            _ => Self::Other(separator),
        }
    }

    /// How many times less likely than otherwise it is that different fixed words share it.
    fn rarity(self) -> usize {
        match self {
            Self::Word(separator, _) if separates_fields(separator) => 2,
            Self::Word(..) => 4,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    names: usize,
    keys: f64,
}

impl Count {
    fn add(&mut self, other: Self) {
        self.names += other.names;
        self.keys += other.keys;
    }
}

/// Words that have one sequel, with the names that each begins.
type Family<'a> = BTreeMap<&'a [u8], Count>;

/// Whether a family has more than `most` words. Rare ones count only if they hold a share of the
/// keys, so that a few stray keys do not make a value of a common word.
fn is_crowded(family: &Family, most: usize) -> bool {
    const RARE_SHARE: f64 = 0.03;
    let rare = || family.values().filter(|count| count.names < FEWEST_KEYS);
    let all: f64 = family.values().map(|count| count.keys).sum();
    let are_strays = rare().map(|count| count.keys).sum::<f64>() < RARE_SHARE * all;
    family.len() - if are_strays { rare().count() } else { 0 } > most.max(2)
}

/// The words that begin many of these tails and are no values, in order. Words are values if more
/// than about `most` of them have the same sequel, as user names do.
pub(super) fn fixed_words<'a>(tails: &[Tail<'a>], most: usize) -> Vec<&'a [u8]> {
    let mut families: BTreeMap<Sequel, Family> = BTreeMap::new();
    // The keys with a hexadecimal ID here, by its length and its sequel.
    let mut hex_ids: BTreeMap<(usize, Sequel), f64> = BTreeMap::new();
    for tail in tails {
        let token = tail.token();
        let sequel = || Sequel::of(&tail.masked[token.len()..]);
        if is_word(token) {
            let count = Count { names: 1, keys: tail.weight };
            families.entry(sequel()).or_default().entry(token).or_default().add(count);
        } else if (1..6).contains(&token.len()) && is_hex(token) {
            *hex_ids.entry((token.len(), sequel())).or_default() += tail.weight;
        }
    }
    // Each word's count, and how many of its keys have it as a value.
    let mut words: BTreeMap<&[u8], (Count, f64)> = BTreeMap::new();
    // By separator, the words before other words that are in no crowded family, as in slugs.
    let mut before_words: BTreeMap<u8, Family> = BTreeMap::new();
    for (&sequel, family) in &families {
        let is_crowded = is_crowded(family, most / sequel.rarity());
        for (&word, &count) in family {
            let ids = hex_ids.get(&(word.len(), sequel)).filter(|_| is_hex(word));
            let (total, values) = words.entry(word).or_default();
            total.add(count);
            if is_crowded || ids.is_some_and(|&ids| ids >= count.keys) {
                *values += count.keys;
            } else if let Sequel::Word(separator, _) = sequel {
                before_words.entry(separator).or_default().entry(word).or_default().add(count);
            }
        }
    }
    for (word, count) in before_words.values().filter(|it| is_crowded(it, most)).flatten() {
        words.entry(word).or_default().1 += count.keys;
    }
    words.retain(|_, (total, values)| total.names >= FEWEST_KEYS && *values < total.keys / 2.0);
    words.into_keys().collect()
}
