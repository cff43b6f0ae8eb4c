//! What stands for a key's name in files that can be shared.
//!
//! It is `LABEL~HASH.LENGTH.SLOT~key~`, in hexadecimal. A key that is named after a time window also
//! has `.MILLISECONDS.NUMBER` after the slot. The label comes first, so that MATCH can test it.

use std::borrow::Cow;
use std::io::Write;

use crate::command::SLOTS;
use crate::units::{MILLISECOND, Nanos};

const ENDING: &[u8] = b"~key~";
const HASH_DIGITS: usize = 16;
/// A week, as for real names.
const LONGEST_WINDOW_MS: u64 = 7 * 24 * 3_600_000;

/// All that is kept of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pseudonym<'a> {
    /// That of its pattern, as [`escaped`] gives it. Empty if it has none.
    pub label: &'a [u8],
    /// Of the name without its time window.
    pub hash: u64,
    pub size: u16,
    pub slot: u16,
    /// The length and the number of its time window.
    pub window: Option<(Nanos, u64)>,
}

impl<'a> Pseudonym<'a> {
    /// None for an ordinary name.
    #[inline(always)]
    pub fn read(name: &'a [u8]) -> Option<Self> {
        Self::parse(name.strip_suffix(ENDING)?)
    }

    #[inline(never)]
    fn parse(text: &'a [u8]) -> Option<Self> {
        let end = text.iter().rposition(|&byte| byte == b'~')?;
        let (hash, rest) = text[end + 1..].split_at_checked(HASH_DIGITS)?;
        let mut fields = rest.strip_prefix(b".")?.split(|&byte| byte == b'.').map(hexadecimal);
        let size = fields.next()??.try_into().ok()?;
        let slot = fields.next()?.filter(|&slot| slot < SLOTS as u64)? as u16;
        let window = match fields.next() {
            None => None,
            Some(length) => {
                let length = length.filter(|it| (1000..=LONGEST_WINDOW_MS).contains(it))?;
                Some((length * MILLISECOND, fields.next()??))
            }
        };
        let hash = hexadecimal(hash)?;
        fields.next().is_none().then_some(Self { label: &text[..end], hash, size, slot, window })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut text = self.label.to_vec();
        _ = write!(text, "~{:016x}.{:x}.{:x}", self.hash, self.size, self.slot);
        if let Some((length, number)) = self.window {
            _ = write!(text, ".{:x}.{number:x}", length / MILLISECOND);
        }
        text.extend_from_slice(ENDING);
        text
    }

    /// The label without its escapes.
    pub fn plain_label(self) -> Cow<'a, [u8]> {
        if !self.label.contains(&b'%') {
            return self.label.into();
        }
        let (mut plain, mut rest) = (Vec::new(), self.label);
        while let [byte, after @ ..] = rest {
            let code = after.get(..2).filter(|_| *byte == b'%').and_then(hexadecimal);
            plain.push(code.map_or(*byte, |code| code as u8));
            rest = &after[if code.is_some() { 2 } else { 0 }..];
        }
        plain.into()
    }
}

/// A label in ASCII. No label has a percent sign of its own.
pub(crate) fn escaped(label: &[u8]) -> Vec<u8> {
    let spelt = |&byte: &u8| match byte {
        ..0x80 => vec![byte],
        _ => format!("%{byte:02x}").into_bytes(),
    };
    label.iter().flat_map(spelt).collect()
}

#[inline]
fn hexadecimal(digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, &digit: &u8| Some(sum << 4 | u64::from(char::from(digit).to_digit(16)?));
    digits.iter().try_fold(0, add).filter(|_| (1..=HASH_DIGITS).contains(&digits.len()))
}
