//! Pseudonyms of values, members and fields, with the length and encoding of the originals.

use std::ops::RangeInclusive;

use super::salt::{Domain, Salt};
use crate::command::{float, integer};
use crate::values::HyperLogLog;

/// Fills a word after its hash.
pub(super) const FILLER: u8 = b'_';
const HASH_LETTERS: usize = 16;
/// The most decimal digits that are permuted as one number.
const MOST_DIGITS: usize = 18;
/// The magnitudes from which an integer takes more room in a listpack, ziplist or intset.
const WIDER_FROM: [u64; 7] = [13, 1 << 7, 1 << 12, 1 << 15, 1 << 23, 1 << 31, 1 << 63];

pub(super) fn word(salt: &Salt, text: &[u8]) -> Vec<u8> {
    if let Some(number) = integer(text) {
        return permuted_integer(salt, number).to_string().into_bytes();
    }
    if let Some(mantissa) = mantissa(text) {
        return decimal(salt, text, mantissa);
    }
    if HyperLogLog::is_one(text) {
        return hyperloglog(salt, text);
    }
    // Hashes of a few letters would often be equal.
    match text.len() {
        1..=9 if is_printable(text) => short(salt, text, b' ', 95),
        1..=7 => short(salt, text, 0, 256),
        length => {
            let mut hash = salt.hash(Domain::Word, &[text]);
            let mut word = vec![FILLER; length];
            for letter in word.iter_mut().take(HASH_LETTERS) {
                *letter = b"aA"[hash as usize % 2] + (hash / 2 % 26) as u8;
                hash /= 52;
            }
            word
        }
    }
}

/// The magnitudes with as many digits as this one, and the same width in every encoding.
pub(super) fn size_class(magnitude: u64, is_negative: bool) -> RangeInclusive<u64> {
    // Two's complement holds one more below zero.
    let shift = u64::from(is_negative);
    let powers = (1..=18).map(|digits| 10_u64.pow(digits));
    let starts = WIDER_FROM.into_iter().map(|it| it + shift).chain(powers);
    let first = starts.clone().filter(|&it| it <= magnitude).max().unwrap_or(shift);
    first..=starts.filter(|&it| it > magnitude).min().map_or(u64::MAX, |next| next - 1)
}

fn permuted_integer(salt: &Salt, number: i64) -> i128 {
    let (first, last) = size_class(number.unsigned_abs(), number < 0).into_inner();
    let tweak = if number < 0 { !first } else { first };
    let place = salt.permute(number.unsigned_abs() - first, last - first + 1, tweak, |_| true);
    i128::from(first + place) * if number < 0 { -1 } else { 1 }
}

/// The length of a float before its exponent. With a long exponent, it is a hexadecimal ID.
fn mantissa(text: &[u8]) -> Option<usize> {
    float(text).filter(|it| it.is_finite())?;
    let end = text.iter().position(|byte| b"eE".contains(byte)).unwrap_or(text.len());
    (text[end..].iter().filter(|byte| byte.is_ascii_digit()).count() <= 2).then_some(end)
}

/// A number that is no integer to a server, with other digits before its exponent.
fn decimal(salt: &Salt, text: &[u8], mantissa: usize) -> Vec<u8> {
    let places = Vec::from_iter((0..mantissa).filter(|&at| text[at].is_ascii_digit()));
    let spelt = |mut number: u128| {
        let mut word = text.to_vec();
        for &at in places.iter().rev() {
            word[at] = b'0' + (number % 10) as u8;
            number /= 10;
        }
        word
    };
    if places.len() > MOST_DIGITS {
        let mut word = spelt(salt.hash(Domain::Word, &[text]));
        if integer(&word).is_some() {
            word[places[0]] = b'0';
        }
        return word;
    }
    let number = places.iter().fold(0, |sum, &at| sum * 10 + u64::from(text[at] - b'0'));
    let form = salt.hash(Domain::Word, &[&spelt(0)]) as u64;
    let fits = |number: u64| integer(&spelt(number.into())).is_none();
    spelt(salt.permute(number, 10_u64.pow(places.len() as u32), form, fits).into())
}

fn is_printable(text: &[u8]) -> bool {
    text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

/// Permutes the words of one length that are no numbers, over `base` bytes from `first` on.
fn short(salt: &Salt, text: &[u8], first: u8, base: u64) -> Vec<u8> {
    let spelt = |number: u64| {
        let places = (0..text.len() as u32).rev();
        Vec::from_iter(places.map(|place| first + (number / base.pow(place) % base) as u8))
    };
    let fits = |number| {
        let word = spelt(number);
        mantissa(&word).is_none() && is_printable(&word) == is_printable(text)
    };
    let number = text.iter().fold(0, |sum, &byte| sum * base + u64::from(byte - first));
    spelt(salt.permute(number, base.pow(text.len() as u32), 0, fits))
}

/// A sketch of the same length and encoding, with made-up registers.
fn hyperloglog(salt: &Salt, text: &[u8]) -> Vec<u8> {
    const HEADER: usize = 16;
    const LONGEST_ZERO: usize = 64;
    const RANK_ONE: u8 = 0x80;
    let long_zeros = |count: usize| (0x4000 | (count - 1) as u16).to_be_bytes();
    let mut sketch = text[..5].to_vec();
    sketch.resize(HEADER, 0);
    if text[4] == 1 {
        let seed = salt.hash(Domain::Word, &[text]).to_le_bytes();
        let mut registers = 1 << 14;
        while let left @ 5.. = text.len() - sketch.len()
            && registers > left
        {
            let bytes_each = if registers / left > LONGEST_ZERO / 2 { 3 } else { 2 };
            let widest = (2 * bytes_each * registers / left).min(registers - left);
            let gap = 1 + salt.hash(Domain::Word, &[&seed, &left.to_le_bytes()]) as usize % widest;
            match gap {
                ..=LONGEST_ZERO => sketch.push(gap as u8 - 1),
                _ => sketch.extend(long_zeros(gap)),
            }
            sketch.push(RANK_ONE);
            registers -= gap + 1;
        }
        let run = (text.len() - sketch.len()).saturating_sub(2);
        sketch.resize(sketch.len() + run, RANK_ONE);
        sketch.extend(long_zeros(registers.saturating_sub(run).max(1)));
    }
    sketch.resize(text.len(), 0);
    sketch
}
