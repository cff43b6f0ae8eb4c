//! Turns the names in traces and dumps into keys, so that a name in both is one key.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::command::{GroupId, Key, KeyHasher};
use crate::engine::{Group, KeyNaming};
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
        Self { hasher, rest: first_group + prefixes.len() as GroupId, prefixes, databases }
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

    /// The key with this name, in the group of its longest prefix.
    #[inline(always)]
    pub(crate) fn named(&self, name: &[u8]) -> Key {
        let found = self.prefixes.iter().find(|(prefix, _)| name.starts_with(prefix));
        self.hasher.named(name, found.map_or(self.rest, |&(_, group)| group))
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
        self.0 = xxhash_rust::xxh3::xxh3_64(bytes);
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}
