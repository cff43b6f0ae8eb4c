//! Turns the names in traces and dumps into keys, so that a name in both is one key.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::patterns::{Classified, Pattern, Patterns, Pseudonym};
use crate::command::{GroupId, Key, KeyHasher};
use crate::engine::{Group, KeyNaming};
use crate::units::Nanos;
use crate::{Error, Result};

/// Every name is compared with every prefix.
const MOST_PREFIXES: usize = 256;

/// How one run hashes and groups named keys, and which databases they may be in.
#[derive(Debug, Clone)]
pub struct Keying {
    hasher: KeyHasher,
    /// Longest first.
    prefixes: Vec<(Vec<u8>, GroupId)>,
    rest: GroupId,
    databases: u64,
    naming: Naming,
}

/// What is done with a name besides hashing it and comparing it with the prefixes.
#[derive(Debug, Clone)]
enum Naming {
    Plain,
    Patterns {
        patterns: Arc<Patterns>,
        /// The group of the first pattern. None if they only tell the time windows.
        first_group: Option<GroupId>,
    },
    Observed(NameObserver),
}

/// Is shown every name that a reader meets.
#[derive(Clone)]
pub(super) struct NameObserver(pub Arc<Observe>);

type Observe = dyn Fn(&[u8]) + Send + Sync;

impl std::fmt::Debug for NameObserver {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("NameObserver")
    }
}

impl Keying {
    /// For a run whose list of groups has [`groups`](Self::groups) from `first_group` on.
    pub fn new(
        hasher: KeyHasher,
        first_group: GroupId,
        prefixes: &[String],
        databases: u64,
    ) -> Self {
        let mut prefixes: Vec<_> =
            prefixes.iter().map(|prefix| prefix.clone().into_bytes()).zip(first_group..).collect();
        prefixes.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Self {
            hasher,
            rest: first_group + prefixes.len() as GroupId,
            prefixes,
            databases,
            naming: Naming::Plain,
        }
    }

    /// For a run whose groups from `first_group` on are the patterns, then one for all other keys.
    pub(crate) fn by_patterns(
        hasher: KeyHasher,
        first_group: GroupId,
        patterns: &Arc<Patterns>,
        databases: u64,
    ) -> Self {
        let count = patterns.list().len() as GroupId;
        let mut keying = Self::new(hasher, first_group + count, &[], databases);
        if count > 0 {
            let (patterns, first_group) = (patterns.clone(), Some(first_group));
            keying.naming = Naming::Patterns { patterns, first_group };
        }
        keying
    }

    /// The same groups, with the hashes that [`by_patterns`](Self::by_patterns) gives.
    pub(crate) fn with_windows_of(mut self, patterns: &Arc<Patterns>) -> Self {
        if patterns.list().iter().any(|pattern| pattern.window().is_some()) {
            let patterns = patterns.clone();
            self.naming = Naming::Patterns { patterns, first_group: None };
        }
        self
    }

    /// For reading a trace only to see its names.
    pub(super) fn observed_by(observer: NameObserver) -> Self {
        let plain = Self::new(KeyHasher::new(0, false), 0, &[], u64::MAX);
        Self { naming: Naming::Observed(observer), ..plain }
    }

    /// Whether its groups are patterns.
    pub fn has_patterns(&self) -> bool {
        matches!(self.naming, Naming::Patterns { first_group: Some(_), .. })
    }

    /// The length of the time windows that the keys of this group are named after, if they are.
    /// Such a key is `stem.in_window(n)`, where `n` is the Unix time divided by that length.
    pub fn window(&self, group: GroupId) -> Option<Nanos> {
        self.pattern(group)?.window()
    }

    /// One name of the pattern that this group is. It must never be shown.
    pub fn example(&self, group: GroupId) -> Option<&[u8]> {
        Some(&self.pattern(group)?.example)
    }

    fn pattern(&self, group: GroupId) -> Option<&Pattern> {
        let Naming::Patterns { patterns, first_group, .. } = &self.naming else { return None };
        patterns.list().get(usize::from(group.checked_sub((*first_group)?)?))
    }

    /// One group for each prefix, then one for all other keys.
    pub fn groups(prefixes: &[String]) -> Result<Vec<Group>> {
        if prefixes.len() > MOST_PREFIXES {
            return Err(Error::input(format!("the limit is {MOST_PREFIXES} prefixes to group by")));
        }
        let mut names = Vec::new();
        for prefix in prefixes {
            if prefix.is_empty() || names.contains(prefix) {
                return Err(Error::input(format!("the prefix `{prefix}` is empty or given twice")));
            }
            names.push(prefix.clone());
        }
        let mut rest = if names.is_empty() { "all" } else { "other" }.to_owned();
        while names.contains(&rest) {
            rest.push('_');
        }
        names.push(rest);
        Ok(names.into_iter().map(|name| Group { name, naming: KeyNaming::Arbitrary }).collect())
    }

    /// The key with this name, in the group of its pattern or of its longest prefix.
    #[inline(always)]
    pub(crate) fn named(&self, name: &[u8]) -> Key {
        if let Some(pseudonym) = Pseudonym::read(name) {
            return self.of_pseudonym(name, pseudonym);
        }
        match &self.naming {
            Naming::Plain => {}
            Naming::Observed(observer) => observer.0(name),
            Naming::Patterns { patterns, first_group } => {
                if let Some(key) = self.of_pattern(name, patterns, *first_group) {
                    return key;
                }
            }
        }
        self.hasher.named(name, self.group_by_prefix(name))
    }

    #[inline(always)]
    fn group_by_prefix(&self, name: &[u8]) -> GroupId {
        let found = self.prefixes.iter().find(|(prefix, _)| name.starts_with(prefix));
        found.map_or(self.rest, |&(_, group)| group)
    }

    #[inline(never)]
    fn of_pseudonym(&self, name: &[u8], pseudonym: Pseudonym) -> Key {
        let Pseudonym { label, hash, size, slot, window } = pseudonym;
        if let Naming::Observed(observer) = &self.naming {
            observer.0(name);
        }
        let group = match &self.naming {
            Naming::Patterns { patterns, first_group: Some(first) } => {
                patterns.labelled(label).map_or(self.rest, |pattern| first + pattern as GroupId)
            }
            _ => self.group_by_prefix(&pseudonym.plain_label()),
        };
        let key = self.hasher.salted(Key { hash, size, group }, || slot);
        window.map_or(key, |(_, number)| key.in_window(number))
    }

    #[inline(never)]
    fn of_pattern(
        &self,
        name: &[u8],
        patterns: &Patterns,
        first_group: Option<GroupId>,
    ) -> Option<Key> {
        let Classified { pattern, window } = patterns.classify(name)?;
        let group = first_group
            .map_or_else(|| self.group_by_prefix(name), |first| first + pattern as GroupId);
        let Some((token, window)) = window else { return Some(self.hasher.named(name, group)) };
        let before = xxh3_64_with_seed(&name[..token.start], pattern as u64);
        let stem = xxh3_64_with_seed(&name[token.end..], before);
        Some(self.hasher.hashed(name, stem, group).in_window(window))
    }

    /// The key of a trace that has numbers for names.
    #[inline]
    pub(crate) fn numbered(&self, id: u64, size: u16) -> Key {
        self.hasher.numbered(id, size, self.rest)
    }

    /// What a command without a key carries in place of one.
    pub(crate) fn no_key(&self) -> Key {
        Key { group: self.rest, ..Key::default() }
    }

    /// The database with this number, if the server has it.
    #[inline]
    pub(crate) fn database(&self, number: u64) -> Result<u16> {
        u16::try_from(number).ok().filter(|_| number < self.databases).ok_or_else(|| {
            Error::input(format!(
                "database {number} is beyond the server's {}; raise the setting `databases` \
                 (a cluster has only database 0)",
                self.databases
            ))
        })
    }
}

/// A map whose keys are hashes already.
pub(crate) type ByHash<T> = HashMap<u64, T, BuildHasherDefault<FoldingHasher>>;

/// Spreads a key's hash over the low bits, which in a cluster hold only its slot.
#[derive(Default)]
pub(crate) struct FoldingHasher(u64);

impl Hasher for FoldingHasher {
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64(bytes);
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::SECOND;
    use crate::workload::patterns::NameSample;

    #[test]
    fn a_key_named_after_a_window_is_its_stem_in_that_window() {
        const FIRST: u64 = 170_000_000;
        let name = |user: u64, window: u64| format!("rate:{user}:{window}").into_bytes();
        let mut sample = NameSample::default();
        (0..90).for_each(|key| sample.add(&name(key / 3, FIRST + key % 3)));
        let start = FIRST as i64 * 10_000;
        let patterns = Arc::new(Patterns::find(&[&sample], &[start..=start + 30_000]));
        for clustered in [false, true] {
            let hasher = KeyHasher::new(3, clustered);
            let keying = Keying::by_patterns(hasher, 2, &patterns, 1);
            assert_eq!(
                [1, 2, 3].map(|group| keying.window(group)),
                [None, Some(10 * SECOND), None]
            );
            assert_eq!({ keying.named(keying.example(2).unwrap()).group }, 2);

            let by_prefix = Keying::new(hasher, 0, &[], 1).with_windows_of(&patterns);
            let stem = |user, window| {
                let name = name(user, window);
                let key = keying.named(&name);
                assert_eq!(by_prefix.named(&name), Key { group: 0, ..key });
                assert_eq!(usize::from(key.size), name.len());
                assert!(
                    !clustered || key.slot() == usize::from(crate::command::slot_of_name(&name))
                );
                key.in_window(window).in_slot(0).hash
            };
            assert_eq!([stem(7, FIRST + 1), stem(7, 5)], [stem(7, FIRST); 2]);
            assert_ne!(stem(7, FIRST), stem(8, FIRST));
            let keys = ["rate:7:5", "rate:7:05", "rate:7:6"].map(|it| keying.named(it.as_bytes()));
            assert!(keys[0] != keys[1] && keys[0] != keys[2]);
        }
    }
}
