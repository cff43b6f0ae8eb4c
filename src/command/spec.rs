//! What a server knows of a command before it runs it: its arity, its flags and where its keys are.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{COMMANDS, integer, is_option};

/// One row of the command table.
#[derive(Debug, PartialEq, Eq)]
pub struct CommandSpec {
    /// Its name, in capitals.
    pub name: &'static str,
    /// The number of its words, the name included; if negative, the least number.
    pub arity: i8,
    /// What it may do.
    pub effect: Effect,
    pub(super) keys: KeySpec,
}

/// What a command may do to keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Nothing, or only read them.
    Reads,
    /// Change them (the `write` flag).
    Writes,
    /// Also add memory, so that a full server refuses it (the `denyoom` flag).
    Grows,
}

/// Which words of a command are keys. The name is word 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeySpec {
    NoKeys,
    /// The first, the last (counted from the end if negative) and the step.
    Range(u8, i8, u8),
    /// This word counts the keys that follow it.
    Counted(u8),
    /// Word 1 counts the pairs of key and value that follow it.
    CountedPairs,
    /// Word 1, and those that word 2 counts.
    FirstAndCounted,
    /// Word 1, and the one after STORE or STOREDIST, which is looked for from this word on.
    FirstAndStore(u8),
    /// The first half of the words after STREAMS.
    Streams,
    /// Word 3, or if that is empty the words after KEYS.
    Migrate,
}

/// Spares each line of a capture a copy of its command's name in capitals.
#[inline]
fn caseless_hash(name: &[u8]) -> u64 {
    name.iter().fold(0, |hash, byte| hash.wrapping_mul(131).wrapping_add((byte | 0x20).into()))
}

impl CommandSpec {
    /// The command with this name, in any letter case.
    #[inline]
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        static BY_HASH: LazyLock<FxHashMap<u64, &CommandSpec>> = LazyLock::new(|| {
            COMMANDS.iter().map(|spec| (caseless_hash(spec.name.as_bytes()), spec)).collect()
        });
        let spec = *BY_HASH.get(&caseless_hash(name))?;
        spec.name.as_bytes().eq_ignore_ascii_case(name).then_some(spec)
    }

    /// Its place in [`COMMANDS`].
    pub fn index(&'static self) -> usize {
        COMMANDS.element_offset(self).expect("all specs are in the table")
    }

    /// Whether it can name a key.
    pub fn has_keys(&self) -> bool {
        self.keys != KeySpec::NoKeys
    }

    /// Whether a server would run it with this many words.
    pub fn accepts(&self, words: usize) -> bool {
        let wanted = usize::from(self.arity.unsigned_abs());
        if self.arity < 0 { words >= wanted } else { words == wanted }
    }

    /// The positions of the keys among `words`, as `COMMAND GETKEYS` finds them.
    pub fn key_positions(&self, words: &[&[u8]]) -> impl Iterator<Item = usize> + use<> {
        let all = words.len();
        let count = |at: usize| {
            let count = words.get(at).and_then(|word| integer(word));
            count.map_or(0, |count| count.clamp(0, all as i64) as usize)
        };
        let after = |from: usize, options: &[&str]| {
            let is_one = |word: &[u8]| options.iter().any(|option| is_option(word, option));
            (from..all).find(|&at| is_one(words[at])).map_or(all, |at| at + 1)
        };
        let (first, range, step) = match self.keys {
            KeySpec::NoKeys => (None, 0..0, 1),
            KeySpec::Range(first, last, step) => {
                let last =
                    if last < 0 { all.saturating_add_signed(last.into()) } else { last as usize };
                (None, first.into()..last + 1, step.into())
            }
            KeySpec::Counted(at) => {
                (None, usize::from(at) + 1..usize::from(at) + 1 + count(at.into()), 1)
            }
            KeySpec::CountedPairs => (None, 2..2 + 2 * count(1), 2),
            KeySpec::FirstAndCounted => (Some(1), 3..3 + count(2), 1),
            KeySpec::FirstAndStore(from) => {
                let at = after(from.into(), &["STORE", "STOREDIST"]);
                (Some(1), at..at + 1, 1)
            }
            KeySpec::Streams => {
                let at = after(if self.name == "XREAD" { 1 } else { 4 }, &["STREAMS"]);
                (None, at..at + (all - at) / 2, 1)
            }
            KeySpec::Migrate if words.get(3).is_some_and(|key| !key.is_empty()) => {
                (Some(3), 0..0, 1)
            }
            KeySpec::Migrate => (None, after(6, &["KEYS"])..all, 1),
        };
        first.into_iter().chain(range.step_by(step)).filter(move |&at| at < all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_found_in_any_case() {
        for spec in &COMMANDS {
            assert_eq!(CommandSpec::named(spec.name.to_lowercase().as_bytes()), Some(spec));
        }
        assert_eq!(CommandSpec::named(b"GETT"), None);
    }
}
