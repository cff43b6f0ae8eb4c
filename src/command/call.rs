//! Commands that are sent with all of their words, since their effect depends on a value's contents.

use std::sync::Arc;

use smallvec::SmallVec;

use super::saved::Saved;
use super::{CommandSpec, Key, KeyNames, Ttl, Words};

/// A command as its client sent it. A request refers to it with [`Command::Call`](super::Command).
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// Which command it is. Its arity has been checked.
    pub spec: &'static CommandSpec,
    /// Its keys, in the order of its words.
    pub keys: SmallVec<[Key; 1]>,
    /// Its words, the name included.
    pub words: Arc<Words>,
    /// Whether the same words are sent for other keys too.
    pub repetition: Repetition,
    /// Tells its connection from others.
    pub client: u64,
    /// Whether it is part of a script or transaction, and so cannot block.
    pub is_nested: bool,
    /// For a SCAN with MATCH, the keys that have been given a TTL since the last one.
    pub names: Vec<KeyNames>,
    /// For a RESTORE that can be read, what it stores.
    pub payload: Option<Arc<Payload>>,
    /// For a SORT, what makes keys of the names that its BY and GET give.
    pub key_namer: Option<KeyNamer>,
}

/// How often the words of a call are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repetition {
    /// As in a capture.
    Once,
    /// A forecast sends them again and again, for one key after another.
    Often,
    /// The same, and no command will ask for the members of a key that they create.
    Unread,
}

/// Turns a name into a key as the reader of a call does.
#[derive(Clone)]
pub struct KeyNamer(pub Arc<Naming>);

type Naming = dyn Fn(&[u8]) -> Key + Send + Sync;

impl PartialEq for KeyNamer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for KeyNamer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("KeyNamer")
    }
}

/// The arguments of a RESTORE of a value that has contents.
#[derive(Debug, Clone, PartialEq)]
pub struct Payload {
    /// The value.
    pub saved: Saved,
    /// Its TTL.
    pub ttl: Ttl,
    /// Whether it may replace a key.
    pub replace: bool,
}
