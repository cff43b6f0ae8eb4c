//! The words of commands, and how a server reads them.

/// The longest spelling of a 64-bit integer.
pub(crate) const LONGEST_INTEGER: usize = 20;

/// The integer that `word` spells in the one way that a server accepts (`string2ll`).
#[inline]
pub(crate) fn integer(word: &[u8]) -> Option<i64> {
    let canonical = matches!(word, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    let short = Some(word).filter(|_| canonical && word.len() <= LONGEST_INTEGER)?;
    str::from_utf8(short).ok()?.parse().ok()
}

/// The number that `word` spells, infinities included (`strtod`).
pub(crate) fn float(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok()?.parse().ok().filter(|number: &f64| !number.is_nan())
}

/// Whether `word` is this option, in any letter case.
#[inline]
pub(crate) fn is_option(word: &[u8], option: &str) -> bool {
    word.eq_ignore_ascii_case(option.as_bytes())
}

/// A list of byte strings, held in one allocation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Words {
    /// Each one's length in four bytes, then its bytes.
    bytes: Vec<u8>,
    len: usize,
}

impl Words {
    /// A copy of these.
    pub fn new(words: &[&[u8]]) -> Self {
        let size = words.iter().map(|word| 4 + word.len()).sum();
        let mut list = Self { bytes: Vec::with_capacity(size), len: 0 };
        words.iter().for_each(|word| list.push(word));
        list
    }

    /// Adds one at the end.
    #[inline]
    pub fn push(&mut self, word: &[u8]) {
        self.bytes.extend_from_slice(&(word.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(word);
        self.len += 1;
    }

    /// Each of them in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let mut rest = &self.bytes[..];
        (0..self.len).map(move |_| {
            let (length, after) = rest.split_first_chunk().expect("each word has a length");
            let (word, after) = after.split_at(u32::from_le_bytes(*length) as usize);
            rest = after;
            word
        })
    }
}
