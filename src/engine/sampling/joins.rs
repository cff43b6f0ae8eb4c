//! The sets of keys that commands join (union-find).

use rustc_hash::FxHashMap;

use crate::command::{Command, Key};
use crate::{Error, Result};

/// Each takes about 100 bytes until the sample has been chosen.
const MOST_JOINED: usize = 7_000_000;

/// The second key of a command that carries a value from one key to another.
pub(super) fn other_key(command: &mut Command) -> Option<&mut Key> {
    match command {
        Command::Rename { to, .. } | Command::Copy { to, .. } => Some(to),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Joins {
    /// By hash. The root of a set is its own parent.
    parents: FxHashMap<u64, u64>,
}

impl Joins {
    pub fn join(&mut self, one: u64, other: u64) -> Result<()> {
        let (root, other_root) = (self.root(one), self.root(other));
        self.parents.insert(root, root);
        self.parents.insert(other_root, root);
        if self.parents.len() > MOST_JOINED {
            return Err(Error::input(format!(
                "commands on several keys, such as RENAME, join more than {MOST_JOINED} keys, which is the limit for a \
                 sample; shorten `duration`, or run it at full size"
            ))
            .at("scale"));
        }
        Ok(())
    }

    /// The key that stands for this one's set. Halves the path to it.
    pub fn root(&mut self, mut hash: u64) -> u64 {
        while let Some(&parent) = self.parents.get(&hash)
            && parent != hash
        {
            let grandparent = self.parents[&parent];
            self.parents.insert(hash, grandparent);
            hash = grandparent;
        }
        hash
    }

    pub fn keys(&self) -> Vec<u64> {
        self.parents.keys().copied().collect()
    }
}
