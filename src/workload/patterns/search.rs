//! Finds candidate patterns, by splitting the sampled names from left to right.

use std::collections::{BTreeMap, BTreeSet};

use super::matcher::{Class, Part, Wildcard};
use super::position::{Tail, fixed_words, keys};
use super::sample::Name;
use super::tokens::{
    ADDRESS, BINARY, DATE, is_hex, is_number, is_separator, is_word, leading_letters,
    separates_fields,
};
use super::{FEWEST_KEYS, MOST_PATTERNS, addresses};

/// The most fixed words with one sequel at one position. Lower limits are tried while there are
/// too many patterns.
const MOST_WORDS: [usize; 3] = [16, 8, 4];
/// The first word of a name is seldom a value, so it is allowed this many.
const MOST_FIRST_WORDS: usize = 64;
/// After this many tokens and separators, the rest of a name is one wildcard.
const MOST_PARTS: usize = 48;
/// How many of a separator's places in a name are searched for a fixed word, besides the last.
const MOST_PLACES: usize = 4;
/// IDs of one length from this on are taken never to be shorter.
const LONG_ID: usize = 8;
/// Fewer names than this that have a rare word beside numbers or fixed words are single keys, and
/// of no one kind.
const MOST_SINGLE_KEYS: usize = 64;
const NEARLY_ALL: f64 = 0.9;

/// Patterns that have a word and many of these names.
pub(super) fn candidates(names: &[Name]) -> Vec<Vec<Part>> {
    let masks: Vec<_> = names.iter().map(|name| addresses::masked(name.text)).collect();
    let tails: Vec<_> = (names.iter().zip(&masks))
        .map(|(name, masked)| Tail { text: name.text, masked, weight: name.weight })
        .collect();
    let mut found = Vec::new();
    for most_words in MOST_WORDS {
        let mut search = Search { most_words, parts: Vec::new(), found: Vec::new() };
        search.split(tails.clone());
        // Fewer words are worth their price only if the patterns then fit.
        let fits = search.found.len() <= MOST_PATTERNS;
        if fits || found.is_empty() {
            found = search.found;
        }
        if fits {
            break;
        }
    }
    found
}

struct Search {
    most_words: usize,
    /// What the names in hand have begun with.
    parts: Vec<Part>,
    found: Vec<Vec<Part>>,
}

impl Search {
    fn follow(&mut self, part: Part, tails: Vec<Tail>) {
        if tails.len() >= FEWEST_KEYS {
            self.parts.push(part);
            self.split(tails);
            self.parts.pop();
        }
    }

    /// Finds the patterns of names that begin with `parts` and go on with these tails.
    fn split(&mut self, tails: Vec<Tail>) {
        let (ended, tails): (Vec<Tail>, Vec<Tail>) =
            tails.into_iter().partition(|it| it.text.is_empty());
        if ended.len() >= FEWEST_KEYS && self.has_word() {
            self.found.push(self.parts.clone());
        }
        if tails.len() < FEWEST_KEYS {
            return;
        }
        let follows_separator = match self.parts.last() {
            Some(Part::Text(text)) => is_separator(text[0]),
            Some(Part::Wildcard(_)) => false,
            None => true,
        };
        if follows_separator && self.parts.len() >= MOST_PARTS {
            let ends = tails.iter().map(|tail| tail.after(tail.text.len())).collect();
            return self.follow(Part::Wildcard(Wildcard { class: Class::Any, shortest: 1 }), ends);
        }
        let words = fixed_words(&tails, self.most_words_here());
        let (mut branches, mut values) = (BTreeMap::<&[u8], Vec<Tail>>::new(), Vec::new());
        for tail in &tails {
            let text = if tail.token().is_empty() { &tail.masked[..1] } else { tail.token() };
            if is_separator(text[0]) || words.binary_search(&text).is_ok() {
                branches.entry(text).or_default().push(*tail);
            } else {
                values.push(*tail);
            }
        }
        let value_keys = keys(&values);
        for (text, branch) in branches {
            let after: Vec<_> = branch.iter().map(|tail| tail.after(text.len())).collect();
            let may_be_value = follows_separator && is_separator(text[0]);
            if may_be_value && !self.is_fixed_separator(text[0], &after, value_keys) {
                values.extend(branch);
            } else {
                self.follow(Part::Text(text.to_vec()), after);
            }
        }
        let mut values = self.follow_prefixes(values);
        let has_word = |tail: &Tail| is_word(tail.token());
        if !words.is_empty() && values.iter().filter(|it| has_word(it)).count() < MOST_SINGLE_KEYS {
            values.retain(|tail| !has_word(tail));
        }
        self.follow_wildcard(values);
    }

    fn has_word(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Text(text) if !is_separator(text[0])))
    }

    fn most_words_here(&self) -> usize {
        if self.has_word() { self.most_words } else { MOST_FIRST_WORDS }
    }

    /// Whether a separator at the start of a field is fixed text, as in `job::1` and `{user}`, and
    /// not the first byte of some IDs. `value_keys` keys have a value in its place.
    fn is_fixed_separator(&self, separator: u8, after: &[Tail], value_keys: f64) -> bool {
        let own = keys(after);
        let share_of = |has: &dyn Fn(&Tail) -> bool| keys(after.iter().filter(|it| has(it))) / own;
        let words = fixed_words(after, self.most_words);
        own >= NEARLY_ALL * (own + value_keys)
            || share_of(&|tail| words.contains(&tail.token())) >= NEARLY_ALL
            || (separates_fields(separator) && share_of(&|it| it.masked.contains(&BINARY)) < 0.5)
    }

    /// Follows the words that IDs are joined to, as in `item123`, and returns the other tails.
    fn follow_prefixes<'a>(&mut self, tails: Vec<Tail<'a>>) -> Vec<Tail<'a>> {
        /// Fewer letters than this are shared by chance, unless nothing but a number follows.
        const SHORTEST: usize = 3;
        let all = keys(&tails);
        let (mut groups, mut others) = (BTreeMap::<&[u8], Vec<Tail>>::new(), Vec::new());
        for tail in tails {
            let (token, letters) = (tail.token(), leading_letters(tail.token()));
            if !letters.is_empty() && is_number(&token[letters.len()..]) {
                groups.entry(letters).or_default().push(tail);
            } else if letters.len() >= SHORTEST && !is_word(token) {
                groups.entry(&letters[..SHORTEST]).or_default().push(tail);
            } else {
                others.push(tail);
            }
        }
        // Some IDs after a word happen to be numbers.
        let mut prefixes = BTreeMap::<&[u8], Vec<Tail>>::new();
        for group in groups.into_values() {
            let first = leading_letters(group[0].masked);
            let shared =
                |it: &Tail| first.iter().zip(it.masked).take_while(|(a, b)| a == b).count();
            let length = group.iter().map(shared).min().unwrap_or(0);
            prefixes.entry(&first[..length]).or_default().extend(group);
        }
        let is_common = |group: &Vec<Tail>| group.len() >= FEWEST_KEYS;
        let rare: f64 = prefixes.values().filter(|it| !is_common(it)).map(keys).sum();
        let common = prefixes.values().filter(|it| is_common(it)).count();
        let is_crowded = |own: f64| {
            let most = self.most_words_here();
            common > most || (prefixes.len() > most && rare * 10.0 > own)
        };
        let is_fixed = |(prefix, group): (&&[u8], &Vec<Tail>)| {
            let is_distinct = !is_hex(prefix) || keys(group) >= NEARLY_ALL * all;
            // One ID that many names hold is not a word and many IDs.
            let is_varied = group.iter().any(|tail| tail.token() != group[0].token());
            let is_short = group[0].token().len() <= prefix.len() + 4;
            is_common(group)
                && is_word(prefix)
                && is_distinct
                && (is_varied || is_short)
                && !is_crowded(keys(group))
        };
        let fixed: Vec<bool> = prefixes.iter().map(is_fixed).collect();
        for ((prefix, group), is_fixed) in prefixes.into_iter().zip(fixed) {
            if is_fixed {
                self.parts.push(Part::Text(prefix.to_vec()));
                self.follow_wildcard(group.iter().map(|it| it.after(prefix.len())).collect());
                self.parts.pop();
            } else {
                others.extend(group);
            }
        }
        others
    }

    /// Follows the one wildcard that these tails begin with.
    fn follow_wildcard(&mut self, tails: Vec<Tail>) {
        if tails.len() < FEWEST_KEYS {
            return;
        }
        let (class, ends) = one_token(&tails).unwrap_or_else(|| (Class::Any, self.ends(&tails)));
        let fitting = || tails.iter().zip(&ends).filter(|(_, end)| **end > 0);
        let usual = fitting().next().map_or(1, |(_, &end)| end);
        let others = fitting().filter(|(_, end)| **end != usual).count();
        let is_fixed = usual >= LONG_ID && others < FEWEST_KEYS.min(tails.len() / 8);
        let shortest = if is_fixed && class != Class::Number { usual } else { 1 };
        let after = fitting().filter(|(_, end)| **end >= shortest).map(|(it, &end)| it.after(end));
        self.follow(Part::Wildcard(Wildcard { class, shortest }), after.collect());
    }

    /// Where a value that may hold separators ends in each tail: before a fixed word, before the
    /// next of a steady number of fields, or at the end.
    fn ends(&self, tails: &[Tail]) -> Vec<usize> {
        let mut ends: Vec<_> = tails.iter().map(|tail| tail.text.len()).collect();
        let mut present = [false; 256];
        tails.iter().flat_map(|it| it.masked).for_each(|&byte| present[usize::from(byte)] = true);
        for separator in (0..=u8::MAX).filter(|&it| present[usize::from(it)] && is_separator(it)) {
            for (tail, end) in self.fixed_text_after(separator, tails) {
                ends[tail] = ends[tail].min(end);
            }
        }
        let whole = tails.iter().zip(&ends).filter(|(tail, end)| **end == tail.text.len());
        let has_fields = has_steady_fields(&Vec::from_iter(whole.map(|(tail, _)| *tail)));
        let count =
            |brace: &[u8]| self.parts.iter().filter(|it| **it == Part::Text(brace.into())).count();
        let in_tag = count(b"{") > count(b"}");
        for (tail, end) in tails.iter().zip(&mut ends) {
            if let Some(colon) = places(tail, b':').next().filter(|_| has_fields) {
                *end = colon.min(*end);
            }
            // The brace that closes a hash tag is no part of the value.
            *end -= usize::from(in_tag && *end > 1 && tail.masked[*end - 1] == b'}');
        }
        ends
    }

    /// The tails in which a fixed word, or nearly always a number, follows this separator, each
    /// with the place of that separator.
    fn fixed_text_after(&self, separator: u8, tails: &[Tail]) -> Vec<(usize, usize)> {
        let has_it = |&index: &usize| places(&tails[index], separator).next().is_some();
        let mut left: Vec<usize> = (0..tails.len()).filter(has_it).collect();
        let with_it = keys(left.iter().map(|&index| &tails[index]));
        let is_strong = separates_fields(separator);
        let (mut words, mut found) = (BTreeSet::new(), Vec::new());
        for rank in 0..=MOST_PLACES {
            let place = |&index: &usize| {
                let mut places = places(&tails[index], separator);
                Some((index, if rank < MOST_PLACES { places.nth(rank) } else { places.last() }?))
            };
            let places: Vec<_> = left.iter().filter_map(place).collect();
            let after: Vec<_> = places.iter().map(|&(it, at)| tails[it].after(at + 1)).collect();
            let is_numeric = |it: &Tail| is_number(it.token()) || it.masked.starts_with(&[DATE]);
            let numbers = keys(after.iter().filter(|it| is_numeric(it)));
            let are_numbers = numbers >= NEARLY_ALL * if is_strong { with_it } else { keys(tails) };
            words.extend(fixed_words(&after, self.most_words));
            let is_fixed =
                |it: &Tail| words.contains(it.token()) || (are_numbers && is_numeric(it));
            let new: BTreeMap<_, _> =
                places.iter().zip(&after).filter(|(_, it)| is_fixed(it)).map(|it| *it.0).collect();
            left.retain(|index| !new.contains_key(index));
            found.extend(new);
        }
        // A separator that is mostly followed by something else is a part of the values.
        let is_usual = keys(found.iter().map(|&(index, _)| &tails[index])) * 2.0 > with_it;
        if is_strong || is_usual { found } else { Vec::new() }
    }
}

/// Where the separator is in a tail, after its first byte.
fn places<'a>(tail: &Tail<'a>, separator: u8) -> impl Iterator<Item = usize> + 'a {
    memchr::memchr_iter(separator, tail.masked).filter(|&at| at > 0)
}

/// Whether the tails have one or two numbers of colons, unlike paths and binary IDs.
fn has_steady_fields(tails: &[Tail]) -> bool {
    let mut by_colons = BTreeMap::<usize, f64>::new();
    for tail in tails.iter().filter(|tail| !tail.masked.contains(&BINARY)) {
        *by_colons.entry(places(tail, b':').count()).or_default() += tail.weight;
    }
    let (all, without) = (keys(tails), by_colons.get(&0).copied().unwrap_or(0.0));
    let mut shares: Vec<_> = by_colons.into_values().collect();
    shares.sort_by(|one, other| other.total_cmp(one));
    tails.len() >= FEWEST_KEYS
        && without < 0.95 * all
        && shares.iter().take(2).sum::<f64>() > 0.99 * all
}

/// If the tails begin with a token of one class, that class and the end of each token. It is 0 for
/// the few that do not, such as `jobs:waiting` among numbered jobs.
fn one_token(tails: &[Tail]) -> Option<(Class, Vec<usize>)> {
    [Class::Number, Class::Date, Class::Hex, Class::Any].into_iter().find_map(|class| {
        let end = |tail: &Tail| {
            let sign = usize::from(class == Class::Number && tail.masked.starts_with(b"-"));
            let token = tail.after(sign).token();
            let fits = match class {
                Class::Date => token.starts_with(&[DATE]),
                Class::Any => token.starts_with(&[ADDRESS]),
                _ => !token.is_empty() && !token.starts_with(&[DATE]),
            };
            let end = sign + token.len();
            if fits && tail.text[..end].iter().all(|&byte| class.holds(byte)) { end } else { 0 }
        };
        let ends: Vec<_> = tails.iter().map(end).collect();
        let misfits = || tails.iter().zip(&ends).filter(|(_, end)| **end == 0).map(|it| it.0);
        let words = misfits().filter(|tail| is_word(tail.token())).count();
        let others = misfits().count() - words;
        let is_uniform = words < MOST_SINGLE_KEYS.min(tails.len() / 2)
            && others < FEWEST_KEYS
            && others * 20 <= tails.len();
        is_uniform.then_some((class, ends))
    })
}
